"""The Gaussian law of a measured y."""

import math
from dataclasses import dataclass
from functools import cached_property

from bayesreg.backend.algebra import Array, Probability, erfcx, exp, maximum, rsqrt, where
from bayesreg.laws.conditional import Noise

# ArviZ's LOO raises on a row whose log-likelihood is the same in every draw, as that of a limit
# far above the line would be. This keeps it varying, and changes it by under 3e-9.
NEVER_CERTAIN = 5e-9


@dataclass(frozen=True)
class Gaussian:
    """y ~ N(mean, variance)."""

    mean: Array
    variance: Array

    @cached_property
    def _per_sd(self) -> Array:
        return rsqrt(self.variance)

    def at_least(self, variance: Array) -> Gaussian:
        return Gaussian(self.mean, maximum(self.variance, variance))

    def widened(self, variance: Array) -> Gaussian:
        return Gaussian(self.mean, self.variance + variance)

    def matched(self) -> Gaussian:
        return self

    def mean_square(self, about: Array) -> Array:
        return (self.mean - about) ** 2 + self.variance

    def density(self, y: Array) -> Probability:
        z = (y - self.mean) * self._per_sd
        return Probability(-0.5 * z**2, self._per_sd * (2 * math.pi) ** -0.5)

    def tail(self, y: Array, side: Array) -> Probability:
        """The probability of a value below y (side = 1) or above it (side = -1).

        The smaller tail is erfcx(|z|) exp(-z²) / 2, which keeps a finite logarithm and
        gradient at any distance.
        """
        z = (y - self.mean) * self._per_sd * (side * 0.5**0.5)
        unlikely = z < 0
        scaled = 0.5 * erfcx(where(unlikely, -z, z))
        exponent = -(z**2)
        return Probability(
            where(unlikely, exponent, 0.0),
            where(unlikely, scaled, 1 - scaled * (exp(exponent) + NEVER_CERTAIN)),
        )

    def draw(self, noise: Noise) -> Array:
        return self.mean + noise.normal * self.variance**0.5


STANDARD = Gaussian(0.0, 1.0)
