"""A problem's likelihood, evaluated on draws of its parameters a few rows at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.data.data import Data
from bayesreg.laws.law import OUTCOMES, Outcome
from bayesreg.means.gp.conditioning import Conditioned
from bayesreg.model.model import Problem
from bayesreg.model.rows import Kind, Rows, kinds
from bayesreg.priors.prior import Fixed

MOST_POINTWISE = 20_000_000
"""Rows times draws, up to which every row's results use every draw."""
# Rows times draws in one block: small enough to stay in the processor's cache.
_BLOCK = 2**16
# The rows that share one pass of factoring an exact process's covariance at every draw.
_CONDITIONED = 1000


@dataclass(frozen=True, eq=False)
class Draws:
    problem: Problem
    variables: Mapping[str, Floats]
    """The model's variables, each (chain, draw, ...)."""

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
        problem = self.problem
        values = {name: value[..., None] for name, value in problem.constants.items()}
        for prior in problem.priors:
            if isinstance(prior, Fixed):
                draws = np.broadcast_to(prior.value, (self.size, *prior.shape))
            else:
                draws = self.variables[prior.name].reshape(self.size, *prior.shape)
            values[prior.name] = np.ascontiguousarray(np.moveaxis(draws, 0, -1))
        for i, term in enumerate(problem.relation.groups):
            even = ndtri((np.arange(self.size) + 0.5) / self.size)
            noise = np.random.default_rng(i).permutation(even)
            values[f"{term.name}_of_new"] = noise * values[term.spread_name]
        return values

    @cached_property
    def conditioned(self) -> Conditioned | None:
        """The exact processes given the fitted rows, if there are any."""
        return Conditioned(self.problem, self.values) if self.problem.relation.processes else None

    @cached_property
    def _other_errors(self) -> dict[str, Floats]:
        """Under `y_cov`, the `Rows` entries of each row's error given the other rows."""
        problem = self.problem
        assert problem.correlated
        rows = {name: each[..., None] for name, each in problem.rows(problem.data).items()}
        residuals = rows["y"] - problem.likelihood.relation(self.values, rows) + np.zeros(self.size)
        mean, variance = problem.correlated.held_out(residuals, self.values)
        return {"error_mean": mean, problem.likelihood.y_variance: variance}

    def at(self, picks: Positions) -> "Draws":
        """Some of the draws, counted through all chains."""
        flat = {name: each.reshape(1, -1, *each.shape[2:]) for name, each in self.variables.items()}
        return Draws(self.problem, {name: each[:, picks] for name, each in flat.items()})

    def thinned(self, most: int) -> "Draws":
        return self if self.size <= most else self.at(np.arange(most) * self.size // most)

    def enough_for(self, data: Data, fewest: int = 400) -> "Draws":
        """Where rows are many the posterior is narrow, and fewer draws give each row's averages."""
        numbers = len(data) * self.problem.likelihood.breadth(self.problem.rows(data))
        return self.thinned(max(MOST_POINTWISE // numbers, fewest))

    def blocks(
        self, data: Data, only: Mask | bool = True, *, held_out: bool = False
    ) -> Iterator[tuple[Positions, Outcome, Rows]]:
        """A few rows of one kind at a time, shaped to broadcast against the draws.

        With `held_out`, each of the fitted rows is given the others to which it is coupled.
        """
        rows = self.problem.rows(data)
        for kind, mask in kinds(rows).items():
            for index, block in self.in_blocks(rows, kind, np.flatnonzero(mask & only)):
                if process := self.conditioned:
                    block |= process.held_out(index) if held_out else process.at(block["x"][..., 0])
                if held_out and self.problem.correlated:
                    block |= {name: each[index] for name, each in self._other_errors.items()}
                yield index, OUTCOMES[kind.outcome], block

    def in_blocks(
        self, rows: Rows, kind: Kind, positions: Positions
    ) -> Iterator[tuple[Positions, dict[str, Floats]]]:
        breadth = self.problem.likelihood.breadth(kind.take(rows, positions[:0]))
        step = _CONDITIONED if self.conditioned else max(1, _BLOCK // (self.size * breadth))
        for start in range(0, len(positions), step):
            index = positions[start : start + step]
            yield index, {name: each[..., None] for name, each in kind.take(rows, index).items()}

    def log_likelihood(
        self, data: Data | None = None, only: Mask | bool = True
    ) -> Iterator[tuple[Positions, Floats]]:
        """ln p(y | x) times any weight, as blocks of shape (row, draw) with their rows' positions.

        Without `data`, the pointwise values of the fitted rows, as LOO needs them.
        """
        blocks = self.blocks(
            self.problem.data if data is None else data, only, held_out=data is None
        )
        for index, outcome, rows in blocks:
            law = self.problem.likelihood.law(self.values, rows)
            yield index, rows.get("weight", 1.0) * law.log_likelihood(outcome, rows)

    def outlier_probability(self, only: Mask | bool = True) -> Floats:
        data = self.problem.data
        probability = np.full(len(data), np.nan)
        for index, outcome, rows in self.blocks(data, only):
            law = self.problem.likelihood.law(self.values, rows)
            probability[index] = law.background_share(outcome, rows).mean(axis=-1)
        return probability
