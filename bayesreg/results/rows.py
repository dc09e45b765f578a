"""The results that each row has, and their totals."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri_exp

from bayesreg.adaptation.errors import corrected
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.groups import check_group_names
from bayesreg.data.matching import like_fitted
from bayesreg.data.shared_errors import MOST_CORRELATED
from bayesreg.model.checks import check_data
from bayesreg.model.compatibility import obstacle_to_joint
from bayesreg.model.draws import Draws
from bayesreg.model.posterior import Posterior
from bayesreg.model.rows import Rows, limit
from bayesreg.noise.covariance import CorrelatedErrors
from bayesreg.noise.shared_errors import covariance_of
from bayesreg.results.criteria import log_mean_exp

# Tails are costly, and vary across the draws as one over the root of the rows. Chosen by trial.
_MOST_TAILS, _FEWEST_DRAWS = 100_000, 30


def per_row(posterior: Posterior, data: Data | None = None) -> pd.DataFrame:
    """The relation at each row and the row's residuals; for the fitted rows, with outliers, also
    each one's chance of being one."""
    observation, is_fitted = posterior.model.observation, data is None
    data = posterior.model.recorded if data is None else data
    fitted, spread, standardised = np.full((3, len(data)), np.nan)
    for index, rows in posterior.blocks(data):
        heights = observation.expected(posterior.values, rows)
        fitted[index] = heights.mean(axis=-1)
        latent = rows.latent.variance.mean(axis=-1) if rows.latent else 0
        spread[index] = heights.var(axis=-1) + latent
    residual = np.where(
        data.measured, posterior.model.specification.family.shown(data).y - fitted, np.nan
    )
    data = _as_fitted(posterior, data, fitted)
    fewer = posterior.enough_for(data)
    is_gaussian = observation.is_gaussian(posterior.model.measurements(data))
    some = fewer if is_gaussian else posterior.thinned(max(_MOST_TAILS // len(data), _FEWEST_DRAWS))
    for index, rows in some.blocks(data, data.measured):
        if is_gaussian:
            variance = observation.offset_variance(some.values, rows).mean(axis=-1)
            standardised[index] = residual[index] / np.sqrt(variance)
        else:
            standardised[index] = _normal_score(some, rows)
    table = {"fitted": fitted, "fitted_sd": np.sqrt(spread), "residual": residual}
    table["standardised_residual"] = standardised
    if observation.background.parameters and is_fitted:
        table["outlier_probability"] = fewer.outlier_probability()
    return pd.DataFrame(table, data.index)


def _as_fitted(posterior: Posterior, data: Data, heights: Floats) -> Data:
    """With its errors corrected as those of the fitted rows were."""
    model = posterior.model
    return model.data if data is model.recorded else corrected(data, model.plan.errors, heights)


def _normal_score(draws: Draws, rows: Rows) -> Any:
    """Under a law that is not Gaussian, the unit normal value that has y's probability below it."""
    observation = draws.model.observation.without_outliers()
    rows = replace(rows, outcome=limit, weight=1.0, least_variance=None)

    def log_tail(side: float) -> Floats:
        """A count that equals y counts by half."""
        ends = (replace(rows, y=y, side=side) for y in rows.response.ends(rows.y) or [rows.y])
        terms = [observation.log_term(draws.values, at).of_y for at in ends]
        return log_mean_exp(np.hstack(terms)).clip(max=0)

    below, above = log_tail(1.0), log_tail(-1.0)
    return np.where(below < above, ndtri_exp(below), -ndtri_exp(above))


def pointwise(posterior: Posterior, data: Data) -> tuple[pd.DataFrame, Floats]:
    """`per_row` for any data, and each row's log predictive density."""
    check_data(posterior.model.specification, data)
    if posterior.model.relation.group_labels and data.group is None:
        raise ValueError("This fit has Groups, so the data need group= too.")
    check_group_names(posterior.model.data, data)
    data = like_fitted(posterior.model.data, data)
    rows, density = per_row(posterior, data), np.empty(len(data))
    for index, block in posterior.log_likelihood(
        _as_fitted(posterior, data, rows["fitted"].to_numpy())
    ):
        density[index] = log_mean_exp(block)
    return rows, density


def left_out(posterior: Posterior, data: Data, rows: Mask) -> tuple[Floats, Floats]:
    """For fitted `rows` that had no weight: each one's residual and log predictive density, given
    the other rows through the errors that they share. `data` has the weights that they deserve."""
    residual, density = np.full((2, len(data)), np.nan)
    observation, weights = posterior.model.observation, data.multiplicity
    for index, block in posterior.blocks(only=rows):
        block = replace(block, weight=1.0 if weights is None else weights[index, None])
        term = observation.log_term(posterior.values, block)
        heights = observation.relation(posterior.values, term.given) + term.given.response.mean
        residual[index], density[index] = (
            data.y[index] - heights.mean(axis=-1),
            log_mean_exp(term.of_y),
        )
    return np.where(data.measured, residual, np.nan)[rows], density[rows]


def score(posterior: Posterior, data: Data) -> pd.Series:
    rows, density = pointwise(posterior, data)
    found = totals(rows, density.sum(), data.multiplicity)
    model = posterior.model
    if (
        data.shares_errors
        and len(data) <= MOST_CORRELATED
        and not obstacle_to_joint(model.specification, data, "y_cov", "systematics")
    ):
        is_own = data is model.data and isinstance(model.coupling, CorrelatedErrors)
        errors: Any = model.coupling if is_own else CorrelatedErrors(covariance_of(data))
        scored = replace(model.rows(like_fitted(model.data, data)), effects=()).beside_draws()
        joint = model.gaussian_rows(posterior.values, scored)
        found["chi2"], found["log_predictive_density"] = errors.score(posterior.values, joint)
    return found


def totals(rows: pd.DataFrame, log_predictive_density: float, weights: Any = None) -> pd.Series:
    detected = rows.assign(weight=1.0 if weights is None else weights)[rows["residual"].notna()]
    columns = "weight", "residual", "standardised_residual"
    weight, residual, standardised = (detected[name].to_numpy() for name in columns)
    rmse = np.sqrt(weight @ residual**2 / (weight.sum() or np.nan))
    found = {"rmse": rmse, "chi2": weight @ standardised**2}
    found["log_predictive_density"] = log_predictive_density
    return pd.Series(found | {"detections": len(detected), "rows": len(rows)})
