"""Laws of a count, given its height η on the link's scale; and with a Gaussian η integrated out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from pytensor.graph import Variable

from bayesreg.backend.algebra import (
    Array,
    Probability,
    erfcx,
    exp,
    floor,
    log,
    maximum,
    minimum,
    stop_gradient,
    total,
    total_along,
    where,
)
from bayesreg.backend.elementwise import elementwise
from bayesreg.laws.conditional import Noise
from bayesreg.laws.gaussian import NEVER_CERTAIN, Gaussian
from bayesreg.laws.peaks import Expansion, span
from bayesreg.laws.quadrature import REACH, WeightedNodes, ahead_of, between

_UNDERFLOW, _NEVER = 1e-280, -1e3  # A probability, and the logarithm of another.


class Counting(ABC):
    """Its arrays have the row on a last axis."""

    @abstractmethod
    def log_mass(self, k: Array, height: Array) -> Expansion:
        """ln P(k) less `log_constant`."""

    @abstractmethod
    def log_constant(self, k: Array) -> Array: ...

    @abstractmethod
    def working(self, k: Array) -> Gaussian:
        """Roughly where k alone puts the height."""

    @abstractmethod
    def variance_at(self, height: Array) -> Array:
        """One over the expected information on the height."""

    @abstractmethod
    def tail(self, k: Array, height: Array, side: Array) -> Array:
        """P(count ≤ k) for side = 1, and P(count > k) for -1, where 0 ≤ k < `most`."""

    @abstractmethod
    def log_step(self, k: Array, height: Array) -> Expansion:
        """ln of the derivative of P(count > k) in the height, less `log_constant`. That is the
        density of the height at which the count steps beyond k."""

    @abstractmethod
    def likeliest_step(self, k: Array) -> Array:
        """The height at which that density peaks."""

    @property
    def most(self) -> Array:
        return np.inf

    @abstractmethod
    def draw(self, height: Array, rng: Any) -> Array: ...

    def nodes(self, rule: WeightedNodes) -> WeightedNodes:
        """What `law` sums over, from a `quadrature.rule` along the first axis."""
        return rule

    def law(self, height: Gaussian, nodes: WeightedNodes | None) -> Counted:
        return Counted(height, self, nodes)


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
        """With height = mean + sd × t, the integrand in t has one peak, which the nodes span."""
        log_mass, constant = partial(self.counting.log_mass, y), self.counting.log_constant(y)
        if not self.rule:
            return Probability(log_mass(self.height.mean).value + constant)
        mean, sd = self.height.mean + 0 * y, (self.height.variance + 1e-20) ** 0.5
        reach = self.rule[0][-1]
        low, high = span(log_mass, self.counting.working(y), mean, sd, reach)
        nodes, log_weights = ahead_of(self.rule, low)
        t = (low + high) / 2 + (width := (high - low) / (2 * reach)) * nodes
        exponent = log_mass(mean + sd * t).value + 0.5 * (nodes**2 - t**2)
        return total_along(Probability(exponent + log_weights)).times(Probability(constant, width))

    def tail(self, y: Array, side: Array) -> Probability:
        """A count that equals y lies below it."""
        most = self.counting.most
        found = self._tail(minimum(maximum(floor(y), 0.0), most - 1), side + 0 * y)
        is_inside = (y >= 0) & (y < most)
        exponent = where(is_inside, found.exponent, where((y + 1e-9) * side > 0, 0.0, _NEVER))
        unsure = NEVER_CERTAIN / (1 + self.height.mean**2)
        return Probability(exponent, where(is_inside, found.factor, 1.0) * (1 - unsure))

    def _tail(self, k: Array, side: Array) -> Probability:
        if not self.rule:
            return _tail_at(self.counting, k, side, self.height.mean)
        arguments = k, side, self.height.mean, self.height.variance
        if isinstance(k, Variable) or isinstance(self.height.mean, Variable):
            return _summed_tail(self.counting, *arguments)
        columns = vars(self.counting).values()
        return Probability(_compiled_tail(type(self.counting))(*arguments, *columns))

    def draw(self, noise: Noise) -> Array:
        height = self.height.draw(noise)
        if isinstance(height, Variable):
            return self.counting.draw(height, None).astype("float64")
        seed = int(np.ravel(noise.second_uniform)[0] * 2**53)
        return 1.0 * self.counting.draw(height, np.random.default_rng(seed))


def _tail_at(counting: Counting, k: Array, side: Array, height: Array) -> Probability:
    """At an exact height. Its derivative is `log_step`'s, so needs no special function. Where it
    would underflow, the nearest count stands for it."""
    at, nearest = stop_gradient(height), k + (1 - side) / 2
    near = log(maximum(chance := counting.tail(k, at, side), _UNDERFLOW))
    far = counting.log_mass(nearest, height).value + counting.log_constant(nearest)
    hazard = exp(counting.log_step(k, at).value + counting.log_constant(k) - near)
    return Probability(where(chance > _UNDERFLOW, near - side * hazard * (height - at), far))


def _summed_tail(
    counting: Counting, k: Array, side: Array, mean: Array, variance: Array
) -> Probability:
    """A count exceeds k if the height exceeds that of its step, whose density is p. So, by parts,

    P(count > k) = P(count > k | mean) + sd ∫₀^∞ Φ(-t) [p(mean + sd t) - p(mean - sd t)] dt.

    The smaller tail is then a sum of positive terms, and keeps its precision.
    """
    mean, sd = mean + 0 * k, (variance + 1e-20) ** 0.5
    log_step, step = partial(counting.log_step, k), counting.likeliest_step(k)
    low, high = span(log_step, Gaussian(step, 1 / log_step(step).curvature), mean, sd, REACH)
    first, last = maximum(maximum(low, -high), 0.0), maximum(high, -low)
    t, weight = between(first, last)
    up, down = (log_step(mean + way * sd * t).value for way in (1, -1))
    change = total([Probability(up, -side), Probability(down, side)])
    change = total_along(change.times(weight).times(Probability(-0.5 * t**2, erfcx(t * 0.5**0.5))))
    change = change.times(Probability(counting.log_constant(k), sd / 2))
    return total([_tail_at(counting, k, side, mean), change])


@cache
def _compiled_tail(kind: Callable[..., Counting]) -> Callable[..., Array]:
    """The logarithm of `_summed_tail`, for arrays. The counting's own columns come last."""
    return elementwise(lambda *given: _summed_tail(kind(*given[4:]), *given[:4]).log())
