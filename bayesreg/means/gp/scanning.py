"""A quick scan of the evidence for a process's length, with Gaussian noise of a free size."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.logprob.abstract import MeasurableOp
from pytensor.tensor import TensorVariable
from scipy.special import logsumexp, softmax

from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.backend.graphs import interpreted
from bayesreg.data.data import Data
from bayesreg.means.gp import sizing
from bayesreg.means.gp.basis import on_basis
from bayesreg.means.gp.process import ProcessTerm
from bayesreg.means.ridge import ridge_evidence

# In ranges of x: from a nearly straight process to the finest that 512 functions hold.
_LENGTHS = np.geomspace(3, 1 / 300, 15)
_ROWS_SCANNED = 1500  # This and the next bound the scan's time.
_DRAWS = 200


class Scanned(NamedTuple):
    term: ProcessTerm
    """With its estimates."""
    plausible: sizing.Plausible
    columns: Callable[[Positions], Floats]
    """The best process at some rows, as columns with unit Gaussian weights, over the noise."""
    log_evidence: float
    """Of it and the others together, without the priors of their lengths."""
    log_prior: float


@dataclass(frozen=True, eq=False)
class Scan:
    columns: Floats
    """The design matrix of the rest of the mean."""
    target: Floats
    data: Data
    root: Floats
    """Each row's weight, of order one."""
    used: Mask
    given: Mapping[str, Any]
    """The user's priors."""

    @property
    def rows(self) -> Positions:
        rows = np.flatnonzero(self.used)
        return rows[:: -(-len(rows) // _ROWS_SCANNED)]

    def of_all(self, terms: list[ProcessTerm]) -> list[Scanned]:
        """Each in turn, beside the others. The first alone would take up every scale and keep
        them, so it also starts from lengths well above that."""
        first = self.of(terms[0], [])
        if len(terms) == 1:
            return [first]
        trials = []
        for start in (first, self.of(terms[0], [], 4 * np.median(first.plausible.lengths))):
            found = {0: start}
            for turn in range(1, 3 * len(terms)):
                j = turn % len(terms)
                found[j] = self.of(terms[j], [other for i, other in found.items() if i != j])
            trials.append(list(found.values()))
        return max(trials, key=lambda t: t[-1].log_evidence + sum(part.log_prior for part in t))

    def of(self, term: ProcessTerm, others: list[Scanned], least: float = 0.0) -> Scanned:
        """The evidence over a grid of lengths, which vary together and then one at a time.

        At each length the process is a basis Φ with unit Gaussian weights, so the model is a ridge
        regression, whose evidence over amplitude and noise is `ridge_evidence`. The `others`, with
        columns U S Vᵀ, are integrated out first: they make the noise's covariance I + U S² Uᵀ,
        whose inverse root is I - U (1 - (1 + S²)^-½) Uᵀ, and cost ½ Σ ln(1 + S²) in the evidence.
        The grid's posterior then gives the draws of length and signal from which the basis is
        sized.
        """
        amplitude, length = term.parameters
        dimensions, rows = len(term.names), self.rows
        axes, sizes, _ = np.linalg.svd(self._weighted(others), full_matrices=False)

        def white(matrix: Floats) -> Floats:
            matrix = matrix * self.root[rows, None]
            return matrix - (axes * (1 - (1 + sizes**2) ** -0.5)) @ (axes.T @ matrix)

        free, target = white(self.columns[rows]), white(self.target[rows, None])[:, 0]
        steps = _LENGTHS[0.5 * min(len(rows), sizing.MOST) ** (-1 / dimensions) < _LENGTHS]
        steps = steps[steps >= min(least, steps[0])]
        is_fixed = length in self.given and not isinstance(self.given[length], TensorVariable)
        grid, found, prior, best = np.empty((0, dimensions)), [], np.empty(0), 0
        for axis in range(-1, dimensions * (dimensions > 1 and not is_fixed)):
            new = np.outer(steps, np.ones(dimensions))
            if is_fixed:
                new = np.atleast_2d(np.asarray(self.given[length], float) / term.x_unit)
            elif axis >= 0:
                new = np.where(np.arange(dimensions) == axis, new, grid[best])
            found += [ridge_evidence(free, white(self._at(term, at, rows)), target) for at in new]
            grid, prior = np.vstack([grid, new]), np.append(prior, self._prior(term, new))
            best = int(np.argmax([logsumexp(evidence.log_density) for evidence in found] + prior))

        shares = softmax([at.log_density + log_p for at, log_p in zip(found, prior, strict=True)])
        even = (np.arange(_DRAWS) + 0.5) / _DRAWS
        picks = np.searchsorted(shares.cumsum(), even).clip(0, shares.size - 1)
        ratios = np.ravel([evidence.scale / evidence.noise for evidence in found])[picks]
        # Each length on the grid stands for those around it.
        jitter = (_LENGTHS[0] / _LENGTHS[1]) ** (np.random.default_rng(0).permutation(even) - 0.5)
        lengths = grid[picks // shares[0].size] * (1 if is_fixed else jitter[:, None])
        plausible = sizing.Plausible(lengths, ratios**2 * np.sum(self.root[self.used] ** 2))
        scale, noise = found[best].best()
        given = self.given.get(amplitude, scale)
        estimates = {length: term.shaped(grid[best] * term.x_unit)}
        estimates[amplitude] = scale if isinstance(given, TensorVariable) else given
        return Scanned(
            replace(term, estimates=estimates),
            plausible,
            lambda at: self._at(term, grid[best], at) * scale / noise,
            logsumexp(found[best].log_density) - 0.5 * np.log1p(sizes**2).sum(),
            prior[best],
        )

    def residuals(self, found: list[Scanned]) -> Floats:
        """Of every row, from the processes and the rest of the mean together."""
        rows, count = self.rows, self.columns.shape[1]
        matrix = np.hstack([self.columns[rows] * self.root[rows, None], self._weighted(found)])
        penalty = np.eye(matrix.shape[1])[count:]
        target = np.pad(self.target[rows] * self.root[rows], (0, len(penalty)))
        weights = np.linalg.lstsq(np.vstack([matrix, penalty]), target)[0]
        residual = self.target - self.columns @ weights[:count]
        for chunk in np.array_split(np.arange(len(residual)), 1 + len(residual) // 10_000):
            residual[chunk] -= np.hstack([part.columns(chunk) for part in found]) @ weights[count:]
        return residual

    def _weighted(self, found: list[Scanned]) -> Floats:
        columns = [np.empty((len(self.rows), 0)), *(part.columns(self.rows) for part in found)]
        return np.hstack(columns) * self.root[self.rows, None]

    def _at(self, term: ProcessTerm, lengths: Floats, rows: Positions) -> Floats:
        """Columns whose weights are unit Gaussians, for an amplitude of 1."""
        amplitude, length = term.parameters
        estimates = {amplitude: 1.0, length: term.shaped(lengths * term.x_unit)}
        x, size = self.data.predictors.T, sizing.for_lengths(term, lengths)
        is_larger = np.prod(size.counts, dtype=float) > len(self.data)
        if is_larger and len(self.data) <= sizing.MOST_EXACT:
            values = {name: np.asarray(value)[..., None] for name, value in estimates.items()}
            sizes, axes = np.linalg.eigh(term.covariances(values, x, x)[0])
            return (axes * np.sqrt(sizes.clip(0)))[rows]
        basis = on_basis(replace(term, estimates=estimates), sizing.affordable(size))
        return basis.columns(x[:, rows]).T * basis.unit

    def _prior(self, term: ProcessTerm, grid: Floats) -> Floats:
        """Per unit of ln length: the user's, where it is a plain distribution, or the default."""
        given = self.given.get(term.parameters[1])
        if isinstance(given, TensorVariable) and isinstance(given.owner.op, MeasurableOp):
            with np.errstate(all="ignore"):
                (density,) = interpreted([], [pm.logp(given, grid * term.x_unit)])()
            return (density.clip(-1e4) + np.log(grid)).sum(axis=1)
        return -0.5 * (np.log(5 * grid) ** 2).sum(axis=1)
