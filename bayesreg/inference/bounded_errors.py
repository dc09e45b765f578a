"""Errors that follow y where rows had to pass a limit or a threshold: a rule from the mode.

A pilot fit knows nothing of such bounds. The mode gives the right heights, and each detection's
normal score under its truncated law, which is independent of its error if the rule is right.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri_exp

from bayesreg.adaptation import dependence
from bayesreg.adaptation.errors import corrected
from bayesreg.adaptation.partial_rule import SIGMAS, Following, RateTest
from bayesreg.adaptation.signal_to_noise import limits_follow_errors
from bayesreg.adaptation.y_errors import at_heights, is_bounded
from bayesreg.adaptation.y_rule import at_true_y, variance_at
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.inference.adapting import takes_y_rule
from bayesreg.inference.draft import Draft
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.model.predictive import log_tail, predictive_law
from bayesreg.model.rows import Rows
from bayesreg.noise.error_skew import decide_error_skew
from bayesreg.priors.prior import Decisions

_CLEAR = 0.9  # The share of the limits that a row must lie beyond, to be sure of detection.
_MOST_ROUNDS, _SETTLED = 4, 1.0  # The second is a χ² of the change in the heights.
_AGAINST = 2.0  # The standard errors that count against a rate. Chosen by trial.
_LEAST_CHANCE = 0.02  # It is added to a chance of selection, so that no one row's weight is huge.
_FAR = 1e3  # Times the reach of y, which stands for no limit.
_FARTHEST = 4.0  # No one row's score counts for more.


def may_take_rule(model: Model) -> bool:
    specification, data = model.specification, model.recorded
    if not (specification.adapts_noise and is_bounded(data)) or data.shares_errors:
        return False
    is_one_sided = not (data.is_interval.any() or (data.upper.any() and data.lower.any()))
    is_testable = is_one_sided and dependence.varies(data.y_err[data.detected])
    return "y" in model.plan.errors or (is_testable and takes_y_rule(Draft.of(model)))


class _Predicted(NamedTuple):
    """With the mean and variance of each row's y given x, before any bound, if it is no outlier."""

    draws: Draws
    heights: Floats
    variance: Floats

    @classmethod
    def of(cls, mode: Draws) -> Self:
        observation, data = mode.model.observation, mode.model.data
        moments, step = np.empty((2, len(data))), mode.model.plan.scales.y_spread
        for index, rows in mode.blocks():
            law = observation.law(mode.values, rows).branches[0].conditional
            height = observation.relation(mode.values, rows)
            below, above = (law.mean_square(height + way * step) for way in (-1, 1))
            mean = height + (below - above) / (4 * step)
            moments[:, index] = mean[:, 0], law.mean_square(mean)[:, 0]
        return cls(mode, moments[0], moments[1])


def find_rule(first: Draws, mode_under: Callable[[Decisions], Draws]) -> Model:
    """The model with the right rule, or as it was. `mode_under` fits again with a rule."""
    errors, mode = first.model.plan.errors, _Predicted.of(first)
    quoted = corrected(first.model.recorded, {**errors, "y": None, "x": None})

    def settled(mode: _Predicted, rate: float) -> _Predicted:
        """Under a rule with this rate, or under the exact one."""
        for _ in range(_MOST_ROUNDS):
            if not (rule := errors.get("y") or _Scored.of(quoted, mode).at_rate(rate)):
                break
            mode = _Predicted.of(mode_under(rule := _at_mode(quoted, rule, mode)))
            if np.sum((mode.heights - rule["heights"]) ** 2 / mode.variance) < _SETTLED:
                break
        return mode

    if "y" in errors:
        return settled(mode, 1).draws.model
    at_0 = _Scored.of(quoted, mode).correlation(0)
    if np.sign(at_0.power) * at_0.z < _AGAINST or abs(at_0.power) < SIGMAS:
        return first.model
    # The scores say little of the rate, so it is 0 or 1 unless they are against both.
    at_1 = _Scored.of(quoted, whole := settled(mode, 1)).correlation(1)
    if -np.sign(at_0.power) * at_1.z < _AGAINST:
        return whole.draws.model
    rate = at_0.covariance / (at_0.covariance - at_1.covariance)
    return settled(whole, rate).draws.model


