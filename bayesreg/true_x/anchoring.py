"""Choose the population of true x for a data set, and anchor its priors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales, spread
from bayesreg.laws.gaussian import Gaussian
from bayesreg.priors.prior import Decisions, Prior
from bayesreg.true_x.along_exact import BEND, WIDENING, find_bend, find_widening
from bayesreg.true_x.covariates import (
    BLUR,
    TREND,
    beside_covariates,
    covariates_of,
    decide_covariates,
    given_covariates,
    tell_much,
)
from bayesreg.true_x.deconvolution import Mixture, NoisyPoints, best_mixtures
from bayesreg.true_x.errors import XErrors
from bayesreg.true_x.group_means import estimate_shifts
from bayesreg.true_x.group_spreads import find_stretches, stretch_arguments
from bayesreg.true_x.population import CENTRE, MOST_COMPONENTS, Population

# Fewer components than BIC asks for will do where they move each row's expected y by less than the
# first, and the fitted line by less than the second, in standard deviations. Chosen by trial.
_HARMLESS_TO_A_ROW = 0.1
_HARMLESS_TO_THE_LINE = 0.15
_FEWEST_FOR_TWO = 15  # Rows, for two components where part is hidden or follows errors. By trial.


class Anchored(NamedTuple):
    decisions: Decisions
    priors: list[Prior]
    start: dict[str, Any]


class Wishes(NamedTuple):
    components: int | None
    covariates: Sequence[int] = ()
    """The columns whose errors it follows."""
    is_hidden: bool = False
    """Whether selection, limits or a cut keep part of it from view."""
    is_sorted: bool = False
    """Whether the components start in the order of their means, as a user's priors number them."""
    has_nodes: bool = False
    """Whether true x is summed over nodes, which could not resolve the narrow components that
    deconvolving it together with the covariates gives."""
    prefix: str = ""
    groups: Decisions | None = None
    """Those between which its mean varies."""
    may_stretch: bool = False
    """Whether its spread may vary between them too."""
    has_link: bool = False
    """Whether y follows the mean through a link."""
    bent: Sequence[int] = ()
    """The exact predictors along which its mean may bend, and its spread change."""

    @property
    def keeps_spare(self) -> bool:
        """Whether it keeps all the components that x shows, until the mode says which are spare.
        A pilot's slopes tell that only where y is straight in x, and all of it is in view."""
        return self.is_hidden or self.has_nodes or self.has_link


