"""Find the solutions of a relation's curves, which start the sampler and scale its priors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.scales import SD_PER_MAD, Scales
from bayesreg.estimation.curve_priors import default_priors
from bayesreg.estimation.design import linear_design
from bayesreg.estimation.nonlinear import CurveFit, Solutions, linear_parameters
from bayesreg.estimation.pilot import RESOLUTION
from bayesreg.estimation.search import MARGIN, search, turning_rates
from bayesreg.means.curve_term import CurveTerm, Searched
from bayesreg.means.group_effects import PooledTerm
from bayesreg.means.relation import Relation
from bayesreg.priors.given import Given
from bayesreg.priors.prior import Fixed, Prior

# Trials times rows, about 0.1 µs each: across a range that the user gave, and around `start`.
_BUDGET_IN_RANGE, _BUDGET_NEAR_START = 4e7, 2e6
# "Around" is up to this factor either way, or this many radians of shape. Chosen by trial.
_FACTOR, _RADIANS = 4.0, 4.0
# Two curves have the same features if their heights are this correlated. Chosen by trial.
_ALIKE = 0.5
# A feature is real if it lowers χ² by this much (five standard deviations).
_SIGNIFICANT = 25.0
_MOST_SOLUTIONS = 12  # Chosen by trial.


class CurveSolution(NamedTuple):
    relation: Relation
    """With its curves' estimates there."""
    inliers: Mask
    scatter: float


def solve_curves(
    relation: Relation,
    data: Data,
    scales: Scales,
    priors: Sequence[Prior],
    used: Mask,
    *,
    robust: bool,
    in_logarithms: bool,
) -> list[CurveSolution]:
    """The solutions that the posterior should hold, the best first, from the rows `used`."""
    fixed = {prior.name: prior.value for prior in priors if isinstance(prior, Fixed)}
    given = {prior.name: prior for prior in priors if isinstance(prior, Given)}
    starts = {name: value for curve in relation.curves for name, value in curve.estimates.items()}
    names = [name for name in starts if name not in fixed]
    starts |= {name: float(fixed[name]) for name in fixed if name in starts}
    relation = with_estimates(relation, starts)
    for curve in relation.curves:
        curve.refuse_undefined(starts, data, f"at its start, {starts}")
    used = used if used.sum() > len(names) else np.ones(len(data), bool)

    with np.errstate(all="ignore"):
        fit = _curve_fit(relation, data, scales, fixed, names, robust, in_logarithms).take(used)
        bounds, ranges = fit.bounds.copy(), {}
        for j, name in enumerate(names):
            if name in given:
                fit.bounds[:, j] = np.clip(given[name].support, *bounds[:, j])
            if name in given and given[name].is_informative:
                ranges[j] = given[name].quantiles.clip(*fit.bounds[:, j])
            elif np.isfinite(fit.bounds[:, j]).all():
                ranges[j] = fit.bounds[:, j]
        start = np.pad([starts[name] for name in names], (0, len(fit.is_linear) - len(names)))
        start = start.clip(*fit.bounds)
        started = [curve for curve in relation.curves if curve.has_start]
        has_start = {name for curve in started for name in curve.estimates}
        local = [j for j, name in enumerate(names) if name in has_start and j not in ranges]
        found, searched = _solutions(fit, start, ranges, [j for j in local if not fit.is_linear[j]])
        found = _with_signs_of(start, fit, _moved_towards(start, fit, found, local))
        others = data.x_err, data.skew("y"), data.shares_errors, data.is_selected, ~used
        is_rough = any(map(np.any, others))
        defaults = default_priors(fit, found, start, bounds, is_rough=is_rough) if names else {}

    solutions = []
    for parameters, _, scatter, probability, _ in zip(*found, strict=True):
        # The sampler's coordinates put a bound infinitely far away.
        inside = (found.parameters.std(axis=0) + abs(parameters - start) + abs(start)) * 1e-6
        inside = np.minimum(inside + 1e-300, 1e-3 * np.ptp(fit.bounds, axis=0))
        parameters = parameters.clip(fit.bounds[0] + inside, fit.bounds[1] - inside)
        inliers = used.copy()
        inliers[used] = probability > min(0.5, np.quantile(probability, 0.6) / 2)
        estimates = dict(zip(names, parameters.tolist(), strict=False))
        solved = with_estimates(relation, estimates, defaults=defaults, searched=searched)
        solutions.append(CurveSolution(solved, inliers, float(scatter)))
    return solutions


