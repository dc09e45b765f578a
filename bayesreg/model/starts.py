"""Values of the parameters near which the posterior's modes may lie."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.means.relation import Relation
from bayesreg.model.curves import fit_curves
from bayesreg.model.design import linear_design
from bayesreg.model.floors import RESOLUTION
from bayesreg.model.pilot import Pilot, pilot_lines, steep_lines
from bayesreg.model.specification import Specification


class Survey(NamedTuple):
    relation: Relation
    """With its curves at their best estimates."""
    pilot: Pilot
    """The best one, which gives the first start."""
    starts: list[dict[str, Any]]


def survey(
    specification: Specification,
    relation: Relation,
    data: Data,
    scales: Scales,
    fixed: Mapping[str, Any],
) -> Survey:
    variance = _rough_variance(data, scales)
    least_scatter = smallest_detectable_scatter(data, scales)
    robust = (True, False) if specification.outliers and relation.curves else (False,)
    relations = [fit_curves(relation, data, scales, fixed, robust=each) for each in robust]
    # Both leave a vertical line possible, and with it either sign of the slope.
    is_swamped = np.any(np.median(data.x_err, axis=0) > 0.5 * scales.x_spread)
    may_be_vertical = specification.true_x == "perpendicular" or is_swamped
    found, starts = [], []
    for each in relations:
        design = linear_design(each, data, scales, fixed)
        pilots = pilot_lines(design, variance, data.detected, robust=specification.outliers)
        if may_be_vertical and relation.shape.is_straight:
            pilots += steep_lines(design, pilots[-1], scales.y_spread)
        found += pilots
        starts += [
            design.parameters(pilot.weights)
            | _noise(pilot, data, scales, least_scatter)
            | dict(fixed)
            for pilot in pilots
        ]
    return Survey(relations[0], found[0], starts)


def smallest_detectable_scatter(data: Data, scales: Scales) -> float:
    """The root of the standard error of scatter², where the scatter is 0."""
    variance = _rough_variance(data, scales)[data.detected]
    return scales.y_spread * float(2 / np.sum((scales.y_spread**2 / variance) ** 2)) ** 0.25


def _rough_variance(data: Data, scales: Scales) -> NDArray[np.float64]:
    """Each row's measurement variance along y, for a relation of typical steepness."""
    along_y = data.x_err.reshape(len(data), -1) * (scales.y_spread / scales.x_spread)
    variance = data.y_err**2 + (along_y**2).sum(axis=1)
    return np.maximum(variance, (RESOLUTION * scales.y_spread) ** 2)


def _noise(pilot: Pilot, data: Data, scales: Scales, least_scatter: float) -> dict[str, float]:
    """The scatter and the background that go with a pilot line."""
    strays = data.y[data.detected & ~pilot.inliers]
    mu_b = strays.mean() if len(strays) else scales.y_centre
    return {
        "scatter": max(pilot.scatter, least_scatter),
        "p_b": (len(strays) + 0.5) / (len(data) + 5),
        "mu_b": mu_b,
        "V_b": (np.sum((strays - mu_b) ** 2) + scales.y_reach**2) / (len(strays) + 1),
    }