def anchor_population(
    data: Data, scales: Scales, pilot: Decisions, slopes: Floats, wishes: Wishes, has_errors: Mask
) -> Anchored:
    """Each component's prior is centred where deconvolution puts it, and is about as wide as
    one row's information. That keeps the components' labels apart and leaves the rest to the data.

    `slopes` are those of the pilot's relation, by predictor and row. `has_errors` marks the
    predictors that it describes.
    """
    count, x_errors = len(data.x_names), XErrors.of(data, scales)
    uncertain, components = np.flatnonzero(has_errors).tolist(), wishes.components
    exact = [j for j in range(count) if j not in uncertain]
    standard = scales.standard_x(data)
    is_whole = np.ones(len(data), bool)
    if data.has_gaps and not (gaps := data.x_missing.reshape(len(data), -1).any(axis=1)).all():
        is_whole = ~gaps
    trend = _trend(standard[is_whole], uncertain, exact)
    residual = (standard[:, uncertain] - standard[:, exact] @ trend) * scales.x_spread[uncertain]
    for j, side in x_errors.side.items():
        i = uncertain.index(j)
        residual[:, i] = _beyond_limits(residual[:, i], side, data.y, scales)
    variances = np.diagonal(x_errors.matrix(uncertain, len(data)), axis1=1, axis2=2)
    ramps = {}
    if wishes.bent and (
        bend := find_bend(data, wishes.bent, is_whole, residual, variances, standard[:, exact])
    ):
        ramps[BEND], residual = bend, residual - bend.sums
        left = np.column_stack([residual / scales.x_spread[uncertain], standard[:, exact]])
        columns = list(range(count))
        more = _trend(left[is_whole], columns[: len(uncertain)], columns[len(uncertain) :])
        trend, residual = (
            trend + more,
            residual - standard[:, exact] @ more * scales.x_spread[uncertain],
        )
    groups, of_groups = wishes.groups or {}, dict[str, Any]()
    factors, of_spreads = np.ones((1, len(uncertain))), dict[str, Any]()
    if groups:
        shifts, of_groups = estimate_shifts(data, groups, residual, variances)
        residual = residual - shifts
        if wishes.may_stretch:
            groups, factors, of_spreads = find_stretches(data, groups, residual, variances)
    centre = np.median(residual[is_whole], axis=0)
    if wishes.bent:
        scaled = (residual - centre) / factors, variances / factors**2
        if widening := find_widening(data, wishes.bent, is_whole, *scaled):
            ramps[WIDENING], factors = widening, factors * np.exp(widening.sums)
    residual = centre + (residual - centre) / factors
    noise = np.median(data.x_err.reshape(-1, count)[is_whole][:, uncertain], axis=0)
    unit = np.maximum([spread(column) for column in (residual[is_whole] - centre).T], noise)
    unit = np.where(unit > 0, unit, scales.x_spread[uncertain])
    units = (unit * factors).T
    errors = [
        [entry / (units[j] * units[k]) for k, entry in enumerate(row)]
        for j, row in enumerate(x_errors.triangle(uncertain))
    ]
    counts = (
        np.ones(len(data))
        if data.multiplicity is None
        else data.multiplicity / data.multiplicity.mean()
    )
    points = ((residual - centre) / unit).T
    covariates = decide_covariates(data, wishes.covariates) if wishes.covariates else {}
    sides: Any = covariates_of(data, covariates)
    extra = len(sides) if covariates and not wishes.has_nodes and tell_much(points, sides) else 0
    if extra:
        points = np.vstack([points, sides])
        errors += [[*[0.0] * j, BLUR**2] for j in range(len(uncertain), len(points))]
    sample = NoisyPoints(points.copy(), errors, counts)

    # What lies beyond a limit or a threshold depends on the shape, however small the errors. Too
    # little of it shows for BIC: on two humps, the one component that it chose was 1σ off in slope.
    # It was as far off where true x follows its errors closely, as one trend cannot bend.
    fewest = 2 if (wishes.is_hidden or extra) and len(data) >= _FEWEST_FOR_TWO else 1
    mixtures = best_mixtures(sample, components or fewest, components or MOST_COMPONENTS)
    mixtures = mixtures[min(fewest, len(mixtures)) - 1 :]
    mixture = mixtures[-1]
    if not components and len(mixtures) > 1 and not wishes.keeps_spare:
        # Least squares flattens a slope by the share of x's variance that is noise.
        steep = slopes[uncertain] / np.maximum(1 - (noise / unit) ** 2, 0.25)[:, None]
        coupling = x_errors.project(dict(zip(uncertain, steep, strict=True))).coupling
        couplings = [coupling.get(j, 0.0) / size for j, size in zip(uncertain, units, strict=True)]
        couplings += [0.0] * extra
        mixture = _simplest_that_serves(mixtures, sample, couplings, standard, pilot)

    constants, with_errors = {CENTRE: scales.x_centre[exact]} if exact else {}, np.zeros(1)
    if covariates:
        joint = mixture if extra else beside_covariates(mixture, sample, sides)
        mixture, with_errors, gates = given_covariates(joint, len(sides))
        constants |= gates
    if wishes.is_sorted:
        mixture = Mixture(*(field[np.argsort(mixture.means[:, 0])] for field in mixture))

    # Where the errors hide a component's width, centre its prior at what they could hide.
    members = np.maximum(mixture.shares * len(data), 1)[:, None]
    hidden = (noise / unit) ** 2 / np.sqrt(members)
    covariances = mixture.covariances + hidden[:, :, None] * np.eye(len(uncertain))
    roots = np.linalg.cholesky(covariances) * unit[:, None]
    widths = np.hypot(np.linalg.norm(roots, axis=-1), noise)
    later, earlier = np.tril_indices(len(uncertain), -1)

    trend_unit = scales.x_spread[uncertain, None] / scales.x_spread[exact]
    anchors = {  # The centre of each prior, and its width.
        "population_mean": (scales.x_centre[uncertain] + centre + mixture.means * unit, widths),
        "population_sd": (np.diagonal(roots, axis1=1, axis2=2), 1.0),
        "population_tilt": (roots[:, later, earlier], widths[:, later]),
        "population_log_odds": (np.log(members[1:, 0] / members[0, 0]), 1.0),
        "population_trend": (trend.T * trend_unit, 2 * trend_unit),
        TREND: (with_errors * unit[:, None], unit[:, None]),
    }
    widths_of_ramps = {BEND: 2 * scales.x_spread[uncertain, None], WIDENING: 1.0}
    anchors |= {name: (found.weights, widths_of_ramps[name]) for name, found in ramps.items()}
    constants |= {f"{name}_ramps": found.numbers for name, found in ramps.items()}
    size = len(members)
    decisions = {"uncertain": uncertain, "exact": exact, "size": size, "constants": constants}
    decisions |= {
        "covariates": covariates,
        "has_spare": wishes.keeps_spare,
        "prefix": wishes.prefix,
    }
    decisions |= {"groups": groups, "ramps": {name: found.along for name, found in ramps.items()}}
    priors, start = [], of_groups | of_spreads
    for prior in Population.of(decisions).priors(data):
        if prior.name in of_spreads:
            arguments: Any = stretch_arguments(start[prior.name])
        elif prior.name in of_groups:
            width = 2 * scales.x_spread[uncertain[int(prior.name.removesuffix("_sd")[-1])]]
            arguments = getattr(prior, "arguments", None) or {"sigma": width}
        else:
            start[prior.name], sigma = anchors[prior.name.removeprefix(wishes.prefix)]
            mu = np.log(start[prior.name]) if prior.bounds[0] == 0 else start[prior.name]
            arguments = {"mu": mu, "sigma": sigma}
        priors.append(replace(prior, arguments=arguments))  # type: ignore[call-arg]
    return Anchored(decisions, priors, start)


