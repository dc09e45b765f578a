"""Values of the parameters near which the posterior's modes may lie."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales, locating, spread
from bayesreg.estimation.curves import CurveSolution, solve_curves
from bayesreg.estimation.design import Design, linear_design
from bayesreg.estimation.pilot import Pilot, least_squares, pilot_lines, steep_lines
from bayesreg.means.gp.process import Size
from bayesreg.means.gp.settling import settle_processes
from bayesreg.means.relation import Relation
from bayesreg.model.floors import RESOLUTION
from bayesreg.model.specification import Specification
from bayesreg.priors.prior import Fixed, Prior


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
    priors: Sequence[Prior],
    sizes: Sequence[Size] | None,
) -> Survey:
    is_log = specification.scatter == "log"
    variance = _rough_variance(data, scales) + is_log * (0.5 * data.y) ** 2
    least_scatter = smallest_detectable_scatter(data, scales, is_log=is_log).scatter
    has_strays = specification.outliers or specification.tails == "student"
    fixed = {prior.name: prior.value for prior in priors if isinstance(prior, Fixed)}
    solutions = [CurveSolution(relation, counted(data), 0.0)]
    if relation.curves:
        solutions = solve_curves(
            relation, data, scales, priors, counted(data), robust=has_strays, is_log=is_log
        )
    best = settle_processes(
        specification, solutions[0].relation, data, scales, variance, fixed, sizes
    )
    # Both leave a vertical line possible, and with it either sign of the slope.
    is_swamped = np.any(np.median(data.x_err, axis=0) > 0.5 * scales.x_spread)
    may_be_vertical = specification.true_x == "perpendicular" or is_swamped
    found, starts = [], []
    for i, solution in enumerate(solutions):
        curves = iter(solution.relation.curves)
        terms = tuple(next(curves) if term in best.curves else term for term in best.terms)
        design = linear_design(replace(best, terms=terms), data, scales, fixed)
        pilots = [] if i else pilot_lines(design, variance, counted(data), robust=has_strays)
        if relation.curves:
            own = least_squares(design, variance, solution.inliers)
            pilots.insert(0, own if best.bases else own._replace(scatter=solution.scatter))
        if may_be_vertical and relation.shape.is_straight:
            pilots += steep_lines(design, pilots[-1], scales.y_spread)
        found += pilots
        starts += [
            design.parameters(pilot.weights)
            | _noise(pilot, data, scales, least_scatter)
            | ({"scatter": max(_in_dex(design, pilot, data), least_scatter)} if is_log else {})
            | ({"nu": 5.0} if specification.tails == "student" else {})
            | dict(fixed)
            for pilot in pilots
        ]
    return Survey(best, found[0], starts)


def counted(data: Data) -> Mask:
    """Mask of the rows that a least-squares fit can use."""
    return data.measured if data.weights is None else data.measured & (data.weights > 0)


def _in_dex(design: Design, pilot: Pilot, data: Data) -> float:
    """The scatter of the rows that stand clear of their errors."""
    with np.errstate(all="ignore"):
        ratios = np.log10(data.y / (data.y - design.target + design.columns @ pilot.weights))
    clear = np.isfinite(ratios) & data.detected & (abs(data.y) > 2 * data.y_err)
    return spread(ratios[clear]) or 0.3


class Detectable(NamedTuple):
    scatter: float
    """The root of the standard error of scatter², where the scatter is 0."""
    share: float
    """That standard error, over the errors' typical variance."""


def smallest_detectable_scatter(data: Data, scales: Scales, *, is_log: bool) -> Detectable:
    used = locating(data)
    variance = _rough_variance(data, scales)[used]
    unit = np.log(10) * data.y[used] if is_log else scales.y_spread
    weights = 1.0 if data.weights is None else data.weights[used]
    information = np.maximum((unit**2 / variance) ** 2, 1e-100)
    whole = np.sum(weights * information)
    rows = whole**2 / np.sum(weights * information**2)
    scatter = float(2 / whole) ** 0.25
    return Detectable(min(scatter, 1.0) if is_log else scatter * scales.y_spread, (2 / rows) ** 0.5)


def _rough_variance(data: Data, scales: Scales) -> Floats:
    """Each row's measurement variance along y, for a relation of typical steepness."""
    along_y = data.x_err.reshape(len(data), -1) * (scales.y_spread / scales.x_spread)
    variance = data.y_err**2 + (along_y**2).sum(axis=1)
    return np.maximum(variance, (RESOLUTION * scales.y_spread) ** 2)


def _noise(pilot: Pilot, data: Data, scales: Scales, least_scatter: float) -> dict[str, float]:
    """The scatter and the background that go with a pilot line."""
    strays = data.y[counted(data) & ~pilot.inliers]
    mu_b = strays.mean() if len(strays) else scales.y_centre
    return {
        "scatter": max(pilot.scatter, least_scatter),
        "p_b": (len(strays) + 0.5) / (len(data) + 5),
        "mu_b": mu_b,
        "V_b": (np.sum((strays - mu_b) ** 2) + scales.y_reach**2) / (len(strays) + 1),
    }
