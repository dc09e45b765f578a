"""Least squares with a ridge or a lasso penalty."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import KFold

from bayesreg.backend.arrays import Floats
from bayesreg.classical.estimate import Estimate
from bayesreg.classical.weights import Weights
from bayesreg.data.data import Data
from bayesreg.means.mean import Mean, Sum
from bayesreg.means.shrinkage import Horseshoe, Lasso


def penalised(mean: Mean, shrunk: list[Any], data: Data, root: Floats) -> Estimate:
    shrinkage = shrunk[0].shrinkage
    # With a strength, a polynomial is in the powers that are reported, on which λ acts.
    fixed = shrunk[0].with_shrinkage(replace(shrinkage, strength=1.0))
    weights = Weights.of(Sum(tuple(fixed if p is shrunk[0] else p for p in mean.parts)), data)
    if len(shrunk) > 1 or isinstance(shrinkage, Horseshoe) or weights.relation.curves:
        raise ValueError("LeastSquares takes one Ridge or Lasso, in a mean that has no Curve.")
    terms, matrix = weights.relation.linear, weights.matrix(data.predictors.T)
    matrix *= root[:, None]
    is_shrunk = np.repeat([bool(t.shrinkage) for t in terms], [len(t.labels) for t in terms])
    is_shrunk = np.pad(is_shrunk, (0, matrix.shape[1] - len(is_shrunk)))
    target = data.y * root
    if isinstance(shrinkage, Lasso) and shrinkage.strength:
        matrix, target = _compressed(matrix, target)
    free = np.linalg.qr(matrix[:, ~is_shrunk])[0]
    columns, wanted = (part - free @ (free.T @ part) for part in (matrix[:, is_shrunk], target))

    vector, extras = np.zeros(len(is_shrunk)), {}
    if isinstance(shrinkage, Lasso):
        vector[is_shrunk], strength = _lasso(columns, wanted, shrinkage.strength)
    else:
        left, sizes, axes = np.linalg.svd(columns, full_matrices=False)
        along, squares, free_leverage = left.T @ wanted, left**2, (free**2).sum(axis=1)

        def leave_one_out(strength: float) -> float:
            kept = sizes**2 / (sizes**2 + strength)
            residuals = wanted - left @ (kept * along)
            return np.sum((residuals / (1 - free_leverage - squares @ kept)) ** 2)

        least = sizes[: max(len(data) - free.shape[1], 1)].min().clip(1e-25 * sizes[0])
        strength = shrinkage.strength or min(
            _log_grid(100 * sizes[0] ** 2, 1e-4 * least**2), key=leave_one_out
        )
        vector[is_shrunk] = axes.T @ (sizes / (sizes**2 + strength) * along)
        if shrinkage.strength:
            leverage = free_leverage + squares @ (sizes**2 / (sizes**2 + strength))
            extras["leverage"] = partial(np.copy, leverage)
    vector[~is_shrunk] = np.linalg.lstsq(matrix[:, ~is_shrunk], target - matrix @ vector)[0]
    return weights.estimate(vector, None, details={"strength": float(strength)}, **extras)


def _log_grid(highest: float, lowest: float) -> Floats:
    return np.geomspace(highest, lowest, int(8 * np.log10(highest / lowest)) + 2)


def _compressed(matrix: Floats, target: Floats) -> tuple[Floats, Floats]:
    """An equivalent problem with one row a column: its χ² differs only by a constant."""
    gram = matrix.T @ matrix
    sizes = np.sqrt(np.diag(gram)).clip(1e-150)
    variances, axes = np.linalg.eigh(gram / np.outer(sizes, sizes))
    seen = variances > 1e-14 * variances[-1]
    roots, axes = np.sqrt(variances[seen]), axes[:, seen].T
    return roots[:, None] * axes * sizes, axes @ (target @ matrix / sizes) / roots


def _lasso(columns: Floats, wanted: Floats, strength: float | None) -> tuple[Floats, float]:
    """scikit-learn's alpha is λ over twice the number of rows."""
    options: dict[str, Any] = {"fit_intercept": False, "max_iter": 100_000, "precompute": True}
    tolerance = 1e-6  # It is a share of the whole sum of squares, which one term may dominate.
    if strength is None:
        folds = KFold(min(5, len(wanted)), shuffle=True, random_state=0)
        # From where every weight is 0, to well below where noise alone would bring one in.
        highest = abs(wanted @ columns).max() or 1.0
        lowest, freedom = 1e-3 * highest, len(wanted) - columns.shape[1] - 1
        if freedom > 0:
            sizes = np.linalg.norm(columns, axis=0)
            scaled = columns / sizes.clip(1e-300)
            left = wanted - scaled @ np.linalg.lstsq(scaled, wanted)[0]
            noise = np.linalg.norm(left) / freedom**0.5 * sizes[sizes > 0].min()
            tolerance = np.clip(1e-4 * (left @ left) / (wanted @ wanted or 1), 1e-11, tolerance)
            lowest = np.clip(0.1 * noise, 1e-15 * highest, lowest)
        alphas = _log_grid(highest, lowest) / len(wanted)
        search = linear_model.LassoCV(alphas=alphas, cv=folds, tol=tolerance, **options)
        strength = 2 * len(wanted) * search.fit(columns, wanted).alpha_
    lasso = linear_model.Lasso(strength / (2 * len(wanted)), tol=1e-11, **options)
    return lasso.fit(columns, wanted).coef_, strength
