"""True x follows a mixture of Gaussians, which is inferred (Kelly 2007, ApJ 665, 1489).

Only uncertain predictors have a population. Its means move linearly with the exact ones, with which
true x may well be correlated; or else as `along_exact` has it.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesreg.backend.algebra import (
    Array,
    Probability,
    Values,
    add_up,
    combine,
    concatenate,
    dot,
    exp,
    total_along,
)
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.priors.defaults import POSITIVE, Default
from bayesreg.priors.prior import Decisions, Prior
from bayesreg.true_x.along_exact import BEND, WIDENING, Ramps
from bayesreg.true_x.assumptions import TrueX
from bayesreg.true_x.components import Component, component
from bayesreg.true_x.covariates import TREND, following
from bayesreg.true_x.errors import XErrors
from bayesreg.true_x.group_means import Groupings, shift, shift_priors, shifts_of_new
from bayesreg.true_x.group_spreads import Stretch, log_stretches, stretch_priors, stretches_of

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
    # How each one's mean moves with the errors that it follows.
    TREND: ("component", "uncertain", "covariate"),
}
CENTRE = "population_centre"
"""The constant that holds those medians."""
OF_OUTLIERS = "outlier_"
"""The prefix of the parameters of a population that outliers have to themselves."""
_NO_RAMPS = Ramps("", ())


@dataclass(frozen=True)
class Population(TrueX):
    exact: tuple[int, ...] = ()
    size: int = 1
    """The number of components."""
    covariates: int = 0
    prefix: str = ""
    groupings: Groupings = ()
    stretches: tuple[Stretch, ...] = ()
    bend: Ramps = _NO_RAMPS
    widening: Ramps = _NO_RAMPS

    has_density = True

    @classmethod
    def of(cls, decisions: Decisions) -> Self:
        predictors = tuple(decisions["uncertain"]), tuple(decisions["exact"])
        covariates = len(decisions.get("covariates", {}).get("columns", ()))
        groupings = tuple((k, len(d["labels"])) for k, d in decisions.get("groups", {}).items())
        of_groups = groupings, stretches_of(decisions.get("groups", {}))
        ramps = Ramps.of(decisions, BEND), Ramps.of(decisions, WIDENING)
        prefix = decisions.get("prefix", "")
        return cls(*predictors, decisions["size"], covariates, prefix, *of_groups, *ramps)

    @property
    def is_mixture(self) -> bool:
        return self.size > 1

    def predictive_values(self, values: Values) -> dict[str, Any]:
        return shifts_of_new(values, self.groupings, len(self.uncertain))

    def extent(self, values: Values, x: Floats, errors: XErrors, reach: float) -> dict[int, Floats]:
        """By predictor, the lowest and the highest true x of each row: `reach` standard deviations
        beyond every component."""
        found, seen = {}, self.component(values, x, errors, None)
        for i, j in enumerate(self.uncertain):
            mean, width = np.atleast_2d(x[j] - seen.deviation[i]), seen.covariance[i][i] ** 0.5
            found[j] = np.array(
                [(mean - reach * width).min(axis=0), (mean + reach * width).max(axis=0)]
            )
        return found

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
            "covariate": tuple(range(self.covariates)),
            "pair": tuple(uncertain[later] + ":" + uncertain[earlier]),
        }
        priors: list[Prior] = []
        for name, axes in AXES.items():
            if all((coords := {self.prefix + axis: labels[axis] for axis in axes}).values()):
                prior = Default(self.prefix + name, "Normal", {}, coords=coords, is_quoted=False)
                if name == "population_sd":
                    prior = replace(prior, family="LogNormal", bounds=POSITIVE)
                priors.append(prior)
        priors += self.bend.priors(labels["uncertain"]) + self.widening.priors(labels["uncertain"])
        priors += shift_priors(self.groupings, len(uncertain))
        return priors + stretch_priors(self.stretches, dict(self.groupings))

    def describe(self, data: Data) -> list[str]:
        by_group = ", shifted by group" * bool(self.groupings)
        return [f"true x from {self.size} Gaussian{'s' * (self.size > 1)}{by_group}"]

    def component(self, values: Values, x: Array, errors: XErrors, at: Array) -> Component:
        """All components at once, on an axis before those of the nodes and the rows. So their
        number changes a loop's length, and not the graph."""
        places, axes = [(x if at is None else at)[j] for j in self.uncertain], 1 + (at is not None)
        if self.groupings:
            places = [
                p - shift(values, self.groupings, i, errors.groups) for i, p in enumerate(places)
            ]
        if self.exact:
            offsets = x[list(self.exact)] - values[CENTRE][:, None]
            trend, count = values[f"{self.prefix}population_trend"], len(self.exact)
            places = [at - combine(trend[i], offsets, count) for i, at in enumerate(places)]
        if self.bend.along:
            places = [at - self.bend.at(values, x, i) for i, at in enumerate(places)]
        first: Any = (slice(None), *[None] * axes) if self.is_mixture else 0

        def column(name: str, i: int) -> Array:
            return values[f"{self.prefix}population_{name}"][:, i][first]

        log_share = odds = 0.0
        if self.covariates:
            places, odds = following(values, errors.covariates, self.covariates, places, first)
        if self.is_mixture:
            later = values["population_log_odds"]
            odds = odds + concatenate(0 * later[:1], later)[first]
            log_share = odds - total_along(Probability(odds)).log()
        factor = [
            [*(column("tilt", i * (i - 1) // 2 + j) for j in range(i)), column("sd", i)]
            for i in range(len(places))
        ]
        means = [column("mean", i) for i in range(len(places))]
        for i in range(len(places)):
            logarithms = log_stretches(values, self.stretches, errors.groups, i)
            logarithms += [self.widening.at(values, x, i)] if self.widening.along else []
            if not logarithms:
                continue
            stretch = exp(add_up(logarithms))
            middle = values["population_mean"][:, i].mean(axis=0)
            means[i] = middle + stretch * (means[i] - middle)
            factor[i] = [stretch * entry for entry in factor[i]]
        covariance = [
            [dot(row[: len(other)], other) for other in factor[: j + 1]]
            for j, row in enumerate(factor)
        ]
        deviation = [at - mean for at, mean in zip(places, means, strict=True)]
        return component(log_share, deviation, covariance, errors.triangle(self.uncertain))
