"""Whether the rows' thresholds of selection depend on x, as a flux limit does on distance.

The chance of selection over the whole population holds only for thresholds that do not.
"""

import numpy as np

from bayesreg.data.data import Data
from bayesreg.data.scales import Scales, locating

_MOST_ROWS, _SIGMAS = 1000, 3.0  # The test compares all pairs of rows, and is at 3σ.
# Given x, the population describes the rows seen and not their parent. That biases the slope by
# 5% for errors of half the spread of x, and falls as their square.
_MOST_ERROR = 0.25


def follow_x(data: Data, scales: Scales) -> bool:
    """If so, selection is taken given x. Data for which that would be biased too are refused."""
    used = np.flatnonzero(locating(data))
    some = data.take(used[:: -(-len(used) // _MOST_ROWS)])
    low, high = (
        np.full(len(some), side * np.inf) if ends is None else ends
        for side, ends in ((-1, some.selected_above), (1, some.selected_below))
    )
    varying = [ends for ends in (low, high) if np.any(ends != ends[0])]
    if not varying:
        return False
    # Two rows that pass each other's thresholds could as well have had them the other way round
    # (Efron & Petrosian 1992, ApJ 399, 345).
    passes = (some.y[:, None] >= low) & (some.y[:, None] <= high)
    comparable, uncertain = passes & passes.T, some.predictors[:, data.uncertain].T
    if not any(_is_ordered(comparable, x, ends) for x in uncertain for ends in varying):
        return False
    errors = np.median(data.x_err.reshape(len(data), -1), axis=0)
    if np.any(data.x_side) or np.any(errors > _MOST_ERROR * scales.x_spread):
        raise ValueError(
            "The thresholds of selection depend on x. They can then be fitted only with no limits "
            f"in x, and x errors under {_MOST_ERROR} of its spread. Keep the rows beyond one "
            "threshold that all share, and give that."
        )
    return True


def _is_ordered(comparable: np.ndarray, x: np.ndarray, ends: np.ndarray) -> bool:
    """Kendall's test, on the comparable pairs."""
    first, second = (np.greater.outer(values, values).astype(np.int8) for values in (x, ends))
    pairs = comparable * (first - first.T) * (second - second.T)
    by_row = pairs.sum(axis=1, dtype=float)
    return abs(by_row.sum()) > _SIGMAS * 2 * (len(x) * by_row.var()) ** 0.5 + 1e-9
