"""Shared errors that were worked out from the measured y, such as 5% on the normalisation.

Such a shift holds a little of every row's own noise, so a fit lowers its χ² by shrinking all of y:
Peelle's pertinent puzzle (D'Agostini 1994, NIM A 346, 306). It belongs at the relation's height, as
in the t₀ method (Ball et al. 2010, JHEP 05, 075). A "share" of y is multiplied by height / y. From
any other "function" of y, such as 5% plus a floor, the part that follows the residuals is taken.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg

from bayesreg.adaptation import dependence
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions

type Change = Callable[[Floats], Floats]
"""A linear map of shifts, which are as (row, shift)."""

_MOST_FACTOR = 10.0  # On a row whose y is so near 0 that rounding hides its share.
# Values of `_OwnNoise.alignment`, chosen by trial: from the first on, a share is tried; from the
# second on, any function.
_SUSPECT, _CLEAR = 4.0, 12.0
_ROUGHLY = 0.7  # Of the variance of ln size, what a share of the height may leave. By trial.


def own_errors(data: Data) -> Data:
    """Without those that rows share."""
    if not data.shares_errors:
        return data
    own = data.independent_y_err
    xy_corr = (data.xy_corr.T * data.y_err / np.where(own > 0, own, np.inf)).T
    return data.replaced(y_err=own, xy_corr=xy_corr)


def with_shared_errors(own: Data) -> Data:
    """The reverse, with each row's total error worked out afresh."""
    if not own.shares_errors:
        return own
    variance = own.y_err**2 + (0 if own.y_cov is None else np.diagonal(own.y_cov))
    total = np.sqrt(variance + (0 if own.systematics is None else (own.systematics**2).sum(axis=1)))
    xy_corr = (own.xy_corr.T * own.y_err / np.where(total > 0, total, 1)).T
    return own.replaced(y_err=total, xy_corr=xy_corr, independent_y_err=own.y_err)


class _OwnNoise:
    """The residuals of the rows `used`, less their smooth trend along the heights."""

    def __init__(self, y: Floats, heights: Floats, used: Mask) -> None:
        self.y, self.heights, self.used = y, heights, used
        self.hats = dependence.hats(heights, dependence.knots_of(heights[used]))

    @cached_property
    def _smooth(self) -> Floats:
        return scipy.linalg.orth(self.hats * self.used[:, None])

    def rough(self, shifts: Floats) -> Floats:
        return shifts * self.used[:, None] - self._smooth @ (self._smooth.T @ shifts)

    def alignment(self, shifts: Floats, *, is_matrix: bool) -> float:
        """rᵀCr for the covariance C of the shifts, over what it would be on average if they were
        fixed before the noise. That is about a χ² of one degree of freedom, or narrower."""
        r = self.rough((self.y - self.heights)[:, None])[:, 0]
        rough = self.rough(shifts)
        if is_matrix:
            rough = self.rough(rough.T)
            found, expected = r @ rough @ r, np.diagonal(rough) @ r**2 + np.sum(rough**2)
        else:
            found = (r @ rough[:, 0]) ** 2
            expected = rough[:, 0] ** 2 @ r**2 + np.sum(rough**2) ** 2
        least = 1e-12 * r @ r * (np.trace(shifts) if is_matrix else np.sum(shifts**2))
        return float(abs(found) / (abs(expected) + abs(least) + 1e-300))

    def change(self, kind: str) -> Change:
        if kind == "share":
            factor = np.divide(self.heights, self.y, out=np.ones(len(self.y)), where=self.y != 0)
            return lambda shifts: shifts * factor.clip(-_MOST_FACTOR, _MOST_FACTOR)[:, None]
        noise = self.hats * (self.y - self.heights)[:, None]
        slopes = np.linalg.pinv(self.rough(noise))
        return lambda shifts: shifts - noise @ (slopes @ shifts)

    def kind(self, shifts: Floats, sizes: Floats, *, is_matrix: bool) -> str:
        """Empty if the shifts do not follow y. `sizes` are theirs in each row."""
        quoted = self.alignment(shifts, is_matrix=is_matrix)
        is_share = dependence.is_share(sizes * self.used, self.y, self.heights)
        if not (is_share or quoted > _SUSPECT or self._grow_with_height(sizes)):
            return ""
        moved = self.change("share")(shifts)
        moved = self.change("share")(moved.T) if is_matrix else moved
        most = _SUSPECT if is_share else min(quoted, _SUSPECT)
        if self.alignment(moved, is_matrix=is_matrix) < most:
            return "share"
        return "function" * (quoted > _CLEAR)

    def _grow_with_height(self, sizes: Floats) -> bool:
        """Whether they are roughly a share of it, as a table's percentages for each row are."""
        rows = self.used & (sizes != 0) & (self.heights != 0)
        of_sizes, of_heights = (np.log(abs(column[rows])) for column in (sizes, self.heights))
        return bool(rows.any() and np.var(of_sizes - of_heights) < _ROUGHLY * np.var(of_sizes))