def with_estimates(relation: Relation, values: Mapping[str, float], **changes: Any) -> Relation:
    def moved(curve: CurveTerm) -> CurveTerm:
        estimates = {name: values.get(name, value) for name, value in curve.estimates.items()}
        return replace(curve, estimates=estimates, **changes)

    terms = (moved(term) if isinstance(term, CurveTerm) else term for term in relation.terms)
    return replace(relation, terms=tuple(terms))


def _curve_fit(
    relation: Relation,
    data: Data,
    scales: Scales,
    fixed: Mapping[str, Any],
    names: list[str],
    robust: bool,
    in_logarithms: bool,
) -> CurveFit:
    # Pooled effects lie about 0. With a free mean, they could stand in for most of a curve.
    terms = (
        replace(term, sums_to_zero=True) if isinstance(term, PooledTerm) else term
        for term in relation.terms
    )
    design, y = linear_design(replace(relation, terms=tuple(terms)), data, scales, fixed), data.y
    tables = [curve.tabulate(data.predictors.T, data) for curve in relation.curves]
    rows = {name: column for table in tables for name, column in table.items()}
    heights = sum(curve.form(curve.estimates, rows) for curve in relation.curves)
    # More columns than rows would fit anything, and leave the curves nothing.
    columns = design.columns.T[: 0 if design.columns.shape[1] + len(names) >= len(y) else None]
    variance = np.maximum(data.y_err, RESOLUTION * scales.y_spread) ** 2
    count = np.ones(len(y)) if data.multiplicity is None else data.multiplicity
    first_variance = variance + np.median(variance)
    if in_logarithms:
        rows["knee"] = 2 * np.maximum(data.y_err, 1e-6 * abs(y) + 1e-100)
        first_variance = rows["knee"] ** 2 + y**2
    if robust:  # Cauchy weights about a running median, so that outliers have no first say.
        order, distance, typical = np.argsort(data.predictors[:, 0]), *np.empty((2, len(y)))
        distance[order] = abs(y[order] - median_filter(y[order], 9, mode="mirror"))
        typical[order] = SD_PER_MAD * median_filter(distance[order], 15, mode="mirror")
        first_variance = first_variance * in_logarithms + variance + typical**2 + distance**2
    rows |= {"y": y, "variance": variance, "count": count, "columns": columns}
    rows["offset"] = y - design.target - heights
    squared_size = rows["knee"] ** 2 + y**2 if in_logarithms else 1
    rows["first_precision"] = count / first_variance * squared_size

    linear = linear_parameters([curve.form for curve in relation.curves], names)
    limits = {name: pair for curve in relation.curves for name, pair in curve.bounds.items()}
    bounds = [limits[name] for name in names] + [(-np.inf, np.inf)] * len(columns)
    return CurveFit(
        [curve.form for curve in relation.curves],
        names,
        {name: float(fixed[name]) for name in limits if name in fixed},
        np.reshape(bounds, (-1, 2)).T,
        np.array([name in linear for name in names] + [True] * len(columns), bool),
        rows,
        (scales.y_centre, scales.y_reach**2) if robust else None,
    )


