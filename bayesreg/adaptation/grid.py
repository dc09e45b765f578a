"""Bounds on a y that takes only even steps, as counts do.

A count above 9 is one of 10 or more, so for a continuous law the bound lies at 9.5.
"""

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions

_ON = 0.02  # A value within this share of a step is on the grid.
_ROWS_PER_VALUE = 1.5


def grid_of(data: Data) -> Decisions:
    """The `step` between detections, and the `lowest` one. Empty if they are on no grid."""
    values = np.unique(data.y[data.detected])
    if not 2 < len(values) < data.detected.sum() / _ROWS_PER_VALUE:
        return {}
    steps = (values - values[0]) / (step := np.diff(values).min())
    return {"step": step, "lowest": values[0]} if abs(steps - steps.round()).max() < _ON else {}


def between_steps(bounds: Floats, grid: Decisions) -> Floats:
    """Halfway from the last value that fails each lower bound to the first that passes it. A value
    on its bound passes if the lowest detection is on the lowest bound."""
    steps = (bounds - grid["lowest"]) / grid["step"]
    slack = -_ON if abs(steps).min() < _ON else _ON
    return grid["lowest"] + grid["step"] * (np.floor(steps + slack) + 0.5)
