"""All that a group's rows record of its one x, as one Gaussian measurement and a correction.

Gaussian errors combine exactly. For two-sided errors, limits and gaps the Gaussian only stands in,
to give the sampler its coordinates, and the correction puts their own likelihood in its place.
"""

from typing import Any

import numpy as np

from bayesreg.backend.algebra import Array, add_up, log, where
from bayesreg.backend.arrays import Floats, Positions
from bayesreg.data.data import Data
from bayesreg.laws.gaussian import STANDARD

_LEAST_BLUR = 0.03  # Of a limit with no error, in spreads of x: a wall would stop the sampler.


def combined(data: Data, j: int, codes: Positions) -> dict[str, Any]:
    """Each group's `measured` value of predictor j, and its `errors`. Rows that say the same repeat
    one record. Where that is not all, `records` is (4, record, group): each one's value less the
    measured, one over its error, its skew and its side. The second is 0 where there is none."""
    size, is_gap = codes.max() + 1, data.x_unmeasured[:, j]
    columns = data.predictors, data.x_err, data.skew("x"), data.x_side
    table = np.array([codes, *(_column(data, j, column) for column in columns)])
    is_gap = is_gap & (table[4] == 0)
    group, value, error, skew, side = np.unique(table[:, ~is_gap], axis=1)
    group, spread = group.astype(int), np.hypot(value.std(), np.median(error))

    weight = np.maximum(error, 1e-6 * (error[error > 0].min(initial=spread))) ** -2.0 * (side == 0)
    is_measured = np.bincount(group, weight, size) > 0
    # A group with no measurement starts beyond its limits, or else in the middle.
    weight = np.where(is_measured[group], weight, spread**-2.0)
    precision = np.bincount(group, weight, size)
    sums = np.bincount(group, weight * (value - side * spread / 2), size)
    measured = np.divide(sums, precision, out=np.full(size, value.mean()), where=precision > 0)
    found = {
        "measured": measured,
        "errors": np.where(precision > 0, precision, spread**-2.0) ** -0.5,
    }
    if is_measured.all() and not (skew.any() or side.any()):
        return found
    # A value with no error leaves the rest nothing to add. It counts as the Gaussian that it is.
    error = np.where(
        side == 0, weight.clip(1e-300) ** -0.5, np.maximum(error, _LEAST_BLUR * spread)
    )
    rank = np.arange(len(group)) - np.searchsorted(group, group)
    records = np.zeros((4, rank.max() + 1, size))
    records[:, rank, group] = value - measured[group], 1 / error, skew, side
    return found | {"records": records}


def _column(data: Data, j: int, column: Floats | None) -> Floats:
    return np.zeros(len(data)) if column is None else column.reshape(len(data), -1)[:, j]


def log_correction(records: list[Array], w: Array, error: Array, factor: Array) -> Array:
    """ln of the `records`' likelihood over the Gaussian's, for a true x that is w × `error` above
    the measured one. Each is (4, row), and all errors are multiplied by `factor`."""
    terms = [0.5 * (w / factor) ** 2 + log(factor)]
    for record in records:
        offset, per_error, skew, side = (record[k] for k in range(4))
        z = (error * w - offset) * per_error / factor
        density = -0.5 * (z / where(z > 0, 1 + skew, 1 - skew)) ** 2 - log(factor)
        own = where(side**2 > 0, STANDARD.tail(-z, side).log(), density)
        terms.append(where(per_error > 0, own, 0.0))
    return add_up(terms)
