"""LOO and WAIC (Vehtari, Gelman & Gabry 2017, Statistics and Computing 27, 1413)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from arviz_stats.utils import ELPDData, ELPDDataLOO
from scipy.special import logsumexp

from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.backend.density import Density, Whitening
from bayesreg.backend.progress import Progress
from bayesreg.inference.driver import density_of, sample_posterior
from bayesreg.inference.evidence import bridge, log_evidence
from bayesreg.model.draws import Draws
from bayesreg.model.posterior import Posterior
from bayesreg.model.to_pymc import coordinates

# A row whose log-likelihood varies less than this over the draws has nearly even importance
# weights. They need no smoothing, whatever the shape of their tiny tail.
_MILD = 0.3
# A wall is in reach of the draws if it changes any one's log-likelihood by this much.
_TOUCHED = 1e-6
_LEAST_OVERLAP = 200
_MOST_WAIC_VARIANCE = 0.4


@dataclass(kw_only=True, repr=False)
class WAIC(ELPDData):
    """`elpd`, `se`, `p` and `elpd_i`, as in ArviZ's result for LOO."""

    _kind: ClassVar[str] = "waic"

    def _footer(self) -> str:
        return "\n\nSome rows are too influential for WAIC: prefer loo()." if self.warning else ""


def waic(posterior: Posterior) -> WAIC:
    if posterior.problem.is_coupled:
        cause = "an exact GP" if posterior.conditioned else "y_cov"
        raise ValueError(f"WAIC needs independent rows, which {cause} couples. Use loo().")
    data = posterior.problem.data
    fitted, penalty = np.empty((2, len(data)))
    for index, block in _pointwise(posterior):
        fitted[index], penalty[index] = _log_mean_exp(block), block.var(axis=-1, ddof=1)
    # WAIC cannot see what a wall cuts off.
    unreliable = (penalty > _MOST_WAIC_VARIANCE) | (
        posterior.problem.walls(data) & (fitted < -_TOUCHED)
    )
    totals = _totals(posterior, fitted - penalty, fitted)
    return WAIC(**totals, warning=bool(unreliable.any()), good_k=np.nan)


def loo(posterior: Posterior, max_refits: int, progress: Progress) -> tuple[ELPDDataLOO, str]:
    """Pareto-smoothed importance sampling, with refits of the rows for which that fails.

    Also gives a warning, which is empty if every row is reliable.
    """
    data = posterior.problem.data
    efficiency = _relative_efficiency(posterior)
    elpd, fitted, k = np.zeros((3, len(data)))
    walls = posterior.problem.walls(data)
    for index, block in _pointwise(posterior):
        fitted[index], elpd[index] = _log_mean_exp(block), -_log_mean_exp(-block)
        varies = np.ptp(block, axis=-1) > np.where(walls[index], _TOUCHED, _MILD)
        # No draw lies beyond a wall, so no weighting can bring back what it cuts off.
        k[index[varies & walls[index]]] = np.inf
        if (smooth := varies & ~walls[index] & ~_has_flat_tail(block, efficiency)).any():
            with np.errstate(all="ignore"):
                weights, k[index[smooth]] = array_stats.psislw(block[smooth], r_eff=efficiency)
            elpd[index[smooth]] = logsumexp(weights + block[smooth], axis=-1)

    good_k = min(1 - 1 / np.log10(posterior.size), 0.7)
    k[np.isnan(k)] = np.inf
    needed = int(np.sum(k > good_k))
    for row in np.lexsort((elpd, -k))[: min(max_refits, needed)]:
        elpd[row], converged = _refit(posterior, row, progress)
        k[row] = 0.0 if converged else k[row]
    result = ELPDDataLOO(
        **_totals(posterior, elpd, fitted),
        warning=bool(np.any(k > good_k)),
        good_k=good_k,
        pareto_k=_by_row(posterior, k),
    )
    if not result.warning:
        return result, ""
    advice = "Their refits did not converge: without such a row, the data leave a parameter free."
    if needed > max_refits:
        advice = (
            f"Try loo(max_refits={needed}). So many influential rows often mean that the model "
            "lacks scatter or outliers."
        )
    return result, f"LOO is unreliable for {np.sum(k > good_k)} of {len(data)} rows. {advice}"