def find_shares(data: Data, heights: Floats, inliers: Mask) -> Decisions:
    """The kind of each of the `systematics` that follow y, by name; that of the part of `y_cov`
    that is `shared`; and whether each row's `own` part is a share. Empty if nothing follows y."""
    used, found = inliers & data.detected, dict[str, Any](systematics={}, shared="", own=False)
    for name, sizes in zip(data.systematic_names, _columns(data), strict=True):
        if np.sum(rows := used & (sizes != 0)) >= dependence.FEWEST_ROWS:
            kind = _OwnNoise(data.y, heights, rows).kind(sizes[:, None], sizes, is_matrix=False)
            found["systematics"] |= {name: kind} if kind else {}
    if data.y_cov is not None and used.sum() >= dependence.FEWEST_ROWS:
        shared = data.y_cov - np.diag(own := _given_others(data.y_cov))
        sizes = abs(data.y_cov).sum(axis=1) - np.diagonal(data.y_cov)
        found["shared"] = _OwnNoise(data.y, heights, used).kind(shared, sizes, is_matrix=True)
        found["own"] = dependence.is_share(own**0.5 * used, data.y, heights)
    if not any(found.values()):
        return {}
    variances = _own_variances(data.y_cov) if found["shared"] or found["own"] else None
    return found | {"heights": heights, "used": used, "variances": variances}


def shared_at_heights(data: Data, found: Decisions, heights: Floats | None = None) -> Data:
    """Rows other than the fitted ones need the relation's `heights` at them."""
    at, used = (found["heights"], found["used"]) if heights is None else (heights, data.detected)

    def change(kind: str, rows: Mask) -> Change:
        is_apt = kind and rows.sum() >= dependence.FEWEST_ROWS and not found.get("as_factors")
        return _OwnNoise(data.y, at, rows).change(kind) if is_apt else lambda shifts: shifts

    changes = {}
    if data.systematics is not None:
        changes["systematics"] = columns = data.systematics.copy()
        for name, sizes in zip(data.systematic_names, columns.T, strict=True):
            kind, is_given = found["systematics"].get(name, ""), sizes != 0
            sizes[:] = change(kind, used & is_given)(sizes[:, None])[:, 0] * is_given
            # A limit has no y to take a share of, and its 0 would give away that it is one.
            if kind and is_given.sum() > 1 and np.array_equal(is_given, data.detected):
                rule = dependence.smoothed(sizes[is_given], at[is_given])
                sizes[~is_given] = np.interp(at[~is_given], *rule)
    if data.y_cov is not None and (found["shared"] or found["own"]):
        own = found["variances"] if heights is None else _own_variances(data.y_cov)
        moved, of_own = change(found["shared"], used), change("share" * found["own"], used)
        own_moved = of_own(own[:, None] ** 0.5)[:, 0] ** 2
        changes["y_cov"] = moved(moved(data.y_cov - np.diag(own)).T) + np.diag(own_moved)
    return data.replaced(**changes)


def _columns(data: Data) -> Any:
    return () if data.systematics is None else data.systematics.T


def _given_others(matrix: Floats) -> Floats:
    """Each row's variance given all the others; next to 0 if the matrix is singular."""
    variances = np.diagonal(matrix).clip(1e-300)
    factor, failed = scipy.linalg.lapack.dpotrf(matrix + np.diag(1e-9 * variances))
    return 0 * variances if failed else 1 / np.diagonal(scipy.linalg.lapack.dpotri(factor)[0])


def _own_variances(matrix: Floats) -> Floats:
    """Those, times as large a share as leaves the rest a covariance."""
    if not (most := _given_others(matrix)).all():
        return 0 * most
    scaled = matrix / most**0.5 / most[:, None] ** 0.5
    return max(scipy.linalg.eigvalsh(scaled, subset_by_index=[0, 0])[0], 0.0) * most
