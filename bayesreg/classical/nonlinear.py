"""Least squares for a mean with a `Curve`, by Levenberg-Marquardt."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.optimize

from bayesreg.backend.arrays import Floats
from bayesreg.classical.weights import COLLINEAR, Weights

_ROWS_FOR_A_START = 1000
# In standard errors: the differences that give slopes, and the step at which the search ends.
_PROBE, _SETTLED = 1e-3, 1e-2


def curved(weights: Weights, root: Floats) -> tuple[Weights, Floats, Any, float, dict[str, Any]]:
    data, curves, matrix = weights.data, weights.relation.curves, weights.matrix()
    x, count = data.predictors.T, matrix.shape[1]
    start = np.hstack([np.zeros(count), *(list(curve.estimates.values()) for curve in curves)])
    bounds = [(-np.inf, np.inf)] * count + [b for curve in curves for b in curve.bounds.values()]
    if len(start) > len(data):
        raise ValueError(f"x has {len(data)} rows, too few for {len(start)} parameters.")
    for curve in curves:
        curve.refuse_undefined(curve.estimates, data, f"at its start, {curve.estimates}")
    left = data.y - weights.heights(start, x)
    start[:count] = np.linalg.lstsq(matrix * root[:, None], left * root)[0]
    if len(data) > 10 * _ROWS_FOR_A_START:
        some = np.s_[:: len(data) // _ROWS_FOR_A_START]
        with suppress(ValueError):
            _, start, rough, chi2, _ = curved(replace(weights, data=data.take(some)), root[some])
            errors = np.sqrt(np.diag(rough) * chi2 / _ROWS_FOR_A_START)
            if found := _polished(weights, root, start, errors, np.transpose(bounds)):
                return weights, *found, {}
    with np.errstate(all="ignore"):
        result = scipy.optimize.least_squares(
            lambda v: _bounded((weights.heights(v, x) - data.y) * root),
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
    if singular[-1] ** 2 <= COLLINEAR * singular[0] ** 2:
        raise ValueError(
            "Where least squares ended, the data leave a parameter of the curve free. Give it a "
            "better start, or fewer parameters."
        )
    covariance = (axes.T / singular**2) @ axes / np.outer(sizes, sizes)
    return weights, result.x, covariance, 2 * result.cost, {}


def _bounded(residuals: Floats) -> Floats:
    """Huge where a curve is undefined, so that least squares steps back from there."""
    return np.nan_to_num(residuals, nan=1e100).clip(-1e100, 1e100)


def _polished(
    weights: Weights, root: Floats, vector: Floats, errors: Floats, bounds: Floats
) -> tuple[Floats, Floats, float] | None:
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
