"""A model's likelihood, evaluated on draws of its parameters a few rows at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.backend.threads import in_parallel
from bayesreg.data.data import Data
from bayesreg.laws.coupling import Conditioning
from bayesreg.means.mean import Fitted
from bayesreg.model.model import Model
from bayesreg.model.observation import LogTerm
from bayesreg.model.rows import Rows
from bayesreg.priors.prior import Fixed

MOST_POINTWISE = 20_000_000
"""Rows times draws, up to which every row's results use every draw."""
# Rows times draws in one block: small enough to stay in the processor's cache.
_BLOCK = 2**16
_SPANNING_DRAWS, _ROWS_TRIED = 8, 500  # Enough for a rough answer; chosen by trial.


@dataclass(frozen=True, eq=False)
class Draws:
    model: Model
    variables: Mapping[str, Floats]
    """The PyMC model's variables, each (chain, draw, ...)."""

    @property
    def shape(self) -> tuple[int, int]:
        """Chains and draws."""
        chains, draws, *_ = next(iter(self.variables.values())).shape
        return chains, draws

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def values(self) -> dict[str, Floats]:
        """What the likelihood reads, with the draws of all chains on a last axis."""
        values = {name: value[..., None] for name, value in self.model.constants.items()}
        for prior in self.model.priors:
            if isinstance(prior, Fixed):
                draws = np.broadcast_to(prior.value, (self.size, *prior.shape))
            else:
                draws = self.variables[prior.name].reshape(self.size, *prior.shape)
            values[prior.name] = np.ascontiguousarray(np.moveaxis(draws, 0, -1))
        for term in self.model.relation.terms:
            values |= term.predictive_values(values)
        return values | self.model.observation.true_x.predictive_values(values)

    @cached_property
    def conditioning(self) -> Conditioning:
        """What the fitted rows say of other rows, beyond what they say of the parameters."""
        if not (coupling := self.model.coupling):
            return Conditioning()
        rows = self.model.rows(self.model.data).beside_draws()
        return coupling.conditioned(self.values, self.model.gaussian_rows(self.values, rows))

    def fitted(self, *, is_multimodal: bool = False) -> Fitted:
        """As a term of the relation sees them."""
        priors = {prior.name: prior for prior in self.model.priors}
        return Fitted(self.values, priors, self.model.data, lambda: self.precision, is_multimodal)

    def at(self, picks: Positions) -> Draws:
        """Some of the draws, counted through all chains."""
        flat = {k: draws.reshape(1, -1, *draws.shape[2:]) for k, draws in self.variables.items()}
        return Draws(self.model, {name: draws[:, picks] for name, draws in flat.items()})

    def thinned(self, most: int) -> Draws:
        return self if self.size <= most else self.at(np.arange(most) * self.size // most)

    def spanning(self) -> Draws:
        """A few that span the scatter's range; at the least scatter, peaks are narrowest."""
        width = self.model.observation.scatter.width(self.values) + np.zeros(self.size)
        ranks = np.linspace(0.005 * self.size, 0.995 * self.size, _SPANNING_DRAWS).astype(int)
        return self.at(np.argsort(width, kind="stable")[ranks])

    def enough_for(self, data: Data, fewest: int = 400) -> Draws:
        """Where rows are many the posterior is narrow, and fewer draws give each row's averages."""
        counts = self.model.nodes(data)
        nodes = int(
            np.prod(
                np.maximum([max(counts.x, counts.unmeasured), counts.across, counts.scatter], 1)
            )
        )
        numbers = len(data) * nodes * self.model.observation.cost(self.model.measurements(data))
        return self.thinned(max(MOST_POINTWISE // numbers, fewest))

    def blocks(
        self, data: Data | None = None, only: Mask | bool = True
    ) -> Iterator[tuple[Positions, Rows]]:
        """A few rows of one kind at a time, shaped to broadcast against the draws.

        Without `data`, the fitted rows, each given the others to which it is coupled.
        """
        every = self.model.rows(self.model.data if data is None else data)
        wanted = np.broadcast_to(only, len(every.y))
        for positions, rows in every.by_kind():
            for index, block in self.in_blocks(rows, positions[wanted[positions]]):
                if data is None:
                    yield index, self.conditioning.held_out(block, index)
                else:
                    yield index, self.conditioning.at_new_rows(block)

    def in_blocks(self, rows: Rows, positions: Positions) -> Iterator[tuple[Positions, Rows]]:
        nodes = len(rows.x_nodes.log_weight) if rows.x_nodes else 1
        nodes *= len(rows.scatter_nodes["whole"][0]) if rows.scatter_nodes else 1
        step = max(1, _BLOCK // (self.size * nodes * self.model.observation.cost(rows)))
        step = -(-(self.conditioning.rows_per_block or 0) // nodes) or step
        for start in range(0, len(positions), step):
            index = positions[start : start + step]
            yield index, rows.take(index[:, None])

    def log_terms(
        self, data: Data | None = None, only: Mask | bool = True
    ) -> Iterator[tuple[Positions, LogTerm]]:
        for index, rows in self.blocks(data, only):
            yield index, self.model.observation.log_term(self.values, rows)

    def of_terms(
        self,
        function: Callable[[LogTerm], Floats],
        data: Data | None = None,
        only: Mask | bool = True,
    ) -> Iterator[tuple[Positions, Floats]]:
        """A `function` of each block's term, worked out in parallel, with its rows' positions."""
        return in_parallel(lambda pair: (pair[0], function(pair[1])), self.log_terms(data, only))

    def log_likelihood(
        self, data: Data | None = None, only: Mask | bool = True
    ) -> Iterator[tuple[Positions, Floats]]:
        """The pointwise values, as blocks of shape (row, draw) with their rows' positions."""
        return self.of_terms(lambda term: term.of_y, data, only)

    def outlier_probability(self, only: Mask | bool = True) -> Floats:
        def share(term: LogTerm) -> Floats:
            return term.law.background_share(term.rows.recorded).mean(axis=-1)

        probability = np.full(len(self.model.data), np.nan)
        for index, shares in self.of_terms(share, only=only):
            probability[index] = shares
        return probability

    @cached_property
    def precision(self) -> float:
        """The sum over the rows of one over their variance about the relation."""
        data = self.model.data
        tried = np.arange(len(data))[:: -(-len(data) // _ROWS_TRIED), None]
        rows = self.model.rows(data).take(tried)
        variance = self.model.observation.offset_variance(self.spanning().values, rows)
        return float(np.mean(1 / variance.mean(axis=-1)) * len(data))
