"""The results that each fitted row has."""

import numpy as np
import pandas as pd

from bayesreg.results.posterior import Posterior


def per_row(posterior: Posterior) -> pd.DataFrame:
    """The relation at each row, the row's residuals, and with outliers its chance of being one."""
    problem, values = posterior.problem, posterior.values
    data, likelihood = problem.data, problem.likelihood
    fitted, spread, expected = np.empty((3, len(data)))
    for index, _, rows in posterior.blocks(data):
        heights = likelihood.relation(values, rows)
        fitted[index] = heights.mean(axis=-1)
        spread[index] = heights.var(axis=-1) + np.mean(rows.get("process_variance", [0]), axis=-1)
        expected[index] = likelihood.offset_variance(values, rows).mean(axis=-1)
    residual = np.where(data.detected, data.y - fitted, np.nan)
    table = {"fitted": fitted, "fitted_sd": np.sqrt(spread), "residual": residual}
    table["standardised_residual"] = residual / np.sqrt(expected)
    if likelihood.outliers:
        table["outlier_probability"] = posterior.outlier_probability()
    return pd.DataFrame(table, data.index)
