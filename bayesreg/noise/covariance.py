"""Rows whose errors in y share one covariance, C = QΛQᵀ.

Scatter adds the same variance along every axis Q, so C is factored once for all its values.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from bayesreg.backend.arrays import Floats


class Correlated(NamedTuple):
    axes: Floats
    """Q, with an axis in each column."""
    variances: Floats

    @classmethod
    def of(cls, covariance: Floats) -> Self:
        # Through the Cholesky factor, small variances stay right beside ones 1e20 times larger.
        axes, sizes, _ = np.linalg.svd(np.linalg.cholesky(covariance))
        return cls(axes, sizes**2)

    def held_out(self, residuals: Floats, values: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """The mean and the variance of each row's error, given the other rows' `residuals`.

        All three have shape (row, draw). See Rasmussen & Williams 2006, equation 5.12.
        """
        shared = values.get("scatter", np.zeros(residuals.shape[1])) ** 2
        precisions = 1 / (self.variances[:, None] + shared)
        own = self.axes**2 @ precisions
        mean = residuals - self.axes @ (precisions * (self.axes.T @ residuals)) / own
        return mean, self.axes**2 @ (self.variances[:, None] * precisions) / own
