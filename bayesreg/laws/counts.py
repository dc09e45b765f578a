"""The Poisson and binomial laws of a count, given its height on the link's scale."""

from dataclasses import dataclass
from typing import Any

import pymc as pm

from bayesreg.backend.algebra import (
    Array,
    betainc,
    exp,
    gammainc,
    gammaincc,
    gammaln,
    log,
    maximum,
    minimum,
    where,
)
from bayesreg.laws.discrete import Counting
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.links import Log, Logit
from bayesreg.laws.peaks import Expansion


@dataclass(frozen=True)
class Poisson(Counting):
    """With the mean exposure × exp(height) + background."""

    exposure: Array
    background: Array

    def _mean(self, height: Array) -> Array:
        return self.exposure * Log().inverse(height) + self.background

    def log_mass(self, k: Array, height: Array) -> Expansion:
        if isinstance(self.background, float):  # There is none, which spares a logarithm.
            mean = self._mean(height)
            return Expansion(k * (height + log(self.exposure)) - mean, k - mean, mean)
        source = self.exposure * Log().inverse(height) + 1e-300
        share = source / (mean := source + self.background)
        return Expansion(k * log(mean) - mean, k * share - source, source * share)

    def log_constant(self, k: Array) -> Array:
        return -gammaln(k + 1)

    def working(self, k: Array) -> Gaussian:
        source = maximum(k - self.background, 0.0) + 0.5 * (1 + self.background) ** 0.5
        return Gaussian(log(source / self.exposure), (source + self.background) / source**2)

    def variance_at(self, height: Array) -> Array:
        source = maximum(self.exposure * Log().inverse(height), 1e-6)
        return (source + self.background) / source**2

    def tail(self, k: Array, height: Array, side: Array) -> Array:
        mean = self._mean(height)  # At a mean of 0, the side that is not wanted costs nothing.
        below, above = (
            gammaincc(k + 1, mean * (1 + side) / 2),
            gammainc(k + 1, mean * (1 - side) / 2),
        )
        return where(side > 0, below, above)

    def log_step(self, k: Array, height: Array) -> Expansion:
        value, slope, curvature = self.log_mass(k, height)
        if not isinstance(self.background, float):  # Where k is under it, the slope falls faster.
            curvature = maximum(curvature, curvature - slope * self.background / self._mean(height))
        return Expansion(value + height + log(self.exposure), slope + 1, curvature)

    def likeliest_step(self, k: Array) -> Array:
        half = (k + 1 - self.background) / 2
        return log((half + (half**2 + self.background) ** 0.5) / self.exposure)

    def draw(self, height: Array, rng: Any) -> Array:
        mean = minimum(self._mean(height), 1e18)
        return rng.poisson(mean) if rng else pm.Poisson.dist(mean)


@dataclass(frozen=True)
class Binomial(Counting):
    """With the probability 1 / (1 + exp(-height))."""

    trials: Array

    def log_mass(self, k: Array, height: Array) -> Expansion:
        small = exp(where(height > 0, -height, height))
        likelier = 1 / (1 + small)
        p = where(height > 0, likelier, small * likelier)
        value = k * height - self.trials * (where(height > 0, height, 0.0) - log(likelier))
        return Expansion(value, k - self.trials * p, self.trials * small * likelier**2)

    def log_constant(self, k: Array) -> Array:
        return gammaln(self.trials + 1) - gammaln(k + 1) - gammaln(self.trials - k + 1)

    def working(self, k: Array) -> Gaussian:
        yes, no = k + 0.5, self.trials - k + 0.5
        return Gaussian(log(yes / no), 1 / yes + 1 / no)

    def variance_at(self, height: Array) -> Array:
        return 1 / maximum(self.log_mass(0.0, height).curvature, 1e-6)

    def tail(self, k: Array, height: Array, side: Array) -> Array:
        yes, no = k + 1, self.trials - k
        shapes = where(side > 0, no, yes), where(side > 0, yes, no)
        return betainc(*shapes, Logit().inverse(-side * height))

    def log_step(self, k: Array, height: Array) -> Expansion:
        value, slope, curvature = Binomial(self.trials + 1).log_mass(k + 1, height)
        return Expansion(value + log(self.trials - k), slope, curvature)

    def likeliest_step(self, k: Array) -> Array:
        return log((k + 1) / (self.trials - k))

    @property
    def most(self) -> Array:
        return self.trials

    def draw(self, height: Array, rng: Any) -> Array:
        p = Logit().inverse(height)
        return rng.binomial(self.trials.astype(int), p) if rng else pm.Binomial.dist(self.trials, p)
