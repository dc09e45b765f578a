"""What a reader should know before quoting a fit."""

from collections.abc import Collection

import numpy as np

from bayesreg.inference.refinement import coarse_bases
from bayesreg.model.parameters import NOISE
from bayesreg.model.posterior import Posterior
from bayesreg.priors.defaults import Default

_LEAST_SHARE = 0.01
_FAR = 30
_FELT = 0.17


def cautions(posterior: Posterior) -> list[str]:
    """What makes the fit unsafe to quote as it stands. Each is raised as a warning."""
    found = [convergence_warning(posterior)]
    found += [
        f"The GP's basis is too small for the fitted {length}, so it smooths over detail that the "
        "data show, and its length and amplitude are wrong. Remove any x far from the rest, fit a "
        "shorter stretch, or use a smoother kernel."
        for length in coarse_bases(posterior)
    ]
    # A curve's parameters are quoted one by one, so each interval must be the data's own.
    if posterior.problem.relation.curves:
        found += [*_free_curves(posterior), *_unsearched(posterior), *_exact(posterior)]
    return [each for each in found if each]


def convergence_warning(posterior: Posterior) -> str | None:
    """What is still wrong with the run, and what to do about it."""
    diagnostics = posterior.sample.diagnostics
    if not diagnostics.faults:
        return None
    advice = [
        "Look in az.plot_trace(fit.idata) for parameters that the data leave free, and give them "
        "priors, or fit a simpler model."
    ]
    if diagnostics.mixing_faults:
        advice.append(f"A longer run, fit(data, draws={5 * diagnostics.draws}), may also do.")
    return (
        f"The sampler has not converged after {posterior.sample.attempts} attempts: "
        f"{'; '.join(diagnostics.faults)}. Do not quote this fit. {' '.join(advice)}"
    )


def notes(posterior: Posterior) -> list[str]:
    return [
        *_other_modes(posterior),
        *_near_start(posterior),
        *_prior_bound(posterior),
        *_pivot(posterior),
        *_walls(posterior),
        *_edges(posterior),
        *([] if posterior.problem.relation.curves else _exact(posterior)),
        *_stretched_background(posterior),
        *_unused_groups(posterior),
    ]


def _unused_groups(posterior: Posterior) -> list[str]:
    if posterior.problem.data.group is None or posterior.problem.relation.groups:
        return []
    return ["The rows' groups are not used. To fit them, add Groups() to the mean."]


def _other_modes(posterior: Posterior) -> list[str]:
    """Modes that hold a different line; those that differ only in the background are no news."""
    regions = posterior.sample.regions.ravel()
    shares = np.bincount(regions) / len(regions)
    main = shares.argmax()
    found = []
    for mode in np.flatnonzero(shares >= _LEAST_SHARE):
        differences = []
        for label, prior, at in posterior.elements():
            if prior.name not in (*NOISE, *["nu"] * posterior.problem.likelihood.student):
                draws = posterior.values[prior.name][at]
                low, usual, high = np.quantile(draws[regions == main], [0.16, 0.5, 0.84])
                there = np.median(draws[regions == mode])
                if abs(there - usual) > high - low:
                    differences.append(f"{label} near {there:.3g} instead of {usual:.3g}")
        if differences:
            found.append(
                f"A second solution holds {shares[mode]:.0%} of the posterior, with "
                f"{' and '.join(differences[:3])}. The draws include it at that weight."
            )
    return found


def _prior_bound(posterior: Posterior) -> list[str]:
    """The weights of a basis are left out: only their sum is meant to be determined."""
    relation = posterior.problem.relation
    # By name, the share of the prior's scale that the interval may have.
    most = {term.name: 0.7 for term in relation.linear if not term.is_basis}
    loose = [
        label
        for label, prior, at in posterior.elements()
        if isinstance(prior, Default)
        and np.ptp(np.quantile(posterior.values[prior.name][at], [0.16, 0.84]))
        > most.get(prior.name, np.inf) * prior.numbers.get("sigma", np.ones(prior.shape))[at]
    ]
    if not loose:
        return []
    return [f"The data say little about {', '.join(loose)}: the interval depends on the prior."]


