"""Each row's true x and y, recovered after sampling.

Each posterior draw gets one candidate for them, weighted by the row's own likelihood with nothing
integrated out. The candidates for x adapt in a few passes; those for y come half from the relation
and half from the measurement, so that either may be the sharper.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesreg.backend.algebra import Probability
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.laws.conditional import Conditional, random_noise
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.law import Law
from bayesreg.laws.quadrature import Quadrature
from bayesreg.laws.split_normal import SplitNormal
from bayesreg.model.draws import Draws
from bayesreg.model.posterior import Posterior
from bayesreg.model.rows import Rows, detection
from bayesreg.noise.effects import ERROR_SCALE
from bayesreg.noise.responses import Response
from bayesreg.results.prediction import interval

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
    rng, uncertain = posterior.generator(4), np.flatnonzero(posterior.model.recorded.uncertain)
    table = np.empty((len(data), len(data.x_names) + 1, 5))
    table[:, :-1] = data.predictors[..., None] * [1, 1, 1, 1, 0]
    for index, rows in draws.blocks():
        block = _Block(draws, rows, rows.given(draws.values), data.take(index), rng)
        x, exact, log_weight = block.true_x()
        for j in uncertain:
            table[index, j] = _describe(x[j], log_weight, quantiles)
        y, given_x = block.true_y(exact)
        y = posterior.model.relation.link.inverse(y)
        table[index, -1] = _describe(y, log_weight + given_x, quantiles)
    names = ["x"] if len(data.x_names) == 1 else [f"x[{name}]" for name in data.x_names]
    suffixes = "", "_lower", "_upper", "_mean", "_sd"
    columns = [name + suffix for name in (*names, "y") for suffix in suffixes]
    return pd.DataFrame(table.reshape(len(data), -1), data.index, columns)


@dataclass(frozen=True)
class _Block:
    """Arrays have shape (row, draw), after any axis of predictors."""

    draws: Draws
    quoted: Rows
    rows: Rows
    """With their effects applied."""
    data: Data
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
            return rows.x + np.zeros(self._shape), rows, np.zeros(self._shape)
        # Dividing by the row's probability leaves each draw the weight that the posterior gave it.
        given_draw = self._law(rows).log_joint(rows.recorded)
        root, whitener = self._root(uncertain)
        scale = self.draws.values.get(ERROR_SCALE, 1.0)
        count = len(uncertain)
        centre = np.zeros((len(self.rows.y), count, 1))
        axes = _WIDE * np.eye(count) + 0 * centre
        is_wide = np.arange(self.draws.size) % round(1 / _DEFENSIVE) == 0
        for _ in range(_PASSES):
            noise = self.rng.standard_normal((len(self.rows.y), count, self.draws.size))
            t = np.where(is_wide, _WIDE * noise, centre + axes @ noise)
            shift = root @ t * scale
            exact = self._exact(uncertain, shift, whitener)
            with np.errstate(all="ignore"):
                joint = self._law(exact).log_joint(exact.recorded)
            proposed = np.logaddexp(
                np.log(_DEFENSIVE) + _log_normal(t, _WIDE * np.eye(count)),
                np.log(1 - _DEFENSIVE) + _log_normal(t - centre, axes),
            )
            measured = self._log_likelihood(uncertain, shift / scale, whitener)
            # An x with no error stays as it is, whatever its t. This keeps that t from straying.
            measured -= 0.5 * (t**2 * ~root.any(axis=2, keepdims=True)).sum(axis=1)
            log_weight = joint - given_draw + measured - proposed
            log_weight = np.nan_to_num(log_weight, nan=-np.inf, neginf=-np.inf)
            weight = softmax(log_weight, axis=-1)[:, None]
            centre = (weight * t).sum(axis=-1, keepdims=True)
            # Where few candidates count, the next ones keep some of the present width.
            few = (weight**2).sum(axis=-1, keepdims=True) ** 2
            spread = (weight * (t - centre)) @ (t - centre).mT + 0.02 * few * axes @ axes.mT
            axes = np.linalg.cholesky(2 * spread + 1e-12 * np.eye(count))
        return exact.x, exact, log_weight

    def _root(self, uncertain: list[int]) -> tuple[Floats, Floats]:
        """Candidates are x + root @ t; and the whitener turns errors into standard normals. It
        ignores a limit or a missing x, which may lie anywhere in the population."""
        matrix = self.quoted.x_errors.matrix(uncertain, len(self.data))
        is_free, model = self.data.x_unmeasured[:, uncertain], self.draws.model
        sd = np.sqrt(np.diagonal(matrix, axis1=1, axis2=2))
        per_sd = np.where(is_free, 0, 1 / np.where(sd > 0, sd, np.inf))
        identity = np.eye(len(uncertain))
        scaled = matrix * per_sd[..., None] * per_sd[:, None] * (1 - 1e-9)
        factor = np.linalg.cholesky(np.where(identity, 1.0, scaled))
        wide = np.hypot(np.ptp(model.data.predictors, axis=0) / 4, model.plan.scales.x_spread)[
            uncertain
        ]
        widths = np.where(is_free, np.hypot(wide, np.minimum(sd, wide)), sd)
        whitener = np.linalg.inv(factor) * per_sd[:, None]
        return widths[..., None] * factor, whitener

    def _log_likelihood(self, uncertain: list[int], shift: Floats, whitener: Floats) -> Floats:
        """Of a true x that lies `shift` above the quoted one, up to a constant in each row."""
        errors, white, total = self.quoted.x_errors, whitener @ shift, 0.0
        for i, j in enumerate(uncertain):
            if j in errors.skew:
                above, below = SplitNormal.of(1.0, errors.skew[j]).error
                white[:, i] /= np.where(white[:, i] > 0, above, below)
            if j in errors.side:
                least = 1e-12 * shift[:, i] ** 2 + 1e-300
                error = Gaussian(shift[:, i], np.maximum(errors.covariance[j, j], least))
                total = total + error.tail(0.0, errors.side[j]).log()
        return total - 0.5 * (white**2).sum(axis=1)

    def _exact(self, uncertain: list[int], shift: Floats, whitener: Floats) -> Rows:
        model, rows, values = self.draws.model, self.rows, self.draws.values
        x = rows.x + np.zeros(self._shape)
        x[uncertain] += np.moveaxis(shift, 1, 0)
        offset = model.observation.offset_variance(values, rows)
        with_y = [self.quoted.x_errors.with_y.get(j, 0 * rows.y) for j in uncertain]
        shared, variance = whitener @ np.stack(with_y, axis=1), rows.response.variance
        explained = (shared**2).sum(axis=1) * values.get(ERROR_SCALE, 1.0) ** 2
        mean = rows.response.mean - (shared * (whitener @ shift)).sum(axis=1)
        left = np.maximum(variance - explained, 1e-12 * variance)
        with np.errstate(all="ignore"):  # A table has the row on its last axis.
            table = model.relation.tabulate(x.mT, self.data)
        rounding = 0.0 if rows.rounding_variance is None else rows.rounding_variance
        changes: dict[str, Any] = {"table": {name: column.mT for name, column in table.items()}}
        changes["x_errors"] = replace(
            rows.x_errors, covariance={}, with_y={}, side={}, skew={}, unknown={}
        )
        changes["response"] = replace(rows.response, mean=mean, variance=left)
        floor = np.maximum(
            rounding, _SHARPEST**2 * np.minimum(offset, model.plan.scales.y_reach**2)
        )
        return replace(rows, x_nodes=None, rounding_variance=floor, **changes)

    def true_y(self, rows: Rows) -> tuple[Floats, Floats]:
        """The candidates at the rows' exact x, and their log-weights given that x."""
        error = rows.response
        bare = replace(rows, response=Response(1e-12 * error.variance + 0 * rows.y))
        law, measured = self._law(bare), self._law(rows)

        rough = error.roughly(rows.y)
        near: Conditional = rough
        if rows.outcome is not detection:  # True y may lie just beyond the limit, or far beyond.
            reach = _BEYOND * self.draws.model.observation.offset_variance(self.draws.values, bare)
            evenly = Probability(0 * reach, 1 / len(_BEYOND))
            near = Quadrature(evenly, rough.widened(reach))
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
