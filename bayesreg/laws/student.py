"""Student-t scatter under Gaussian errors.

Student's t is a scale mixture: a Gaussian of variance scale² / λ, for λ ~ Gamma(a, rate a) and
a = nu / 2. Given λ that variance adds to the errors', so with u = ln λ

    p(y) = ∫ p(y | variance + scale² exp(-u)) × aᵃ exp(a (u - eᵘ)) / Γ(a) du.

The integrand is smooth, so evenly spaced nodes suffice, in a window that is placed row by row.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from pytensor.graph import Variable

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
    total_along,
    where,
)
from bayesreg.backend.elementwise import elementwise
from bayesreg.laws.conditional import Noise
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.quadrature import Quadrature
from bayesreg.laws.skewed import Skewed

# Both chosen by trial. The window ends where the log of the integrand has fallen by `_LOG_DROP`.
NODES = 20
_LOG_DROP = 9.0


@dataclass(frozen=True)
class HeavyTailed:
    """y = rest + scale × t, for t with `nu` degrees of freedom."""

    rest: Gaussian | Skewed
    scale: Array
    nu: Array

    def at_least(self, variance: Array) -> HeavyTailed:
        return replace(self, rest=self.rest.at_least(variance - self.scale**2))

    def mean_square(self, about: Array) -> Array:
        """With scale² for the scatter's variance, which may be infinite."""
        return self.rest.mean_square(about) + self.scale**2

    def density(self, y: Array) -> Probability:
        if self._is_plain_numbers:
            return Probability(_log_density(y - self.rest.matched().mean, *self._widths))
        return self._mixture(y - self.rest.matched().mean, 0.5).density(y)

    def tail(self, y: Array, side: Array) -> Probability:
        if self._is_plain_numbers:
            return Probability(_log_tail(side * (y - self.rest.matched().mean), *self._widths))
        return self._mixture(minimum(side * (y - self.rest.matched().mean), 0.0), 0.0).tail(y, side)

    def draw(self, noise: Noise) -> Array:
        return self._mixture(0 * self.rest.matched().mean, 0.0).draw(noise)

    def as_mixture(self) -> tuple[Probability, Gaussian]:
        """Weights and laws on a first axis, for use where no y can place the nodes."""
        rest = self.rest.matched()
        weight, factor = scale_mixture(self.nu, rest.mean, rest.variance, self.scale)
        return weight, rest.widened((self.scale * factor) ** 2)

    @property
    def _widths(self) -> tuple[Array, Array, Array]:
        return self.rest.matched().variance, self.scale, self.nu

    @property
    def _is_plain_numbers(self) -> bool:
        """Whether it holds arrays of draws, about a Gaussian. The same formula is compiled then."""
        is_symbolic = any(isinstance(width, Variable) for width in self._widths)
        return isinstance(self.rest, Gaussian) and not is_symbolic

    def _mixture(self, offset: Array, power: float) -> Quadrature:
        """The nodes for a y at `offset` from the mean. As λ → 0 the Gaussian's probability goes
        as λ^`power`: 1/2 for a density, 0 for a tail. With no errors the integrand is then
        exp((a + power) u - (a + offset² / 2 scale²) eᵘ), whose maximum is near `peak`."""
        a, error_variance = self.nu / 2, self.rest.matched().variance
        squared, scale_squared = offset**2, self.scale**2
        # The window also covers u = 0, where the maximum is if the errors explain the offset.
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
        # Below the window the integrand goes as exp((a + power) u): a geometric series of nodes.
        beyond = 1 / (1 - exp(-(a + power) * step))
        weight = step * where(prepend_axis(np.arange(NODES) == 0, step), beyond, 1.0)
        return Quadrature(Probability(exponent, weight), self.rest.widened(scale_squared * inverse))


def scale_mixture(nu: Array, *beside: Array) -> tuple[Probability, Array]:
    """Weights, and factors on a Gaussian's width, that make Student's t wherever y lies. They have
    an axis before all those of `beside`. Beyond the last, the tail is that of a wide Gaussian."""
    a = nu / 2
    low, high = -minimum(_below(a, 2 * _LOG_DROP), _LOG_DROP), _above(a, _LOG_DROP)
    u = low + (high - low) * prepend_axis(np.linspace(0, 1, NODES), *beside)
    weight = Probability(a * (u - exp(u) + 1))
    return weight.times(total_along(weight).inverse()), exp(-u / 2)


@elementwise
def _log_density(offset: Array, variance: Array, scale: Array, nu: Array) -> Array:
    return HeavyTailed(Gaussian(0.0, variance), scale, nu).density(offset).log()


@elementwise
def _log_tail(offset: Array, variance: Array, scale: Array, nu: Array) -> Array:
    return HeavyTailed(Gaussian(0.0, variance), scale, nu).tail(offset, 1.0).log()


def _below(a: Array, drop: Array) -> Array:
    """About -u for the negative root of a (eᵘ - 1 - u) = drop. `_above` gives the positive one."""
    return drop / a + 1 - exp(-((2 * drop / a) ** 0.5))


def _above(a: Array, drop: float) -> Array:
    return log(1 + math.sqrt(2 * drop) / a**0.5 + drop / a)
