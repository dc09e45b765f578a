"""The typical error in y as a function of y, also where no detection shows it."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls

from bayesreg.adaptation import dependence
from bayesreg.adaptation.y_rule import OBEYED
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions

_LEAST_ERROR = 0.5  # Of the least that is quoted: a curve is carried no lower.
_POINTS, _REWEIGHTINGS = 300, 6
# The physical form is kept unless it leaves this many times a broken line's variance.
_WORSE = 1.15


def span(data: Data, heights: Floats) -> Floats:
    """Values at which a rule may be needed."""
    return np.quantile(np.append(data.y, heights), np.linspace(0, 1, _POINTS))


def extended(rule: Decisions, places: Floats) -> Decisions:
    """An exact rule, carried below the least detection if it has the physical form."""
    knots, errors = rule["knots"], rule["errors"]
    curve = _physical(knots, errors, knots, np.ones(len(knots)))
    below = places[(places < knots[0]) & (np.median(abs(np.log(curve(knots) / errors))) < OBEYED)]
    return {"knots": np.append(below, knots), "errors": np.append(curve(below), errors)}


def log_curve(
    y: Floats,
    errors: Floats,
    heights: Floats,
    weights: Floats,
    places: Floats,
    *,
    is_physical: bool,
) -> Decisions:
    """Knots in y, and ln error there: of the physical form if that fits, or else a broken line.
    A cut on signal to noise bends that line, so it is then taken that the form `is_physical`."""
    curve = _physical(y, errors, heights, weights)
    knots, line = dependence.smoothed(np.log(errors), y)
    of_curve, of_line = (
        np.var(np.log(errors) - fitted) for fitted in (np.log(curve(y)), np.interp(y, knots, line))
    )
    if not is_physical and (of_curve > _WORSE * of_line or not np.ptp(curve(y))):
        return {"knots": knots, "logarithms": line}
    return {"knots": places, "logarithms": np.log(curve(places))}


def _physical(
    y: Floats, errors: Floats, heights: Floats, weights: Floats
) -> Callable[[Floats], Floats]:
    """The errors of the best sum of three variances: a background's, that of counts, and that of
    a share of y.

    The highest and lowest y got there by having large errors, which would bend a plain regression.
    So the rows' `heights` are instruments: the errors over the curve must not depend on those.
    """
    unit, least = abs(y).mean(), (_LEAST_ERROR * errors.min()) ** 2

    def terms(at: Floats) -> Floats:
        return np.vander(at.clip(0) / unit, 3)

    at_y = at_heights = np.full(len(y), np.mean(errors**2))
    for _ in range(_REWEIGHTINGS):
        instruments = np.linalg.qr(terms(heights) * (weights / at_heights)[:, None])[0].T / at_y
        sizes = nnls(instruments @ terms(y), instruments @ errors**2)[0]
        at_y, at_heights = ((terms(at) @ sizes).clip(least) for at in (y, heights))
    return lambda at: (terms(at) @ sizes).clip(least) ** 0.5
