"""Check the data, and take from them every decision that a model needs. Nothing is compiled."""

from collections.abc import Sequence
from dataclasses import replace

from bayesreg.backend.threads import one_thread
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.estimation.design import linear_design
from bayesreg.inference.reparametrising import reparametrised
from bayesreg.inference.starts import initial_estimates, rough_variance
from bayesreg.means.mean import Setting
from bayesreg.means.relation import Relation
from bayesreg.model.checks import check_data, check_determined, check_fit
from bayesreg.model.floors import Floors
from bayesreg.model.model import Model
from bayesreg.model.parameters import apply_given, to_plan
from bayesreg.model.plan import Plan
from bayesreg.model.specification import Specification
from bayesreg.noise.selection import decide_selection
from bayesreg.priors.given import replace_default
from bayesreg.priors.prior import Decisions, Fixed
from bayesreg.true_x.anchoring import anchor_population


def plan_model(
    specification: Specification, data: Data, insisted: Sequence[Decisions] = ()
) -> Model:
    """`insisted` decisions, one set for each part of the mean, overrule the data."""
    with one_thread():
        check_data(specification, data)
        check_fit(specification, data)
        model = Model.of(specification, data, _plan(specification, data, insisted))
        return reparametrised(model)


def with_components(model: Model, size: int) -> Model:
    """The same model, with this many components in its population."""
    plan = _with_population(model.plan, model.specification, model.data, model.relation, size)
    return reparametrised(Model.of(model.specification, model.data, plan))


def _plan(specification: Specification, data: Data, insisted: Sequence[Decisions]) -> Plan:
    scales, mean, given = Scales.of(data), specification.mean, specification.quoted_priors
    scatter, background = specification.scatter_part, specification.background_part
    of_scatter = scatter.decide(data, scales, rough_variance(data, scales))
    noise = scatter.priors(scales, of_scatter) + background.priors(scales)
    setting = Setting(data, scales, mean.wants_intercept, given, specification.reserved_names(data))
    relation = Relation.of(mean, setting, insisted)
    priors = apply_given(given, relation.priors(scales) + noise)
    known = {prior.name: 0.0 for prior in priors if prior.is_informative}
    check_determined(linear_design(relation, data, scales, known))

    relation, pilot, starts = initial_estimates(
        specification, relation, data, scales, priors, of_scatter
    )
    has_population = specification.has_population(data)
    plan = Plan(
        scales,
        relation.decisions,
        of_scatter,
        {},
        decide_selection(data, scales, has_population=has_population),
        Floors.of(data, scales, pilot, is_mixture=bool(background.parameters)),
        to_plan(relation.priors(scales) + noise),
        {"scatter": pilot.scatter, "variance": pilot.variance, "inliers": pilot.inliers},
        tuple(starts),
        starts[0],
    )
    if has_population:
        return _with_population(plan, specification, data, relation, specification.components)
    return plan


def _with_population(
    plan: Plan, specification: Specification, data: Data, relation: Relation, size: int | None
) -> Plan:
    given = specification.population_priors
    slopes = relation.slopes(plan.starts[0], data, plan.scales)
    decisions, priors, start = anchor_population(
        data, plan.scales, size, plan.pilot, slopes, is_sorted=bool(given)
    )
    planned = {**plan.priors, **to_plan(priors)}
    replaced = [replace_default(p, given[p.name]) for p in priors if p.name in given]
    start |= {p.name: p.value for p in replaced if isinstance(p, Fixed)}
    starts = tuple({**other, **start} for other in plan.starts)
    return replace(plan, true_x=decisions, priors=planned, starts=starts, reference=starts[0])
