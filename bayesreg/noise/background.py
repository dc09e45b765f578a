"""Where the true y of outliers comes from."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from bayesreg.backend.algebra import Probability, Values, log
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.laws.gaussian import Gaussian
from bayesreg.notation.units import power
from bayesreg.priors.defaults import POSITIVE, Default
from bayesreg.priors.prior import Decisions, Prior


class Outlying(NamedTuple):
    """One source of outliers."""

    share: Probability
    true_y: Gaussian
    follows: bool
    """Whether it moves with the relation."""


@dataclass(frozen=True)
class Background:
    """No outliers: every row follows the relation."""

    parameters: ClassVar[tuple[str, ...]] = ()

    def inlier_share(self, values: Values) -> Probability:
        return Probability()

    def sources(self, values: Values, inliers: Gaussian) -> list[Outlying]:
        """`inliers` is the law of true y about the relation."""
        return []

    def priors(self, scales: Scales) -> list[Prior]:
        return []

    def start(self, strays: Floats, data: Data, scales: Scales) -> Decisions:
        """Starting values, from the y of the rows that a pilot fit left out."""
        return {}

    def units(self, y: str) -> dict[str, str]:
        return {}

    def describe(self) -> list[str]:
        """How it departs from the textbook's."""
        return []


@dataclass(frozen=True)
class GaussianBackground(Background):
    """A share `p_b` of the rows has true y ~ N(`mu_b`, `V_b`), wherever x is (Hogg, Bovy & Lang
    2010, arXiv:1008.4686, section 3)."""

    follows: bool = False
    """Whether that is instead added to the y that such a row would have had."""
    has_wild: bool = False
    """Whether a fixed part of that share is spread far wider, by the constants `wild_*`."""

    parameters = "p_b", "mu_b", "V_b"

    def inlier_share(self, values: Values) -> Probability:
        return Probability(log(1 - values["p_b"]))

    def sources(self, values: Values, inliers: Gaussian) -> list[Outlying]:
        share, true_y = values["p_b"], Gaussian(values["mu_b"], values["V_b"])
        if self.follows:
            true_y = Gaussian(inliers.mean + true_y.mean, inliers.variance + true_y.variance)
        if not self.has_wild:
            return [Outlying(Probability(log(share)), true_y, self.follows)]
        part, wild = values["wild_share"], Gaussian(values["wild_mean"], values["wild_variance"])
        return [
            Outlying(Probability(log(share * (1 - part))), true_y, self.follows),
            Outlying(Probability(log(share * part)), wild, False),
        ]

    def priors(self, scales: Scales) -> list[Prior]:
        variance = {"mu": np.log(2 * scales.y_reach**2), "sigma": 2.0}
        return [
            Default("p_b", "Beta", {"alpha": 1.0, "beta": 4.0}, bounds=(0.0, 1.0)),
            Default("mu_b", "Normal", {"mu": scales.y_centre, "sigma": 2 * scales.y_reach}),
            Default("V_b", "LogNormal", variance, bounds=POSITIVE, spans_decades=True),
        ]

    def start(self, strays: Floats, data: Data, scales: Scales) -> Decisions:
        mean = strays.mean() if len(strays) else scales.y_centre
        return {
            "p_b": (len(strays) + 0.5) / (len(data) + 5),
            "mu_b": mean,
            "V_b": (np.sum((strays - mean) ** 2) + scales.y_reach**2) / (len(strays) + 1),
        }

    def units(self, y: str) -> dict[str, str]:
        return {"mu_b": y, "V_b": power(y, 2)}

    def describe(self) -> list[str]:
        texts = ["outliers lie about the relation, so mu_b and V_b describe their offsets from it"]
        return texts * self.follows + ["wild values have a background of their own"] * self.has_wild
