"""One Gaussian component of the population of true x, seen through each row's errors.

For a component N(μ, W), let T = W + Σₓₓ and let u be the x part of Σn. Then x ~ N(μ, T), and
the offset from the line, of variance S², has the law N(uᵀT⁻¹(x - μ), S² - uᵀT⁻¹u) given x
(Kelly 2007, ApJ 665, 1489).
"""

from collections.abc import Sequence
from dataclasses import dataclass

from bayesreg.backend.algebra import Array, Probability, add_up, dot, log, rsqrt
from bayesreg.laws.gaussian import Gaussian
from bayesreg.true_x.errors import Triangle


class Whitener:
    """Multiplies by L⁻¹, where LLᵀ = `matrix`."""

    def __init__(self, matrix: Triangle) -> None:
        self._below: list[list[Array]] = []
        self.per_diagonal: list[Array] = []
        for *row, diagonal in matrix:
            below = self(row)
            self._below.append(below)
            self.per_diagonal.append(rsqrt(diagonal - dot(below, below)))

    def __call__(self, vector: Sequence[Array]) -> list[Array]:
        white: list[Array] = []
        for entry, below, scale in zip(vector, self._below, self.per_diagonal, strict=True):
            white.append((entry - dot(below, white)) * scale)
        return white


@dataclass(frozen=True)
class Component:
    """One component of the population, as seen through each row's errors."""

    weight: Probability
    """Its share of the population times its density at the measured x, up to a constant."""
    whiten: Whitener
    distance: list[Array]
    """L⁻¹(x - μ)."""
    log_share: Array
    deviation: Sequence[Array]
    """x - μ."""
    covariance: Triangle

    def condition(self, law: Gaussian, coupling: Sequence[Array]) -> Gaussian:
        """`law`, of something with covariance `coupling` with x, given the measured x."""
        white = self.whiten(coupling)
        return Gaussian(law.mean + dot(white, self.distance), law.variance - dot(white, white))

    def anywhere(self, at_x: Gaussian, slopes: Sequence[Array]) -> Gaussian:
        """The law of y over the whole component, from its law if true x were the measured one."""
        terms = [
            (1 if j == k else 2) * slopes[j] * slopes[k] * entry
            for j, row in enumerate(self.covariance)
            for k, entry in enumerate(row)
        ]
        return Gaussian(at_x.mean - dot(slopes, self.deviation), at_x.variance + add_up(terms))


def component(
    log_share: Array, deviation: Sequence[Array], covariance: Triangle, errors: Triangle
) -> Component:
    """The component with this `covariance`, for rows at `deviation` = x - μ."""
    rows = zip(covariance, errors, strict=True)
    whiten = Whitener([[entry + error for entry, error in zip(*row, strict=True)] for row in rows])
    distance = whiten(deviation)
    weight = Probability(log_share - 0.5 * dot(distance, distance))
    for row, per_diagonal in zip(covariance, whiten.per_diagonal, strict=True):
        # The units of x go to the exponent: a product of several could overflow.
        size = row[-1] ** 0.5
        weight = weight.times(Probability(-log(size), per_diagonal * size))
    return Component(weight, whiten, distance, log_share, deviation, covariance)
