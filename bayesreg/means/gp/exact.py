"""Exact Gaussian processes: the rows' joint density, and the process given the fitted rows
(Rasmussen & Williams 2006, sections 2.2 and 5.4.2)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesreg.backend.algebra import Array, Values, add_up, stop_gradient
from bayesreg.backend.arrays import Floats, Positions
from bayesreg.backend.threads import one_thread
from bayesreg.laws.coupling import Conditioning, Coupling, GaussianRows, leave_one_out
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.quadrature import RESOLVED
from bayesreg.means.gp.kernels import covariance

# Noise, as a share of the processes' variance, that keeps their covariance invertible.
_NUGGET = 1e-11
_MOST_NUMBERS = 2**17  # In one batch of matrices: 1 MB.


@dataclass(frozen=True, eq=False)
class ExactProcesses(Coupling):
    terms: Sequence[Any]
    """Each a `ProcessTerm`."""
    name = "an exact GP"

    def noise_variance(self, values: Values, rows: GaussianRows) -> Array:
        amplitudes = [values[term.parameters[0]] ** 2 for term in self.terms]
        return rows.error_variance + (rows.scatter_variance + _NUGGET * add_up(amplitudes))

    def observe(self, values: Values, rows: GaussianRows, inputs: Values, dims: str | None) -> None:
        """Each process reads its own columns of one table."""
        places = pt.concatenate([rows.table[f"place_{term.form.prefix}"] for term in self.terms]).T
        ends, kernels = np.cumsum([len(term.names) for term in self.terms]), []
        for term, end in zip(self.terms, ends, strict=True):
            amplitude, length = term.parameters
            scaled = values[length] / values[f"{length}_unit"]
            columns = range(end - len(term.names), end)
            kernel = covariance(term.form.kernel, scaled, ends[-1], columns)
            kernels.append(values[amplitude] ** 2 * kernel)
        noise = pt.eye(places.shape[0]) * self.noise_variance(values, rows)
        arguments = rows.mean(values, rows.table), add_up(kernels)(places) + noise
        options = {"signature": "(n),(n,n)->(n)", "observed": rows.y, "dims": dims}
        pm.CustomDist("y", *arguments, dist=_joint_normal, logp=_log_density, **options)

    def conditioned(self, values: Values, rows: GaussianRows) -> Conditioning:
        return _GivenFittedRows(self, values, rows)


def _joint_normal(mean: Array, matrix: Array, size: Array) -> Array:
    return pm.MvNormal.dist(mean, matrix, size=size)


def _log_density(y: Array, mean: Array, matrix: Array) -> Array:
    """That of `_joint_normal`. Its gradient in the matrix K is (aaᵀ - K⁻¹) / 2, for a = K⁻¹(y -
    mean), which takes a third of the work of differentiating the Cholesky factor."""
    factor, size = pt.linalg.cholesky(stop_gradient(matrix)), matrix.shape[0]
    white = pt.linalg.solve_triangular(factor, y - mean, lower=True)
    value = -0.5 * (white**2 + math.log(2 * math.pi)).sum() - pt.log(pt.diagonal(factor)).sum()
    inverse = pt.linalg.cho_solve((factor, True), pt.eye(size))
    pull = inverse @ stop_gradient(y - mean)
    # This term is 0, but has that gradient.
    slope = (pull[:, None] * pull - inverse) / 2
    return value + (slope * (matrix - stop_gradient(matrix))).sum()


class _Batch(NamedTuple):
    """Some of the draws, which are on the first axis of each array."""

    draws: slice
    inverse: Floats
    """L⁻¹, where LLᵀ is the covariance of the fitted y."""
    white: Floats
    """L⁻¹ times their residuals from the rest of the mean, as a column."""


@dataclass(frozen=True, eq=False)
class _GivenFittedRows(Conditioning):
    processes: ExactProcesses
    values: Values
    rows: GaussianRows

    rows_per_block = 1000  # They share one pass of factoring the covariance at every draw.

    def at_new_rows(self, rows: Any) -> Any:
        """Across a row's error in x the process's mean changes. Its variance is taken not to."""
        rows = replace(rows, latent=self._at(rows.x[..., 0]))
        if not (nodes := rows.x_nodes):
            return rows
        x = nodes.table["x"][..., 0]
        rise = self._at(x.reshape(len(x), -1)).mean.reshape(*x.shape[1:], -1) - rows.latent.mean
        # The nodes were placed without the process, which adds to the steps between them.
        steps = RESOLVED * np.gradient(rise.mean(axis=-1, keepdims=True), axis=0)
        least = (np.sqrt(nodes.least_variance) + abs(steps)) ** 2
        response = replace(nodes.response, mean=nodes.response.mean + rise)
        return replace(rows, x_nodes=replace(nodes, response=response, least_variance=least))

    @one_thread()
    def _at(self, x: Floats) -> Gaussian:
        mean, variance = np.empty((2, x.shape[1], self._residuals.shape[1]))
        for batch in self._batches(x.shape[1]):
            seen = batch.inverse @ self._kernel(batch.draws, self._x, x)
            mean[:, batch.draws] = (seen * batch.white).sum(axis=1).T
            prior = self._kernel(batch.draws, x[:, :1], x[:, :1])[:, 0]
            variance[:, batch.draws] = (prior - (seen**2).sum(axis=1)).T
        return Gaussian(mean, variance.clip(0))

    def held_out(self, rows: Any, positions: Positions) -> Any:
        mean, variance = (moment[positions] for moment in self._held_out)
        return replace(rows, latent=Gaussian(mean, (variance - self._noise[positions]).clip(0)))

    @one_thread()
    def covariance(self, x: Floats) -> Floats:
        """Averaged over the draws."""
        total = np.zeros((x.shape[1],) * 2)
        for batch in self._batches(x.shape[1] ** 2 // len(self._residuals)):
            seen = batch.inverse @ self._kernel(batch.draws, self._x, x)
            total += (self._kernel(batch.draws, x, x) - seen.mT @ seen).sum(axis=0)
        return total / self._residuals.shape[1]

    @cached_property
    @one_thread()
    def _held_out(self) -> tuple[Floats, Floats]:
        pulls, precisions = np.empty((2, *self._residuals.shape))
        for draws, inverse, white in self._batches(0):
            pulls[:, draws] = (inverse * white).sum(axis=1).T
            precisions[:, draws] = (inverse**2).sum(axis=1).T
        return leave_one_out(self._residuals, pulls, precisions)

    @property
    def _x(self) -> Floats:
        return self.rows.table["x"][..., 0]

    @cached_property
    def _residuals(self) -> Floats:
        return self.rows.y - self.rows.mean(self.values, self.rows.table) + 0 * self._noise

    @cached_property
    def _noise(self) -> Floats:
        return self.processes.noise_variance(self.values, self.rows)

    def _kernel(self, draws: slice, left: Floats, right: Floats) -> Floats:
        values = {name: value[..., draws] for name, value in self.values.items()}
        return add_up([term.covariances(values, left, right) for term in self.processes.terms])

    def _batches(self, places: int) -> Iterator[_Batch]:
        count, size = self._residuals.shape
        step = max(1, _MOST_NUMBERS // (count * max(count, places)))
        for start in range(0, size, step):
            draws = slice(start, start + step)
            noise = self._noise[:, draws].T[:, None] * np.eye(count)
            factor = np.linalg.cholesky(self._kernel(draws, self._x, self._x) + noise)
            inverse = np.linalg.inv(factor)
            yield _Batch(draws, inverse, inverse @ self._residuals[:, draws].T[..., None])
