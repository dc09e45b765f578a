"""Whether limits or thresholds were set by the errors in y, as in a cut at 3σ."""

import numpy as np

from bayesreg.adaptation import dependence
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data

_ROUNDING, _STRAYS = 1.15, 0.02  # The factor that a table's two digits may cost; a share of rows.


def thresholds_follow_errors(data: Data) -> bool:
    """Whether they are a function of the errors in y. A population that follows those errors then
    holds all that the thresholds say of x."""
    given = [ends for ends in (data.selected_above, data.selected_below) if ends is not None]
    return all([data.detected.all(), *(dependence.is_function(end, data.y_err) for end in given)])


def thresholds_are_multiples(data: Data) -> bool:
    """Whether the lower thresholds are one multiple of the errors."""
    if data.selected_above is None or not data.y_err.all():
        return False
    return dependence.varies(data.selected_above) and _is_one(data.selected_above / data.y_err)


def limits_follow_errors(data: Data) -> bool:
    """Whether upper limits are a multiple of their errors, which every detection passes. The
    errors then give every row's limit, seen or not."""
    if data.lower.any() or not data.y_err.all() or not dependence.varies(data.y_err[data.upper]):
        return False
    of_limits, others = ((data.y / data.y_err)[rows] for rows in (data.upper, ~data.upper))
    is_passed = np.mean(_ROUNDING * others < np.quantile(of_limits, 0.05)) < _STRAYS
    # Errors that are a share of y are that of the limits too, but did not set them.
    return _is_one(of_limits) and bool(is_passed) and not _is_one(data.y / data.y_err)


def _is_one(multiples: Floats) -> bool:
    """Whether they are one positive number, but for rounding."""
    low, high = np.quantile(multiples, [0.05, 0.95], method="nearest")
    return bool(0 < high < _ROUNDING * low)
