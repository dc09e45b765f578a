"""True x follows a mixture of Gaussians, which is inferred (Kelly 2007, ApJ 665, 1489).

Only uncertain predictors have a population. Its means move linearly with the exact ones, with which
true x may well be correlated.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesreg.backend.algebra import Array, Probability, Values, add_up, combine, total
from bayesreg.data.data import Data
from bayesreg.priors.defaults import POSITIVE, Default
from bayesreg.priors.prior import Decisions, Prior
from bayesreg.true_x.assumptions import TrueX
from bayesreg.true_x.components import Component, component
from bayesreg.true_x.errors import Triangle, XErrors

MOST_COMPONENTS = 5
# Its parameters, which are in the units of x, with their axes.
AXES = {
    # Each component's mean, where the exact predictors are at their medians.
    "population_mean": ("component", "uncertain"),
    # The diagonal of each component's Cholesky factor, and the entries below it, row by row.
    "population_sd": ("component", "uncertain"),
    "population_tilt": ("component", "pair"),
    # ln of each later component's share over the first's.
    "population_log_odds": ("later_component",),
    # How the means move with each exact predictor.
    "population_trend": ("uncertain", "exact"),
}
CENTRE = "population_centre"
"""The constant that holds those medians."""


@dataclass(frozen=True)
class Population(TrueX):
    exact: tuple[int, ...] = ()
    size: int = 1
    """The number of components."""

    has_density = True

    @classmethod
    def of(cls, decisions: Decisions) -> Self:
        return cls(tuple(decisions["uncertain"]), tuple(decisions["exact"]), decisions["size"])

    def components(self, values: Values, x: Array, errors: XErrors) -> list[Component]:
        measured = [x[j] for j in self.uncertain]
        return self._components(values, x, measured, errors.triangle(self.uncertain))

    def density_at(self, values: Values, x: Array, true_x: Array) -> Probability:
        return total([part.weight for part in self._components(values, x, [true_x], [[0.0]])])

    def priors(self, data: Data) -> list[Prior]:
        """Their arguments come from the plan: see `anchoring`."""
        names = np.array(data.x_names, dtype=object)
        uncertain = names[list(self.uncertain)]
        later, earlier = np.tril_indices(len(uncertain), -1)
        labels = {
            "component": tuple(range(self.size)),
            "later_component": tuple(range(1, self.size)),
            "uncertain": tuple(uncertain),
            "exact": tuple(names[list(self.exact)]),
            "pair": tuple(uncertain[later] + ":" + uncertain[earlier]),
        }
        priors: list[Prior] = []
        for name, axes in AXES.items():
            if all((coords := {axis: labels[axis] for axis in axes}).values()):
                prior = Default(name, "Normal", {}, coords=coords, is_quoted=False)
                if name == "population_sd":
                    prior = replace(prior, family="LogNormal", bounds=POSITIVE)
                priors.append(prior)
        return priors

    def describe(self, data: Data) -> list[str]:
        return [f"true x from {self.size} Gaussian{'s' if self.size > 1 else ''}"]

    def _components(
        self, values: Values, x: Array, places: list[Array], errors: Triangle
    ) -> list[Component]:
        if self.exact:
            offsets = x[list(self.exact)] - values[CENTRE][:, None]
            trend, count = values["population_trend"], len(self.exact)
            places = [at - combine(trend[i], offsets, count) for i, at in enumerate(places)]
        odds = [0.0, *(values["population_log_odds"][k] for k in range(self.size - 1))]
        log_sum = total([Probability(log_odds) for log_odds in odds]).log()
        found = []
        for k in range(self.size):
            deviation = [at - values["population_mean"][k, i] for i, at in enumerate(places)]
            covariance = self._covariance(values, k)
            found.append(component(odds[k] - log_sum, deviation, covariance, errors))
        return found

    def _covariance(self, values: Values, k: int) -> Triangle:
        factor = [
            [values["population_tilt"][k, i * (i - 1) // 2 + j] for j in range(i)]
            + [values["population_sd"][k, i]]
            for i in range(len(self.uncertain))
        ]
        return [
            [add_up([row[i] * other[i] for i in range(len(other))]) for other in factor[: j + 1]]
            for j, row in enumerate(factor)
        ]
