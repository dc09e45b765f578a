"""The least widths that keep a likelihood from becoming a wall or a spike."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.estimation.pilot import Pilot
from bayesreg.model.rows import covariance_name

RESOLUTION = 1e-10
"""A y with no error bar is known to this share of y's spread, so that rows that lie exactly on
the relation still have a proper posterior."""
# As the scatter goes to 0, a limit with no error bar becomes a wall at which NUTS diverges. It
# keeps a least width: the smaller of these shares of y's spread and of the line's uncertainty.
_WALL_PER_SPREAD = 1e-3
_WALL_PER_UNCERTAINTY = 0.1
# Where the relation spans decades, the faint end is far finer than either. A limit that matters has
# the relation near it, so the width is also at most this share of the limit itself.
_WALL_PER_LIMIT = 0.03
_LEAST_GRAIN = 0.01


@dataclass(frozen=True, eq=False)
class Floors:
    resolution: float
    wall: float
    tied: Floats
    """The values of y, shared by three detections or more, on which a mixture could collapse."""
    grain: float
    """The least width there. At 0.4 of the step between values, a Gaussian's density peaks at
    one over that step."""
    wall_per_limit: float = np.inf

    @classmethod
    def of(cls, data: Data, scales: Scales, pilot: Pilot, *, is_mixture: bool) -> Self:
        uncertainty = np.sum(1 / pilot.variance[pilot.inliers]) ** -0.5
        wall = min(_WALL_PER_SPREAD * scales.y_spread, _WALL_PER_UNCERTAINTY * uncertainty)
        values, counts = np.unique(data.y[data.detected & is_mixture], return_counts=True)
        step = np.median(np.diff(values)) if len(values) > 1 else 0.0
        grain = max(0.4 * step, _LEAST_GRAIN * scales.y_spread)
        return cls(RESOLUTION * scales.y_spread, wall, values[counts > 2], grain, _WALL_PER_LIMIT)

    def walls(self, data: Data) -> Floats:
        """The least width of each row, as a limit with no error bar."""
        return np.minimum(
            self.wall, self.wall_per_limit * np.where(data.y == 0, np.inf, abs(data.y))
        )

    def tabulate(self, data: Data) -> dict[str, Floats]:
        bare, y = data.y_err == 0, len(data.x_names)
        least = np.where(
            data.detected, self.resolution, np.minimum(self.resolution, self.walls(data))
        )
        rows = {covariance_name(y, y): np.where(bare, least, data.y_err) ** 2}
        if not data.detected.all():
            rows["least_variance"] = np.where(bare, self.walls(data) ** 2, 0.0)
        grain = np.where(np.isin(data.y, self.tied), self.grain, 0.0)
        if np.any(grain > data.y_err):
            rows["grain_variance"] = grain**2
        return rows
