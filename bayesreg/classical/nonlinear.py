"""The minimum of χ² for a mean with a `Curve`."""

from dataclasses import replace

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.classical.weights import COLLINEAR, Weights
from bayesreg.estimation.nonlinear import CurveFit, covariance_factor, linear_parameters, triangular

# Chosen by trial: the rows that start a large fit, and the most iterations.
_SAMPLE, _MOST_STEPS = 1000, 2000
# The fall in χ² left to gain, as a share of χ² for each row: 0.01 standard errors at 100,000 rows.
_TOLERANCE = 1e-14
# Damped this much, a step is lost in rounding; so if it still fails, χ² can fall no further.
_MOST_DAMPING = 1e16


def minimise_chi2(weights: Weights, root: Floats) -> tuple[Floats, Floats, float]:
    """The coefficients, their covariance and χ². `root` is 1 / y_err."""
    data, fit = weights.data, weights.at(weights.data.predictors.T)
    start = np.pad(list(weights.starts.values()), (0, len(fit.rows["columns"])))
    if len(start) > len(data):
        raise ValueError(f"x has {len(data)} rows, too few for {len(start)} parameters.")
    for curve in weights.relation.curves:
        curve.refuse_undefined(curve.estimates, data, f"at its start, {curve.estimates}")
    fit = replace(fit, rows={**fit.rows, "y": data.y, "precision": root**2}, by_qr=True)
    # Variable projection is exact only for parameters that have no bounds.
    unbounded = [name for j, name in enumerate(fit.names) if np.isinf(fit.bounds[:, j]).all()]
    linear = linear_parameters(fit.curves, unbounded)
    is_linear = [name in linear for name in fit.names] + [True] * len(fit.rows["columns"])
    projected, found = replace(fit, is_linear=np.array(is_linear)), None
    with np.errstate(all="ignore"):
        if len(data) > 10 * _SAMPLE:  # From a sample's fit, steps need hardly any damping.
            rough = _iterate(projected.take(np.s_[:: len(data) // _SAMPLE]), start, 1e-3, 1e-7)
            found = rough and _iterate(fit, rough[0], 1e-9)
        found = found or _iterate(projected, start, 1e-3)
        if not found:
            raise ValueError("Least squares did not converge. Give the curve a better start.")
        vector, slopes, chi2 = found
        factor, has_full_rank = covariance_factor(triangular(slopes * root), COLLINEAR)
    if not has_full_rank:
        raise ValueError(
            "Where least squares ended, the data leave a parameter of the curve free. Give it a "
            "better start, or fewer parameters."
        )
    return vector, factor @ factor.T, chi2


def _iterate(
    fit: CurveFit, start: Floats, damping: float, tolerance: float = _TOLERANCE
) -> tuple[Floats, Floats, float] | None:
    """The parameters, the Jacobian and χ² at the minimum; None without convergence."""
    vector, ridge, precision = start[None], np.array([damping]), fit.rows["precision"]
    expected = np.zeros(1)
    for _ in range(_MOST_STEPS):
        heights, slopes = fit.linearise(vector, np.ones(len(start), bool))
        chi2 = float(fit.residuals(heights[0]) ** 2 @ precision)
        # The falls shrink geometrically, so the one after this is about this² / the one before.
        least = tolerance * len(fit) * chi2
        enough = np.clip(np.sqrt(least * expected[0]), least, 100 * least)
        trusted = enough if ridge[0] < 1e-6 else -np.inf
        vector, _, ridge, expected = fit.marquardt(
            vector, heights, slopes, precision, ridge, trusted
        )
        if expected[0] <= enough or ridge[0] > _MOST_DAMPING:
            chi2 -= min(expected[0], enough)
            return (vector[0], slopes[0], chi2) if np.isfinite(chi2) else None
    return None