def _solutions(
    fit: CurveFit, start: Floats, ranges: Mapping[int, Floats], local: list[int]
) -> tuple[Solutions, Searched]:
    """The parameters at the positions `local` should stay near `start`, if it leads to anything."""
    near_start = fit.refine(start[None], 200)
    searched = Searched(near_start=tuple(fit.names[j] for j in local))
    ranged = [j for j in ranges if not fit.is_linear[j]]
    # Nothing can fit much better than a significant curve that is within the error bars.
    misses = fit.residuals(fit.heights(near_start.parameters))[0] / fit.link_slope(fit.rows["y"])
    is_good = np.sum(misses**2 / fit.rows["variance"]) < len(fit) + 3 * (2 * len(fit)) ** 0.5
    gain = _gain(fit, near_start, fit.link(fit.rows["y"]), near_start)
    is_good &= gain > 4 * _SIGNIFICANT + len(fit)
    if fit.is_linear.all() or (is_good and not ranged and not fit.background):
        return near_start, searched

    rates = turning_rates(fit, np.where(fit.is_linear & (start == 0), 1.0, start)[None])[0]
    nodes = [
        start[j : j + 1] if is_linear else _nodes(fit, j, start[j], rates[j], ranges.get(j))
        for j, is_linear in enumerate(fit.is_linear)
    ]
    others, too_wide = search(fit, start, nodes, _BUDGET_IN_RANGE if ranged else _BUDGET_NEAR_START)
    searched = searched._replace(too_wide=tuple(fit.names[j] for j in too_wide if j in ranged))
    found = near_start.joined(others)
    scores = found.log_likelihood - _beyond_priors(found.parameters, ranges)
    heights, best = fit.link(fit.heights(found.parameters)), int(scores.argmax())

    # A start that leads to a real feature has picked that one, even beside a stronger one.
    residuals = fit.link(fit.rows["y"]) - heights[best]
    is_real = _gain(fit, near_start, residuals, found.take([best])) > _SIGNIFICANT
    if local and (is_real or scores[0] > scores[best] - 1):
        moved = np.tile(near_start.parameters, (len(scores), 1))
        moved[:, ranged] = found.parameters[:, ranged]
        moved_heights = fit.link(fit.heights(moved))
        is_picked = _is_alike(heights, heights[0]) | ~_is_alike(moved_heights, heights[0])
        # With no range, another solution counts only if it is better or sees other outliers.
        if not ranged:
            is_inlier = found.inlier_probability > 0.5
            is_picked &= (scores > scores[0] + 1) | (is_inlier != is_inlier[0]).any(axis=1)
        is_picked[0] = True
        if not is_picked[best] and scores[best] > scores[is_picked].max() + MARGIN:
            better = {fit.names[j]: found.parameters[best, j] for j in local}
            searched = searched._replace(better=better)
        scores = np.where(is_picked, scores, -np.inf)
    kept = _distinct(fit, found, scores, start, bool(ranged))
    if np.any(scores[kept[_MOST_SOLUTIONS:]] > scores[kept[0]] - MARGIN / 3):
        searched = searched._replace(too_wide=tuple(fit.names[j] for j in ranged or local))
    return found.take(kept[:_MOST_SOLUTIONS]), searched


def _moved_towards(start: Floats, fit: CurveFit, found: Solutions, local: list[int]) -> Solutions:
    """The search for a period may carry an epoch or a phase through many turns. Each of those at
    the positions `local` is tried about its start, and kept there if the curve is the same."""
    parameters = found.parameters.copy()
    for own, precision in zip(parameters, found.precision, strict=True):
        rates = turning_rates(fit, own[None])[0]
        for j in (j for j in local if not fit.is_linear[j]):
            if abs(own[j] - start[j]) * rates[j] < np.pi:
                continue
            trials = np.tile(own, (9, 1))
            trials[:, j] = start[j] + np.linspace(-np.pi, np.pi, 9) / rates[j]
            trials = np.vstack([own, fit.refine(trials.clip(*fit.bounds)).parameters])
            heights = fit.link(fit.heights(trials))
            is_same = (heights - heights[0]) ** 2 @ precision < 1
            own[:] = trials[
                np.where(is_same, _distances(fit, trials, start, rates), np.inf).argmin()
            ]
    return found._replace(parameters=parameters)


def _distances(fit: CurveFit, parameters: Floats, start: Floats, rates: Floats) -> Floats:
    """From the start, in radians of shape; and far, where a height has the other sign."""
    count = len(fit.names)
    turns = np.nan_to_num(abs(parameters - start)[:, :count] * rates)
    return turns @ ~fit.is_linear[:count] + 1e3 * ((parameters * start < 0) & fit.is_linear).sum(
        axis=1
    )


