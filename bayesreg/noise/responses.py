"""How a row's true y becomes the measured one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bayesreg.backend.algebra import Array
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.laws.conditional import Conditional
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.quadrature import Quadrature
from bayesreg.laws.skewed import Cut, Skewed
from bayesreg.laws.split_normal import SplitNormal

type Convolution = Callable[[Gaussian | Skewed], Conditional]
"""From the law of a sum, to its law with further independent terms."""

# The share of a two-sided error's variance that stays Gaussian, so that there always is some.
_GAUSSIAN_SHARE = 1e-8


@dataclass(frozen=True)
class Response:
    """A Gaussian error bar. Its arrays have the row on a last axis."""

    variance: Array
    mean: Array = 0.0
    """Not 0 where the error is correlated with something that is given."""

    truncations: ClassVar[int] = 0
    """How many truncated Gaussians it adds to y."""
    is_gaussian: ClassVar[bool] = True

    @property
    def gaussian(self) -> Gaussian:
        """The part of the error that is Gaussian."""
        return Gaussian(self.mean, self.variance)

    @property
    def widest_variance(self) -> Array:
        return self.variance

    def variance_about(self, height: Callable[[], Array]) -> Array:
        """Its variance where the relation has this height."""
        return self.variance

    def roughly(self, y: Array) -> Gaussian:
        """Where this recorded y puts the true one."""
        return Gaussian(y - self.mean, self.widest_variance)

    def ends(self, y: Array) -> tuple[Array, ...]:
        """Those of the interval that a recorded y stands for, if it is not a point."""
        return ()

    def rounded(self, y: Floats) -> Floats:
        """The nearest values that could be recorded."""
        return y

    def of_new_object(self) -> Response:
        """That with which a new object is predicted."""
        return self

    def with_rule(self, rule: tuple[Array, Array]) -> Self:
        """With the plan's nodes for the scatter, if it sums over that itself."""
        return self

    def scaled(self, factor: Array) -> Self:
        return replace(self, variance=factor**2 * self.variance)

    def sides(self, *beside: Array) -> SplitNormal | None:
        return None

    def convolve(self, law: Gaussian | Skewed, then: Convolution) -> Conditional:
        """Add the rest of the error to `law`, which holds its `gaussian` part; `then` add more."""
        return then(law)

    def simplest_for(self, rows: Mask) -> Self | Response:
        """The cheapest form that is right for these rows."""
        return self


@dataclass(frozen=True, kw_only=True)
class TwoSidedError(Response):
    """A split normal. `variance` is the square of the two sides' mean."""

    skew: Array
    """The upper side less the lower, over their sum."""
    blur: Array = 0.0
    """The variance of a further, Gaussian error."""

    truncations, is_gaussian = 1, False

    @property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.mean, _GAUSSIAN_SHARE * self.variance + self.blur)

    @property
    def widest_variance(self) -> Array:
        return self.variance * (1 + abs(self.skew)) ** 2 + self.blur

    def scaled(self, factor: Array) -> Self:
        return replace(super().scaled(factor), blur=factor**2 * self.blur)

    def sides(self, *beside: Array) -> SplitNormal:
        return SplitNormal.of(self.variance, self.skew, *beside)

    def convolve(self, law: Gaussian | Skewed, then: Convolution) -> Conditional:
        matched = law.matched()
        sides = self.sides(matched.mean, matched.variance)
        return Quadrature(sides.share, then(Skewed.of(law, Cut(sides.sign * sides.error, 0.0))))

    def simplest_for(self, rows: Mask) -> Response:
        return self if self.skew[rows].any() else Response(self.variance + self.blur, self.mean)


def response_of(data: Data, variance: Floats, blur: Floats | float = 0.0) -> Response:
    if np.any(skew := data.skew("y")):
        return TwoSidedError(variance, skew=skew, blur=blur)
    return Response(variance + blur)
