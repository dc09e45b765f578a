"""Errors in y that were worked out from the measured value, such as 15% of it, or √N.

A row that fell low then has too small an error and too much weight, which drags a fit down. The
rule belongs at the true value, for which a pilot fit's height stands in, as in iteratively
reweighted least squares. Weights that do not depend on a row's own noise leave no bias.
"""

import numpy as np

from bayesreg.adaptation import dependence
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.scales import spread
from bayesreg.data.schema import columns_of
from bayesreg.priors.prior import Decisions

_MOST_POINTS = 300  # Of a rule, between which it is interpolated.
_FEWEST_ROWS, _SIGMAS = 30, 2.5  # For errors that follow y only in part. Chosen by trial.
_OBEYED = 0.05  # The typical departure from a rule that rounding may explain.
_UNUSUAL, _STRAY = 4.0, 5.0  # In spreads of ln error, and of the residuals. Chosen by trial.
_MOST_RATE, _ROWS_PER_KNOT = 2.0, 300  # The rate is 1 for a rule in the measured y.


def tabulated(values: Floats, errors: Floats) -> Decisions:
    """Errors that are a function of the values, at some of those."""
    order = np.argsort(values)
    picks = order[np.linspace(0, len(order) - 1, min(len(order), _MOST_POINTS)).astype(int)]
    return {"knots": values[picks], "errors": errors[picks]}


def is_skewed_by_logarithm(errors: Floats) -> bool:
    """Whether such errors in dex would bias a mean of their rows by a tenth of its own error."""
    return bool(np.log(10) * np.linalg.norm(errors) > 0.1)


def has_linear_errors(data: Data) -> bool:
    """Whether y's errors must be taken before its logarithm, and can be."""
    is_plain = not (
        data.xy_corr.any() or np.any(data.skew("y")) or np.any(data.skew("x")) or data.has_x_limits
    )
    return data.y_name in data.linear_errors and is_plain and is_skewed_by_logarithm(data.y_err)


def find_y_rule(data: Data, heights: Floats, inliers: Mask) -> Decisions:
    """`heights` and `inliers` are a pilot fit's. Empty if the errors do not follow y."""
    used = data.detected & (data.y_err > 0)
    y, errors = data.y[used], data.y_err[used]
    if not dependence.varies(errors):
        return {}
    if dependence.is_function(errors, y):
        others = heights[used], *data.predictors[used].T
        smoothest = min(dependence.roughness(errors, other) for other in others)
        is_of_y = dependence.roughness(errors, y) < smoothest
        return _with_reach(data, heights, tabulated(y, errors)) if is_of_y else {}
    # Among rows that passed a threshold or a limit, larger errors go with larger residuals anyway.
    used &= inliers
    if data.is_selected or not data.detected.all() or used.sum() < _FEWEST_ROWS:
        return {}
    y, errors, at = data.y[used], data.y_err[used], heights[used]
    # A few rows with errors unlike the rest follow no rule, and keep those that are quoted.
    rest = dependence.left_over(np.log(errors), at)
    width = _UNUSUAL * spread(rest - np.median(rest))
    usual = abs(rest - np.median(rest)) <= width
    if not (
        dependence.varies(errors[usual]) and (rule := _in_part(y[usual], errors[usual], at[usual]))
    ):
        return {}
    typical = dependence.smoothed(np.log(errors[usual]), at[usual])
    return _with_reach(data, heights, {**rule, "typical": typical, "width": width})


def _with_reach(data: Data, heights: Floats, rule: Decisions) -> Decisions:
    """With how many of its errors a row may lie from the relation, and still be held to it."""
    rule = {**rule, "heights": heights, "reach": np.finfo(float).max}
    errors = at_true_y(data, rule).y_err
    used = data.detected & (errors > 0)
    return {**rule, "reach": _STRAY * max(spread((data.y - heights)[used] / errors[used]), 1.0)}


def _in_part(y: Floats, errors: Floats, at: Floats) -> Decisions:
    """ln error = h(height) + rate(height) × (g(y) - g(height)) + the rest, in broken lines."""
    typical = np.interp(at, *dependence.smoothed(np.log(errors), at))
    rest, residual = np.log(errors) - typical, dependence.left_over((y - at) / np.exp(typical), at)
    if not (rest.std() > 1e-6 and abs(dependence.correlation_z(rest, residual)) > _SIGMAS):
        return {}
    knots, line = dependence.smoothed(np.log(errors), y)
    change = np.interp(y, knots, line) - np.interp(at, knots, line)
    # How much of a residual is error changes with the height, and so does the rate.
    along = dependence.knots_of(at, _ROWS_PER_KNOT)
    hats = dependence.hats(at, along).T
    pulls = hats * residual
    rates = np.linalg.lstsq(pulls @ (hats * dependence.left_over(change, at)).T, pulls @ rest)[0]
    rates = rates.clip(-_MOST_RATE, _MOST_RATE)
    # These keep the errors' mean variance, and so the scatter.
    factors = (hats @ np.exp(2 * rest)) / (hats @ np.exp(2 * (rest - rates @ hats * change)))
    rule = {"knots": knots, "logarithms": line}
    return rule | {"along": along, "rates": rates, "factors": factors**0.5}


def at_true_y(data: Data, rule: Decisions, heights: Floats | None = None) -> Data:
    """With the errors that the rule gives at the relation. Rows other than the fitted ones need its
    `heights`."""
    is_fitted, quoted = heights is None, np.where(data.y_err > 0, data.y_err, 1)
    heights = rule["heights"] if heights is None else heights
    if "rates" in rule:
        there, here = (np.interp(at, rule["knots"], rule["logarithms"]) for at in (heights, data.y))
        rate, factor = (np.interp(heights, rule["along"], rule[k]) for k in ("rates", "factors"))
        is_usual = abs(np.log(quoted) - np.interp(heights, *rule["typical"])) <= rule["width"]
        factor = np.where(is_usual, factor * np.exp(rate * (there - here)), 1.0)
    else:
        factor = np.interp(heights, rule["knots"], rule["errors"]) / quoted
        factor = factor if is_fitted else _where_obeyed(data, rule, heights, factor)
    # The true y of a stray row is nowhere near the relation, so its own large error is right.
    is_stray = abs(data.y - heights) / rule["reach"] > factor * quoted
    factor = np.where(is_stray & data.detected, np.maximum(factor, 1), factor)
    given = {name: getattr(data, name) for name in columns_of("y", "error")}
    return data.replaced(**{k: error * factor for k, error in given.items() if error is not None})


def _where_obeyed(data: Data, rule: Decisions, heights: Floats, factor: Floats) -> Floats:
    """Other rows may have the rule's errors times a constant. Otherwise they keep their own, as
    they do beyond its range."""
    low, high = rule["knots"][[0, -1]]
    inside = (low <= data.y) & (data.y <= high) & (data.y_err > 0)
    ratios = data.y_err[inside] / np.interp(data.y[inside], rule["knots"], rule["errors"])
    if not inside.any() or np.median(abs(np.log(ratios / (size := np.median(ratios))))) > _OBEYED:
        return np.ones(len(data))
    return np.where((low <= heights) & (heights <= high), size * factor, 1.0)
