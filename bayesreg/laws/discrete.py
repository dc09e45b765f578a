"""Laws of a count, given its height η on the link's scale; and with a Gaussian η integrated out."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph import Variable
from scipy import special

from bayesreg.backend.algebra import (
    Array,
    Probability,
    exp,
    gammaln,
    log,
    maximum,
    minimum,
    stop_gradient,
    total_along,
    where,
)
from bayesreg.laws.conditional import Noise
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.links import Log, Logit
from bayesreg.laws.quadrature import WeightedNodes, ahead_of, rule

_NEWTON_STEPS, _LONGEST_STEP, _END_STEPS = 4, 2.0, 2  # Chosen by trial.
_TAIL_NODES = 9


class Counting(ABC):
    """Its arrays have the row on a last axis."""

    @abstractmethod
    def log_mass(self, k: Array, height: Array) -> tuple[Array, Array, Array]:
        """ln P(k) less `log_constant`; its slope in the height; and about minus its curvature."""

    @abstractmethod
    def log_constant(self, k: Array) -> Array: ...

    @abstractmethod
    def working(self, k: Array) -> Gaussian:
        """Roughly where k alone puts the height."""

    @abstractmethod
    def variance_at(self, height: Array) -> Array:
        """One over the expected information on the height."""

    @abstractmethod
    def tail(self, k: Array, height: Array, side: float) -> Array:
        """P(count ≤ k) for side = 1, and P(count > k) for -1. Only on arrays."""

    @abstractmethod
    def threshold(self, k: Array, share: Array) -> Array:
        """The height at which P(count > k) is this `share`. Only on arrays."""

    @abstractmethod
    def draw(self, height: Array, rng: Any) -> Array: ...

    def nodes(self, rule: WeightedNodes) -> WeightedNodes:
        """What `law` sums over, from a `quadrature.rule` along the first axis."""
        return rule

    def law(self, height: Gaussian, nodes: WeightedNodes | None) -> Counted:
        return Counted(height, self, nodes)


@dataclass(frozen=True)
class Poisson(Counting):
    """With the mean exposure × exp(height) + background."""

    exposure: Array
    background: Array

    def _mean(self, height: Array) -> Array:
        return self.exposure * Log().inverse(height) + self.background

    def log_mass(self, k: Array, height: Array) -> tuple[Array, Array, Array]:
        if isinstance(self.background, float):  # There is none, which spares a logarithm.
            mean = self._mean(height)
            return k * (height + log(self.exposure)) - mean, k - mean, mean
        source = self.exposure * Log().inverse(height) + 1e-300
        share = source / (mean := source + self.background)
        return k * log(mean) - mean, k * share - source, source * share

    def log_constant(self, k: Array) -> Array:
        return -gammaln(k + 1)

    def working(self, k: Array) -> Gaussian:
        source = maximum(k - self.background, 0.0) + 0.5 * (1 + self.background) ** 0.5
        return Gaussian(log(source / self.exposure), (source + self.background) / source**2)

    def variance_at(self, height: Array) -> Array:
        source = maximum(self.exposure * Log().inverse(height), 1e-6)
        return (source + self.background) / source**2

    def tail(self, k: Array, height: Array, side: float) -> Array:
        return (special.gammaincc if side > 0 else special.gammainc)(k + 1, self._mean(height))

    def threshold(self, k: Array, share: Array) -> Array:
        return Log()((special.gammaincinv(k + 1, share) - self.background) / self.exposure)

    def draw(self, height: Array, rng: Any) -> Array:
        mean = minimum(self._mean(height), 1e18)
        return rng.poisson(mean) if rng else pm.Poisson.dist(mean)


@dataclass(frozen=True)
class Binomial(Counting):
    """With the probability 1 / (1 + exp(-height))."""

    trials: Array

    def log_mass(self, k: Array, height: Array) -> tuple[Array, Array, Array]:
        small = exp(where(height > 0, -height, height))
        likelier = 1 / (1 + small)
        p = where(height > 0, likelier, small * likelier)
        value = k * height - self.trials * (where(height > 0, height, 0.0) - log(likelier))
        return value, k - self.trials * p, self.trials * small * likelier**2

    def log_constant(self, k: Array) -> Array:
        return gammaln(self.trials + 1) - gammaln(k + 1) - gammaln(self.trials - k + 1)

    def working(self, k: Array) -> Gaussian:
        yes, no = k + 0.5, self.trials - k + 0.5
        return Gaussian(log(yes / no), 1 / yes + 1 / no)

    def variance_at(self, height: Array) -> Array:
        return 1 / maximum(self.log_mass(0.0, height)[2], 1e-6)

    def tail(self, k: Array, height: Array, side: float) -> Array:
        shapes = (k + 1, np.maximum(self.trials - k, 0.5))[:: -int(side)]
        found = special.betainc(*shapes, Logit().inverse(-side * height))
        return np.where(k < self.trials, found, 1.0 * (side > 0))

    def threshold(self, k: Array, share: Array) -> Array:
        found = special.betaincinv(k + 1, np.maximum(self.trials - k, 0.5), share)
        return np.where(k < self.trials, Logit()(found), np.inf)

    def draw(self, height: Array, rng: Any) -> Array:
        p = Logit().inverse(height)
        return rng.binomial(self.trials.astype(int), p) if rng else pm.Binomial.dist(self.trials, p)


@dataclass(frozen=True)
class Counted:
    """The law of a count whose height is Gaussian. Without a `rule`, that has no spread."""

    height: Gaussian
    counting: Counting
    rule: WeightedNodes | None
    """The `nodes` of its counting."""

    def at_least(self, variance: Array) -> Counted:
        lacking = variance - self.counting.variance_at(self.height.mean)
        return replace(self, height=self.height.at_least(lacking)) if self.rule else self

    def mean_square(self, about: Array) -> Array:
        """On the link's scale."""
        return self.height.mean_square(about) + self.counting.variance_at(self.height.mean)

    def density(self, y: Array) -> Probability:
        """With height = mean + sd × t, the integrand in t has one peak. The nodes span it, from
        where it has fallen as far as a Gaussian has at the outermost one, to there on the other
        side."""
        constant = self.counting.log_constant(y)
        if not self.rule:
            return Probability(self.counting.log_mass(y, self.height.mean)[0] + constant)
        mean, sd = self.height.mean + 0 * y, (self.height.variance + 1e-20) ** 0.5
        low, high = self._ends(y, stop_gradient(mean), stop_gradient(sd), reach := self.rule[0][-1])
        nodes, log_weights = ahead_of(self.rule, low)
        t = (low + high) / 2 + (width := (high - low) / (2 * reach)) * nodes
        exponent = self.counting.log_mass(y, mean + sd * t)[0] + 0.5 * (nodes**2 - t**2)
        return total_along(Probability(exponent + log_weights)).times(Probability(constant, width))

    def _ends(self, y: Array, mean: Array, sd: Array, reach: Array) -> tuple[Array, Array]:
        def at(t: Array) -> tuple[Array, Array, Array]:
            value, slope, curvature = self.counting.log_mass(y, mean + sd * t)
            return value - 0.5 * t**2, sd * slope - t, 1 + sd**2 * curvature

        alone, most = self.counting.working(y), _LONGEST_STEP / sd
        peak = sd * (alone.mean - mean) / (alone.variance + sd**2)
        # That guess takes the count's law to be Gaussian in the height. Where it levels off, as it
        # does below a count of 0, the peak is much nearer: no further out than the slope at t = 0.
        pull = at(0 * peak)[1]
        nearer = minimum(maximum(peak, minimum(pull, 0.0)), maximum(pull, 0.0))
        peak = where(at(nearer)[0] > at(peak)[0], nearer, peak)
        for _ in range(_NEWTON_STEPS):
            _, slope, curvature = at(peak)
            peak = peak + minimum(maximum(slope / curvature, -most), most)
        (top, _, curvature), ends = at(peak), []
        for side in (-1.0, 1.0):
            distance = reach / curvature**0.5
            for _ in range(_END_STEPS):  # Newton's, on the logarithms of the fall and the distance.
                value, slope, _ = at(peak + side * distance)
                fall = maximum(top - value, 1e-3)
                power = maximum(-side * slope * distance / fall, 1.0)
                distance = minimum(distance * exp(log(0.5 * reach**2 / fall) / power), 1.5 * reach)
            ends.append(stop_gradient(peak + side * distance))
        return ends[0], ends[1]

    def tail(self, y: Array, side: Array) -> Probability:
        """A count that equals y counts by half. Only on arrays, and for one side."""
        counts = [np.floor(y)] + [np.ceil(y) - 1] * bool(np.any(y == np.round(y)))
        chance = np.mean([self._tail(k, float(np.max(side))) for k in counts], axis=0)
        return Probability(np.log(chance.clip(1e-300)))

    def _tail(self, k: Array, side: float) -> Array:
        """The sum is over whichever is narrower: the height, or the threshold at which it would
        give a larger count."""
        whole, mean, sd = np.maximum(k, 0), self.height.mean + 0 * k, self.height.variance**0.5
        if not self.rule:
            return np.where(k < 0, 1.0 * (side < 0), self.counting.tail(whole, mean, side))
        # A background alone may give a larger count, and then no threshold needs passing.
        below, above = (self.counting.tail(whole, mean - np.inf, s) for s in (1.0, -1.0))
        over_height, over_threshold = 0.0, above * (side < 0)
        for t, log_weight in zip(*(column[:, 0] for column in rule(_TAIL_NODES)), strict=True):
            over_height += math.exp(log_weight) * self.counting.tail(whole, mean + sd * t, side)
            gap = (
                self.counting.threshold(whole, np.minimum(above + below * special.ndtr(t), 1))
                - mean
            )
            passes = special.ndtr(side * gap / (sd + 1e-10))
            over_threshold = over_threshold + below * math.exp(log_weight) * passes
        found = np.where(sd**2 < self.counting.working(whole).variance, over_height, over_threshold)
        return np.where(k < 0, 1.0 * (side < 0), found)

    def draw(self, noise: Noise) -> Array:
        height = self.height.draw(noise)
        if isinstance(height, Variable):
            return self.counting.draw(height, None).astype("float64")
        seed = int(np.ravel(noise.second_uniform)[0] * 2**53)
        return 1.0 * self.counting.draw(height, np.random.default_rng(seed))