def _free_curves(posterior: Posterior) -> list[str]:
    """Parameters that stray far enough to feel their default prior, or trail off along a ridge."""
    names = [name for term in posterior.problem.relation.curves for name in term.estimates]
    loose = []
    for prior in posterior.problem.priors:
        if isinstance(prior, Default) and prior.name in names and "sigma" in prior.arguments:
            numbers = prior.numbers
            draws = posterior.values[prior.name] / prior.spread_at(posterior.values)
            first, low, median, high, last = np.quantile(draws, [0.005, 0.16, 0.5, 0.84, 0.995])
            short, long = sorted([median - first, last - median])
            is_felt = np.mean((draws - numbers["mu"]) ** 2) ** 0.5 > _FELT * numbers["sigma"]
            is_long = long > 3 * max(short, high - low) and not posterior.sample.regions.any()
            loose += [prior.title] * bool(is_felt or is_long)
    if not loose:
        return []
    return [
        f"The data say little about {', '.join(loose)}: the interval has a long tail, or depends "
        "on the default prior. Give a prior or bounds, or fit the logarithm."
    ]


def _unsearched(posterior: Posterior) -> list[str]:
    if not (names := posterior.problem.relation.curves[0].searched.too_wide):
        return []
    return [
        f"The range of {_titles(posterior, names)} holds more solutions than can be tried, so the "
        "best may have been missed. Give it narrower bounds or a narrower prior."
    ]


def _near_start(posterior: Posterior) -> list[str]:
    curves = posterior.problem.relation.curves
    if not (curves and (searched := curves[0].searched).near_start):
        return []
    note = "This is the solution near `start`. "
    if searched.better:
        place = " and ".join(
            f"{_titles(posterior, [k])} near {v:.6g}" for k, v in searched.better.items()
        )
        note += f"Another fits far better, with {place}. "
    names = _titles(posterior, searched.near_start)
    return [f"{note}To search a whole range, give {names} both bounds or a prior."]


def _titles(posterior: Posterior, names: Collection[str]) -> str:
    return ", ".join(prior.title for prior in posterior.problem.priors if prior.name in names)


def _edges(posterior: Posterior) -> list[str]:
    if not (count := posterior.sample.statistics["at_edge"].sum()):
        return []
    return [f"{count} of the sampler's paths met an edge, where the mean jumps or is undefined."]


def _pivot(posterior: Posterior) -> list[str]:
    relation, values = posterior.problem.relation, posterior.values
    if not relation.intercept or all(term.pivot is None for term in relation.linear):
        return []
    rises = [term.centre @ np.atleast_2d(values[term.name]) for term in relation.linear]
    if values["intercept"].std() <= 10 * (values[relation.intercept] + sum(rises)).std():
        return []
    return [
        "The intercept is quoted far from the data, so rounded values will not reproduce the "
        "relation. Quote it about a pivot: pivot='median'."
    ]


def _walls(posterior: Posterior) -> list[str]:
    problem = posterior.problem
    if not (walls := problem.walls(problem.data)).any():
        return []
    ends = np.quantile(problem.floors.walls(problem.data)[walls], [0, 1])
    widths = " to ".join(dict.fromkeys(f"{each:.2g}" for each in ends))
    return [f"Limits with no error bar were given a width of {widths} in y."]


def _exact(posterior: Posterior) -> list[str]:
    problem = posterior.problem
    resolution, data = problem.floors.resolution, problem.data
    scatter = np.median(posterior.values.get("scatter", np.inf))
    if problem.likelihood.log_scatter:
        scatter = scatter * np.log(10) * abs(data.y).max()
    if data.has_error[data.detected].all() or scatter > 3 * resolution:
        return []
    return [
        f"The rows lie on the relation to within {resolution:.0e}, the finest that is resolved "
        "without error bars. The intervals reflect that limit, and are too wide."
    ]


def _stretched_background(posterior: Posterior) -> list[str]:
    problem = posterior.problem
    data, scales = problem.data, problem.scales
    distance = abs(data.y - scales.y_centre) / scales.y_spread * data.detected
    row = distance.argmax()
    if not problem.likelihood.outliers or distance[row] < _FAR:
        return []
    # A row that the relation itself reaches, far out in x, leaves the background alone.
    if posterior.outlier_probability(np.arange(len(data)) == row)[row] < 0.5:
        return []
    return [
        f"Row {row + 1} has y = {data.y[row]:g}, {distance[row]:.0f} spreads from the median. It "
        "draws the outliers' background away, so milder outliers may pass as scatter and bias the "
        "relation. If it marks a missing value, remove it and fit again."
    ]
