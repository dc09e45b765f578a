"""Integrate true x over a population that is a mixture of Gaussians.

For a component N(μ, W), let T = W + Σₓₓ and let u be the x part of Σn. Then x ~ N(μ, T), and
the offset from the line, of variance S², has the law N(uᵀT⁻¹(x - μ), S² - uᵀT⁻¹u) given x
(Kelly 2007, ApJ 665, 1489). Only uncertain predictors have a population; μ moves linearly with
the exact ones, with which true x may well be correlated.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bayesreg.backend.algebra import Array, Probability, add_up, combine, dot, log, rsqrt, total
from bayesreg.laws.gaussian import Gaussian
from bayesreg.model.rows import Rows, covariance_name

type Triangle = Sequence[Sequence[Array]]
"""The lower triangle of a matrix, row by row. Each entry holds all rows of the data, so that
the matrix algebra is written out in scalars and fuses into one loop."""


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
    whiten = Whitener(
        [
            [own + error for own, error in zip(*pair, strict=True)]
            for pair in zip(covariance, errors, strict=True)
        ]
    )
    distance = whiten(deviation)
    weight = Probability(log_share - 0.5 * dot(distance, distance))
    for row, per_diagonal in zip(covariance, whiten.per_diagonal, strict=True):
        # The units of x go to the exponent: a product of several could overflow.
        size = row[-1] ** 0.5
        weight = weight.times(Probability(-log(size), per_diagonal * size))
    return Component(weight, whiten, distance, log_share, deviation, covariance)


def density_of_x(components: Sequence[Any]) -> Probability:
    """With no population, x is given and has no density."""
    return total([component.weight for component in components] or [Probability()])


def error_triangle(rows: Rows, uncertain: Sequence[int]) -> Triangle:
    return [[rows.get(covariance_name(j, k), 0.0) for k in uncertain if k <= j] for j in uncertain]


@dataclass(frozen=True)
class Population:
    """The form of the population: which predictors it describes, with how many components.

    Its parameters, in the units of x:

    population_mean      each component's mean, where the exact predictors are at their medians
    population_sd        the diagonal of each component's Cholesky factor
    population_tilt      the entries below that diagonal, row by row
    population_log_odds  ln of each later component's share over the first's
    population_trend     how the means move with each exact predictor
    """

    uncertain: tuple[int, ...]
    predictors: int
    size: int

    def components(
        self, values: Mapping[str, Array], rows: Rows, true_x: Array | None = None
    ) -> list[Component]:
        """At the measured x; or, with no errors, at `true_x` of the one uncertain predictor."""
        x = [rows["x"][j] for j in self.uncertain] if true_x is None else [true_x]
        if exact := [j for j in range(self.predictors) if j not in self.uncertain]:
            offsets = rows["x"][exact] - values["population_centre"][:, None]
            for i in range(len(x)):
                x[i] = x[i] - combine(values["population_trend"][i], offsets, len(exact))

        odds = [0.0, *(values["population_log_odds"][k] for k in range(self.size - 1))]
        log_sum = total([Probability(log_odds) for log_odds in odds]).log()
        errors = error_triangle(rows, self.uncertain) if true_x is None else [[0.0]]
        return [
            component(
                odds[k] - log_sum,
                [column - values["population_mean"][k, i] for i, column in enumerate(x)],
                self._covariance(values, k),
                errors,
            )
            for k in range(self.size)
        ]

    def _covariance(self, values: Mapping[str, Array], k: int) -> Triangle:
        factor = [
            [values["population_tilt"][k, i * (i - 1) // 2 + j] for j in range(i)]
            + [values["population_sd"][k, i]]
            for i in range(len(self.uncertain))
        ]
        return [
            [add_up([row[i] * other[i] for i in range(len(other))]) for other in factor[: j + 1]]
            for j, row in enumerate(factor)
        ]
