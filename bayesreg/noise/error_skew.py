"""The skewness of a y whose error grows with its true value.

If a row's error variance σ² rises by d for each unit of y, then y has the third cumulant
d (3 s² + λ σ²), where s is the scatter. λ is 0 for Gaussian noise, 1 for counts and 1.5 for
log-normal noise. Among complete rows that hardly matters, but beside a limit or a threshold it
biases the scatter by tens of per cent. So λ is inferred, as `error_skew`, and y is Gaussian after a
slight warp (Cornish & Fisher 1938).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesreg.backend.algebra import Array, Probability, Values, rsqrt
from bayesreg.backend.arrays import Floats
from bayesreg.laws.conditional import Conditional, Noise
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.skewed import Skewed
from bayesreg.noise.effects import Effect
from bayesreg.noise.responses import Convolution, Response
from bayesreg.priors.defaults import Default
from bayesreg.priors.prior import Decisions, Prior

ERROR_SKEW = "error_skew"
_MIDDLE, _WIDTH = 0.75, 1.0  # Of its prior.
# In standard deviations, where the warp levels off; and the most skewness that keeps it rising.
_REACH, _MOST = 5.0, 1.5
_STEPS = 12  # To undo it. Each cuts the error by a factor of 6 at a skewness of 0.3.


@dataclass(frozen=True)
class Warp:
    centre: Array
    width: Array
    skewness: Array

    def shift(self, y: Array) -> tuple[Array, Array]:
        """What it takes from y, and the derivative of that."""
        u, size = (y - self.centre) / self.width, self.skewness / 6
        damping = 1 / (1 + (u / _REACH) ** 2)
        slope = 2 * size * u * (1 + _REACH**-2) * damping**2
        return size * self.width * (u**2 - 1) * damping, slope


@dataclass(frozen=True)
class Warped:
    """The law of y, from that of y less its shift."""

    plain: Conditional
    warp: Warp

    def at_least(self, variance: Array) -> Warped:
        return replace(self, plain=self.plain.at_least(variance))

    def mean_square(self, about: Array) -> Array:
        return self.plain.mean_square(about)

    def density(self, y: Array) -> Probability:
        shift, slope = self.warp.shift(y)
        return self.plain.density(y - shift).times(Probability(factor=1 - slope))

    def tail(self, y: Array, side: Array) -> Probability:
        return self.plain.tail(y - self.warp.shift(y)[0], side)

    def draw(self, noise: Noise) -> Array:
        y = plain = self.plain.draw(noise)
        for _ in range(_STEPS):
            y = plain + self.warp.shift(y)[0]
        return y


@dataclass(frozen=True, kw_only=True)
class _SkewedError(Response):
    warp: Warp

    def convolve(self, law: Gaussian | Skewed, then: Convolution) -> Conditional:
        return Warped(then(law), self.warp)


@dataclass(frozen=True)
class ErrorSkew(Effect):
    """The `warp` is that for λ = 0."""

    warp: Warp
    of_noise: Array
    """The skewness for each unit of λ."""

    def apply(self, values: Values, rows: Any) -> Any:
        skewness = self.warp.skewness + values[ERROR_SKEW] * self.of_noise
        warp = replace(self.warp, skewness=skewness * rsqrt(1 + (skewness / _MOST) ** 2))

        def skewed(part: Any) -> Any:
            error = part.response.variance, part.response.mean
            return replace(part, response=_SkewedError(*error, warp=warp))

        return rows.with_each_part(skewed)


def decide_error_skew(
    variance_at: Callable[[Floats], Floats], heights: Floats, others: Floats
) -> Decisions:
    """`variance_at` gives each row's σ² for a true y, and `others` are their s²."""
    errors = variance_at(heights)
    widths = np.sqrt(errors + others)
    rises = (variance_at(heights + widths) - variance_at(heights - widths)) / (2 * widths)
    plain, noise = (part * rises / widths**3 for part in (3 * others, errors))
    return {"widths": widths, "plain": plain, "noise": noise}


def error_skew_of(rule: Decisions) -> list[Effect]:
    if not (skew := rule.get("skew")):
        return []
    return [ErrorSkew(Warp(rule["heights"], skew["widths"], skew["plain"]), skew["noise"])]


def error_skew_priors(rule: Decisions) -> list[Prior]:
    prior = Default(ERROR_SKEW, "Normal", {"mu": _MIDDLE, "sigma": _WIDTH}, is_quoted=False)
    return [prior] * ("skew" in rule)


def error_skew_start(rule: Decisions) -> Decisions:
    return {ERROR_SKEW: _MIDDLE} if "skew" in rule else {}
