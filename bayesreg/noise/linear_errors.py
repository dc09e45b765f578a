"""y is the logarithm of what was measured, such as a flux, whose error is Gaussian before that.

In the logarithm such an error is skewed, and is larger for a value that fell low. So the law is
worked out for the measured value itself, in units of each row's own.
"""

import math
from dataclasses import dataclass, replace

from bayesreg.backend.algebra import Array, Probability, exp, log, maximum, minimum, prepend_axis
from bayesreg.laws.conditional import Conditional, Noise
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.lognormal import LogScattered
from bayesreg.laws.quadrature import rule
from bayesreg.laws.skewed import Skewed
from bayesreg.noise.responses import Convolution, Response

_LN10 = math.log(10)
_RULE = [column[:, 0] for column in rule(9)]  # Tested to 5e-3 in a row's log-likelihood.
_MOST_DEX = 30.0  # Beyond this, powers of ten could overflow in the gradient.
_GAUSSIAN_SHARE = 1e-6  # Of the variance, so that there is always some scatter in the logarithm.


@dataclass(frozen=True, kw_only=True)
class LinearError(Response):
    """`variance` is the square of error / (value ln 10), at the quoted `y`."""

    y: Array

    truncations, is_gaussian = 1, False  # It is as skewed as one, and about as costly.

    @property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.mean, _GAUSSIAN_SHARE * self.variance)

    def convolve(self, law: Gaussian | Skewed, then: Convolution) -> Conditional:
        """The scatter must be Gaussian, so that `then` has nothing to add."""
        return _Logarithm(law.matched(), self.variance, self.y)


@dataclass(frozen=True)
class _Logarithm:
    true_y: Gaussian
    variance: Array
    origin: Array

    def at_least(self, variance: Array) -> _Logarithm:
        return replace(self, true_y=self.true_y.at_least(variance - self.variance))

    def mean_square(self, about: Array) -> Array:
        return self.true_y.mean_square(about) + self.variance

    def density(self, y: Array) -> Probability:
        value = self._value(y)
        return self._plain.density(value).times(Probability(log(_LN10 * value)))

    def tail(self, y: Array, side: Array) -> Probability:
        return self._plain.tail(self._value(y), side)

    def draw(self, noise: Noise) -> Array:
        """One that has no logarithm is put at a hundredth of its error."""
        least = 0.01 * _LN10 * self.variance**0.5
        return self.origin + log(maximum(self._plain.draw(noise), least)) / _LN10

    @property
    def _plain(self) -> LogScattered:
        height, sigma = self._value(self.true_y.mean), _LN10 * self.true_y.variance**0.5
        nodes, weights = (prepend_axis(column, height, sigma) for column in _RULE)
        return LogScattered(height, sigma, Gaussian(0.0, _LN10**2 * self.variance), nodes, weights)

    def _value(self, y: Array) -> Array:
        return exp(_LN10 * minimum(maximum(y - self.origin, -_MOST_DEX), _MOST_DEX))