def _with_signs_of(start: Floats, fit: CurveFit, found: Solutions) -> Solutions:
    """Where a parameter's sign makes no difference, as a width's does not, the user's is quoted."""
    for j in np.flatnonzero(~fit.is_linear & (found.parameters * start < 0).any(axis=0)):
        trial = found.parameters.copy()
        trial[:, j] = np.copysign(trial[:, j], start[j]).clip(*fit.bounds[:, j])
        trial = fit.refine(trial).parameters
        change = fit.link(fit.heights(trial)) - fit.link(fit.heights(found.parameters))
        is_same = (found.precision * change**2).sum(axis=1, keepdims=True) < 1
        found = found._replace(parameters=np.where(is_same, trial, found.parameters))
    return found


def _nodes(fit: CurveFit, j: int, start: float, rate: float, given: Floats | None) -> Floats:
    """Across the parameter's range: evenly, in its logarithm, about its start, and across the
    data, since it may be a place in x."""
    steps = np.geomspace(1 / 8, _RADIANS, 6) / (rate or np.inf)
    around = start + np.r_[-steps, 0, steps]
    ends = np.r_[start / _FACTOR, start * _FACTOR, around] if given is None else given
    low, high = np.clip([ends.min(), ends.max()], *fit.bounds[:, j])
    size = max(abs(low), abs(high)) or 1.0
    span = 16 if given is None else 1e4
    least = min(abs(low), abs(high)) if low * high > 0 else size / span
    logarithmic = np.geomspace(least, size, 13)
    places = [np.quantile(fit.rows[name], np.linspace(0, 1, 9)) for name in fit.curves[0].columns]
    nodes = np.hstack([np.linspace(low, high, 9), logarithmic, -logarithmic, around, *places])
    nodes = np.unique(np.r_[nodes, [] if given is None else given])
    return nodes[(low <= nodes) & (nodes <= high)]


def _gain(fit: CurveFit, feature: Solutions, target: Floats, noise: Solutions) -> float:
    """The fall in χ² from adding any multiple of the `feature`'s curves to a fit of `target`."""
    of_curves = feature.parameters * (np.arange(len(fit.is_linear)) < len(fit.names))
    shape, weight = fit.link(fit.heights(of_curves))[0], noise.precision[0]
    shape = shape - weight @ shape / weight.sum()
    return float(np.nan_to_num((weight @ (shape * target)) ** 2 / (weight @ shape**2)))


def _is_alike(heights: Floats, reference: Floats) -> Mask:
    return np.corrcoef(reference, heights)[0, 1:] > _ALIKE


def _beyond_priors(parameters: Floats, ranges: Mapping[int, Floats]) -> Floats:
    """Roughly, the loss in ln prior from lying beyond the ranges, if those span ±3.5σ."""
    loss = np.zeros(len(parameters))
    for j, span in ranges.items():
        beyond = 7 * abs(parameters[:, j] - parameters[:, j].clip(span[0], span[-1])) / np.ptp(span)
        loss += np.nan_to_num(beyond * (3.5 + beyond / 2))
    return loss


def _distinct(
    fit: CurveFit, found: Solutions, scores: Floats, start: Floats, between: bool
) -> list[int]:
    """The best solutions. Of those that give one curve, as a phase and that plus 2π do, the one
    nearest to the start. With `between`, they must agree between the rows too, unlike aliases."""
    heights, weight = fit.link(fit.heights(found.parameters)), found.precision[scores.argmax()]
    if between:
        x = {name: fit.rows[name] for curve in fit.curves for name in curve.columns}
        share = np.random.default_rng(0).random(len(fit))
        x = {name: at + share * (np.roll(at, 1) - at) for name, at in x.items()}
        elsewhere = fit.link(replace(fit, rows={**fit.rows, **x}).heights(found.parameters))
        heights = np.hstack([heights, elsewhere])
        weight = np.r_[weight, np.full(len(fit), weight.min())]
    rates = turning_rates(fit, found.parameters[[scores.argmax()]])
    distance = _distances(fit, found.parameters, start, rates)
    pending, kept = scores >= scores.max() - MARGIN, list[int]()
    while pending.any():
        top = int(np.where(pending, scores, -np.inf).argmax())
        same = pending & (np.nan_to_num(heights - heights[top]) ** 2 @ weight < 1)
        same[top] = True
        kept.append(int(np.where(same & (scores >= scores[top] - 1), distance, np.inf).argmin()))
        pending &= ~same
    return kept or [0]
