"""Adapt the textbook plan to how the catalogue was made, where the user has said nothing."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesreg.adaptation import thresholds
from bayesreg.adaptation.edges import find_cuts
from bayesreg.adaptation.errors import corrected
from bayesreg.adaptation.group_offsets import find_offset_trend
from bayesreg.adaptation.outliers import find_outliers
from bayesreg.adaptation.shared_shares import find_shares, own_errors
from bayesreg.adaptation.signal_to_noise import thresholds_follow_errors
from bayesreg.adaptation.x_errors import find_x_rules
from bayesreg.adaptation.y_errors import find_y_rule, has_linear_errors, is_bounded
from bayesreg.data.data import Data
from bayesreg.data.groups import codes_of
from bayesreg.inference.draft import Draft
from bayesreg.means.group_effects import PooledTerm, trend_name
from bayesreg.means.groups import Groups
from bayesreg.priors.prior import Decisions
from bayesreg.true_x.cuts import cut_priors

_REWEIGHTINGS = 2  # The first pilot fit has the bias that a rule for the errors removes.


def takes_y_rule(draft: Draft) -> bool:
    """Under log scatter, true y may lie far from the relation, and nearer to the measured one."""
    specification, _, relation, plan = draft
    is_plain = not (relation.coupling or "is_linear" in plan.errors)
    return is_plain and specification.scatter_part.is_additive


def with_y_rules(draft: Draft, drafted: Callable[[Decisions], Draft]) -> Draft:
    """`drafted` plans afresh, for errors that are corrected so."""
    specification, quoted, found = draft.specification, draft.data, dict(draft.plan.errors)
    if draft.relation.coupling or quoted.full_cov is not None:
        return draft
    is_along_y = specification.true_x_part({}).has_true_values and not quoted.shares_errors
    if specification.scatter_part.is_gaussian and is_along_y and has_linear_errors(quoted):
        draft = draft.revised(errors=(found := found | {"is_linear": True}))
    if quoted.shares_errors and not specification.scatter_part.is_additive:
        return _with_shares_as_factors(draft)
    for _ in range(_REWEIGHTINGS * ("y" not in found and takes_y_rule(draft))):
        heights, inliers = draft.heights, draft.plan.pilot["inliers"]
        rules = {"y": find_y_rule(own_errors(quoted), heights, inliers)}
        if quoted.shares_errors:  # A rule beside bounds needs rows that are independent.
            rules = {} if is_bounded(quoted) else rules
            rules["shares"] = find_shares(quoted, heights, inliers)
        if not (rules := {name: rule for name, rule in rules.items() if rule}):
            break
        draft = drafted(found | rules)
    return draft


def _with_shares_as_factors(draft: Draft) -> Draft:
    """Under log scatter they stay as they were quoted, and the model takes their Jacobian."""
    if not (shares := find_shares(draft.data, draft.heights, draft.plan.pilot["inliers"])):
        return draft
    return draft.revised(errors={**draft.plan.errors, "shares": {**shares, "as_factors": True}})


def with_x_rules(draft: Draft, recorded: Data) -> Draft:
    specification, data, _, plan = draft
    if not specification.has_population(data) or data.full_cov is not None:
        return draft
    if not (rules := find_x_rules(data, data.y - draft.heights)):
        return draft
    found = {**plan.errors, "x": rules}
    data = specification.family.working(corrected(recorded, found))
    return draft._replace(data=data).revised(errors=found)


def with_outliers(draft: Draft) -> Draft:
    specification, data, _, plan = draft
    background = specification.background_part({})
    if not background.parameters or {"mu_b", "V_b"} & set(specification.quoted_priors):
        return draft
    residuals, has_population = data.y - draft.heights, specification.has_population(data)
    may_follow = specification.scatter_part.is_additive and draft.is_projected
    found = find_outliers(
        data, residuals, plan.pilot["inliers"], may_follow=may_follow, has_population=has_population
    )
    draft = draft.revised(background=found)
    if not {"follows", "wild"} & set(found):
        return draft
    # The priors are scaled to the outliers that they describe.
    if "follows" in found:
        strays, centre = residuals[found["strays"]], 0.0
        reach = np.sqrt(np.mean(strays**2))
    else:
        strays, centre = data.y[found["strays"]], plan.scales.y_centre
        reach = max(np.sqrt(np.mean((strays - centre) ** 2)), plan.scales.y_spread)
    scales = replace(plan.scales, y_centre=centre, y_reach=reach)
    start = {**background.start(strays, data, scales)}
    start["p_b"] = plan.starts[0]["p_b"]
    return draft.with_parameters(background.priors(scales), start)


def with_offset_trends(draft: Draft) -> Draft:
    """For pooled offsets that follow their groups' mean x, unless one was given a prior."""
    specification, data, _, plan = draft
    means, start = [dict(decisions) for decisions in plan.means], {}
    for part, decisions in zip(specification.mean.parts, means, strict=True):
        for term in part.bind(data, decisions) if isinstance(part, Groups) and data.has_x else ():
            if not isinstance(term, PooledTerm) or term.predictor is not None:
                continue
            if any(name.startswith(f"{term.name}[") for name in specification.quoted_priors):
                continue
            codes = codes_of(data, term.labels, term.by)
            residuals = data.y - draft.heights + plan.starts[0][term.name][codes]
            if found := find_offset_trend(
                data, codes, residuals, draft.slopes, plan.pilot["inliers"]
            ):
                decisions["trends"] = {**decisions.get("trends", {}), term.grouping: found}
                start[trend_name(term.name)] = found["estimate"]
    return draft.revised(means=tuple(means)).with_parameters([], start) if start else draft


def with_selection(draft: Draft) -> Draft:
    """Cuts in x, and thresholds or limits that follow x. They need a population."""
    specification, data, _, plan = draft
    if not specification.has_population(data):
        return draft
    bound: Decisions = {}
    # The tests for a cut and for a link need every x, with errors that are its own.
    is_plain = data.full_cov is None and not data.has_gaps
    cut, given_x = find_cuts(data, has_rule="x" in plan.errors) if is_plain else {}, False
    start = {prior.name: 0.0 for prior in cut_priors(cut)}
    draft = draft.revised(cut=cut).with_parameters([], start)
    may_link = is_plain and draft.is_projected and specification.adapts_noise
    rule = plan.errors.get("y", {})
    if data.is_selected and rule:  # No one error holds across the whole population.
        given_x = True
    elif data.is_selected:
        bias = thresholds.bias_given_x(data, plan.scales, draft.slopes, plan.pilot["variance"])
        given_x, is_told = bias < thresholds.HARMLESS, thresholds_follow_errors(data)
        if (
            bias > thresholds.NEGLIGIBLE
            and not is_told
            and thresholds.thresholds_follow_x(data, draft.strata)
        ):
            bound = thresholds.link_thresholds(data, plan.scales) if may_link else {}
            given_x = not bound
    elif may_link and not (data.is_interval.any() or rule.get("moves_limits")):
        bound = thresholds.link_limits(data, plan.scales, draft.strata)
    draft = draft.revised(selection={"given_x": given_x})
    return draft.bounded(bound) if bound else draft
