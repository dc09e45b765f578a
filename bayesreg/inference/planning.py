"""Check the data, and take from them every decision that a model needs. Nothing is compiled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bayesreg.adaptation.blank_errors import find_blank_errors
from bayesreg.adaptation.errors import corrected
from bayesreg.adaptation.group_x import adapted_group_x
from bayesreg.adaptation.set_values import has_set_x
from bayesreg.adaptation.y_errors import is_bounded
from bayesreg.backend.threads import one_thread
from bayesreg.data.data import Data
from bayesreg.estimation.design import linear_design
from bayesreg.inference.adapting import (
    with_offset_trends,
    with_outliers,
    with_selection,
    with_x_rules,
    with_y_rules,
)
from bayesreg.inference.draft import Draft
from bayesreg.inference.latent import with_latent_weights
from bayesreg.inference.populations import with_populations
from bayesreg.inference.reparametrising import reparametrised
from bayesreg.inference.starts import initial_estimates, rough_variance
from bayesreg.means.groups import Groups
from bayesreg.means.mean import Setting
from bayesreg.means.relation import Relation
from bayesreg.model.checks import check_data, check_determined, check_fit, check_has_rows
from bayesreg.model.floors import Floors
from bayesreg.model.model import Model
from bayesreg.model.parameters import apply_given, to_plan
from bayesreg.model.plan import Plan
from bayesreg.model.specification import Specification
from bayesreg.noise.effects import error_scale_priors
from bayesreg.noise.error_skew import error_skew_start
from bayesreg.noise.shared_errors import shared_priors
from bayesreg.noise.varying_scatter import Scatter, variation_priors, variation_start
from bayesreg.priors.prior import Decisions
from bayesreg.true_x.cuts import cut_predictors
from bayesreg.true_x.shared_x import decide_shared_x, find_shared_x


def plan_model(
    specification: Specification,
    data: Data,
    insisted: Sequence[Decisions] = (),
    y_rule: Decisions | None = None,
) -> Model:
    """`insisted` decisions, one set for each part of the mean, overrule the data. A `y_rule`
    for the errors takes the place of any that a pilot fit would give."""

    def drafted(errors: Decisions) -> Draft:
        return _draft(specification, corrected(data, errors), errors, insisted)

    check_has_rows(data)
    specification = specification.for_data(data)
    with one_thread():
        check_data(specification, data)
        check_fit(specification, data)
        found: dict[str, Any] = {"blank": specification.adapt and find_blank_errors(data)}
        if _takes_x_as_set(specification, data):
            specification, found["is_set"] = replace(specification, true_x="flat"), True
        if (of_group := shared_x_of(specification, data)) and specification.adapt:
            of_group = adapted_group_x(data, of_group)
        found |= {"shared_x": of_group, "y": y_rule}
        draft = drafted({name: decided for name, decided in found.items() if decided})
        if specification.adapts_noise:
            draft = with_outliers(with_x_rules(with_y_rules(draft, drafted), data))
        elif specification.adapt:
            draft = with_x_rules(draft, data)
        if specification.adapt:
            draft = with_selection(with_offset_trends(draft))
        plan = with_populations(with_latent_weights(draft), specification.components)
        if extension := specification.extension:
            plan = replace(plan, added=extension.added).with_priors({}, extension.start)
        return reparametrised(Model.of(specification, data, plan))


def _takes_x_as_set(specification: Specification, data: Data) -> bool:
    """Unless the user has said how true x is spread."""
    is_shared = any(getattr(part, "shared_x", None) for part in specification.mean.parts)
    is_said = specification.components or specification.true_x == "perpendicular" or is_shared
    return specification.adapt and not (is_said or cut_predictors(data)) and has_set_x(data)


def shared_x_of(specification: Specification, data: Data) -> Decisions:
    """Those of a predictor with one true value in each group: as stated, or else as found."""
    grouped: list[Any] = [part for part in specification.mean.parts if isinstance(part, Groups)]
    if len(named := [part for part in grouped if part.shared_x]) > 1:
        raise ValueError(f"One predictor can be shared_x, but {len(named)} parts name one.")
    for part in named:
        return decide_shared_x(data, part.shared_x, next(iter(part.groupings(data).values())))
    if not (specification.adapt and specification.has_population(data)):
        return {}
    # Components, and so any priors on them, are of the rows' own x.
    if specification.components or not grouped or has_set_x(data):
        return {}
    return find_shared_x(data, [by for part in grouped for by in part.groupings(data).values()])


def replanned(model: Model, plan: Plan) -> Model:
    """The same rows and specification, under a revision of its plan."""
    return reparametrised(Model.of(model.specification, model.recorded, plan))


def with_finer_bases(model: Model, finer: Sequence[Decisions]) -> Model:
    """Planned afresh, but for what was found at the mode, which still holds."""
    plan, rule = model.plan, model.plan.errors.get("y") if is_bounded(model.data) else None
    again = plan_model(model.specification, model.recorded, finer, rule)
    draft = Draft.of(again)
    if plan.bound and draft.plan.bound:
        draft = draft.bounded(plan.bound)
    if plan.variation and not draft.plan.variation:
        draft = draft.varied(plan.variation)
    return again if draft.plan is again.plan else replanned(again, draft.plan)


def _draft(
    specification: Specification, data: Data, errors: Decisions, insisted: Sequence[Decisions]
) -> Draft:
    """The textbook model, short of its population."""
    family = specification.family
    data, expected = family.working(data), family.shown(data)
    scales, mean, given = family.scales(data), specification.mean, specification.quoted_priors
    scatter, background = specification.scatter_part, specification.background_part({})
    of_scatter = scatter.decide(data, scales, rough_variance(data, scales))
    variation: Decisions = {}
    if isinstance(specification.scatter, Scatter):
        variation = specification.scatter.decide(data, scales)
    varying = variation_priors(data, scales, variation)
    noise = scatter.priors(scales, of_scatter) + varying + background.priors(scales)
    noise += error_scale_priors(specification.error_scale)
    setting = Setting(data, scales, mean.wants_intercept, given, specification.reserved_names(data))
    relation = Relation.of(mean, setting._replace(link=family.link, expected=expected), insisted)
    of_systematics = shared_priors(data, {"left": 0}, is_scaled=False)
    priors = apply_given(given, relation.priors(scales) + noise + of_systematics)
    known = {prior.name: 0.0 for prior in priors if prior.is_informative}
    check_determined(linear_design(relation, data, scales, known))

    relation, pilot, starts = initial_estimates(
        specification, relation, data, scales, priors, of_scatter, expected, errors
    )
    common = {**variation_start(varying), **error_skew_start(errors.get("y", {}))}
    starts = [{**common, **start} for start in starts]
    plan = Plan(
        scales,
        relation.decisions,
        of_scatter,
        {},
        {"given_x": False},
        Floors.of(
            data, scales, pilot, is_mixture=bool(background.parameters) and not family.is_discrete
        ),
        to_plan(relation.priors(scales) + noise),
        {"scatter": pilot.scatter, "variance": pilot.variance, "inliers": pilot.inliers},
        tuple(starts),
        starts[0],
        errors=errors,
        variation=variation,
    )
    return Draft(specification, data, relation, plan)
