"""What is assumed of the true x behind its errors, short of a population."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from bayesreg.backend.algebra import Array, Probability, Values, add_up, total
from bayesreg.data.data import Data
from bayesreg.laws.gaussian import Gaussian, PerpendicularGaussian
from bayesreg.laws.law import Conditional
from bayesreg.noise.responses import Convolution
from bayesreg.priors.prior import Prior
from bayesreg.true_x.components import Component
from bayesreg.true_x.errors import XErrors
from bayesreg.true_x.partly_known import Limited, TwoSided, partly_known

type Slopes = Mapping[int, Array]
"""By predictor. One that is left out is 0."""


@dataclass(frozen=True)
class GivenX:
    """The components of true x, each weighed by what was recorded for the rows' x."""

    errors: XErrors
    components: list[Component]
    """Empty where true x could be anywhere."""
    partly_known: list[Limited | TwoSided]
    """In their place, where x is a limit or has a two-sided error."""

    @property
    def density(self) -> Probability:
        """p(x). With no population, x is given and has no density."""
        weights = [part.weight for part in self.partly_known or self.components]
        return total(weights or [Probability()])


@dataclass(frozen=True)
class TrueX:
    """True x could be anywhere (Hogg, Bovy & Lang 2010), or x has no errors.

    It holds no numbers from the data, so it also identifies compiled code.
    """

    uncertain: tuple[int, ...] = ()
    """The predictors whose true values it describes."""

    has_density: ClassVar[bool] = False
    """Whether the measured x has one, which then informs the posterior."""
    has_true_values: ClassVar[bool] = True

    def components(self, values: Values, x: Array, errors: XErrors) -> list[Component]:
        return []

    def density_at(self, values: Values, x: Array, true_x: Array) -> Probability:
        """That of the one uncertain predictor's `true_x`, with the others as in x."""
        return Probability()

    def given(self, values: Values, x: Array, errors: XErrors) -> GivenX:
        components = self.components(values, x, errors)
        return GivenX(errors, components, partly_known(errors, components))

    def sloped(self, errors: XErrors, predictors: int) -> list[int]:
        """The predictors whose slopes `project` needs."""
        return errors.uncertain

    def project(
        self, given: GivenX, at_x: Gaussian, slopes: Slopes, finish: Convolution
    ) -> list[tuple[Probability, Conditional]]:
        """The law of y on a line, under each component, with that component's weight.

        `at_x` is the law that y would have if true x were the quoted one, and `finish` adds what is
        not Gaussian in the scatter and in y's error.
        """
        if given.partly_known:
            slope = add_up([*slopes.values()])
            return [
                (part.weight, part.law(at_x, slope, finish) if slopes else finish(at_x))
                for part in given.partly_known
            ]
        variance, coupling = given.errors.project(slopes)
        law = at_x.widened(variance) if slopes and coupling else at_x
        vector = [coupling.get(j, 0.0) for j in self.uncertain]
        return [
            (component.weight, finish(component.condition(law, vector) if coupling else law))
            for component in given.components
        ] or [(Probability(), finish(law))]

    def priors(self, data: Data) -> list[Prior]:
        return []

    def describe(self, data: Data) -> list[str]:
        return ["true x flat"] if data.x_err.any() else []


class AlongTheLine(TrueX):
    """Objects are spread evenly along the line (Robotham & Obreschkow 2015, PASA 32, e033)."""

    has_true_values = False

    def sloped(self, errors: XErrors, predictors: int) -> list[int]:
        return list(range(predictors))

    def project(
        self, given: GivenX, at_x: Gaussian, slopes: Slopes, finish: Convolution
    ) -> list[tuple[Probability, Conditional]]:
        length = (1 + add_up([slope**2 for slope in slopes.values()])) ** 0.5
        variance = at_x.variance + given.errors.project(slopes).variance
        return [(Probability(), PerpendicularGaussian(at_x.mean, variance, length))]

    def describe(self, data: Data) -> list[str]:
        return ["true x perpendicular"]
