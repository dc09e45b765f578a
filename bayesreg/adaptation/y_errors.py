"""Errors in y that were worked out from the measured value, such as 15% of it, or √N.

A row that fell low then has too small an error and too much weight, which drags a fit down. The
rule belongs at the true value, for which a pilot fit's height stands in, as in iteratively
reweighted least squares. Weights that do not depend on a row's own noise leave no bias.
"""

import numpy as np

from bayesreg.adaptation import dependence
from bayesreg.adaptation.error_curve import extended, span
from bayesreg.adaptation.grid import grid_of
from bayesreg.adaptation.partial_rule import SIGMAS, Following
from bayesreg.adaptation.signal_to_noise import limits_follow_errors, thresholds_are_multiples
from bayesreg.adaptation.y_rule import at_true_y
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.scales import spread
from bayesreg.priors.prior import Decisions

_MOST_POINTS = 300  # Of a rule, between which it is interpolated.
_STRAY = 5.0  # In spreads of the residuals. Chosen by trial.
_NEARLY_ALL = 0.9  # Of the rows. Chosen by trial.
_SHARES = -2.0, 1.0  # The range of `_share_at_limit`.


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


def is_bounded(data: Data) -> bool:
    return data.is_selected or not data.detected.all()


def find_y_rule(data: Data, heights: Floats, inliers: Mask) -> Decisions:
    """`heights` and `inliers` are a pilot fit's. Empty if the errors do not follow y."""
    used = data.detected & (data.y_err > 0)
    y, errors = data.y[used], data.y_err[used]
    if not dependence.varies(errors):
        return {}
    if dependence.is_function(errors, y):
        others = heights[used], *data.predictors[used].T
        smoothest = min(dependence.roughness(errors, other) for other in others)
        if dependence.roughness(errors, y) >= smoothest:
            return {}
        return at_heights(data, extended(tabulated(y, errors), span(data, heights)), heights)
    # Among rows that passed a threshold or a limit, larger errors go with larger residuals anyway.
    if is_bounded(data) or not (found := Following.of(data, heights, used & inliers)):
        return {}
    scores = (data.y - heights) / np.exp(np.interp(heights, *found.rule["typical"]))
    if abs(found.correlation(scores, 0).z) < SIGMAS:
        return {}
    is_whole = abs(found.correlation(scores, 1).z) < SIGMAS
    return at_heights(data, found.at_rate(1) if is_whole else found.by_height(scores), heights)


def at_heights(data: Data, rule: Decisions, heights: Floats, excess: float = 0.0) -> Decisions:
    """The whole rule, for rows that lie about these heights with this `excess` over their errors.
    Its `reach` is how many errors a row may lie from there, and still be held to it."""
    rule = {**rule, "heights": heights, "reach": np.finfo(float).max, "excess": excess}
    rule["moves_limits"] = limits_follow_errors(data)
    rule["moves_thresholds"] = thresholds_are_multiples(data)
    rule["grid"] = grid_of(data) if is_bounded(data) else {}
    rule["explains_sides"] = _explains_sides(data, rule)
    if rule.get("is_whole") and not data.detected.all():
        rule["at_limit"] = _share_at_limit(data, rule)
    errors = at_true_y(data, rule).y_err
    used = data.detected & (errors > 0)
    return {**rule, "reach": _STRAY * max(spread((data.y - heights)[used] / errors[used]), 1.0)}


def _explains_sides(data: Data, rule: Decisions) -> bool:
    """Whether two-sided bars are longer on the side where the rule's errors are, as those of counts
    are (Gehrels 1986). They then say what the rule says, which must not count twice."""
    if (skew := data.skew("y")) is None or not rule.get("is_whole", "errors" in rule):
        return False
    curve = rule["errors"] if "errors" in rule else rule["logarithms"]
    return bool(np.mean(skew[data.detected] * (curve[-1] - curve[0]) >= 0) > _NEARLY_ALL)


def _share_at_limit(data: Data, rule: Decisions) -> float:
    """A limit's error may be the rule's at its unseen y (0), at the limit (1), or at no signal
    (below 0). This is the share that leaves the rows' own factors independent of their heights."""
    used = data.y_err > 0
    at = dependence.normal_scores(rule["heights"][used])
    unseen, at_limit = (
        np.log(at_true_y(data, {**rule, "at_limit": share}).y_err[used])
        - np.interp(rule["heights"][used], rule["knots"], rule["logarithms"])
        for share in (0, 1)
    )
    # Least squares for one equation, unseen · at = share × lever, beside a prior of 0.5 ± 1.
    noise, lever = np.linalg.norm((unseen - unseen.mean()) * at), (unseen - at_limit) @ at
    return float(
        np.clip((lever * (unseen @ at) + 0.5 * noise**2) / (lever**2 + noise**2), *_SHARES)
    )
