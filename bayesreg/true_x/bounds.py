"""Limits, or thresholds of selection, that follow true x, measured x or both.

Every row has such a bound, t = level + slope · x + share × slope × (true x - x) + sd × a standard
normal. Where t is recorded, it is one more measurement of true x. A detection shows only which
side of its value t lay, and that leaves y a Gaussian with one truncated part.

The depths of a survey are seldom Gaussian, and the answer depends on their shape. So the bounds may
be a mixture of such laws, with different levels and widths. Limits in y may also lie about a
parabola, which is taken as straight across each row's error in x.
"""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayesreg.backend.algebra import Array, Probability, Values, combine, log, rsqrt, total
from bayesreg.backend.arrays import Mask
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.laws import orthant
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.skewed import Skewed
from bayesreg.noise.responses import Convolution
from bayesreg.priors.defaults import POSITIVE, Default
from bayesreg.priors.prior import Decisions, Prior
from bayesreg.true_x.assumptions import GivenX, Slopes
from bayesreg.true_x.components import component
from bayesreg.true_x.depths import latent_bounds

# The least `sd`, as a share of the bounds' spread, so that an exact line gives no funnel.
LEAST_SD = 0.02
_BEND = 0.3  # Its prior's width, in spreads of the bounds and of x. Chosen by trial.
_HELD = 1e-3  # The width of a prior that holds its parameter where it starts.
_POSITIVE = "bound_sd", "bound_later_sd"
_SUBJECTS = {"threshold": "thresholds of selection", "x": "limits in x", "y": "limits in y"}


@dataclass(frozen=True)
class Bound:
    """Limits and thresholds say nothing of x."""

    is_linked: ClassVar[bool] = False
    is_seen: Any = field(default=False, kw_only=True)
    """A mask of the rows whose bound is recorded; and for rows of one kind, a single truth."""

    def components(self, values: Values) -> list[tuple[Probability, Values]]:
        """Each one's share, and the values with its level and width, for the other methods."""
        return [(Probability(), values)]

    def informed(self, values: Values, given: GivenX) -> GivenX:
        """True x, weighed also by what is known of the row's bound."""
        return given

    def then(
        self, values: Values, given: GivenX, slopes: Slopes, finish: Convolution
    ) -> Convolution:
        """`finish`, after what that knowledge does to a y with these `slopes`."""
        return finish

    def less_threshold(
        self, values: Values, errors: Any, at_x: Gaussian, slopes: Slopes
    ) -> tuple[Gaussian, Slopes, Array]:
        """The line of y - t + the row's own threshold, which passes that one just if y passes t;
        and what t adds to its covariance with the error in x."""
        return at_x, slopes, 0.0

    def simplest_for(self, rows: Mask) -> Self:
        return self


@dataclass(frozen=True)
class LinkedBound(Bound):
    """Its arrays have the row on a last axis."""

    is_threshold: bool
    side: Array
    """1 if a detection lies above its bound."""
    position: int
    """That of the one uncertain predictor."""
    predictors: int
    offsets: Array
    """Of each predictor from its median; and for thresholds, of any errors in y that vary."""
    value: Array
    """The bound, or the detection that hides it."""
    least_variance: Array
    later: int
    """The number of components after the first."""
    pull: Array | None
    """Where it bends: about how far true x lies above the measured one."""

    is_linked = True

    def components(self, values: Values) -> list[tuple[Probability, Values]]:
        found = super().components(values)
        for k in range(self.later):
            own = {"bound_level": values["bound_level"] + values["bound_later_shift"][k]}
            own["bound_sd"] = values["bound_later_sd"][k]
            found.append((Probability(values["bound_later_log_odds"][k]), {**values, **own}))
        whole = total([odds for odds, _ in found]).log()
        return [(Probability(odds.exponent - whole), own) for odds, own in found]

    def simplest_for(self, rows: Mask) -> Self:
        return replace(self, is_seen=bool(self.is_seen[rows].all()))

    def informed(self, values: Values, given: GivenX) -> GivenX:
        seen: Any = given.component
        if not self.is_seen:
            weight = seen.weight.times(orthant.one(self._hidden(values, given)[0]))
            return replace(given, component=replace(seen, weight=weight))
        at_x, per_true_x = self._at_x(values)
        (deviation,), ((width,),) = seen.deviation, seen.covariance
        precision = 1 / (at_x.variance + per_true_x**2 * width)
        miss = self.value - at_x.mean + per_true_x * deviation
        updated = component(
            seen.log_share + 0.5 * (log(precision) - miss**2 * precision),
            [deviation - width * per_true_x * miss * precision],
            [[width * at_x.variance * precision]],
            given.errors.triangle([self.position]),
        )
        return replace(given, component=updated)

    def then(
        self, values: Values, given: GivenX, slopes: Slopes, finish: Convolution
    ) -> Convolution:
        coupling = given.errors.project(slopes).coupling.get(self.position)
        if self.is_seen or coupling is None:
            return finish
        edge, per_coupling = self._hidden(values, given)
        return lambda law: finish(Skewed.given(law, coupling * per_coupling, edge))

    def less_threshold(
        self, values: Values, errors: Any, at_x: Gaussian, slopes: Slopes
    ) -> tuple[Gaussian, Slopes, Array]:
        if not self.is_threshold:
            return at_x, slopes, 0.0
        bound, per_true_x = self._at_x(values)
        slope = values["bound_slope"][self.position]
        per_error = slope - per_true_x
        of_errors = per_error * (
            per_error * errors.variance - 2 * errors.with_y.get(self.position, 0)
        )
        law = Gaussian(
            at_x.mean - bound.mean + self.value, at_x.variance + bound.variance + of_errors
        )
        slopes = {**slopes, self.position: slopes.get(self.position, 0.0) - slope}
        return law, slopes, -per_error * errors.variance

    def _at_x(self, values: Values) -> tuple[Gaussian, Array]:
        """The bound's law if true x were the measured one, and its slope in true x."""
        mean = values["bound_level"] + combine(values["bound_slope"], self.offsets, self.predictors)
        slope = values["bound_slope"][self.position]
        if self.pull is not None:  # The parabola's tangent, where the bound is likely to lie.
            offset, step = self.offsets[self.position], values["bound_share"] * self.pull
            mean = mean + values["bound_bend"] * (offset**2 - step**2)
            slope = slope + 2 * values["bound_bend"] * (offset + step)
        law = Gaussian(mean, values["bound_sd"] ** 2 + self.least_variance)
        return law, values["bound_share"] * slope

    def _hidden(self, values: Values, given: GivenX) -> tuple[Array, Array]:
        """Given x, the edge below which the standardised bound lay; and y's covariance with that,
        for each unit of y's coupling to the error in x."""
        seen: Any = given.component
        at_x, per_true_x = self._at_x(values)
        error, per_variance = given.errors.variance, seen.whiten.per_diagonal[0] ** 2
        kept = seen.covariance[0][0] * per_variance
        mean = at_x.mean - per_true_x * error * per_variance * seen.deviation[0]
        per_sd = self.side * rsqrt(at_x.variance + per_true_x**2 * error * kept)
        return (self.value - mean) * per_sd, -per_true_x * kept * per_sd


