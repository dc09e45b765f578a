"""Shared errors that were given as a share of the measured y, such as 5% on the normalisation.

Such a shift holds a little of every row's own noise, so a fit lowers its χ² by shrinking all of y:
Peelle's pertinent puzzle (D'Agostini 1994, NIM A 346, 306). The share belongs to the relation's
height, as in the t₀ method (Ball et al. 2010, JHEP 05, 075).
"""

from typing import Any

import numpy as np
import scipy.linalg

from bayesreg.adaptation.dependence import is_share
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions

_MOST_FACTOR = 10.0  # On a row whose y is so near 0 that rounding hides its share.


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


def find_shares(data: Data, heights: Floats) -> Decisions:
    """The names of the `systematics` that are shares; and whether the part of `y_cov` that is
    shared, and the part that is each row's own, are. Empty if none is."""

    def test(sizes: Floats) -> bool:
        return is_share(sizes * data.detected, data.y, heights)

    columns = () if data.systematics is None else data.systematics.T
    names = [
        name for name, sizes in zip(data.systematic_names, columns, strict=True) if test(sizes)
    ]
    found: dict[str, Any] = {"systematics": names, "shared": False, "own": False}
    if data.y_cov is not None:
        with_others = abs(data.y_cov).sum(axis=1) - np.diagonal(data.y_cov)
        found |= {"shared": test(with_others), "own": test(_given_others(data.y_cov) ** 0.5)}
    if not any(found.values()):
        return {}
    has_matrix = found["shared"] or found["own"]
    return found | {
        "heights": heights,
        "variances": _own_variances(data.y_cov) if has_matrix else None,
    }


def at_heights(data: Data, found: Decisions, heights: Floats | None = None) -> Data:
    """Rows other than the fitted ones need the relation's `heights` at them."""
    at = found["heights"] if heights is None else heights
    factor = np.divide(at, data.y, out=np.ones(len(data)), where=data.y != 0)
    factor, changes = factor.clip(-_MOST_FACTOR, _MOST_FACTOR), {}
    if data.systematics is not None:
        is_moved = np.isin(data.systematic_names, found["systematics"])
        changes["systematics"] = data.systematics * np.where(is_moved, factor[:, None], 1)
    if data.y_cov is not None and (found["shared"] or found["own"]):
        own = found["variances"] if heights is None else _own_variances(data.y_cov)
        shared = (data.y_cov - np.diag(own)) * (np.outer(factor, factor) if found["shared"] else 1)
        changes["y_cov"] = shared + np.diag(own * (factor**2 if found["own"] else 1))
    return data.replaced(**changes)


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
