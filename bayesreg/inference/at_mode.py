"""The revisions of a plan that need the posterior's mode. Each takes a `Target` and gives one."""

from collections.abc import Callable, Sequence

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.inference.bound_shape import find_mixture, may_take_mixture
from bayesreg.inference.bounded_errors import find_rule, may_take_rule
from bayesreg.inference.draft import Draft
from bayesreg.inference.planning import plan_model, replanned
from bayesreg.inference.populations import with_populations
from bayesreg.inference.refinement import with_rough_nodes
from bayesreg.inference.scatter_trend import find_trend, may_take_trend
from bayesreg.inference.target import Target
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.priors.prior import Decisions

type Revision = Callable[[Target], Target]

_MOST_STEPS = 200  # From a mode, to gauge its widths: along each axis, or else at random.
# Spare components go if that moves no parameter by the first number of standard deviations and
# narrows none by the second share, or if it raises the log evidence by the third (odds of 4.5).
# A 95% interval that is narrowed by that share still covers 90%.
_HARMLESS, _NARROWER, _CLEAR = 0.3, 0.15, 1.5
_SHORT_STEP = 0.01  # For a finite difference, in standard deviations.


def with_error_rule(target: Target) -> Target:
    """Where errors follow y beside bounds, their rule and the mode are found in turn."""
    model, tried = target.model, {target.model: target}

    def mode_under(rule: Decisions) -> Draws:
        rival = _rival(target, plan_model(model.specification, model.recorded, y_rule=rule))
        return tried.setdefault(rival.model, rival).at_mode

    return tried[find_rule(target.at_mode, mode_under)] if may_take_rule(model) else target


def with_fewest_components(target: Target) -> Target:
    """Spare components are slow to sample where part of the population is hidden, or x or a
    count's height is summed over nodes. Do without those that hardly change the answer, or that
    Laplace's estimate of the evidence is against."""
    model, size = target.model, target.model.plan.true_x.get("size", 1)
    if model.specification.components or size == 1 or not model.plan.true_x["has_spare"]:
        return target

    def at_mode(rival: Target) -> tuple[Floats, Floats]:
        values = _around(rival, 1.0).variables
        top, *around = np.column_stack([values[name][0] for name in model.monitored])
        return top, np.linalg.norm(around - top, axis=0)

    best, sd = at_mode(target)
    for fewer in range(1, size):
        rival = _rival(target, replanned(model, with_populations(Draft.of(model), fewer)))
        top, width = at_mode(rival)
        is_alike = (abs(top - best) < _HARMLESS * sd) & (width > (1 - _NARROWER) * sd)
        if rival.log_evidence > target.log_evidence + _CLEAR or is_alike.all():
            return rival
    return target


def with_trend(target: Target) -> Target:
    """In a plain scatter, where the data demand one."""
    model = target.model
    if may_take_trend(model) and (variation := find_trend(target.at_mode)):
        return Target(replanned(model, Draft.of(model).varied(variation).plan), target.progress)
    return target


def with_mixed_bound(target: Target) -> Target:
    """With a second component in the limits or thresholds, where the evidence is for one."""
    model = target.model
    if may_take_mixture(model) and (bound := find_mixture(_around(target, _SHORT_STEP))):
        rival = Target(replanned(model, Draft.of(model).bounded(bound).plan), target.progress)
        return max(target, rival, key=lambda each: each.log_evidence)
    return target


OF_BOUNDS = with_error_rule, with_mixed_bound
ADAPTATIONS = with_error_rule, with_trend, with_mixed_bound
FOR_SAMPLING = with_error_rule, with_fewest_components, with_trend, with_mixed_bound


def adapted_at_mode(target: Target, revisions: Sequence[Revision] = ADAPTATIONS) -> Target:
    for revision in revisions:
        target = revision(target)
    return target


def _rival(target: Target, model: Model) -> Target:
    """Another model's, with as few nodes as this one has."""
    return Target(with_rough_nodes(model) if target.model.plan.nodes else model, target.progress)


def _around(target: Target, length: float) -> Draws:
    """The mode, and then steps from it of about this many standard deviations."""
    size = target.density.size
    if size <= _MOST_STEPS:
        steps = np.eye(size + 1, size, -1)
    else:
        steps = np.random.default_rng(0).normal(0, _MOST_STEPS**-0.5, (_MOST_STEPS + 1, size))
        steps[0] = 0
    return Draws(target.model, target.around_mode(length * steps[None]))
