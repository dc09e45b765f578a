"""Limits that take a few values, the depths of a few surveys, as an ordered probit.

Each row has a latent bound, and a few cut points divide its range among the depths. So a limit at
the first or the last depth puts the bound on one side of a cut point, as a detection does. One at a
depth between puts it in an interval, which is taken as a Gaussian of the same mean and variance.
Lower limits are mirrored, so that depths and cut points rise as they do for upper ones.
"""

from typing import NamedTuple

import numpy as np

from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.priors.prior import Decisions

_FAR = 100.0  # In spreads of the bounds. One is sure to lie within this of the cut points.


class Latent(NamedTuple):
    """What each row shows of its bound."""

    value: Floats
    side: Floats
    """1 if the bound lay below the value, where that is not `is_seen`."""
    is_seen: Mask
    variance: Floats


def intervals(y: Floats, is_limit: Mask, depths: Floats) -> tuple[Positions, Positions]:
    """The ends between which each row's bound lay, counting from the open one below the cut points.
    A detection's survey is one of those whose depth it passes, or else the deepest."""
    last = np.searchsorted(depths, y, "right").clip(1)
    return np.where(is_limit, last - 1, 0), last


def latent_bounds(y: Floats, is_limit: Mask, decisions: Decisions) -> Latent:
    side, cuts, far = decisions["side"], decisions["cuts"], _FAR * decisions["unit"]
    first, last = intervals(side * y, is_limit, decisions["depths"])
    low, high = np.r_[cuts[0] - far, cuts, cuts[-1] + far][[first, last]]
    is_top = (first > 0) & (last > len(cuts))
    is_seen = (first > 0) & ~is_top
    value = np.select([is_seen, is_top], [(low + high) / 2, low], high)
    variance = np.where(is_seen, (high - low) ** 2 / 12, 0.0)
    return Latent(side * value, np.where(is_top, -side, side), is_seen, variance)
