"""Errors in y that were worked out from the measured value, such as 15% of it, or √N.

A row that fell low then has too small an error and too much weight, which drags a fit down. The
rule belongs at the true value, for which a pilot fit's height stands in, as in iteratively
reweighted least squares. Weights that do not depend on a row's own noise leave no bias.
"""

import numpy as np

from bayesreg.adaptation import dependence
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.schema import columns_of
from bayesreg.priors.prior import Decisions

_MOST_POINTS = 300  # Of a rule, between which it is interpolated.
_FEWEST_ROWS, _SIGMAS = 30, 2.5  # For errors that follow y only in part. Chosen by trial.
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
        return {**tabulated(y, errors), "heights": heights} if is_of_y else {}
    # Among rows that passed a threshold or a limit, larger errors go with larger residuals anyway.
    used &= inliers
    if data.is_selected or not data.detected.all() or used.sum() < _FEWEST_ROWS:
        return {}
    return _in_part(data.y[used], data.y_err[used], heights[used], heights)


def _in_part(y: Floats, errors: Floats, at: Floats, heights: Floats) -> Decisions:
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
    rule = {"knots": knots, "logarithms": line, "heights": heights}
    return rule | {"along": along, "rates": rates, "factors": factors**0.5}


def at_true_y(data: Data, rule: Decisions, heights: Floats) -> Data:
    """With the errors that the rule gives at these heights."""
    if "rates" in rule:
        there, here = (np.interp(at, rule["knots"], rule["logarithms"]) for at in (heights, data.y))
        rate, factor = (np.interp(heights, rule["along"], rule[k]) for k in ("rates", "factors"))
        factor *= np.exp(rate * (there - here))
    else:
        factor = np.interp(heights, rule["knots"], rule["errors"])
        factor /= np.where(data.y_err > 0, data.y_err, 1)
    given = {name: getattr(data, name) for name in columns_of("y", "error")}
    return data.replaced(**{k: error * factor for k, error in given.items() if error is not None})
