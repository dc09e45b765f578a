"""Student-t scatter under Gaussian errors.

The scatter is Gaussian with variance scale² / λ, for λ ~ Gamma(nu / 2, nu / 2). Even nodes in
u = ln λ integrate that. Each row has its own window, which follows it any distance into the tail.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayesreg.backend.algebra import (
    Array,
    Probability,
    exp,
    gammaln,
    log,
    maximum,
    minimum,
    prepend_axis,
    stop_gradient,
    where,
)
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.quadrature import Quadrature
from bayesreg.laws.skewed import Skewed

NODES = 20
# The window ends where the integrand has fallen by this many e-folds.
_LOG_DROP = 9.0


@dataclass(frozen=True)
class HeavyTailed:
    """y = rest + scale × t, for t with `nu` degrees of freedom."""

    rest: Gaussian | Skewed
    scale: Array
    nu: Array

    def at_least(self, variance: Array) -> "HeavyTailed":
        return replace(self, rest=self.rest.at_least(variance - self.scale**2))

    def mean_square(self, about: Array) -> Array:
        """With scale² for the scatter's variance, which may be infinite."""
        return self.rest.mean_square(about) + self.scale**2

    def density(self, y: Array) -> Probability:
        return self._mixture(y - self.rest.matched().mean, 0.5).density(y)

    def tail(self, y: Array, side: Array) -> Probability:
        return self._mixture(minimum(side * (y - self.rest.matched().mean), 0.0), 0.0).tail(y, side)

    def draw(self, uniform: Array, normal: Array) -> Array:
        return self._mixture(0 * self.rest.matched().mean, 0.0).draw(uniform, normal)

    def _mixture(self, offset: Array, power: float) -> Quadrature:
        """For a y at `offset`, where the Gaussian's probability falls as λ^`power` at small λ."""
        a, error_variance = self.nu / 2, self.rest.matched().variance
        squared, scale_squared = offset**2, self.scale**2
        # The integrand peaks near 0 if the errors explain the offset, and here if the tail does.
        peak = -log(1 + squared / (self.nu * scale_squared))
        by_errors = _LOG_DROP + 0.5 * squared / error_variance
        low = maximum(peak - _below(a + power, _LOG_DROP), -_below(a, by_errors))
        top = _above(a + 0.5, _LOG_DROP)
        gain = _LOG_DROP + (a + 0.5) * (1 - peak)
        high = -log(maximum((0.5 * squared / gain - error_variance) / scale_squared, exp(-top)))
        low, step = stop_gradient(low), stop_gradient((high - low) / (NODES - 1))

        u = low + step * prepend_axis(np.arange(NODES, dtype=float), step)
        inverse = exp(-u)
        exponent = a * (u - 1 / inverse) + (a * log(a) - gammaln(a))
        # The lowest node stands for all those below it, a geometric series.
        beyond = 1 / (1 - exp(-(a + power) * step))
        weight = step * where(prepend_axis(np.arange(NODES) == 0, step), beyond, 1.0)
        return Quadrature(Probability(exponent, weight), self.rest.widened(scale_squared * inverse))


def _below(a: Array, drop: Array) -> Array:
    """About how far below its peak exp(a (u - eᵘ)) has fallen by `drop`."""
    return drop / a + 1 - exp(-((2 * drop / a) ** 0.5))


def _above(a: Array, drop: float) -> Array:
    return log(1 + math.sqrt(2 * drop) / a**0.5 + drop / a)
