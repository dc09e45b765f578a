"""Least squares: weighted, penalised, or by Levenberg-Marquardt."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.optimize
from sklearn import linear_model
from sklearn.model_selection import KFold
from statsmodels.regression.linear_model import WLS
from statsmodels.tools.sm_exceptions import SingularMatrixWarning

from bayesreg.classical.estimate import Estimate, Estimator, Vector, error_bars
from bayesreg.classical.weights import Weights
from bayesreg.data.columns import Rows
from bayesreg.data.data import Data
from bayesreg.means.line import Line
from bayesreg.means.mean import Mean, Sum
from bayesreg.means.shrinkage import Horseshoe, Lasso

# Columns whose correlation matrix has a smaller eigenvalue than this are collinear.
_COLLINEAR = 1e-20
_ROWS_FOR_A_START = 1000
# In standard errors: the differences that give slopes, and the step at which the search ends.
_PROBE, _SETTLED = 1e-3, 1e-2


@dataclass(frozen=True)
class LeastSquares(Estimator):
    """The minimum of χ² = Σ ((y - mean(x)) / y_err)². Errors in x are ignored.

    With error bars the covariance takes them at their word; with none it is scaled to the
    residuals. Where weights outnumber rows, they have the least norm, and no errors. A mean with
    `Ridge` or `Lasso` adds that penalty, at a strength that is given or cross-validated.
    """

    mean: Mean = field(default_factory=Line)

    def _fit(self, data: Data) -> Estimate:
        errors = error_bars(data)
        root = np.ones(len(data)) if errors is None else 1 / errors
        shrunk = [p for p in getattr(self.mean, "parts", ()) if getattr(p, "shrinkage", None)]
        if shrunk:
            return _penalised(self.mean, shrunk, data, root)
        weights = Weights.of(self.mean, data)
        solve = _curved if weights.relation.curves else _linear
        weights, vector, covariance, chi2, extras = solve(weights, root)
        freedom = len(data) - len(vector)
        per_freedom = chi2 / freedom if freedom > 0 else np.nan
        if covariance is not None and errors is None:
            covariance = covariance * per_freedom if freedom > 0 else None
        return weights.estimate(vector, covariance, chi2_per_dof=per_freedom, **extras)


def _linear(weights: Weights, root: Vector) -> tuple[Weights, Vector, Any, float, dict[str, Any]]:
    matrix, data = weights.matrix(), weights.data
    is_free = matrix.shape[1] > len(data) or any(term.is_basis for term in weights.relation.linear)
    sizes = np.ones(matrix.shape[1])
    if not is_free:
        sizes = np.sqrt(np.einsum("ij,ij->j", matrix, matrix)).clip(1e-300)
    elif weights.relation.intercept:  # About their weighted means, the norm leaves it out.
        shift = root**2 @ matrix[:, 1:] / (root @ root)
        weights, matrix[:, 1:] = weights.about(weights.centre + shift), matrix[:, 1:] - shift
    model = WLS(data.y, matrix / sizes, root**2, hasconst=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SingularMatrixWarning)
        result = model.fit()
    singular = model.wexog_singular_values
    is_full = len(singular) == len(sizes) and singular[-1] ** 2 > _COLLINEAR * singular[0] ** 2
    if not (is_full or is_free):
        raise ValueError("In x, a column is constant or collinear with others. Remove a term.")
    covariance = result.normalized_cov_params / np.outer(sizes, sizes) if is_full else None
    extras = {"leverage": lambda: np.einsum("ij,ji->i", model.wexog, model.pinv_wexog)}
    return weights, result.params / sizes, covariance, result.ssr, extras


def _curved(weights: Weights, root: Vector) -> tuple[Weights, Vector, Any, float, dict[str, Any]]:
    data, curves, matrix = weights.data, weights.relation.curves, weights.matrix()
    x, count = data.predictors.T, matrix.shape[1]
    start = np.hstack([np.zeros(count), *(list(curve.estimates.values()) for curve in curves)])
    bounds = [(-np.inf, np.inf)] * count + [b for curve in curves for b in curve.bounds.values()]
    if len(start) > len(data):
        raise ValueError(f"x has {len(data)} rows, too few for {len(start)} parameters.")
    left = data.y - weights.heights(start, x)
    Rows(data.index).refuse(~np.isfinite(left), "The curve is not finite in {row} at its start.")
    start[:count] = np.linalg.lstsq(matrix * root[:, None], left * root)[0]
    if len(data) > 10 * _ROWS_FOR_A_START:
        some = np.s_[:: len(data) // _ROWS_FOR_A_START]
        with suppress(ValueError):
            _, start, rough, chi2, _ = _curved(replace(weights, data=data.take(some)), root[some])
            errors = np.sqrt(np.diag(rough) * chi2 / _ROWS_FOR_A_START)
            if found := _polished(weights, root, start, errors, np.transpose(bounds)):
                return weights, *found, {}
    with np.errstate(all="ignore"):
        result = scipy.optimize.least_squares(
            lambda v: np.nan_to_num((weights.heights(v, x) - data.y) * root, nan=1e100).clip(
                -1e100, 1e100
            ),
            start,
            lambda v: weights.jacobian(v, x) * root[:, None],
            np.transpose(bounds),
            "lm" if np.isinf(bounds).all() else "trf",
            ftol=1e-14 * len(data),
            xtol=1e-14,
            gtol=1e-14,
            x_scale="jac",
            max_nfev=2000,
        )
    if not result.success:
        raise ValueError("Least squares did not converge. Give the curve a better start.")
    sizes = np.linalg.norm(result.jac, axis=0).clip(1e-300)
    _, singular, axes = np.linalg.svd(result.jac / sizes, full_matrices=False)
    if singular[-1] ** 2 <= _COLLINEAR * singular[0] ** 2:
        raise ValueError(
            "Where least squares ended, the data leave a parameter of the curve free. Give it a "
            "better start, or fewer parameters."
        )
    covariance = (axes.T / singular**2) @ axes / np.outer(sizes, sizes)
    return weights, result.x, covariance, 2 * result.cost, {}


def _polished(
    weights: Weights, root: Vector, vector: Vector, errors: Vector, bounds: Vector
) -> tuple[Vector, Vector, float] | None:
    """Gauss-Newton steps from the fit to a sample of many rows, if they settle within bounds."""
    x, y = weights.data.predictors.T, weights.data.y
    for _ in range(6):
        heights, moves = weights.heights(vector, x), (vector + _PROBE * errors) - vector
        slopes = np.array(
            [(weights.heights(vector + v, x) - heights) * root for v in np.diag(moves)]
        )
        residual, gram = (y - heights) * root, slopes @ slopes.T
        step, chi2 = np.linalg.solve(gram, slopes @ residual), float(residual @ residual)
        vector = vector + step * moves
        if not np.all((bounds[0] <= vector) & (vector <= bounds[1])):
            return None
        if step @ gram @ step < _SETTLED**2 * chi2 / len(y):
            return vector, np.linalg.inv(gram) * np.outer(moves, moves), chi2
    return None


def _penalised(mean: Mean, shrunk: list[Any], data: Data, root: Vector) -> Estimate:
    shrinkage = shrunk[0].shrinkage
    # With a strength, a polynomial is in the powers that are reported, on which λ acts.
    fixed = shrunk[0].with_shrinkage(replace(shrinkage, strength=1.0))
    weights = Weights.of(Sum(tuple(fixed if p is shrunk[0] else p for p in mean.parts)), data)
    if len(shrunk) > 1 or isinstance(shrinkage, Horseshoe) or weights.relation.curves:
        raise ValueError("LeastSquares takes one Ridge or Lasso, in a mean that has no Curve.")
    terms, matrix = weights.relation.linear, weights.matrix()
    matrix *= root[:, None]
    is_shrunk = np.repeat([bool(t.shrinkage) for t in terms], [len(t.labels) for t in terms])
    is_shrunk = np.pad(is_shrunk, (matrix.shape[1] - len(is_shrunk), 0))
    target = data.y * root
    if isinstance(shrinkage, Lasso) and shrinkage.strength:
        matrix, target = _condensed(matrix, target)
    free = np.linalg.qr(matrix[:, ~is_shrunk])[0]
    columns, wanted = (each - free @ (free.T @ each) for each in (matrix[:, is_shrunk], target))

    vector, extras = np.zeros(len(is_shrunk)), {}
    if isinstance(shrinkage, Lasso):
        vector[is_shrunk], strength = _lasso(columns, wanted, shrinkage.strength)
    else:
        left, sizes, axes = np.linalg.svd(columns, full_matrices=False)
        along, squares, own = left.T @ wanted, left**2, (free**2).sum(axis=1)

        def held_out(strength: float) -> float:
            kept = sizes**2 / (sizes**2 + strength)
            return np.sum(((wanted - left @ (kept * along)) / (1 - own - squares @ kept)) ** 2)

        least = sizes[: max(len(data) - free.shape[1], 1)].min().clip(1e-25 * sizes[0])
        strength = shrinkage.strength or min(
            _downwards(100 * sizes[0] ** 2, 1e-4 * least**2), key=held_out
        )
        vector[is_shrunk] = axes.T @ (sizes / (sizes**2 + strength) * along)
        if shrinkage.strength:
            extras["leverage"] = lambda: own + squares @ (sizes**2 / (sizes**2 + strength))
    vector[~is_shrunk] = np.linalg.lstsq(matrix[:, ~is_shrunk], target - matrix @ vector)[0]
    return weights.estimate(vector, None, details={"strength": float(strength)}, **extras)


def _downwards(highest: float, lowest: float) -> Vector:
    return np.geomspace(highest, lowest, int(8 * np.log10(highest / lowest)) + 2)


def _condensed(matrix: Vector, target: Vector) -> tuple[Vector, Vector]:
    """A row for each column, with the same χ² but for a constant."""
    gram = matrix.T @ matrix
    sizes = np.sqrt(np.diag(gram)).clip(1e-150)
    variances, axes = np.linalg.eigh(gram / np.outer(sizes, sizes))
    seen = variances > 1e-14 * variances[-1]
    roots, axes = np.sqrt(variances[seen]), axes[:, seen].T
    return roots[:, None] * axes * sizes, axes @ (target @ matrix / sizes) / roots


def _lasso(columns: Vector, wanted: Vector, strength: float | None) -> tuple[Vector, float]:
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
            left = (
                wanted
                - columns
                / sizes.clip(1e-300)
                @ np.linalg.lstsq(columns / sizes.clip(1e-300), wanted)[0]
            )
            noise = np.linalg.norm(left) / freedom**0.5 * sizes[sizes > 0].min()
            tolerance = np.clip(1e-4 * (left @ left) / (wanted @ wanted or 1), 1e-11, tolerance)
            lowest = np.clip(0.1 * noise, 1e-15 * highest, lowest)
        alphas = _downwards(highest, lowest) / len(wanted)
        search = linear_model.LassoCV(alphas=alphas, cv=folds, tol=tolerance, **options)
        strength = 2 * len(wanted) * search.fit(columns, wanted).alpha_
    lasso = linear_model.Lasso(strength / (2 * len(wanted)), tol=1e-11, **options)
    return lasso.fit(columns, wanted).coef_, strength
