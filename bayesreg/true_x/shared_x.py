"""A predictor whose true value is the same throughout a group, as a cluster's distance is.

A group's measurements of it make one, m ± s. True values are Normal(μ, W), so m ~ N(μ, W + s²);
and given m, true x is m + s w for w ~ N(-(m - μ) s / (W + s²), W / (W + s²)). In w, a group whose x
is exact needs no care. μ moves with the groups' means of the other predictors, as least squares
finds it to.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from bayesreg.backend.algebra import Array, Values, log, pick
from bayesreg.backend.arrays import Mask
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.data.groups import codes_of, distinct, labels_by
from bayesreg.noise.effects import ERROR_SCALE
from bayesreg.priors.defaults import POSITIVE, Default, HierarchicalScale
from bayesreg.priors.derived import Derived
from bayesreg.priors.prior import Decisions, Prior
from bayesreg.true_x.cuts import cut_predictors
from bayesreg.true_x.displacement import Displacement
from bayesreg.true_x.errors import true_variance

WEIGHTS, TRUE_X, MEAN, SD = "group_x_base", "group_x", "group_x_mean", "group_x_sd"
_GROUPS_PER_TREND = 5


def find_shared_x(data: Data, groupings: Sequence[tuple[str, ...]]) -> Decisions:
    """A measured value with an error that is the same in all of each group's rows, and differs
    between groups, was measured once. Empty if no predictor is so."""
    for by, j in product(groupings, np.flatnonzero(data.uncertain).tolist()):
        codes = codes_of(data, distinct(labels_by(data, by)), by)
        x, errors = data.predictors[:, j], data.x_err.reshape(len(data), -1)[:, j]
        count = np.unique([codes, x, errors], axis=1).shape[1]
        is_repeated = count == codes.max() + 1 < len(data) and len(np.unique(x)) > count / 2
        if (
            is_repeated
            and _is_plain(data, j).all()
            and not (data.is_selected or cut_predictors(data))
        ):
            return {**decide_shared_x(data, data.x_names[j], by), "is_found": True}
    return {}


def _is_plain(data: Data, j: int) -> Mask:
    """Mask of the rows in which predictor j was measured, with a Gaussian error of its own."""
    skew, is_correlated = data.skew("x"), data.xy_corr.reshape(len(data), -1)[:, j] != 0
    if data.x_cov is not None:
        is_correlated = is_correlated | ((data.x_cov[:, j] != 0).sum(axis=1) > 1)
    is_skewed = skew is not None and skew.reshape(len(data), -1)[:, j] != 0
    return ~(data.x_unmeasured[:, j] | is_skewed | is_correlated | (data.full_cov is not None))


def decide_shared_x(data: Data, name: str, by: tuple[str, ...]) -> Decisions:
    """Rows of one group with the same value and error repeat one measurement. Others are apart."""
    if (
        name not in data.x_names
        or not data.x_err.reshape(len(data), -1)[:, data.x_names.index(name)].any()
    ):
        raise ValueError(f"shared_x must name a predictor that has errors, not {name!r}.")
    j, labels, rows = data.x_names.index(name), distinct(labels_by(data, by)), RowLabels(data.index)
    x, errors = data.predictors[:, j], data.x_err.reshape(len(data), -1)[:, j]
    rows.refuse(
        ~_is_plain(data, j),
        f"A group's {name!r} is measured apart from its rows, with a Gaussian error. In {{row}} "
        "it is a limit, or its error is two-sided or correlated. Leave out shared_x.",
    )
    codes = codes_of(data, labels, by)
    group, value, error = np.unique(np.array([codes, x, errors]), axis=1)
    weight = np.maximum(error, 1e-6 * errors[errors > 0].min()) ** -2.0
    precision = np.bincount(group.astype(int), weight)
    measured = np.bincount(group.astype(int), weight * value) / precision
    rows.refuse(
        (errors == 0) & ~np.isclose(x, measured[codes], 1e-9, 1e-3 * errors.max()),
        f"shared_x says that a group has one {name!r}, but its exact values differ in {{row}}.",
    )
    sizes, others = np.bincount(codes), np.delete(data.predictors, j, axis=1).T
    trend = np.zeros(len(labels))
    if 0 < len(others) * _GROUPS_PER_TREND <= len(labels):
        means = np.array([np.bincount(codes, column) / sizes for column in others]).T
        means = (means - means.mean(axis=0)) / (others.std(axis=1) + 1e-300)
        trend = means @ np.linalg.lstsq(means, measured - measured.mean(), rcond=1e-9)[0]
    found = {"position": j, "labels": labels, "codes": codes, "measured": measured}
    return found | {"errors": precision**-0.5, "trend": trend}


def at_group_x(data: Data, decisions: Decisions) -> Data:
    """With that predictor exact, at each group's measured value."""
    j, shape = decisions["position"], data.predictors.shape
    x, is_other = data.predictors.copy(), np.arange(shape[1]) != j
    x[:, j] = decisions["measured"][decisions["codes"]]
    changes: dict[str, Any] = {"x": x.reshape(data.x.shape)}
    for name in ("x_err", "x_err_low", "x_err_high"):
        if (errors := getattr(data, name)) is not None:
            changes[name] = (errors.reshape(shape) * is_other).reshape(errors.shape)
    return data.replaced(**changes)


