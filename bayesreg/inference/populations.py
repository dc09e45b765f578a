"""Add the population of true x to a plan, and that of outliers if they have their own."""

from dataclasses import replace

import numpy as np

from bayesreg.adaptation.x_errors import find_covariates
from bayesreg.backend.arrays import Mask
from bayesreg.inference.draft import Draft
from bayesreg.model.parameters import to_plan
from bayesreg.model.plan import Plan
from bayesreg.priors.given import replace_default
from bayesreg.priors.prior import Fixed
from bayesreg.true_x.anchoring import Anchored, Wishes, anchor_population
from bayesreg.true_x.cuts import cut_of
from bayesreg.true_x.group_means import decide_groups
from bayesreg.true_x.population import AXES, OF_OUTLIERS


def with_populations(draft: Draft, size: int | None) -> Plan:
    """`size` is the number of components, if that is settled."""
    specification, data, _, plan = draft
    if not specification.has_population(data):
        return plan
    given, covariates = specification.population_priors, []
    if specification.adapt and not given:
        follows_y = "y" in plan.errors or not specification.adapts_noise
        ruled = [*plan.errors.get("x", {}), *[data.y_name] * follows_y]
        covariates = find_covariates(data, ruled, has_bound=bool(plan.bound))
    is_selected = data.is_selected and not plan.selection["given_x"]
    is_hidden = is_selected or data.has_x_limits or bool(cut_of(data, plan.cut))
    wishes, inliers = Wishes(size, covariates, is_hidden, bool(given), not draft.is_projected), None
    groups = decide_groups(data, draft.relation.groupings(data))
    wishes = wishes._replace(groups=groups, may_stretch=specification.adapt and not given)
    wishes = wishes._replace(has_link=specification.family.is_discrete)
    if specification.adapt and not given:
        uncertain, exact = (np.flatnonzero(m).tolist() for m in (data.uncertain, ~data.uncertain))
        wishes = wishes._replace(
            bent=[j for j in exact if draft.relation.bent_among([*uncertain, j])]
        )
    if "clump" in plan.background:
        inliers = ~plan.background["strays"]
        decisions, priors, start = _anchored(draft, ~inliers, Wishes(1, prefix=OF_OUTLIERS))
        background = {**plan.background, "population": decisions}
        plan = replace(plan, background=background).with_priors(to_plan(priors), start)
    decisions, priors, start = _anchored(draft, inliers, wishes)
    replaced = [replace_default(p, given[p.name]) for p in priors if p.name in given]
    start |= {p.name: p.value for p in replaced if isinstance(p, Fixed)}
    # An earlier population may have had more components.
    starts = tuple({k: v for k, v in old.items() if k not in AXES} for old in plan.starts)
    return replace(plan, true_x=decisions, starts=starts).with_priors(to_plan(priors), start)


def _anchored(draft: Draft, rows: Mask | None, wishes: Wishes) -> Anchored:
    data, pilot, slopes = draft.data, draft.plan.pilot, draft.slopes
    if rows is not None:
        pilot = {name: pilot[name][rows] for name in ("variance", "inliers")}
        data, slopes = data.take(rows), slopes[:, rows]
    return anchor_population(data, draft.plan.scales, pilot, slopes, wishes, draft.data.uncertain)
