"""Predictions, residuals and scores."""

from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg.backend.arrays import Floats
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.data.groups import NEW, check_group_names
from bayesreg.data.matching import new_rows
from bayesreg.model.posterior import Posterior
from bayesreg.model.rows import Rows

MOST_COVARIANCE = 5000  # Places; their matrix takes 200 MB.
_UNDEFINED = "The mean is not defined at the x in {row}."


def interval(level: float) -> tuple[float, float]:
    """The quantiles at the ends of a central interval."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level must be a probability such as 0.68 or 0.95, not {level!r}.")
    return 0.5 - level / 2, 0.5 + level / 2


def predict(
    posterior: Posterior, x: Any, level: float, new_object: bool, y_err: Any, x_err: Any, group: Any
) -> pd.DataFrame:
    quantiles = [*interval(level), 0.5]
    if not new_object and not (y_err is None and x_err is None):
        raise ValueError("y_err and x_err describe a new measurement: pass new_object=True too.")
    has_groups = (
        posterior.model.relation.group_labels or posterior.model.observation.variation.by_group
    )
    if group is not None and not has_groups:
        raise ValueError("group= needs a fit whose mean has Groups().")
    if (x is None) == posterior.model.data.has_x:
        raise ValueError("predict needs x." if x is None else "This fit has no x. Call predict().")
    if x is None:
        x = np.ones(
            max(map(np.size, (y_err, *(group.values() if isinstance(group, dict) else [group]))))
        )
    posterior.model.specification.family.check_new_error(y_err)
    group = NEW if new_object and group is None else group
    data = new_rows(posterior.model.data, x, y_err, x_err, group)
    check_group_names(posterior.model.data, data)
    observation = posterior.model.observation.without_outliers()
    table = np.empty((len(data), 5))
    for index, rows in posterior.blocks(data):
        if new_object:
            draws = _objects(posterior, rows)
        else:
            draws = observation.mean.link.inverse(posterior.heights(rows))
        ends = np.quantile(np.sort(draws), quantiles, axis=-1)
        table[index] = np.column_stack([draws.mean(axis=-1), draws.std(axis=-1), *ends])
    RowLabels(data.index).refuse(np.isnan(table[:, 0]), _UNDEFINED)
    return pd.DataFrame(table, data.index, ["mean", "sd", "lower", "upper", "median"])


def _objects(posterior: Posterior, rows: Rows) -> Floats:
    """Draws for new objects that are no outliers. Counts give each one's own rate or chance."""
    observation = posterior.model.observation.without_outliers()
    rows = rows.with_each_part(lambda part: replace(part, response=part.response.of_new_object()))
    return observation.mean.link.inverse(
        observation.law(posterior.values, rows).draw(posterior.noise)
    )


class Bands(NamedTuple):
    """The relation's median, its 68% and 95% intervals, and with scatter the 68% of objects."""

    median: Floats
    inner: Floats
    outer: Floats
    objects: Floats | None


def bands(posterior: Posterior, x: Floats) -> Bands:
    """All in one pass, at x of shape (place, predictor). NaN where the mean is not defined."""
    observation = posterior.model.observation.without_outliers()
    table = np.empty((7, len(x)))
    for index, rows in posterior.blocks(Data(x, np.zeros(len(x)))):
        heights = np.sort(observation.mean.link.inverse(posterior.heights(rows)))
        table[:5, index] = np.quantile(heights, [0.5, *interval(0.68), *interval(0.95)], axis=-1)
        if posterior.model.relation.group_labels:  # An object may be of any group.
            rows = posterior.model.rows(Data(x[index], 0.0 * index, group=NEW)).beside_draws()
            rows = posterior.conditioning.at_new_rows(rows)
        objects = np.sort(_objects(posterior, rows))
        table[5:, index] = np.quantile(objects, interval(0.68), axis=-1)
    of_objects = table[5:] if observation.scatter.parameters else None
    return Bands(table[0], table[1:3], table[3:5], of_objects)


def covariance(posterior: Posterior, x: Any) -> pd.DataFrame:
    if not posterior.model.data.has_x:
        raise ValueError("covariance needs an x, but this fit has none. Call predict().")
    data = new_rows(posterior.model.data, x, None, None)
    if len(data) > MOST_COVARIANCE:
        raise ValueError(f"A covariance takes at most {MOST_COVARIANCE} x, not {len(data)}.")
    heights = np.empty((len(data), posterior.size))
    for index, rows in posterior.blocks(data):
        heights[index] = posterior.model.observation.expected(posterior.values, rows)
    RowLabels(data.index).refuse(np.isnan(heights[:, 0]), _UNDEFINED)
    matrix = np.atleast_2d(np.cov(heights, bias=True))
    matrix += posterior.conditioning.covariance(data.predictors.T)
    return pd.DataFrame(matrix, data.index, data.index)