def _error(numbers: Values, factor: Array = 1.0) -> Array:
    return numbers["errors"] * factor


def _width(numbers: Values, mean: Array, sd: Array, factor: Array = 1.0) -> Array:
    return factor * sd / (sd**2 + _error(numbers, factor) ** 2) ** 0.5


def _location(numbers: Values, mean: Array, sd: Array, factor: Array = 1.0) -> Array:
    error = _error(numbers, factor)
    return factor * (mean - numbers["detrended"]) * error / (sd**2 + error**2)


def _true_x(numbers: Values, weights: Array) -> Array:
    return numbers["measured"] + numbers["errors"] * weights


def shared_x_start(decisions: Decisions) -> Decisions:
    x = decisions["measured"] - decisions["trend"]
    sd = np.sqrt(true_variance(x, decisions["errors"])) or decisions["errors"].max()
    return {MEAN: x.mean(), SD: sd, WEIGHTS: 0 * x}


def shared_x_priors(decisions: Decisions, *, is_scaled: bool) -> list[Prior]:
    if not decisions:
        return []
    start, errors = shared_x_start(decisions), decisions["errors"]
    numbers = {"errors": errors, "detrended": decisions["measured"] - decisions["trend"]}
    inputs = MEAN, SD, *[ERROR_SCALE] * is_scaled
    scale = HierarchicalScale(_width, inputs, numbers, "", is_shared=False, location=_location)
    options: dict[str, Any] = {"coords": {"group_of_x": tuple(decisions["labels"])}}
    wide = {"mu": start[MEAN], "sigma": 3 * np.hypot(start[SD], np.median(errors))}
    constants = {"measured": decisions["measured"], "errors": errors}
    return [
        Default(MEAN, "Normal", wide, is_quoted=False),
        Default(
            SD,
            "LogNormal",
            {"mu": np.log(start[SD]), "sigma": 1.0},
            bounds=POSITIVE,
            is_quoted=False,
        ),
        Default(
            WEIGHTS,
            "Normal",
            {"mu": 0.0, "sigma": 1.0},
            hierarchy=scale,
            is_quoted=False,
            **options,
        ),
        Derived(
            TRUE_X,
            _true_x,
            (WEIGHTS,),
            constants,
            "from a Gaussian population",
            False,
            is_listed_last=True,
            **options,
        ),
    ]


@dataclass(frozen=True, kw_only=True)
class GroupX(Displacement):
    group: Array
    detrended: Array
    error: Array
    share: Array
    """One over the size of the row's group."""

    @staticmethod
    def columns(decisions: Decisions) -> dict[str, Any]:
        codes, detrended = decisions["codes"], decisions["measured"] - decisions["trend"]
        columns = {
            "detrended": detrended,
            "error": decisions["errors"],
            "share": 1 / np.bincount(codes),
        }
        return {"group": codes} | {name: column[codes] for name, column in columns.items()}

    def amount(self, values: Values) -> Array:
        return pick(values[WEIGHTS], self.group)

    def log_density_of_x(self, values: Values) -> Array:
        variance = values[SD] ** 2 + (self.error * values.get(ERROR_SCALE, 1.0)) ** 2
        squares = (self.detrended - values[MEAN]) ** 2 / variance
        return -0.5 * self.share * (squares + log(2 * math.pi * variance))
