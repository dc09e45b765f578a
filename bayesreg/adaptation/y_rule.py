"""Apply a rule for errors in y at the true value, in place of the measured one.

A row's quoted error is k g(y), for a factor k of its own, which is 1 where the rule is exact. Its
true error is k g(height). A bound of n quoted errors moved with y too: what the row really had to
pass is the t at which t = n k g(t).
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayesreg.adaptation.grid import between_steps
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.schema import columns_of
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.skewed import Cut, Skewed
from bayesreg.priors.prior import Decisions

type Factor = Callable[[Floats, Floats], Floats]
"""From the y at which each error was worked out, and another y, to the factor on it there."""

OBEYED = 0.05  # The typical departure from a rule that rounding may explain.
_STEPS, _ROUNDS = 12, 3  # Towards fixed points. For √N, each step halves the distance.


def at_true_y(data: Data, rule: Decisions, heights: Floats | None = None) -> Data:
    """With the errors that the rule gives at the relation, and the bounds that follow from those.
    Rows other than the fitted ones need its `heights`."""
    at, quoted = rule["heights"] if heights is None else heights, _quoted(data)
    if "rates" in rule:
        factor_at = partial(_in_part, data, rule, at)
    else:
        size = np.ones(len(data)) if heights is None else _size_where_obeyed(data, rule, at)
        factor_at = partial(_exactly, rule, size / quoted)
    measured, limits = data.y, data.y
    if not data.detected.all() and (rule.get("moves_limits") or "at_limit" in rule):
        measured, limits = _unseen(data, rule, at, factor_at)
    moved = _bounds(data, rule, limits, partial(factor_at, measured))
    factor = factor_at(measured, at)
    # The true y of a stray row is nowhere near the relation, so its own large error is right.
    is_stray = abs(data.y - at) / rule["reach"] > factor * quoted
    factor = np.where(is_stray & data.detected, np.maximum(factor, 1), factor)
    given = {name: getattr(data, name) for name in columns_of("y", "error")}
    errors = {name: error * factor for name, error in given.items() if error is not None}
    if rule.get("explains_sides"):
        errors |= {"y_err_low": None, "y_err_high": None}
    return data.replaced(**moved, **errors)


def _unseen(
    data: Data, rule: Decisions, heights: Floats, factor_at: Factor
) -> tuple[Floats, Floats]:
    """The y at which each error was worked out, which a limit hides; and y with the true limits.
    Each depends on the other."""
    measured, limits, side = data.y, data.y, 1.0 * data.upper - data.lower
    for _ in range(_ROUNDS):
        if rule["moves_limits"]:
            limits = np.where(side, _passed(data.y, partial(factor_at, measured)), data.y)
        width = np.hypot(rule["excess"], factor_at(measured, heights) * _quoted(data))
        beyond = Cut(side * width, side * (limits - heights) / width)
        unseen = Skewed(Gaussian(heights, 0.0), [beyond]).matched().mean
        measured = np.where(side, unseen + rule.get("at_limit", 0) * (data.y - unseen), data.y)
    return measured, limits


def _bounds(
    data: Data, rule: Decisions, y: Floats, factor_at: Callable[[Floats], Floats]
) -> dict[str, Floats]:
    """The columns that hold the limits and the thresholds, as the rows had to pass them."""
    if (grid := rule.get("grid")) and data.upper.any():
        y = y.copy()
        y[data.upper] = between_steps(y[data.upper], grid)
    if (ends := data.selected_above) is None:
        return {"y": y}
    ends = _passed(ends, factor_at) if rule.get("moves_thresholds") else ends
    ends = between_steps(ends, grid) if grid else ends
    return {"y": y, "selected_above": np.where(ends < y, ends, data.selected_above)}


def _quoted(data: Data) -> Floats:
    return np.where(data.y_err > 0, data.y_err, 1)


def _exactly(rule: Decisions, per_error: Floats, _: Floats, at: Floats) -> Floats:
    """The `Factor` of an exact rule. It is 1 where `per_error` is NaN."""
    return np.nan_to_num(per_error * np.interp(at, rule["knots"], rule["errors"]), nan=1.0)


def _in_part(data: Data, rule: Decisions, heights: Floats, measured: Floats, at: Floats) -> Floats:
    """That of errors that follow y only in part."""
    there, here = (np.interp(y, rule["knots"], rule["logarithms"]) for y in (at, measured))
    rate, factor = (np.interp(heights, rule["along"], rule[k]) for k in ("rates", "factors"))
    return np.where(has_usual_error(data, rule, heights), factor * np.exp(rate * (there - here)), 1)


def has_usual_error(data: Data, rule: Decisions, heights: Floats) -> Mask:
    """Whether it is like those of rows of the same height, or else of the same y."""
    typical = (
        np.interp(heights, *rule["typical"]),
        np.interp(data.y, rule["knots"], rule["logarithms"]),
    )
    return np.any(abs(np.log(_quoted(data)) - typical) <= rule["width"], axis=0)


def _passed(quoted: Floats, factor_at: Callable[[Floats], Floats]) -> Floats:
    """The bounds that are the same multiple of the errors there as `quoted` are of their own."""
    bounds = quoted
    for _ in range(_STEPS):
        bounds = quoted * factor_at(bounds)
    return bounds


def _size_where_obeyed(data: Data, rule: Decisions, heights: Floats) -> Floats:
    """Other rows may have the rule's errors times a constant. It is NaN where they keep their own,
    as they do beyond the rule's range."""
    low, high = rule["knots"][[0, -1]]
    inside = (low <= data.y) & (data.y <= high) & (data.y_err > 0)
    ratios = data.y_err[inside] / np.interp(data.y[inside], rule["knots"], rule["errors"])
    if not inside.any() or np.median(abs(np.log(ratios / (size := np.median(ratios))))) > OBEYED:
        return np.full(len(data), np.nan)
    return np.where((low <= heights) & (heights <= high), size, np.nan)


def variance_at(data: Data, rule: Decisions, true_y: Floats) -> Floats:
    """That of each fitted row's error, if it lay there. `data` have the rule applied."""
    heights = rule["heights"]
    logarithms = rule["logarithms"] if "rates" in rule else np.log(rule["errors"])
    rate = np.interp(heights, rule["along"], rule["rates"]) if "rates" in rule else 1.0
    there, here = (np.interp(at, rule["knots"], logarithms) for at in (true_y, heights))
    return data.y_err**2 * np.exp(2 * rate * (there - here))