def _beyond_limits(x: Floats, side: Floats, y: Floats, scales: Scales) -> Floats:
    """x with a plausible value in place of each limit, by stochastic EM on a line of x on y."""
    design = np.column_stack([((y - scales.y_centre) / scales.y_spread).clip(-5, 5), 0 * y + 1])
    at, projection, filled = side != 0, np.linalg.pinv(design), x.copy()
    # Multiples of the golden ratio spread their quantiles evenly, whatever the order of the rows.
    evenly = (np.lexsort((x[at], y[at])).argsort() + 1) * (5**0.5 - 1) / 2 % 1
    for _ in range(20):
        line = design @ (projection @ filled)
        step = side[at] * (spread(filled - line) or 1e-9 * (abs(x).max() or 1.0))
        log_below = np.log(evenly) + log_ndtr((x[at] - line[at]) / step)
        filled[at] = line[at] + step * ndtri_exp(log_below)
    return filled


def _trend(standard: Floats, uncertain: list[int], exact: list[int]) -> Floats:
    """Least-squares slopes of the uncertain predictors on the exact ones, wild rows left out."""
    if not exact:
        return np.zeros((0, len(uncertain)))
    distance = abs(standard).max(axis=1)
    tame = standard[distance <= max(10, np.median(distance))]
    tame = tame - tame.mean(axis=0)
    ridge = 0.25 * np.eye(len(exact))  # The prior on the trend, for collinear predictors.
    design = tame[:, exact]
    return np.linalg.solve(design.T @ tame[:, exact] + ridge, design.T @ tame[:, uncertain])


def _simplest_that_serves(
    mixtures: list[Mixture],
    sample: NoisyPoints,
    coupling: list[Floats],
    standard: Floats,
    pilot: Decisions,
) -> Mixture:
    """With small x errors, BIC resolves detail in x that costs time and changes no answer."""
    per_sd = pilot["variance"] ** -0.5

    def shift(mixture: Mixture) -> Floats:
        seen, membership, _ = sample.explain(mixture)
        return (membership * seen.condition(Gaussian(0.0, 0.0), coupling).mean).sum(axis=0) * per_sd

    design = np.column_stack([standard, np.ones(len(standard))]) * (per_sd / per_sd.max())[:, None]
    directions = np.linalg.qr(design[pilot["inliers"]])[0]
    best = shift(mixtures[-1])
    for mixture in mixtures[:-1]:
        change = shift(mixture) - best
        on_line = np.linalg.norm(change[pilot["inliers"]] @ directions)
        if np.sqrt(np.mean(change**2)) < _HARMLESS_TO_A_ROW and on_line < _HARMLESS_TO_THE_LINE:
            return mixture
    return mixtures[-1]
