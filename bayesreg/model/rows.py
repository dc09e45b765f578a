"""The rows of a data set, as the named arrays that the likelihood reads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesreg.backend.algebra import Array
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data

type Rows = Mapping[str, Array]
"""Arrays whose last axis is the row. An entry that would be 0 in every row is left out.

x               with the predictor on the first axis
y               the measured value, or the limit
side            1 for an upper limit, -1 for a lower one, 0 for a detection
x_side          the same for x
x_skew, y_skew  a two-sided error's upper side less its lower, over their sum; cov_j_j then holds
                the square of their mean
lowest, highest the measured y between which a row is selected
open_side       1 or -1 where only `highest` or only `lowest` was given
weight          what the row's log-likelihood is multiplied by
error_mean      that of y's error, given the other rows' errors; only beside draws
least_variance  what a limit keeps when nothing else blurs it
grain_variance  what a detection keeps, in a mixture, if its y is one of many equal ones
cov_j_k         entry j ≤ k of the error covariance of (x₀, ..., y)
basis_*         the columns of a linear term
input_*         the arguments of a curve
place_*         x in the units of an exact process
process_*       its mean and variance given the fitted rows; only beside draws
scatter_*       the rule that integrates over log scatter, with an axis of nodes before the row
node_*          for a curved relation with x errors, entries with an axis of nodes before the row
"""

_FAR = 1e6
_COSTLY = "x_side", "x_skew", "y_skew"


def tabulate(data: Data) -> dict[str, Floats]:
    rows = {"x": np.ascontiguousarray(data.predictors.T), "y": data.y}
    if not data.detected.all():
        rows["side"] = data.upper.astype(float) - data.lower
    optional = {"x_side": data.x_side, "x_skew": data.skew("x"), "y_skew": data.skew("y")}
    for name, each in optional.items():
        if each is not None and each.any():  # At most one predictor has them.
            rows[name] = each.reshape(len(data), -1).sum(axis=1)
    if data.weights is not None:
        rows["weight"] = data.weights
    rows |= _selection(data)
    return rows | {covariance_name(*at): entry for at, entry in data.error_covariance().items()}


def _selection(data: Data) -> dict[str, Floats]:
    """An end that is open is put far away, where every gradient is still finite."""
    ends = {-1: data.selected_above, 1: data.selected_below}
    given = [side for side, end in ends.items() if end is not None]
    if not given:
        return {}
    far = _FAR * (abs(data.y).max() + data.y_err.max() or 1.0)
    low, high = (
        np.full(len(data), side * far) if end is None else end.clip(-far, far)
        for side, end in ends.items()
    )
    one = {"open_side": np.full(len(data), float(given[0]))} if len(given) == 1 else {}
    return {"lowest": low, "highest": high} | one


def covariance_name(j: int, k: int) -> str:
    return f"cov_{min(j, k)}_{max(j, k)}"


def take(rows: Rows, index: Any) -> dict[str, Array]:
    """Some of the rows."""
    return {name: column[..., index] for name, column in rows.items()}


class Kind(NamedTuple):
    """Rows that share a formula, so that only those that need a CDF pay for one."""

    outcome: str
    """A key of `law.OUTCOMES`."""
    has: tuple[str, ...]
    """The costly entries that any of its rows need."""

    def __str__(self) -> str:
        return "+".join([self.outcome, *self.has])

    @classmethod
    def named(cls, name: str) -> "Kind":
        outcome, *has = name.split("+")
        return cls(outcome, tuple(has))

    def take(self, rows: Rows, index: Any) -> dict[str, Array]:
        return take({k: v for k, v in rows.items() if k in self.has or k not in _COSTLY}, index)


def kinds(rows: Rows, outcome: str | None = None) -> dict[Kind, Mask]:
    """A mask for each kind that is present: by their own outcomes, or all under one `outcome`."""
    every = np.ones(len(rows["y"]), bool)
    is_limit, is_x_limit = (every & (rows.get(name, 0) != 0) for name in ("side", "x_side"))
    outcomes = {outcome: every} if outcome else {"detected": ~is_limit, "limit": is_limit}
    return {
        Kind(name, tuple(k for k in _COSTLY if k in rows and rows[k][mask].any())): mask
        for name, own in outcomes.items()
        for mask in (own & ~is_x_limit, own & is_x_limit)
        if mask.any()
    }
