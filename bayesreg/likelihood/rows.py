"""The rows of a data set, as the named arrays that the likelihood reads."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesreg.algebra import Array
from bayesreg.data.data import Data

type Rows = Mapping[str, Array]
"""Arrays whose last axis is the row. An entry that would be 0 in every row is left out.

x               with the predictor on the first axis
y               the measured value, or the limit
side            1 for an upper limit, -1 for a lower one, 0 for a detection
least_variance  what a limit keeps when nothing else blurs it
grain_variance  what a detection keeps, in a mixture, if its y is one of many equal ones
cov_j_k         entry j ≤ k of the error covariance of (x₀, ..., y)
basis_*         the columns of a linear term
input_*         the arguments of a curve
place_*         x in the units of an exact process
process_*       its mean and variance given the fitted rows; only beside draws
scatter_*       the rule that integrates over log scatter, with an axis of nodes before the row
node_*          for a curved relation with x errors, entries with an axis of nodes before the row
"""


def tabulate(data: Data) -> dict[str, NDArray[np.float64]]:
    rows = {"x": np.ascontiguousarray(data.predictors.T), "y": data.y}
    if not data.detected.all():
        rows["side"] = data.upper.astype(float) - data.lower
    return rows | {covariance_name(*at): entry for at, entry in data.error_covariance().items()}


def covariance_name(j: int, k: int) -> str:
    return f"cov_{min(j, k)}_{max(j, k)}"


def take(rows: Rows, index: Any) -> dict[str, Array]:
    """Some of the rows."""
    return {name: column[..., index] for name, column in rows.items()}
