"""An edge in measured x that is sharper than the errors allow, and so is a cut."""

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import binom

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions

# The test is against the sharpest population that there could be, a single point. So a mild level
# serves, and a milder one for few rows. At 100 rows it found 98% of cuts in a Gaussian, and a cut
# in 3% of uniform populations and 6% of exponential ones.
_LEVELS, _LEVEL_TIMES_ROWS = (0.05, 0.4), 30
# Unless x varies by this many times its errors' variance, the population may be such a point.
_WIDE, _STRICT = 2.5, 1e-3
_FEWEST_ROWS, _MOST_AT_EDGE = 30, 25
_QUANTILES = (np.arange(50) + 0.5) / 50


def find_cuts(data: Data) -> Decisions:
    """The `lowest` and `highest` x that the one uncertain predictor could have had."""
    if data.uncertain.sum() != 1 or len(data) < _FEWEST_ROWS:
        return {}
    if data.has_x_limits or np.any(data.skew("x")):
        return {}
    x, errors = (c.reshape(len(data), -1)[:, data.uncertain][:, 0] for c in (data.x, data.x_err))
    ends = {"lowest": 1, "highest": -1}
    given = {"lowest": data.x_selected_above, "highest": data.x_selected_below}
    cuts = {end: _cut(sign * x, errors) for end, sign in ends.items() if given[end] is None}
    return {end: ends[end] * cut for end, cut in cuts.items() if cut is not None}


def _cut(x: Floats, errors: Floats) -> float | None:
    """Where it lies, if the lowest x are too close together."""
    count = int(np.clip(len(x) // 8, 5, _MOST_AT_EDGE))
    lowest = np.argpartition(x, count)[: count + 1]
    values, ties = np.unique(x, return_counts=True)
    # A pile at the least x holds rows that were moved there, as by a floor at 0. None were lost.
    if len(values) < 2 or ties[0] > 2 + 2 * ties[1:_MOST_AT_EDGE].max():
        return None
    span = np.ptp(x[lowest]) + np.diff(values).min()  # x may be rounded.
    if not (error := np.quantile(errors[lowest], 0.25)):
        return None
    # Given the least of so many normal values, the others fall within the span independently.
    beyond = _QUANTILES ** (1 / len(x))
    within = 1 - ndtr(ndtri(beyond) - span / error) / beyond
    is_wide = x.var() > _WIDE * np.mean(errors**2)
    level = np.clip(_LEVEL_TIMES_ROWS / len(x), *_LEVELS) if is_wide else _STRICT
    if binom.sf(count - 1, len(x) - 1, within).mean() > level:
        return None
    return x.min() - span / count  # The least x lies one spacing inside it, on average.
