"""The law of a measured y whose true value scatters log-normally about the relation.

y = height exp(σa) + error ε, for standard normal a and ε. Nodes in either a or ε alone miss the
integrand where the other is the narrower. Along p = a - ε it is smooth for any ratio of the two:
at each p, y rises steadily with a + ε, which is normal and independent of p.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from bayesreg.backend.algebra import (
    Array,
    Probability,
    exp,
    log,
    maximum,
    ndtri,
    rsqrt,
    stop_gradient,
    total,
    total_along,
    where,
)
from bayesreg.laws.conditional import Noise
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.quadrature import ahead_of, half_line

_TINY = 1e-100


class _Root(NamedTuple):
    a: Array
    along_a: Array
    """dy/da there."""


@dataclass(frozen=True)
class LogScattered:
    """A negative height scatters as the mirror image of a positive one."""

    height: Array
    sigma: Array
    """Of the natural logarithm."""
    error: Gaussian
    nodes: Array
    weights: Array
    """With `nodes`, a `quadrature.rule` along the first axis."""

    def at_least(self, variance: Array) -> LogScattered:
        return replace(self, error=self.error.at_least(variance - (self.sigma * self.height) ** 2))

    def mean_square(self, about: Array) -> Array:
        mean = self.height * exp(0.5 * self.sigma**2)
        return mean**2 * (exp(self.sigma**2) - 1) + self.error.mean_square(about - mean)

    def density(self, y: Array) -> Probability:
        _, centre, width = self._nearest(y)
        p, weight = self._place(y, centre, width)
        a, along_a = self._root(y, p)
        factor = 1 / (2 * math.pi * (along_a + self.error.variance**0.5))
        return total_along(weight.times(Probability(-0.5 * (a**2 + (a - p) ** 2), factor)))

    def tail(self, y: Array, side: Array) -> Probability:
        side = where(self.height < 0, -side, side)
        a, centre, _ = self._nearest(y)
        p, weight = self._place(y, where(a * side < 0, centre, 0.0), 2**0.5)
        given_p = Gaussian(0.0, 2.0).tail(2 * self._root(y, p).a - p, side)
        return total_along(weight.times(Gaussian(0.0, 2.0).density(p)).times(given_p))

    def draw(self, noise: Noise) -> Array:
        error = self.error.draw(noise._replace(normal=ndtri(noise.uniform.clip(1e-15, 1 - 1e-15))))
        return self.height * exp(self.sigma * noise.normal) + error

    def _nearest(self, y: Array) -> tuple[Array, Array, Array]:
        """a at p = 0; and the peak in p and its width, if y were linear in a about there."""
        a, along_a = self._root(y, 0.0)
        per_length = rsqrt(along_a**2 + self.error.variance)
        cosine, sine = along_a * per_length, self.error.variance**0.5 * per_length
        return a, stop_gradient(a * (cosine**2 - sine**2)), stop_gradient(cosine + sine)

    def _place(self, y: Array, centre: Array, width: Array) -> tuple[Array, Probability]:
        """The nodes in p, with their weights for a plain integral."""
        nodes, log_weights = ahead_of((self.nodes, self.weights), centre)
        weight = Probability(log_weights + 0.5 * nodes**2, width * (2 * math.pi) ** 0.5)
        return centre + width * nodes, weight

    def _root(self, y: Array, p: Array) -> _Root:
        """Solve size exp(σa) + error a = reach, by Wright's ω function: v + exp(v) = z."""
        size, error = abs(self.height) + _TINY, self.error.variance**0.5
        reach = where(self.height < 0, -1.0, 1.0) * (y - self.error.mean) + error * p
        offset = log(self.sigma * size / error)
        z = self.sigma * reach / error + offset
        v = where(z < 0, z, log(maximum(z, 1.0)))
        for _ in range(2):  # Halley's steps.
            power = exp(v)
            miss = v + power - z
            v = v - miss * (1 + power) / ((1 + power) ** 2 - 0.5 * miss * power)
        # One Newton step from the root, held constant, has the root's own gradient.
        a = stop_gradient((v - offset) / self.sigma)
        true_y = size * exp(self.sigma * a)
        step = (reach - true_y - error * a) / stop_gradient(self.sigma * true_y + error)
        return _Root(a + step, self.sigma * true_y * (1 + self.sigma * step))


@dataclass(frozen=True)
class OneSided(LogScattered):
    """What one side of a two-sided error contributes, for its share of the mixture.

    At the root ε has that side's sign on one half-line in p, to which the nodes keep. Its rule
    is `quadrature.legendre`.
    """

    sign: Array
    """Of the error."""

    def mean_square(self, about: Array) -> Array:
        shift = self.sign * (2 / math.pi * self.error.variance) ** 0.5
        return super().mean_square(about - shift) - shift**2

    def tail(self, y: Array, side: Array) -> Probability:
        """The path from the root into the tail may cross ε = 0, where the weight changes. That adds
        a term in closed form, so that only the sum over both sides is a probability."""
        crossed = Gaussian(0.0, 2.0).tail(self._crossing(y), side * self._mirror)
        change = crossed.times(crossed).times(Probability(factor=-self.sign * side))
        return total([super().tail(y, side), change])

    def draw(self, noise: Noise) -> Array:
        return super().draw(noise._replace(uniform=0.5 + 0.5 * self.sign * noise.uniform))

    @property
    def _mirror(self) -> Array:
        return where(self.height < 0, -1.0, 1.0)

    def _crossing(self, y: Array) -> Array:
        """The p at whose root ε = 0."""
        return log(maximum(self._mirror * y / (abs(self.height) + _TINY), _TINY)) / self.sigma

    def _place(self, y: Array, centre: Array, width: Array) -> tuple[Array, Probability]:
        step = self.sign * self._mirror * width
        edge = (self._crossing(y) - centre) / step
        t, weight = half_line(edge, ahead_of((self.nodes, self.weights), edge))
        return centre + step * t, weight.times(Probability(factor=2 * width))
