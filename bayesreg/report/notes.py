"""What a reader should know before quoting a fit."""

import numpy as np

from bayesreg.model.model import Model
from bayesreg.model.posterior import Posterior
from bayesreg.results.checking.sensitivity import sensitivity
from bayesreg.true_x.shared_x import repeated

_LEAST_SHARE = 0.01  # A mode with less of the posterior gets no note.


def cautions(posterior: Posterior) -> list[str]:
    """What makes the fit unsafe to quote as it stands. Each is raised as a warning."""
    relation = posterior.model.relation
    fitted = posterior.fitted(is_multimodal=bool(posterior.sample.regions.any()))
    found = [convergence_warning(posterior)]
    found += [text for term in relation.terms for text in term.cautions(fitted)]
    found += _exact(posterior) if relation.curves else []
    return [text for text in found + _unbounded(posterior) + _repeated(posterior.model) if text]


def _repeated(model: Model) -> list[str]:
    """Predictors that each group's rows repeat, where `shared_x` cannot allow for all of that."""
    data, groupings = model.data, list(model.relation.groupings(model.data).values())
    if data.group is None or not model.specification.adapt or "is_set" in model.plan.errors:
        return []
    names = " and ".join({data.x_names[j]: None for j, _ in repeated(data, groupings or [()])})
    return [
        f"Each group's rows repeat one measured {names}, but count as independent measurements of "
        "it, which biases the slope. Fit one row for each group: the mean of its y, with the error "
        "of that mean."
    ] * bool(names)


def _unbounded(posterior: Posterior) -> list[str]:
    """The likelihood of counts levels off towards a rate of 0, or a probability of 0 or 1."""
    if not posterior.model.specification.family.is_discrete or posterior.precision > 1:
        return []
    if not (names := sensitivity(posterior).dominated):
        return []
    return [
        f"The default priors set {', '.join(names[:5])}, which the data bound on one side at most. "
        "That happens where no counts exceed the background, or x parts yes from no perfectly. "
        "Give priors that you can defend, and quote a bound."
    ]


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
    model = posterior.model
    adapted = f"Adapted to these data: {'; '.join(model.adaptations)}. adapt=False turns that off."
    return [
        *[adapted] * bool(model.adaptations),
        *joint_notes(model),
        *_other_modes(posterior),
        *model.relation.notes(posterior.fitted()),
        *_hard_limits(posterior),
        *_edges(posterior),
        *([] if model.relation.curves else _exact(posterior)),
        *_unused_groups(posterior),
    ]


def joint_notes(model: Model) -> list[str]:
    if "joined" not in (added := model.plan.added):
        return []
    parts, shared = ", ".join(added["joined"]), ", ".join(added["shared"]) or "nothing"
    return [f"The data sets {parts} were fitted jointly, with {shared} in common."]


def _unused_groups(posterior: Posterior) -> list[str]:
    model = posterior.model
    if (
        model.data.group is None
        or model.relation.group_labels
        or model.observation.variation.by_group
    ):
        return []
    return ["The rows' groups are not used. To fit them, add Groups() to the mean."]


def _other_modes(posterior: Posterior) -> list[str]:
    """Modes that hold a different line; those that differ only in the background are no news."""
    regions = posterior.sample.regions.ravel()
    shares = np.bincount(regions) / len(regions)
    main, observation = shares.argmax(), posterior.model.observation
    of_noise = *observation.scatter.parameters, *observation.background.parameters
    of_noise += observation.variation.parameters
    found = []
    for mode in np.flatnonzero(shares >= _LEAST_SHARE):
        differences = []
        for label, prior, at in posterior.elements():
            if prior.name not in of_noise:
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


def _edges(posterior: Posterior) -> list[str]:
    if not (count := posterior.sample.statistics["at_edge"].sum()):
        return []
    return [f"{count} of the sampler's paths met an edge, where the mean jumps or is undefined."]


def _hard_limits(posterior: Posterior) -> list[str]:
    model = posterior.model
    if not (is_hard := model.hard_limits).any():
        return []
    ends = np.quantile(model.plan.floors.limit_widths(model.data)[is_hard], [0, 1])
    widths = " to ".join(dict.fromkeys(f"{end:.2g}" for end in ends))
    return [f"Limits with no error bar were given a width of {widths} in y."]


def _exact(posterior: Posterior) -> list[str]:
    model = posterior.model
    resolution, data = model.plan.floors.resolution, model.working
    scatter = np.median(model.observation.scatter.width_in_y(posterior.values, abs(data.y).max()))
    if data.has_error[data.detected].all() or scatter > 3 * resolution:
        return []
    return [
        f"The rows lie on the relation to within {resolution:.0e}, the finest that is resolved "
        "without error bars. The intervals reflect that limit, and are too wide."
    ]
