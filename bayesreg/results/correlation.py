"""The correlation of true x and true y, and the share of true y's variance that is explained.

For a line that is slope sd(x) / √(slope² var(x) + scatter²), as in Kelly 2007, ApJ 665, 1489. For
any mean, the moments of true x and y are summed here over nodes in the population, at each draw.
Exact predictors have no population: their rows stand for it, with random weights that carry its
uncertainty (the Bayesian bootstrap of Rubin 1981, Annals of Statistics 9, 130).
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.model.draws import Draws
from bayesreg.model.posterior import Posterior
from bayesreg.model.rows import Rows
from bayesreg.notation.rounding import plus_minus
from bayesreg.results.prediction import interval

_NUMBERS, _DRAWS = 1_000_000, (250, 2000)  # Rows times draws; and the fewest and most draws.
_MOST_ROWS = 20_000
_CURVE_NODES, _SCATTER_NODES = 9, 15


@dataclass(frozen=True)
class CredibleInterval:
    """Its parts are attributes, and also go by name in brackets."""

    median: float
    lower: float
    upper: float
    draws: Floats = field(compare=False)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def __repr__(self) -> str:
        return plus_minus(self.lower, self.median, self.upper)


@dataclass(frozen=True, repr=False)
class Correlation(CredibleInterval):
    """With several predictors it is the multiple correlation, √R²."""

    r_squared: CredibleInterval
    by_predictor: pd.DataFrame = field(compare=False)
    """The correlation of true y with each predictor's true value."""
    level: float

    def __repr__(self) -> str:
        found = f"correlation {super().__repr__()}, R² {self.r_squared!r}"
        return f"{found} ({self.level * 100:g}% intervals)"


def covers_only_the_sample(posterior: Posterior) -> bool:
    """Whether rows were selected in y, and the fit does not say which x were lost."""
    model = posterior.model
    selection = model.measurements(model.data).selection
    is_inferred = model.data.uncertain.all() and not selection.given_x
    return not (selection.is_complete or is_inferred)


