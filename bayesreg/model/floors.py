"""The least widths that keep a likelihood from becoming a step or a spike."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.estimation.pilot import RESOLUTION, Pilot

# As the scatter goes to 0, a limit with no error bar becomes a step at which NUTS diverges. It
# keeps a least width, too small to move a result: the smallest of these shares of y's spread, of
# the relation's uncertainty, and of the limit itself. The last serves a relation that spans
# decades. All chosen by trial.
_PER_SPREAD, _PER_UNCERTAINTY, _PER_LIMIT = 1e-3, 0.1, 0.03
# Among rows with errors, a few with none would pin the relation ever more tightly as the scatter
# went to 0, in a funnel. They keep this share of the uncertainty that the others leave.
_EXACT_ROWS, _FEWEST_WITH_ERRORS = 0.5, 5
# At 0.4 of the step between rounded values, a Gaussian's density peaks at one over that step. The
# least, as a share of y's spread, was chosen by trial.
_PER_STEP, _LEAST_ROUNDING = 0.4, 0.01


@dataclass(frozen=True, eq=False)
class Floors:
    resolution: float
    """The error of a y that has none."""
    limit_width: float
    limit_share: float
    tied: Floats
    """The values of y, shared by three detections or more, on which a mixture could collapse."""
    rounding_width: float
    """The least width there."""

    @classmethod
    def of(cls, data: Data, scales: Scales, pilot: Pilot, *, is_mixture: bool) -> Self:
        uncertainty = np.sum(1 / pilot.variance[pilot.inliers]) ** -0.5
        width = min(_PER_SPREAD * scales.y_spread, _PER_UNCERTAINTY * uncertainty)
        values, counts = np.unique(data.y[data.detected & is_mixture], return_counts=True)
        step = np.median(np.diff(values)) if len(values) > 1 else 0.0
        rounding = max(_PER_STEP * step, _LEAST_ROUNDING * scales.y_spread)
        resolution, with_errors = RESOLUTION * scales.y_spread, pilot.inliers & data.has_error
        if with_errors.sum() > _FEWEST_WITH_ERRORS and not data.has_error[data.detected].all():
            resolution = _EXACT_ROWS * np.sum(1 / pilot.variance[with_errors]) ** -0.5
        return cls(resolution, width, _PER_LIMIT, values[counts > 2], rounding)

    def limit_widths(self, data: Data) -> Floats:
        """The least width of each row, as a limit with no error bar."""
        sizes = np.where(data.y == 0, np.inf, abs(data.y))
        return np.minimum(self.limit_width, self.limit_share * sizes)

    def limit_variance(self, data: Data) -> Floats | None:
        return None if data.detected.all() else (data.y_err == 0) * self.limit_widths(data) ** 2

    def error_variance(self, data: Data) -> Floats:
        widths = np.where(data.detected, np.inf, self.limit_widths(data))
        least = np.minimum(self.resolution, widths)
        return np.where(data.y_err == 0, least, data.y_err) ** 2

    def rounding_variance(self, data: Data) -> Floats | None:
        width = self.rounding_width * np.isin(data.y, self.tied)
        return width**2 if np.any(width > data.y_err) else None
