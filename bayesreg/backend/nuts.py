"""Run nutpie's NUTS on a compiled density. Only this module touches nutpie's insides."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import nutpie
import pyarrow
from numpy.typing import NDArray
from nutpie import _lib
from nutpie.sample import CompiledModel

from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import Density, WhitenedDensity, Whitening
from bayesreg.backend.edges import is_edge

# nutpie's names for the statistics that are kept, and ArviZ's.
_STATISTICS = {
    "logp": "lp",
    "energy": "energy",
    "step_size": "step_size",
    "depth": "tree_depth",
    "n_steps": "n_steps",
    "mean_tree_accept": "acceptance_rate",
    "diverging": "diverging",
}
_WATCH_SECONDS = 0.5
_MAX_DIVERGENCES_EXAMINED = 200  # A cap on the cost of `is_edge`; the rest count as divergent.


class Effort(NamedTuple):
    target_accept: float
    tune: int
    thin: int
    depth: int = 10
    """A trajectory has fewer than 2 ** depth steps."""


class TooManyStepsError(Exception):
    """The run needs more gradients than it was allowed."""


class Chains(NamedTuple):
    points: Floats
    """(chain, draw, coordinate)"""
    statistics: dict[str, NDArray[Any]]
    """Each (chain, draw)."""
    gradients: int
    """How many were computed, tuning included."""


@dataclass(frozen=True)
class _NutpieModel(CompiledModel):
    whitened: WhitenedDensity
    start: Callable[[int], Floats]

    @property
    def n_dim(self) -> int:
        return self.whitened.size

    def _make_sampler(self, settings: Any, init_mean: Any, cores: int, *others: Any) -> Any:
        size, table = self.n_dim, self.whitened.function.table.ctypes.data
        sizes = {"coordinate": size}
        model = _lib.PyMcModel(
            _lib.LogpFunc(self.whitened.function.address, table, self),
            _lib.ExpandFunc(size, size, self.whitened.function.copy_address, table, self),
            _lib.PyVariable.new_variables(["z"], ["float64"], [(size,)], sizes, {"z": [*sizes]}),
            size,
            sizes,
            {},
            self.start,
            None,
        )
        return _lib.PySampler.from_pymc(settings, cores, model, *others)


def run_nuts(
    density: Density,
    whitening: Whitening,
    origin: Whitening,
    effort: Effort,
    *,
    chains: int,
    draws: int,
    seed: int,
    most_gradients: float,
    report: Callable[[int, int], None],
) -> Chains:
    """Sample in the coordinates of `whitening`. Starts are standard normal in `origin`'s."""

    def start(seed: int) -> Floats:
        z = np.random.default_rng(seed).standard_normal(density.size)
        return whitening.from_points(origin.to_points(z))

    steps = [0]

    def on_progress(states: list[Any]) -> None:
        steps[0] = sum(state.total_num_steps for state in states)
        report(sum(s.finished_draws for s in states), sum(s.total_draws for s in states))

    # A blocking call would catch Ctrl-C and return the draws so far as if they were all.
    whitened = WhitenedDensity(density, whitening)
    sampler = nutpie.sample(
        _NutpieModel(None, whitened, start),
        draws=draws * effort.thin,
        tune=effort.tune,
        chains=chains,
        seed=seed,
        target_accept=effort.target_accept,
        maxdepth=effort.depth,
        store_divergences=True,
        blocking=False,
        return_raw_trace=True,
        progress_bar=False,
        progress_callback=on_progress,
    )
    try:
        trace = None
        while trace is None:
            if steps[0] > most_gradients:
                raise TooManyStepsError
            with suppress(TimeoutError):
                trace = sampler.wait(timeout=_WATCH_SECONDS)
        positions, records = trace.get_arrow_trace()
    except BaseException:
        sampler.cancel()
        raise

    def column(batches: Any, name: str) -> NDArray[Any]:
        return np.stack([np.asarray(batch.column(name).to_numpy()) for batch in batches])

    # So the outcome is the same, whether or not the count was seen in time.
    if (gradients := int(column(records, "n_steps").sum())) > most_gradients:
        raise TooManyStepsError

    def in_groups(array: NDArray[Any]) -> NDArray[Any]:
        return array[:, effort.tune :].reshape(chains, draws, effort.thin, *array.shape[2:])

    z = np.stack([pyarrow.array(batch.column("z")).flatten().to_numpy() for batch in positions])
    z = in_groups(z.reshape(chains, -1, density.size))[:, :, -1]
    statistics = {new: in_groups(column(records, old))[..., -1] for old, new in _STATISTICS.items()}
    diverging = column(records, "diverging")
    at_edge = np.zeros_like(diverging)
    for chain, draw in np.argwhere(diverging[:, effort.tune :])[:_MAX_DIVERGENCES_EXAMINED]:
        step = int(draw) + effort.tune
        ends = [
            records[chain].column(f"divergence_{end}")[step].as_py() for end in ("start", "end")
        ]
        at_edge[chain, step] = all(ends) and is_edge(whitened, *map(np.array, ends))
    # Thinning must not hide a divergence.
    statistics["diverging"] = in_groups(diverging & ~at_edge).any(axis=-1)
    statistics["at_edge"] = in_groups(at_edge).any(axis=-1)
    return Chains(whitening.to_points(z), statistics, gradients)
