"""The results that each row has, and their totals."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtri_exp

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.matching import like_fitted
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.law import limit
from bayesreg.model.checks import check_data
from bayesreg.model.draws import Draws
from bayesreg.model.posterior import Posterior
from bayesreg.model.rows import Rows, tabulate
from bayesreg.noise.covariance import Correlated

# Tails are costly, and vary across the draws as one over the root of the rows.
_MOST_TAILS, _FEWEST_DRAWS = 100_000, 30


def per_row(posterior: Posterior, data: Data | None = None) -> pd.DataFrame:
    """The relation at each row and the row's residuals; for the fitted rows, with outliers, also
    each one's chance of being one."""
    likelihood, is_own = posterior.problem.likelihood, data is None
    data = posterior.problem.data if data is None else data
    fitted, spread, standardised = np.empty((3, len(data)))
    for index, _, rows in posterior.blocks(data):
        heights = likelihood.relation(posterior.values, rows)
        fitted[index] = heights.mean(axis=-1)
        spread[index] = heights.var(axis=-1) + np.mean(rows.get("process_variance", [0]), axis=-1)
    residual = np.where(data.measured, data.y - fitted, np.nan)
    fewer = posterior.enough_for(data)
    standardised[:] = np.nan
    is_gaussian = likelihood.is_gaussian(tabulate(data))
    some = fewer if is_gaussian else posterior.thinned(max(_MOST_TAILS // len(data), _FEWEST_DRAWS))
    for index, _, rows in some.blocks(data, data.measured):
        if is_gaussian:
            variance = likelihood.offset_variance(some.values, rows).mean(axis=-1)
            standardised[index] = residual[index] / np.sqrt(variance)
        else:
            standardised[index] = _normal_score(some, rows)
    table = {"fitted": fitted, "fitted_sd": np.sqrt(spread), "residual": residual}
    table["standardised_residual"] = standardised
    if likelihood.outliers and is_own:
        table["outlier_probability"] = fewer.outlier_probability()
    return pd.DataFrame(table, data.index)


def _normal_score(draws: Draws, rows: Rows) -> Any:
    """Under a law that is not Gaussian, the unit normal value that has y's probability below it."""
    law = replace(draws.problem.likelihood, outliers=False).law(draws.values, rows)
    below, above = (
        logsumexp(tail, axis=-1, b=1 / draws.size).clip(max=0)
        for side in (1.0, -1.0)
        for tail in [law.log_likelihood(limit, {**rows, "side": side, "least_variance": 0.0})]
    )
    return np.where(below < above, ndtri_exp(below), -ndtri_exp(above))


def pointwise(posterior: Posterior, data: Data) -> tuple[pd.DataFrame, Floats]:
    """`per_row` for any data, and each row's log predictive density."""
    check_data(posterior.problem.specification, data)
    if posterior.problem.relation.groups and data.group is None:
        raise ValueError("This fit has Groups, so the data need group= too.")
    data = like_fitted(posterior.problem.data, data)
    density = np.empty(len(data))
    for index, block in posterior.log_likelihood(data):
        density[index] = logsumexp(block, axis=-1, b=1 / posterior.size)
    return per_row(posterior, data), density


def score(posterior: Posterior, data: Data) -> pd.Series:
    rows, density = pointwise(posterior, data)
    found = totals(rows, density.sum(), data.weights)
    if data.y_cov is not None:
        found["chi2"], found["log_predictive_density"] = _jointly(posterior, data)
    return found


def _jointly(posterior: Posterior, data: Data) -> tuple[float, float]:
    """Along the axes of `y_cov`, the rows are independent."""
    problem, data = posterior.problem, like_fitted(posterior.problem.data, data)
    own = problem.correlated if data is problem.data else None
    axes, variances = own or Correlated.of(data.y_cov)
    rows = {name: each[..., None] for name, each in problem.rows(data).items()}
    turned = axes.T @ (rows["y"] - problem.likelihood.relation(posterior.values, rows))
    law = Gaussian(0.0, variances[:, None] + posterior.values.get("scatter", 0.0) ** 2)
    joint = law.density(turned).log().sum(axis=0)
    chi2 = np.sum(turned.mean(axis=1) ** 2 / law.variance.mean(axis=1))
    return chi2, logsumexp(joint, b=1 / len(joint))


def totals(rows: pd.DataFrame, log_predictive_density: float, weights: Any = None) -> pd.Series:
    detected = rows.assign(weight=1.0 if weights is None else weights)[rows["residual"].notna()]
    weight, residual, standardised = (
        detected[name].to_numpy() for name in ("weight", "residual", "standardised_residual")
    )
    return pd.Series(
        {
            "rmse": np.sqrt(weight @ residual**2 / (weight.sum() or np.nan)),
            "chi2": weight @ standardised**2,
            "log_predictive_density": log_predictive_density,
            "detections": len(detected),
            "rows": len(rows),
        }
    )
