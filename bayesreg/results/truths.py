"""Each row's true x and y, recovered after sampling.

Each posterior draw gets one candidate for them, weighted by the row's own likelihood with nothing
integrated out. The candidates for x adapt in a few passes; those for y come half from the relation
and half from the measurement, so that either may be the sharper.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesreg.backend.algebra import Probability
from bayesreg.backend.arrays import Floats
from bayesreg.laws.conditional import Conditional, random_noise
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.law import Law
from bayesreg.laws.quadrature import Quadrature
from bayesreg.model.draws import Draws
from bayesreg.model.posterior import Posterior
from bayesreg.model.rows import Rows, detection
from bayesreg.noise.responses import Response
from bayesreg.results.prediction import interval
from bayesreg.true_x.errors import XErrors

_PASSES = 4  # This and the rest were chosen by trial.
_FEWEST_DRAWS = 1000
# The first candidates for x are this many errors wide, and keep this share of all later ones.
_WIDE, _DEFENSIVE = 2.5, 0.25
# The least blur of y, as a share of what x's error adds. A sharper row would fit no candidate.
_SHARPEST = 0.01
_BEYOND = np.array([0.1, 2.0, 40.0])[:, None, None]


def true_values(posterior: Posterior, level: float) -> pd.DataFrame:
    quantiles, data = [0.5, *interval(level)], posterior.model.data
    if not posterior.model.observation.true_x.has_true_values:
        raise ValueError("true_x='perpendicular' has no true x and y. Use true_x='population'.")
    draws = posterior.enough_for(data, _FEWEST_DRAWS)
    rng, uncertain = posterior.generator(4), np.flatnonzero(data.uncertain)
    table = np.empty((len(data), len(data.x_names) + 1, 5))
    table[:, :-1] = data.predictors[..., None] * [1, 1, 1, 1, 0]
    for index, rows in draws.blocks():
        block = _Block(draws, rows, rng)
        x, exact, log_weight = block.true_x()
        for j, candidates in zip(uncertain, x, strict=True):
            table[index, j] = _describe(candidates, log_weight, quantiles)
        y, given_x = block.true_y(exact)
        table[index, -1] = _describe(y, log_weight + given_x, quantiles)
    names = ["x"] if len(data.x_names) == 1 else [f"x[{name}]" for name in data.x_names]
    suffixes = "", "_lower", "_upper", "_mean", "_sd"
    columns = [name + suffix for name in (*names, "y") for suffix in suffixes]
    return pd.DataFrame(table.reshape(len(data), -1), data.index, columns)


@dataclass(frozen=True)
class _Block:
    """Arrays have shape (row, draw), after any axis of predictors."""

    draws: Draws
    rows: Rows
    rng: np.random.Generator

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.rows.y), self.draws.size

    def _law(self, rows: Rows) -> Law:
        return self.draws.model.observation.law(self.draws.values, rows)

    def true_x(self) -> tuple[Floats, Rows, Floats]:
        """The candidates; the rows if those were their exact x; and the log-weights."""
        rows = self.rows
        if not (uncertain := rows.x_errors.uncertain):
            return np.empty((0, *self._shape)), rows, np.zeros(self._shape)
        # Dividing by the row's probability leaves each draw the weight that the posterior gave it.
        given_draw = self._law(rows).log_joint(rows.recorded)
        root, shared = self._root(uncertain)
        count = len(uncertain)
        centre = np.zeros((len(self.rows.y), count, 1))
        axes = _WIDE * np.eye(count) + 0 * centre
        is_wide = np.arange(self.draws.size) % round(1 / _DEFENSIVE) == 0
        for _ in range(_PASSES):
            noise = self.rng.standard_normal((len(self.rows.y), count, self.draws.size))
            t = np.where(is_wide, _WIDE * noise, centre + axes @ noise)
            shift = np.moveaxis(root @ t, 1, 0)
            exact = self._exact(uncertain, shift, shared, t)
            with np.errstate(all="ignore"):
                joint = self._law(exact).log_joint(exact.recorded)
            proposed = np.logaddexp(
                np.log(_DEFENSIVE) + _log_normal(t, _WIDE * np.eye(count)),
                np.log(1 - _DEFENSIVE) + _log_normal(t - centre, axes),
            )
            log_weight = joint - given_draw + rows.x_errors.log_likelihood(shift, t) - proposed
            log_weight = np.nan_to_num(log_weight, nan=-np.inf, neginf=-np.inf)
            weight = softmax(log_weight, axis=-1)[:, None]
            centre = (weight * t).sum(axis=-1, keepdims=True)
            # Where few candidates count, the next ones keep some of the present width.
            few = (weight**2).sum(axis=-1, keepdims=True) ** 2
            spread = (weight * (t - centre)) @ (t - centre).mT + 0.02 * few * axes @ axes.mT
            axes = np.linalg.cholesky(2 * spread + 1e-12 * np.eye(count))
        return rows.x[uncertain] + shift, exact, log_weight

    def _root(self, uncertain: list[int]) -> tuple[Floats, Floats]:
        """True x is x + root @ t, and y's error then has the mean shared · t."""
        rows, model = self.rows, self.draws.model
        matrix = np.zeros((len(self.rows.y), len(uncertain), len(uncertain)))
        for j, row in enumerate(rows.x_errors.triangle(uncertain)):
            for k, entry in enumerate(row):
                matrix[:, j, k] = matrix[:, k, j] = np.ravel(entry)
        if rows.x_errors.side is not None:  # A limit may lie anywhere in the population.
            x = model.data.predictors[:, uncertain[0]]
            matrix += (np.ptp(x) / 4) ** 2 + model.plan.scales.x_spread[uncertain[0]] ** 2
        sd = np.sqrt(np.diagonal(matrix, axis1=1, axis2=2))[..., None]
        per_sd = 1 / np.where(sd > 0, sd, np.inf)
        factor = np.linalg.cholesky(matrix * per_sd * per_sd.mT + 1e-9 * np.eye(len(uncertain)))
        with_y = [rows.x_errors.with_y.get(j, 0 * rows.y) for j in uncertain]
        return sd * factor, -np.linalg.solve(factor, np.stack(with_y, axis=1) * per_sd)

    def _exact(self, uncertain: list[int], shift: Floats, shared: Floats, t: Floats) -> Rows:
        model, rows = self.draws.model, self.rows
        x = rows.x + np.zeros(self._shape)
        x[uncertain] += shift
        offset = model.observation.offset_variance(self.draws.values, rows)
        variance = rows.response.variance
        left = np.maximum(variance - (shared**2).sum(axis=1), 1e-12 * variance)
        response = replace(rows.response, mean=(shared * t).sum(axis=1), variance=left)
        with np.errstate(all="ignore"):
            table = model.relation.tabulate(x, model.data)
        rounding = 0.0 if rows.rounding_variance is None else rows.rounding_variance
        floor = np.maximum(rounding, _SHARPEST**2 * offset)
        exact = replace(
            rows, table=table, x_errors=XErrors(covariates=rows.x_errors.covariates), x_nodes=None
        )
        return replace(exact, response=response, rounding_variance=floor)

    def true_y(self, rows: Rows) -> tuple[Floats, Floats]:
        """The candidates at the rows' exact x, and their log-weights given that x."""
        error = rows.response
        bare = replace(rows, response=Response(1e-12 * error.variance + 0 * rows.y))
        law, measured = self._law(bare), self._law(rows)

        near: Conditional = Gaussian(rows.y - error.mean, error.widest_variance)
        if rows.outcome is not detection:  # True y may lie just beyond the limit, or far beyond.
            reach = _BEYOND * self.draws.model.observation.offset_variance(self.draws.values, bare)
            evenly = Probability(0 * reach, 1 / len(_BEYOND))
            near = Quadrature(evenly, Gaussian(rows.y - error.mean, error.widest_variance + reach))
        noise = random_noise(self.rng, self._shape)
        is_near = np.arange(self.draws.size) // round(1 / _DEFENSIVE) % 2 == 0
        with np.errstate(all="ignore"):
            y = np.where(is_near, near.draw(noise), law.draw(noise))
            from_law = law.log_joint(lambda branch: branch.density(y)) - law.x_density.log()
            about_y = Gaussian(y + error.mean, error.gaussian.variance)
            given_y = error.convolve(about_y, lambda law: law)
            given_x = measured.log_joint(rows.recorded) - measured.x_density.log()
            proposed = np.logaddexp(from_law, near.density(y).log())
            log_weight = from_law + rows.recorded(given_y).log() - given_x - proposed
        return y, np.nan_to_num(log_weight, nan=-np.inf, neginf=-np.inf)


def _log_normal(deviation: Floats, axes: Floats) -> Floats:
    size = np.log(np.diagonal(axes, axis1=-2, axis2=-1)).sum(axis=-1)[..., None]
    return -0.5 * ((np.linalg.inv(axes) @ deviation) ** 2).sum(axis=1) - size


def _describe(values: Floats, log_weight: Floats, quantiles: list[float]) -> Floats:
    """For each row, the weighted quantiles, mean and standard deviation."""
    weight = softmax(log_weight, axis=-1)
    values = np.where(weight > 0, values, 0.0)
    ends = np.quantile(values, quantiles, axis=-1, weights=weight, method="inverted_cdf")
    mean = (weight * values).sum(axis=-1)
    return np.column_stack([*ends, mean, (weight * (values.T - mean).T ** 2).sum(axis=-1) ** 0.5])
