"""Predictions, residuals and scores."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp

from bayesreg.data.columns import Rows
from bayesreg.data.data import Data
from bayesreg.data.predictors import as_columns
from bayesreg.data.units import converted, unit_of
from bayesreg.model.checks import check_data
from bayesreg.results.posterior import Posterior

MOST_COVARIANCE = 5000


def interval(level: float) -> tuple[float, float]:
    """The quantiles at the ends of a central interval."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level must be a probability such as 0.68 or 0.95, not {level!r}.")
    return 0.5 - level / 2, 0.5 + level / 2


def predict(
    posterior: Posterior, x: Any, level: float, new_object: bool, y_err: Any, x_err: Any
) -> pd.DataFrame:
    quantiles = [*interval(level), 0.5]
    if not new_object and not (y_err is None and x_err is None):
        raise ValueError("y_err and x_err describe a new measurement: pass new_object=True too.")
    data = _new_rows(posterior.problem.data, x, y_err, x_err)
    likelihood = replace(posterior.problem.likelihood, outliers=False)
    table = np.empty((len(data), 5))
    for index, _, rows in posterior.blocks(data):
        if new_object:
            draws = likelihood.law(posterior.values, rows).draw(*posterior.noise)
        else:
            draws = posterior.heights(rows)
        ends = np.quantile(np.sort(draws), quantiles, axis=-1)
        table[index] = np.column_stack([draws.mean(axis=-1), draws.std(axis=-1), *ends])
    Rows(data.index).refuse(np.isnan(table[:, 0]), "The mean is not defined at the x in {row}.")
    return pd.DataFrame(table, data.index, ["mean", "sd", "lower", "upper", "median"])


class Bands(NamedTuple):
    """The relation's median, its 68% and 95% intervals, and with scatter the 68% of objects."""

    median: NDArray[np.float64]
    inner: NDArray[np.float64]
    outer: NDArray[np.float64]
    objects: NDArray[np.float64] | None


def bands(posterior: Posterior, x: NDArray[np.float64]) -> Bands:
    """All in one pass, at x of shape (place, predictor). NaN where the mean is not defined."""
    likelihood = replace(posterior.problem.likelihood, outliers=False)
    table = np.empty((7, len(x)))
    for index, _, rows in posterior.blocks(Data(x, np.zeros(len(x)))):
        heights = np.sort(posterior.heights(rows))
        table[:5, index] = np.quantile(heights, [0.5, *interval(0.68), *interval(0.95)], axis=-1)
        objects = np.sort(likelihood.law(posterior.values, rows).draw(*posterior.noise))
        table[5:, index] = np.quantile(objects, interval(0.68), axis=-1)
    return Bands(
        table[0], table[1:3], table[3:5], table[5:] if "scatter" in posterior.values else None
    )


def covariance(posterior: Posterior, x: Any) -> pd.DataFrame:
    data = _new_rows(posterior.problem.data, x, None, None)
    if len(data) > MOST_COVARIANCE:
        raise ValueError(f"A covariance takes at most {MOST_COVARIANCE} x, not {len(data)}.")
    heights = np.empty((len(data), posterior.size))
    for index, _, rows in posterior.blocks(data):
        heights[index] = posterior.problem.likelihood.relation(posterior.values, rows)
    Rows(data.index).refuse(np.isnan(heights[:, 0]), "The mean is not defined at the x in {row}.")
    matrix = np.atleast_2d(np.cov(heights, bias=True))
    if posterior.conditioned:
        matrix += posterior.conditioned.mean_covariance(data.predictors.T)
    return pd.DataFrame(matrix, data.index, data.index)


def _new_rows(fitted: Data, x: Any, y_err: Any, x_err: Any) -> Data:
    """Rows at `x`, whose columns are matched to the fitted predictors by name if they have one."""
    names = fitted.column_names
    x = as_columns(x)
    units = {name: unit_of(each) for name, each in x.items()} if isinstance(x, Mapping) else {}
    if fitted.categories and len(names) == 1 and np.ndim(x) < 2 and not isinstance(x, Mapping):
        x = {names[0]: x}
    if isinstance(x, pd.Series) and len(names) > 1 and set(names) <= set(x.index):
        x = x.to_frame().T
    if isinstance(x, pd.DataFrame | Mapping):
        x = pd.DataFrame(x) if any(np.ndim(x[name]) for name in x) else pd.DataFrame([x])
        x = x.rename(columns=str)
        if set(names) <= set(x.columns):
            x = x[names]
    elif not isinstance(x, pd.Series) and np.ndim(x) < min(len(names), 2):
        x = np.asanyarray(x)[None]
    if not len(x):
        raise ValueError("x must have at least one row at which to predict.")
    levels = fitted.categories if isinstance(x, pd.DataFrame) and list(x) == names else None
    data = Data(x, np.zeros(len(x)), categorical=levels)
    _check_predictors(fitted, data)
    if not levels:
        x = pd.DataFrame(data.predictors, data.index, fitted.x_names)
    for name, own in zip(fitted.x_names, data.x_names, strict=True):
        if unit := units.get(name, data.units.get(own)):
            x[name] = converted(f"x ({name!r})", x[name].to_numpy(), unit, fitted.units.get(name))
    y = pd.Series(data.y, data.index, name=fitted.y_name)
    return Data(x, y, y_err=y_err, x_err=x_err, categorical=levels, units=fitted.units)


def _check_predictors(fitted: Data, data: Data) -> None:
    count = len(fitted.x_names)
    unnamed = ("x",) if count == 1 else tuple(f"x{j + 1}" for j in range(count))
    by_position = unnamed in (fitted.x_names, data.x_names)
    if len(data.x_names) != count or not (by_position or data.x_names == fitted.x_names):
        raise ValueError(
            f"x must have the predictors that were fitted, {list(fitted.x_names)} in that order, "
            f"but has {list(data.x_names)}."
        )


def check_same_units(fitted: Data, data: Data) -> None:
    for name, own in zip(
        (*fitted.x_names, fitted.y_name), (*data.x_names, data.y_name), strict=True
    ):
        units = fitted.units.get(name), data.units.get(own)
        if None not in units and units[0] != units[1]:
            raise ValueError(f"{own!r} is in {units[1]}, but was fitted in {units[0]}. Convert it.")


def offsets(posterior: Posterior, data: Data) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each row's y less the mean relation at its x, and the standard deviation expected of that."""
    likelihood, values = posterior.problem.likelihood, posterior.values
    height, variance = np.empty((2, len(data)))
    for index, _, rows in posterior.blocks(data):
        height[index] = likelihood.relation(values, rows).mean(axis=-1)
        variance[index] = likelihood.offset_variance(values, rows).mean(axis=-1)
    return data.y - height, np.sqrt(variance)


def score(posterior: Posterior, data: Data) -> pd.Series:
    check_data(posterior.problem.specification, data)
    fitted = posterior.problem.data
    if data.categories != fitted.categories and set(data.categories) == set(fitted.categories):
        keywords: dict[str, Any] = data.keywords() | {"categorical": fitted.categories}
        data = Data(**keywords)
    _check_predictors(fitted, data)
    check_same_units(fitted, data)
    offset, sd = (each[data.detected] for each in offsets(posterior, data))
    density = sum(
        logsumexp(block, axis=-1, b=1 / posterior.size).sum()
        for _, block in posterior.log_likelihood(data)
    )
    return pd.Series(
        {
            "rmse": np.sqrt(np.mean(offset**2)) if len(offset) else np.nan,
            "chi2": np.sum((offset / sd) ** 2),
            "log_predictive_density": density,
            "detections": len(offset),
            "rows": len(data),
        }
    )
