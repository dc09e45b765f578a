"""A predictor whose true value is the same throughout a group, as a cluster's distance is.

A group's `group_records` of it make one, m ± s. True values are Normal(μ, W), so m ~ N(μ, W + s²);
and given m, true x is m + s w for w ~ N(-(m - μ) s / (W + s²), W / (W + s²)). In w, a group whose x
is exact needs no care. μ moves with the groups' means of the other predictors, as least squares
finds it to. Where m was cut, its density is divided by the chance of passing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from bayesreg.backend.algebra import Array, Values, exp, log, maximum, pick
from bayesreg.backend.arrays import Mask, Positions
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.data.groups import codes_of, distinct, labels_by
from bayesreg.laws.gaussian import Gaussian
from bayesreg.noise.effects import ERROR_SCALE
from bayesreg.priors.defaults import POSITIVE, Default, HierarchicalScale
from bayesreg.priors.derived import Derived
from bayesreg.priors.prior import Decisions, Prior
from bayesreg.true_x.cuts import XCut, cut_of, cut_predictors
from bayesreg.true_x.displacement import Displacement
from bayesreg.true_x.errors import true_variance
from bayesreg.true_x.group_records import combined, log_correction

WEIGHTS, TRUE_X, MEAN, SD = "group_x_base", "group_x", "group_x_mean", "group_x_sd"
_GROUPS_PER_TREND = 5
_LEAST_CHANCE = 1e-9  # Of passing a cut. Less would be lost in rounding.
_FAR = 1e3  # An open end lies this many ranges of x away.


def repeated(data: Data, groupings: Sequence[tuple[str, ...]]) -> list[tuple[int, tuple[str, ...]]]:
    """The predictors that were measured once for each group, with that grouping: their value and
    their error are the same in all of its rows, and differ between groups."""
    found = []
    for by, j in product(groupings, np.flatnonzero(data.uncertain).tolist()):
        codes = codes_of(data, distinct(labels_by(data, by)), by)
        x, errors = data.predictors[:, j], data.x_err.reshape(len(data), -1)[:, j]
        some = np.zeros(count := codes.max() + 1, int)
        some[codes] = np.arange(len(data))
        is_alike = np.all((x == x[some][codes]) & (errors == errors[some][codes]))
        found += [(j, by)] * bool(
            is_alike and count / 2 < len(np.unique(x[some])) and count < len(data)
        )
    return found


def find_shared_x(data: Data, groupings: Sequence[tuple[str, ...]]) -> Decisions:
    """For the first of those that can be shared. Empty if there is none."""
    for j, by in () if data.is_selected else repeated(data, groupings):
        if not _is_correlated(data, j).any() and set(cut_predictors(data)) <= {j}:
            return {**decide_shared_x(data, data.x_names[j], by), "found": data.x_names[j]}
    return {}


def _is_correlated(data: Data, j: int) -> Mask:
    """Mask of the rows in which the error in predictor j is correlated with another."""
    found = (data.xy_corr.reshape(len(data), -1)[:, j] != 0) | (data.full_cov is not None)
    return found if data.x_cov is None else found | ((data.x_cov[:, j] != 0).sum(axis=1) > 1)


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
        _is_correlated(data, j),
        f"shared_x gives a group's rows one error in {name!r}, but that of {{row}} is correlated "
        "with the row's own errors. Fit one row for each group: the mean of its y, with the error "
        "of that mean.",
    )
    found = combined(data, j, codes := codes_of(data, labels, by))
    measured, is_exact = found["measured"], (errors == 0) & ~data.x_unmeasured[:, j]
    rows.refuse(
        is_exact & ~np.isclose(x, measured[codes], 1e-9, 1e-3 * errors.max()),
        f"shared_x says that a group has one {name!r}, but its exact values differ in {{row}}.",
    )
    sizes, others = np.bincount(codes), np.delete(data.predictors, j, axis=1).T
    trend = np.zeros(len(labels))
    if 0 < len(others) * _GROUPS_PER_TREND <= len(labels):
        means = np.array([np.bincount(codes, column) / sizes for column in others]).T
        means = (means - means.mean(axis=0)) / (others.std(axis=1) + 1e-300)
        trend = means @ np.linalg.lstsq(means, measured - measured.mean(), rcond=1e-9)[0]
    found |= {"position": j, "by": by, "labels": labels, "codes": codes, "trend": trend}
    if not ((cut := cut_of(data, {})) and cut.position == j):
        return found
    ends = {side: np.bincount(codes, x + end) / sizes - measured for side, end in cut.ends.items()}
    return with_cut(found, replace(cut, ends=ends))


def with_cut(decisions: Decisions, cut: XCut) -> Decisions:
    """`cut` has a row for each group. This keeps its two ends, less the trend, and their blurs."""
    detrended = decisions["measured"] - decisions["trend"]
    far = _FAR * (np.ptp(detrended) + decisions["errors"].max())
    ends = [detrended + cut.ends.get(side, side * far) for side in (-1, 1)]
    blurs = [cut.blurs.get(side, 0 * detrended) for side in (-1, 1)]
    return {**decisions, "cut": np.array([*ends, *blurs])}


def groups_at(data: Data, decisions: Decisions) -> Positions:
    """For other rows than the fitted ones, the group whose true x each has, or -1. That is a fitted
    group, where the row's own x is uncertain, or else the very x that was measured."""
    j, codes = decisions["position"], codes_of(data, decisions["labels"], decisions.get("by", ()))
    quoted = decisions.get("quoted", decisions["measured"])
    is_quoted = np.isclose(data.predictors[:, j], quoted[codes], rtol=1e-9, atol=0)
    is_uncertain = (data.x_err.reshape(len(data), -1)[:, j] > 0) | data.x_unmeasured[:, j]
    return np.where(is_quoted | is_uncertain, codes, -1)


