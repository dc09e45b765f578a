"""The errors of limits that a table leaves blank, from those of its detections."""

import numpy as np

from bayesreg.adaptation import dependence
from bayesreg.data.data import Data
from bayesreg.data.schema import columns_of
from bayesreg.priors.prior import Decisions

# How far, as a factor, the errors that limits imply may reach beyond those of the detections; and
# the next few detections above the least significant one. Chosen by trial.
_SLACK = 1.3
_MOST_SIGMAS = 7.0  # Surveys detect at 2 to 5.
_NEAREST = 0.2  # The share of the detections whose errors stand for a limit's.
# Where the next such share has errors this many times as large, as in a spectrum that spans
# decades, the detections do not show a limit's error.
_STEEP = 3.0


def find_blank_errors(data: Data) -> Decisions:
    """Limits are either a multiple of their noise, the one that every detection passes; or else
    have about the errors of the detections that lie nearest to them."""
    used = data.detected & (data.y_err > 0)
    if not data.blank_errors.any() or used.sum() < dependence.FEWEST_ROWS:
        return {}
    y, errors, limits = data.y[used], data.y_err[used], data.y[data.blank_errors]
    multiple, next_few = np.quantile(y / errors, [0, max(0.02, 3 / len(y))])
    is_edge = 1 <= multiple <= _MOST_SIGMAS and next_few < _SLACK * multiple
    if is_edge and not data.lower.any() and dependence.varies(limits):
        low, high = np.quantile(limits / multiple, [0.05, 0.95])
        # Errors that grow with y are least among the limits.
        slack = _STEEP if dependence.correlation_z(y, errors) > 3 else _SLACK
        if errors.min() / slack <= low and high <= errors.max() * _SLACK:
            return {"multiple": multiple}
    knots, count = dependence.knots_of(limits), max(3, int(_NEAREST * len(y)))
    by_distance = errors[np.argsort(abs(y - knots[:, None]), axis=1)]
    nearest, further = by_distance[:, :count], by_distance[:, count : 2 * count]
    if np.any(
        abs(np.log(np.median(further, axis=1) / np.median(nearest, axis=1))) > np.log(_STEEP)
    ):
        return {}
    return {"knots": knots, "errors": np.sqrt(np.mean(nearest**2, axis=1))}


def with_blanks_filled(data: Data, found: Decisions) -> Data:
    if "multiple" in found:
        errors = abs(data.y) / found["multiple"]
    else:
        errors = np.interp(data.y, found["knots"], found["errors"])
    given = {name: getattr(data, name) for name in columns_of("y", "error")}
    filled = {k: np.where(data.blank_errors, errors, e) for k, e in given.items() if e is not None}
    return data.replaced(**filled)