def correlation(posterior: Posterior, inlier_probability: Any, level: float) -> Correlation:
    quantiles, data = [0.5, *interval(level)], posterior.model.data
    if not data.has_x:
        raise ValueError("A correlation needs an x, but this fit has none.")
    is_known = (
        posterior.model.observation.true_x.has_density or "is_set" in posterior.model.plan.errors
    )
    if data.uncertain.any() and not is_known:
        raise ValueError(
            "The true correlation needs the population of true x. Fit with true_x='population'."
        )
    rng = posterior.generator(7)
    counts = np.ones(len(data)) if data.repeats is None else data.repeats
    used = np.isin(np.arange(len(data)), rng.permutation(len(data))[:_MOST_ROWS]) & (counts > 0)
    weights = inlier_probability * (1 if data.weights is None else data.weights) * np.sign(counts)
    draws = posterior.thinned(int(np.clip(_NUMBERS // used.sum(), *_DRAWS)))

    # Sums about the middle of the data, so that variances do not cancel.
    scales = posterior.model.plan.scales
    total, of_x, of_y = np.zeros(draws.size), 0.0, 0.0
    for index, rows in draws.blocks(data, used):
        rows = rows.given(draws.values)
        bootstrap = weights[index, None] * rng.gamma(
            counts[index, None], size=(len(index), draws.size)
        )
        for share, x in _true_x(draws, rows):
            mean, variance = _true_y(draws, rows, data.take(index), x)
            weight, y = share * bootstrap, mean - scales.y_centre
            x = x - scales.x_centre[:, None, None]
            total += weight.sum(axis=0)
            of_x += np.array([np.sum(weight * term, axis=1) for term in (x, x**2, x * y)])
            of_y += np.array([np.sum(weight * term, axis=0) for term in (y, y**2, variance)])
    (x, x_square, product), (y, y_square, unexplained) = of_x / total, of_y / total
    explained = (y_square - y**2).clip(0)
    r_squared = explained / (explained + unexplained)
    each = ((product - x * y) / np.sqrt((x_square - x**2) * (explained + unexplained))).clip(-1, 1)
    main = each[0] if len(each) == 1 else np.sqrt(r_squared)
    table = np.quantile(each, quantiles, axis=-1).T

    def described(values: Floats) -> tuple[float, float, float, Floats]:
        median, lower, upper = np.quantile(values, quantiles).round(12).tolist()
        return median, lower, upper, values

    by_predictor = pd.DataFrame(table, list(data.x_names), ["median", "lower", "upper"])
    return Correlation(
        *described(main), CredibleInterval(*described(r_squared)), by_predictor, level
    )


def _normal_nodes(count: int) -> Iterator[tuple[float, float]]:
    nodes, weights = hermegauss(count)
    return zip(weights / weights.sum(), nodes, strict=True)


def _true_x(draws: Draws, rows: Rows) -> Iterator[tuple[Any, Floats]]:
    """Shares and places (predictor, row, draw) that have the moments of the population, given each
    row's exact predictors."""
    observation = draws.model.observation
    quoted, uncertain = rows.x + np.zeros((1, draws.size)), list(observation.true_x.uncertain)
    found = observation.true_x.component(draws.values, rows.x, rows.x_errors, None)
    if found is None:
        yield from _about_quoted(quoted, rows)
        return
    shape = np.broadcast_shapes((1, *quoted.shape[1:]), *map(np.shape, found.deviation))
    means = quoted[uncertain][:, None] - [np.broadcast_to(d, shape) for d in found.deviation]
    size = len(uncertain)
    covariance = np.zeros((*shape, size, size))
    for j, row in enumerate(found.covariance):
        for k, entry in enumerate(row):
            covariance[..., j, k] = entry
    roots = np.sqrt(covariance) if size == 1 else np.linalg.cholesky(covariance)
    log_shares = np.broadcast_to(found.log_share, shape)
    if is_curved := not observation.is_projected:
        ends = np.quantile(draws.model.data.predictors, [0, 1], axis=0)[..., None, None]
    # Each axis in turn carries all of the variance, at 1 / size of the weight.
    for component, axis in np.ndindex(shape[0], size):
        reach = np.sqrt(size) * np.moveaxis(roots[component, ..., axis], -1, 0)
        for weight, node in _normal_nodes(_CURVE_NODES if is_curved else 2):
            x = quoted.copy()
            x[uncertain] = means[:, component] + node * reach
            # A curve is not followed beyond the data, where it may not be defined.
            yield np.exp(log_shares[component]) * weight / size, x.clip(*ends) if is_curved else x


def _about_quoted(quoted: Floats, rows: Rows) -> Iterator[tuple[float, Floats]]:
    """The same for an x that is exact, or that was set and scatters about its setting."""
    if not (uncertain := rows.x_errors.uncertain):
        yield 1.0, quoted
    for j, (weight, node) in itertools.product(uncertain, _normal_nodes(2)):
        x = quoted.copy()
        x[j] += node * np.sqrt(len(uncertain) * rows.x_errors.covariance[j, j])
        yield weight / len(uncertain), x


def _true_y(draws: Draws, rows: Rows, data: Data, x: Floats) -> tuple[Floats, Floats]:
    """Its mean and variance at these true x, for rows that are no outliers."""
    model, observation = draws.model, draws.model.observation
    if model.data.uncertain.any():
        # A table is made with the row on its last axis.
        moved = model.relation.tabulate(np.swapaxes(x, 1, 2), data)
        rows = replace(rows, table={k: np.swapaxes(v, -1, -2) for k, v in moved.items()})
    height = observation.relation(draws.values, rows)
    values = observation.variation.at_rows(draws.values, rows.levers)
    scatter = observation.scatter
    offsets = [
        (weight, scatter.perturb(values, height, np.array(node)) - height)
        for weight, node in _normal_nodes(2 if scatter.is_gaussian else _SCATTER_NODES)
    ]
    shift = sum(weight * offset for weight, offset in offsets)
    return height + shift, sum(weight * (offset - shift) ** 2 for weight, offset in offsets)  # type: ignore[return-value]