def at_group_x(data: Data, decisions: Decisions, codes: Positions) -> Data:
    """With that predictor exact, at each group's measured value; but where the code is -1."""
    shape = data.predictors.shape
    is_moved = np.outer(codes >= 0, np.arange(shape[1]) == decisions["position"])
    x = np.where(is_moved, decisions["measured"][codes, None], data.predictors)
    changes: dict[str, Any] = {"x": x.reshape(data.x.shape)}
    for name in ("x_err", "x_err_low", "x_err_high"):
        if (errors := getattr(data, name)) is not None:
            changes[name] = (errors.reshape(shape) * ~is_moved).reshape(errors.shape)
    for name in ("x_missing", "x_upper", "x_lower"):
        if (mask := getattr(data, name)) is not None:
            changes[name] = mask & ~is_moved.reshape(mask.shape)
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
    cut: Array | None = None
    """As `with_cut` keeps it."""
    records: list[Array] = field(default_factory=list)
    """As `log_correction` takes them."""

    is_of_relation = True

    @staticmethod
    def columns(decisions: Decisions, codes: Positions) -> dict[str, Any]:
        """A row whose code is -1 gets an error of 0, and so stays where it is."""
        detrended, sizes = (
            decisions["measured"] - decisions["trend"],
            np.bincount(decisions["codes"]),
        )
        columns = {"detrended": detrended, "error": decisions["errors"], "share": 1 / sizes}
        others = {"cut": decisions["cut"][:, codes]} if "cut" in decisions else {}
        if "records" in decisions:
            others["records"] = list(decisions["records"][..., codes].swapaxes(0, 1))
        known = {name: column[codes] * (codes >= 0) for name, column in columns.items()}
        return {"group": codes.clip(0)} | known | others

    def amount(self, values: Values) -> Array:
        return pick(values[WEIGHTS], self.group)

    def log_density_of_x(self, values: Values) -> Array:
        factor = values.get(ERROR_SCALE, 1.0)
        variance = values[SD] ** 2 + (self.error * factor) ** 2
        squares = (self.detrended - values[MEAN]) ** 2 / variance
        log_density = -0.5 * (squares + log(2 * math.pi * variance))
        if self.records:
            own = log_correction(self.records, self.amount(values), self.error, factor)
            log_density = log_density + own
        if self.cut is not None:
            below, above = (
                Gaussian(values[MEAN], variance + self.cut[2 + k]).tail(self.cut[k], side)
                for k, side in ((0, 1.0), (1, -1.0))
            )
            chance = 1 - exp(below.log()) - exp(above.log())
            log_density = log_density - log(maximum(chance, _LEAST_CHANCE))
        return self.share * log_density