def bound_of(data: Data, scales: Scales, decisions: Decisions) -> Bound:
    """Other rows than the fitted ones need none, as it stays out of the pointwise values."""
    if not decisions:
        return Bound()
    kind, position, side = decisions["kind"], decisions["position"], decisions["side"]
    value, is_seen = data.y, ~data.detected
    if kind == "x":
        value, is_seen = (
            data.predictors[:, position],
            (data.x_upper | data.x_lower).reshape(len(data), -1).any(axis=1),
        )
    elif kind == "threshold":
        value = data.selected_below if side > 0 else data.selected_above
        is_seen = np.ones(len(data), bool)
    offsets = np.ascontiguousarray((data.predictors - scales.x_centre).T)
    if "error_centre" in decisions:
        offsets = np.vstack([offsets, data.y_err - decisions["error_centre"]])
    least = np.full(len(data), (LEAST_SD * decisions["unit"]) ** 2)
    if "depths" in decisions:
        value, side, is_seen, variance = latent_bounds(value, is_seen, decisions)
        least = least + variance
    arguments = side, position, len(offsets), offsets, value, least
    pull = None
    if "bend" in decisions:
        errors = data.x_err.reshape(len(data), -1)[:, position]
        pull = -offsets[position] * np.minimum(errors / scales.x_spread[position], 1) ** 2
    return LinkedBound(
        kind == "threshold", *arguments, len(decisions.get("later_sd", ())), pull, is_seen=is_seen
    )


def bound_priors(data: Data, scales: Scales, decisions: Decisions) -> list[Prior]:
    """They are centred on the start. That keeps the components' labels apart."""
    if not decisions:
        return []
    unit, share = decisions["unit"], 1.0 if decisions["share"] is None else _HELD
    names, spreads = data.x_names, scales.x_spread
    if "error_spread" in decisions:
        names, spreads = (*names, "error in y"), np.append(spreads, decisions["error_spread"])
    widths = {"level": 3 * unit, "slope": 3 * unit / spreads, "share": share}
    widths |= {"later_shift": decisions.get("spread"), "later_log_odds": 1.0}
    widths["bend"] = _BEND * unit / scales.x_spread[decisions["position"]] ** 2
    widths["sd"] = _HELD if len(decisions.get("depths", ())) == 2 else 1.0
    priors: list[Prior] = []
    for name, start in bound_start(decisions).items():
        axes: Any = {"bound_predictor": names} if name == "bound_slope" else {}
        axes |= {"bound_component": tuple(range(len(start)))} if "later" in name else {}
        if name in _POSITIVE:
            law = "LogNormal", {"mu": np.log(start), "sigma": widths["sd"]}
            priors.append(Default(name, *law, bounds=POSITIVE, coords=axes, is_quoted=False))
        else:
            law = "Normal", {"mu": start, "sigma": widths[name.removeprefix("bound_")]}
            priors.append(Default(name, *law, coords=axes, is_quoted=False))
    return priors


def bound_start(decisions: Decisions) -> Decisions:
    share = 0.5 if decisions["share"] is None else decisions["share"]
    names = "sd", "level", "slope", "bend", "later_shift", "later_sd", "later_log_odds"
    return {f"bound_{k}": decisions[k] for k in names if k in decisions} | {"bound_share": share}


def describe_bound(decisions: Decisions) -> list[str]:
    if not decisions:
        return []
    shape = ", with a spread that is not Gaussian" * ("later_sd" in decisions)
    return [f"{_SUBJECTS[decisions['kind']]} were modelled as following x{shape}"]
