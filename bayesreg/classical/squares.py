"""Least squares, and its solution for a mean that is linear in its weights."""

import warnings
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from statsmodels.regression.linear_model import WLS
from statsmodels.tools.sm_exceptions import SingularMatrixWarning

from bayesreg.backend.arrays import Floats
from bayesreg.classical.estimate import Estimate, Estimator, error_bars
from bayesreg.classical.nonlinear import minimise_chi2
from bayesreg.classical.penalised import penalised
from bayesreg.classical.weights import COLLINEAR, Weights
from bayesreg.data.data import Data
from bayesreg.means.line import Line
from bayesreg.means.mean import Mean


@dataclass(frozen=True)
class LeastSquares(Estimator):
    """The minimum of χ² = Σ ((y - mean(x)) / y_err)². Errors in x are ignored.

    With error bars the covariance takes them at their word; with none it is scaled to the
    residuals. Where weights outnumber rows, they have the least norm, and no errors. A mean with
    `Ridge` or `Lasso` adds that penalty, at a strength that is given or cross-validated.
    """

    mean: Mean = field(default_factory=Line)
    _weighs_by = ("y_err",)

    def _fit(self, data: Data) -> Estimate:
        errors = error_bars(data)
        root = np.ones(len(data)) if errors is None else 1 / errors
        shrunk = [p for p in getattr(self.mean, "parts", ()) if getattr(p, "shrinkage", None)]
        if shrunk:
            return penalised(self.mean, shrunk, data, root)
        weights = Weights.of(self.mean, data)
        extras: dict[str, Any] = {}
        covariance: Floats | None
        if weights.relation.curves:
            vector, covariance, chi2 = minimise_chi2(weights, root)
        else:
            weights, vector, covariance, chi2, extras["leverage"] = _linear(weights, root)
        freedom = len(data) - len(vector)
        per_freedom = chi2 / freedom if freedom > 0 else np.nan
        if covariance is not None and errors is None:
            covariance = covariance * per_freedom if freedom > 0 else None
            extras["dof"] = max(freedom, 1)
        return weights.estimate(vector, covariance, chi2_per_dof=per_freedom, **extras)


def _linear(weights: Weights, root: Floats) -> tuple[Weights, Floats, Any, float, Any]:
    """The mean as it was centred, its coefficients, their covariance, χ², and the leverages."""
    matrix, data = weights.matrix(weights.data.predictors.T), weights.data
    is_free = matrix.shape[1] > len(data) or any(term.is_basis for term in weights.relation.linear)
    sizes = np.ones(matrix.shape[1])
    if not is_free:
        sizes = np.sqrt(np.einsum("ij,ij->j", matrix, matrix)).clip(1e-300)
    elif weights.relation.intercept:  # About their weighted means, the norm leaves it out.
        shift = root**2 @ matrix[:, :-1] / (root @ root)
        weights = replace(weights, centre=weights.centre + shift)
        matrix[:, :-1] -= shift
    model = WLS(data.y, matrix / sizes, root**2, hasconst=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SingularMatrixWarning)
        result = model.fit()
    singular = model.wexog_singular_values
    is_full = len(singular) == len(sizes) and singular[-1] > COLLINEAR * singular[0]
    if not (is_full or is_free):
        raise ValueError("In x, a column is constant or collinear with others. Remove a term.")
    covariance = result.normalized_cov_params / np.outer(sizes, sizes) if is_full else None
    leverage = partial(np.einsum, "ij,ji->i", model.wexog, model.pinv_wexog)
    return weights, result.params / sizes, covariance, result.ssr, leverage