def _has_flat_tail(block: Floats, efficiency: float) -> Mask:
    """Mask of the rows whose largest importance weights are all equal, as when a fixed background
    puts a floor under the likelihood. Such weights are bounded, and have no Pareto tail to fit."""
    draws = block.shape[-1]
    tail = int(min(draws / 5, 3 * (draws / efficiency) ** 0.5))  # The length that PSIS fits.
    return np.sum(block <= block.min(axis=-1, keepdims=True) + _TOUCHED, axis=-1) >= tail


def _pointwise(posterior: Posterior) -> Iterator[tuple[Positions, Floats]]:
    """Among many rows, only the influential ones need all the draws."""
    data = posterior.problem.data
    few, again = posterior.enough_for(data), np.zeros(len(data), bool)
    for index, block in few.log_likelihood():
        is_mild = (few is posterior) | (np.ptp(block, axis=-1) <= _MILD)
        again[index] = ~is_mild
        yield index[is_mild], block[is_mild]
    if again.any():
        yield from posterior.log_likelihood(only=again)


def _log_mean_exp(block: Floats) -> Floats:
    """In fewer passes over the block than SciPy's `logsumexp` makes."""
    top = block.max(axis=-1)
    return top + np.log(np.exp(block - top[:, None]).mean(axis=-1))


def _refit(posterior: Posterior, row: int, progress: Progress) -> tuple[float, bool]:
    """p(y | the other rows) is the ratio of the evidence with and without this y.

    Averaging its likelihood over the refit's draws would miss that ratio for the very rows that
    need a refit, since few of those draws fit them; a bridge between the two posteriors does not.
    """
    problem, rng = posterior.problem, posterior.generator(2, row)
    chains, draws = posterior.shape
    sample = sample_posterior(
        problem, hide=row, chains=chains, draws=draws, rng=rng, progress=progress
    )
    converged = not sample.diagnostics.faults

    only = np.arange(len(problem.data)) == row
    ((_, with_row),) = posterior.log_likelihood(only=only)
    ((_, without_row),) = Draws(problem, sample.values).log_likelihood(only=only)
    direct = bridge(with_row[0], without_row[0])
    if direct.overlap >= _LEAST_OVERLAP:
        return direct.log_ratio, converged
    full, reduced = (
        _log_evidence(density_of(problem, progress, hide), run.values, rng)
        for hide, run in ((None, posterior.sample), (row, sample))
    )
    return full - reduced, converged


def _log_evidence(
    density: Density, values: Mapping[str, Floats], rng: np.random.Generator
) -> float:
    places = np.ndindex(next(iter(values.values())).shape[:2])
    points = np.array([density.unconstrain({k: v[at] for k, v in values.items()}) for at in places])
    return log_evidence(density, points, Whitening(points[0], np.diag(points.std(axis=0))), rng)


def _relative_efficiency(posterior: Posterior) -> float:
    """As `az.loo` works it out, so that the two agree."""
    if posterior.shape[0] == 1:
        return 1.0
    sizes = [
        np.ravel(array_stats.ess(value, chain_axis=0, draw_axis=1, method="mean"))
        for value in posterior.sample.values.values()
    ]
    return float(np.concatenate(sizes).mean() / posterior.size)


def _by_row(posterior: Posterior, values: Floats) -> xr.DataArray:
    return xr.DataArray(values, {"row": coordinates(posterior.problem)["row"]})


def _totals(posterior: Posterior, elpd: Floats, fitted: Floats) -> dict[str, Any]:
    return {
        "elpd": float(elpd.sum()),
        "se": float(np.sqrt(len(elpd) * elpd.var(ddof=int(len(elpd) > 1)))),
        "p": float((fitted - elpd).sum()),
        "n_samples": posterior.size,
        "n_data_points": len(elpd),
        "scale": "log",
        "elpd_i": _by_row(posterior, elpd),
    }
