"""Each row's true x and y, recovered after sampling.

Each posterior draw gets one candidate for them, weighted by the row's own likelihood with nothing
integrated out. The candidates for x adapt in a few passes; those for y come half from the relation
and half from the measurement, so that either may be the sharper.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesreg.backend.algebra import Probability
from bayesreg.backend.arrays import Floats, Positions
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.law import Conditional, Law, Outcome, detection
from bayesreg.laws.quadrature import Quadrature
from bayesreg.laws.skewed import Cut, Skewed
from bayesreg.laws.split_normal import SplitNormal
from bayesreg.model.draws import Draws
from bayesreg.model.posterior import Posterior
from bayesreg.model.rows import Rows, covariance_name
from bayesreg.results.prediction import interval
from bayesreg.true_x.population import error_triangle
from bayesreg.true_x.projection import uncertain_predictors

_PASSES = 4
_FEWEST_DRAWS = 1000
# The first candidates for x are this many errors wide, and keep this share of all later ones.
_WIDE, _DEFENSIVE = 2.5, 0.25
# The least blur of y, as a share of what x's error adds. A sharper row would fit no candidate.
_SHARPEST = 0.01
_BEYOND = np.array([0.1, 2.0, 40.0])[:, None, None]


def true_values(posterior: Posterior, level: float) -> pd.DataFrame:
    quantiles, data = [0.5, *interval(level)], posterior.problem.data
    if posterior.problem.likelihood.perpendicular:
        raise ValueError("true_x='perpendicular' has no true x and y. Use true_x='population'.")
    draws = posterior.enough_for(data, _FEWEST_DRAWS)
    rng, uncertain = posterior.generator(4), np.flatnonzero(data.uncertain)
    table = np.empty((len(data), len(data.x_names) + 1, 5))
    table[:, :-1] = data.predictors[..., None] * [1, 1, 1, 1, 0]
    for index, outcome, rows in draws.blocks(data, held_out=True):
        block = _Block(draws, index, outcome, rows, rng)
        x, exact, log_weight = block.true_x()
        for j, each in zip(uncertain, x, strict=True):
            table[index, j] = _describe(each, log_weight, quantiles)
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
    index: Positions
    outcome: Outcome
    rows: Rows
    rng: np.random.Generator

    @property
    def _shape(self) -> tuple[int, int]:
        return len(self.index), self.draws.size

    def _law(self, rows: Rows) -> Law:
        return self.draws.problem.likelihood.law(self.draws.values, rows)

    def true_x(self) -> tuple[Floats, Rows, Floats]:
        """The candidates; the rows if those were their exact x; and the log-weights."""
        likelihood, rows = self.draws.problem.likelihood, self.rows
        if not (uncertain := uncertain_predictors(rows, likelihood.predictors)):
            return np.empty((0, *self._shape)), rows, np.zeros(self._shape)
        # Dividing by the row's probability leaves each draw the weight that the posterior gave it.
        given_draw = self._law(rows).log_joint(self.outcome, rows)
        root, shared = self._root(uncertain)
        count = len(uncertain)
        centre = np.zeros((len(self.index), count, 1))
        axes = _WIDE * np.eye(count) + 0 * centre
        is_wide = np.arange(self.draws.size) % round(1 / _DEFENSIVE) == 0
        for _ in range(_PASSES):
            noise = self.rng.standard_normal((len(self.index), count, self.draws.size))
            t = np.where(is_wide, _WIDE * noise, centre + axes @ noise)
            shift = np.moveaxis(root @ t, 1, 0)
            exact = self._exact(uncertain, shift, shared, t)
            with np.errstate(all="ignore"):
                joint = self._law(exact).log_joint(self.outcome, exact)
            proposed = np.logaddexp(
                np.log(_DEFENSIVE) + _log_normal(t, _WIDE * np.eye(count)),
                np.log(1 - _DEFENSIVE) + _log_normal(t - centre, axes),
            )
            log_weight = joint - given_draw + self._seen_x(uncertain, t, shift) - proposed
            log_weight = np.nan_to_num(log_weight, nan=-np.inf, neginf=-np.inf)
            weight = softmax(log_weight, axis=-1)[:, None]
            centre = (weight * t).sum(axis=-1, keepdims=True)
            # Where few candidates count, the next ones keep some of the present width.
            few = (weight**2).sum(axis=-1, keepdims=True) ** 2
            spread = (weight * (t - centre)) @ (t - centre).mT + 0.02 * few * axes @ axes.mT
            axes = np.linalg.cholesky(2 * spread + 1e-12 * np.eye(count))
        return rows["x"][uncertain] + shift, exact, log_weight

    def _root(self, uncertain: list[int]) -> tuple[Floats, Floats]:
        """True x is x + root @ t, and y's error then has the mean shared · t."""
        rows, problem = self.rows, self.draws.problem
        matrix = np.zeros((len(self.index), len(uncertain), len(uncertain)))
        for j, row in enumerate(error_triangle(rows, uncertain)):
            for k, entry in enumerate(row):
                matrix[:, j, k] = matrix[:, k, j] = np.ravel(entry)
        if "x_side" in rows:  # A limit may lie anywhere in the population.
            x = problem.data.predictors[:, uncertain[0]]
            matrix += (np.ptp(x) / 4) ** 2 + problem.scales.x_spread[uncertain[0]] ** 2
        sd = np.sqrt(np.diagonal(matrix, axis1=1, axis2=2))[..., None]
        per_sd = 1 / np.where(sd > 0, sd, np.inf)
        factor = np.linalg.cholesky(matrix * per_sd * per_sd.mT + 1e-9 * np.eye(len(uncertain)))
        with_y = [rows.get(covariance_name(j, len(rows["x"])), 0 * rows["y"]) for j in uncertain]
        return sd * factor, -np.linalg.solve(factor, np.stack(with_y, axis=1) * per_sd)

    def _exact(self, uncertain: list[int], shift: Floats, shared: Floats, t: Floats) -> Rows:
        problem, rows = self.draws.problem, self.rows
        x = rows["x"] + np.zeros(self._shape)
        x[uncertain] += shift
        variance = rows[problem.likelihood.y_variance]
        kept = {k: v for k, v in rows.items() if not k.startswith(("cov_", "node_", "x_"))}
        offset = problem.likelihood.offset_variance(self.draws.values, rows)
        left = np.maximum(variance - (shared**2).sum(axis=1), 1e-12 * variance)
        with np.errstate(all="ignore"):
            table = problem.relation.tabulate(x, problem.data)
        floor = np.maximum(rows.get("grain_variance", 0.0), _SHARPEST**2 * offset)
        own = {"x": x, "error_mean": (shared * t).sum(axis=1), "grain_variance": floor}
        return kept | table | own | {problem.likelihood.y_variance: left}

    def _seen_x(self, uncertain: list[int], t: Floats, shift: Floats) -> Floats:
        """ln of the probability of what was recorded for x, up to a constant in each row."""
        rows = self.rows
        variance = rows[covariance_name(uncertain[0], uncertain[0])]
        if "x_side" in rows:
            error = Gaussian(shift[0], np.maximum(variance, 1e-12 * shift[0] ** 2))
            return error.tail(0.0, rows["x_side"]).log()
        if "x_skew" in rows:
            t = t / (1 + np.sign(t) * rows["x_skew"][:, None])
        return -0.5 * (t**2).sum(axis=1)

    def true_y(self, rows: Rows) -> tuple[Floats, Floats]:
        """The candidates at the rows' exact x, and their log-weights given that x."""
        likelihood = self.draws.problem.likelihood
        variance, mean = rows[likelihood.y_variance], rows.get("error_mean", 0.0)
        bare = {k: v for k, v in rows.items() if k not in ("y_skew", "error_mean")}
        bare[likelihood.y_variance] = 1e-12 * variance + 0 * rows["y"]
        law = self._law(bare)

        width = variance * (1 + abs(rows.get("y_skew", 0.0))) ** 2
        near: Conditional = Gaussian(rows["y"] - mean, width)
        if self.outcome is not detection:  # True y may lie just beyond the limit, or far beyond.
            reach = _BEYOND * likelihood.offset_variance(self.draws.values, bare)
            evenly = Probability(0 * reach, 1 / len(_BEYOND))
            near = Quadrature(evenly, Gaussian(rows["y"] - mean, width + reach))
        uniform, normal = self.rng.random(self._shape), self.rng.standard_normal(self._shape)
        is_near = np.arange(self.draws.size) // round(1 / _DEFENSIVE) % 2 == 0
        with np.errstate(all="ignore"):
            y = np.where(is_near, near.draw(uniform, normal), law.draw(uniform, normal))
            from_law = law.log_joint(lambda part, _: part.density(y), bare) - law.evidence.log()
            seen = self.outcome(_error(y + mean, variance, rows.get("y_skew")), rows).log()
            whole = self._law(rows)
            given_x = whole.log_joint(self.outcome, rows) - whole.evidence.log()
            log_weight = from_law + seen - given_x - np.logaddexp(from_law, near.density(y).log())
        return y, np.nan_to_num(log_weight, nan=-np.inf, neginf=-np.inf)


def _error(true: Floats, variance: Floats, skew: Any) -> Conditional:
    """The law of the measured y, given the true one."""
    if skew is None:
        return Gaussian(true, variance)
    sides = SplitNormal.of(variance, skew, true)
    law = Skewed(Gaussian(true, 1e-8 * variance), [Cut(sides.sign * sides.error, 0.0)])
    return Quadrature(sides.share, law)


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
