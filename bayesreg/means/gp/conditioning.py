"""An exact Gaussian process given the fitted rows (Rasmussen & Williams 2006, 2.2 and 5.4.2)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesreg.backend.algebra import add_up
from bayesreg.backend.arrays import Floats, Positions
from bayesreg.model.model import Problem

_MOST_NUMBERS = 2**17

type Arrays = dict[str, Floats]


class _Batch(NamedTuple):
    """Some of the draws, which are on the first axis of each array."""

    draws: slice
    inverse: Floats
    """L⁻¹, where LLᵀ is the covariance of the fitted y."""
    white: Floats
    """L⁻¹ times their residuals from the rest of the mean, as a column."""


@dataclass(frozen=True, eq=False)
class Conditioned:
    """Its methods give the `Rows` entries process_mean and process_variance, as (row, draw)."""

    problem: Problem
    values: Mapping[str, Floats]

    def at(self, x: Floats) -> Arrays:
        mean, variance = np.empty((2, x.shape[1], self._residuals.shape[1]))
        for batch in self._batches(x.shape[1]):
            seen = batch.inverse @ self._kernel(batch.draws, self._x, x)
            mean[:, batch.draws] = (seen * batch.white).sum(axis=1).T
            prior = self._kernel(batch.draws, x[:, :1], x[:, :1])[:, 0]
            variance[:, batch.draws] = (prior - (seen**2).sum(axis=1)).T
        return {"process_mean": mean, "process_variance": variance.clip(0)}

    def held_out(self, index: Positions) -> Arrays:
        return {name: each[index] for name, each in self._held_out.items()}

    def mean_covariance(self, x: Floats) -> Floats:
        """The conditional covariance between the places x, averaged over the draws."""
        total = np.zeros((x.shape[1],) * 2)
        for batch in self._batches(x.shape[1] ** 2 // len(self._residuals)):
            seen = batch.inverse @ self._kernel(batch.draws, self._x, x)
            total += (self._kernel(batch.draws, x, x) - seen.mT @ seen).sum(axis=0)
        return total / self._residuals.shape[1]

    @cached_property
    def _held_out(self) -> Arrays:
        mean, variance = np.empty((2, *self._residuals.shape))
        for draws, inverse, white in self._batches(0):
            variance[:, draws] = 1 / (inverse**2).sum(axis=1).T
            mean[:, draws] = -(inverse * white).sum(axis=1).T * variance[:, draws]
        return {
            "process_mean": self._residuals + mean,
            "process_variance": (variance - self._noise).clip(0),
        }

    @cached_property
    def _rows(self) -> Arrays:
        rows = self.problem.rows(self.problem.data)
        return {name: each[..., None] for name, each in rows.items()}

    @property
    def _x(self) -> Floats:
        return self._rows["x"][..., 0]

    @cached_property
    def _residuals(self) -> Floats:
        draws = np.zeros(max(each.shape[-1] for each in self.values.values()))
        return self._rows["y"] - self.problem.likelihood.relation(self.values, self._rows) + draws

    @cached_property
    def _noise(self) -> Floats:
        errors = self._rows[self.problem.likelihood.y_variance]
        shared = self.problem.likelihood.uncoupled_variance(self.values)
        return np.broadcast_to(errors + shared, self._residuals.shape)

    def _kernel(self, draws: slice, left: Floats, right: Floats) -> Floats:
        values = {name: each[..., draws] for name, each in self.values.items()}
        terms = self.problem.relation.processes
        return add_up([term.covariances(values, left, right) for term in terms])

    def _batches(self, places: int) -> Iterator[_Batch]:
        count, size = self._residuals.shape
        step = max(1, _MOST_NUMBERS // (count * max(count, places)))
        for start in range(0, size, step):
            draws = slice(start, start + step)
            noise = self._noise[:, draws].T[:, None] * np.eye(count)
            factor = np.linalg.cholesky(self._kernel(draws, self._x, self._x) + noise)
            inverse = np.linalg.inv(factor)
            yield _Batch(draws, inverse, inverse @ self._residuals[:, draws].T[..., None])