class _Scored(NamedTuple):
    """What a mode says of the detections that are clear of the limits."""

    found: Following | None
    scores: Floats

    @classmethod
    def of(cls, quoted: Data, at: _Predicted) -> Self:
        mode, heights, data = at.draws, at.heights, at.draws.model.data
        side = 1.0 if data.lower.any() else -1.0
        edge = _clear_of_limits(quoted, mode.model, heights, side)
        used = data.detected & (data.y_err > 0) & (side * (edge - data.y) > 0)
        scores, chances = np.zeros((2, len(data)))
        for index, rows in mode.blocks(only=used):
            clear = log_tail(mode, replace(rows, y=edge[index, None]), side)
            scores[index] = side * ndtri_exp((log_tail(mode, rows, side) - clear).clip(max=0))[:, 0]
            chances[index] = np.exp(clear + _log_chance(mode, rows))[:, 0]
        found = Following.of(quoted, heights, used & ~np.isnan(scores), chances)
        return cls(found, scores.clip(-_FARTHEST, _FARTHEST))

    def correlation(self, rate: float) -> RateTest:
        return self.found.correlation(self.scores, rate) if self.found else RateTest(0, 0, 0)

    def at_rate(self, rate: float) -> Decisions:
        return self.found.at_rate(rate) if self.found else {}


def _at_mode(quoted: Data, rule: Decisions, at: _Predicted) -> Decisions:
    """The rule for the mode's heights, with the skewness that it implies."""
    mode, heights, variance = at
    others = (variance - mode.model.data.y_err**2).clip(1e-6 * variance)
    rule = at_heights(quoted, rule, heights, float(np.median(others)) ** 0.5)
    if quoted.is_selected and mode.model.plan.true_x:
        chances = np.empty(len(quoted))
        for index, rows in mode.blocks():
            chances[index] = np.exp(_log_chance(mode, rows))[:, 0]
        weights = 1 / (chances + _LEAST_CHANCE)
        rule = {**rule, "selection": {"x_weight": weights / weights.mean()}}
    data = at_true_y(quoted, rule)
    if np.any(data.skew("y")):
        return rule
    skew = decide_error_skew(partial(variance_at, data, rule), heights, others)
    return {**rule, "skew": skew}


def _log_chance(mode: Draws, rows: Rows) -> Floats:
    """That of passing the thresholds, given x."""
    law = predictive_law(mode, rows)
    return law.log_joint(rows.selected) - law.x_density.log()


def _clear_of_limits(quoted: Data, model: Model, heights: Floats, side: float) -> Floats:
    """For each row, a y beyond which it would have been detected. A detection's own limit is not
    known, so this is an envelope of those that are, along the heights and the errors."""
    data, is_limit = model.data, ~model.data.detected
    if not is_limit.any():
        return heights + side * _FAR * model.plan.scales.y_reach
    if limits_follow_errors(quoted):
        edges = np.median((quoted.y / quoted.y_err)[is_limit]) * quoted.y_err
        if rule := model.plan.errors.get("y"):
            as_cut = quoted.replaced(selected_above=edges)
            return at_true_y(as_cut, {**rule, "moves_thresholds": True}).selected_above
        return edges
    columns = [np.ones(len(data))]
    has_errors = "knots" not in model.plan.errors.get("blank", {})
    for column in (heights, data.y_err)[: 1 + has_errors]:
        if dependence.varies(column[is_limit]):
            columns.append((column - column[is_limit].mean()) / column[is_limit].std())
    design = np.column_stack(columns)
    line = design @ np.linalg.lstsq(design[is_limit], data.y[is_limit])[0]
    return line - side * np.quantile(side * (line - data.y)[is_limit], _CLEAR)
