"""Values of the parameters near which the posterior's modes may lie."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.estimation.curves import CurveSolution
from bayesreg.estimation.design import linear_design
from bayesreg.estimation.grouped_curves import solve_by_group
from bayesreg.estimation.many_groups import many_groups, with_group_effects
from bayesreg.estimation.pilot import RESOLUTION, Pilot, least_squares, pilot_lines, steep_lines
from bayesreg.laws.links import Link
from bayesreg.means.gp.settling import settle_processes
from bayesreg.means.mean import Mean
from bayesreg.means.relation import Relation
from bayesreg.model.compatibility import obstacle_to_joint
from bayesreg.model.specification import Specification
from bayesreg.noise.effects import error_scale_start
from bayesreg.priors.prior import Decisions, Prior


class Estimates(NamedTuple):
    relation: Relation
    """With its curves at their best estimates, and its processes sized."""
    pilot: Pilot
    """The best one, which gives the first start."""
    starts: list[Decisions]


def initial_estimates(
    specification: Specification,
    relation: Relation,
    data: Data,
    scales: Scales,
    priors: Sequence[Prior],
    of_scatter: Decisions,
    expected: Data,
    errors: Decisions,
) -> Estimates:
    """Under a link, `data` has y on its scale, and `expected` has it as a curve predicts it."""
    scatter, background = specification.scatter_part, specification.background_part({})
    fixed = {p.name: p.fixed_values for p in priors if not np.isnan(p.fixed_values).all()}
    wholly = {name: value for name, value in fixed.items() if not np.isnan(value).any()}
    used, variance = _counted(data), rough_variance(data, scales) + scatter.rough_variance(data)
    robust = bool(background.parameters) or scatter.has_heavy_tails

    solutions = [CurveSolution(relation, used, 0.0)]
    if relation.linked:
        solutions = _through_link(relation, expected, priors, used, robust)
    elif relation.curves:
        options = {"robust": robust, "in_logarithms": not scatter.is_additive}
        solutions = solve_by_group(relation, data, scales, priors, used, **options)
    best = solutions[0].relation
    terms = settle_processes(
        best.terms,
        lambda: linear_design(best, data, scales, fixed),
        data,
        variance,
        {**specification.quoted_priors, **wholly},
        "shared_x"
        if "shared_x" in errors
        else obstacle_to_joint(specification, data, "error_scale"),
        has_outliers=bool(background.parameters),
    )
    best, within = replace(best, terms=terms), None
    if many_groups(best):
        best, within = with_group_effects(best, data, scales, fixed, variance, used, robust=robust)

    # Both leave a vertical line possible, and with it either sign of the slope.
    is_swamped = np.any(np.median(data.x_err, axis=0) > 0.5 * scales.x_spread)
    may_be_vertical = is_swamped or not specification.true_x_part({}).has_true_values
    found, starts = list[Pilot](), list[Decisions]()
    for solution in solutions:
        curves = iter(solution.relation.curves)
        terms = tuple(next(curves) if term in best.curves else term for term in best.terms)
        design = linear_design(replace(best, terms=terms), data, scales, fixed)
        pilots = [] if found else pilot_lines(design, variance, used, robust=robust)
        if relation.curves:
            pilot = least_squares(design, variance, solution.inliers)
            # The curves' own search saw every term, unless one was added since.
            is_whole = len(best.linear) == len(relation.linear) and not relation.linked
            pilots.insert(0, pilot._replace(scatter=solution.scatter) if is_whole else pilot)
        if within is not None:  # The groups' effects have taken up some of the scatter.
            pilots = [p._replace(scatter=within, variance=variance + within**2) for p in pilots]
        if may_be_vertical and relation.form.is_straight:
            pilots += steep_lines(design, pilots[-1], scales.y_spread)
        found += pilots
        for pilot in pilots:
            fitted = data.y - design.target + design.columns @ pilot.weights
            start = design.parameters(pilot.weights)
            start |= scatter.start(of_scatter, pilot.scatter, fitted, data)
            start |= background.start(data.y[used & ~pilot.inliers], data, scales)
            if specification.error_scale:
                start |= error_scale_start(
                    variance, pilot.scatter, has_scatter=bool(scatter.parameters)
                )
            starts.append(start | wholly)
    return Estimates(best, found[0], starts)


def _through_link(
    relation: Relation, data: Data, priors: Sequence[Prior], used: Mask, robust: bool
) -> list[CurveSolution]:
    """Fit the curves alone, to the rates or the shares themselves."""
    alone = replace(relation, mean=Mean(), terms=tuple(relation.curves), link=Link())
    data = data.replaced(y_err=np.where(data.y_err > 0, data.y_err, 0.5))
    found = []
    for solution in solve_by_group(
        alone, data, Scales.of(data), priors, used, robust=robust, in_logarithms=False
    ):
        curves = iter(solution.relation.curves)
        terms = tuple(next(curves) if term in alone.terms else term for term in relation.terms)
        found.append(solution._replace(relation=replace(relation, terms=terms)))
    return found


def rough_variance(data: Data, scales: Scales) -> Floats:
    """Each row's measurement variance along y, for a relation of typical steepness."""
    along_y = data.x_err.reshape(len(data), -1) * (scales.y_spread / scales.x_spread)
    variance = data.y_err**2 + (along_y**2).sum(axis=1)
    if data.y_between is not None:  # That of an even spread across the interval.
        variance = variance + np.nan_to_num(np.diff(data.y_between)[:, 0] ** 2 / 12)
    return np.maximum(variance, (RESOLUTION * scales.y_spread) ** 2)


def _counted(data: Data) -> Mask:
    """Mask of the rows that a least-squares fit can use."""
    return data.located if data.multiplicity is None else data.located & (data.multiplicity > 0)
