"""Where the true y of outliers comes from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesreg.backend.algebra import Probability, Values, log
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.laws.gaussian import Gaussian
from bayesreg.notation.units import power
from bayesreg.priors.defaults import POSITIVE, Default
from bayesreg.priors.prior import Decisions, Prior

# No Gaussian or heavy-tailed sample has a row this many spreads out: it is a marker or a mistake.
_WILD = 30


@dataclass(frozen=True)
class Background:
    """No outliers: every row follows the relation."""

    parameters: ClassVar[tuple[str, ...]] = ()

    def inlier_share(self, values: Values) -> Probability:
        return Probability()

    def sources(self, values: Values) -> list[tuple[Probability, Gaussian]]:
        """Each with its share of the rows, and its law of true y."""
        return []

    def priors(self, scales: Scales) -> list[Prior]:
        return []

    def start(self, strays: Floats, data: Data, scales: Scales) -> Decisions:
        """Starting values, from the y of the rows that a pilot fit left out."""
        return {}

    def units(self, y: str) -> dict[str, str]:
        return {}

    def notes(self, data: Data, scales: Scales, probability: Callable[[Mask], Floats]) -> list[str]:
        """`probability` gives the chance that each of some rows is an outlier."""
        return []


class GaussianBackground(Background):
    """A share `p_b` of the rows has true y ~ N(`mu_b`, `V_b`), wherever x is (Hogg, Bovy & Lang
    2010, arXiv:1008.4686, section 3)."""

    parameters = "p_b", "mu_b", "V_b"

    def inlier_share(self, values: Values) -> Probability:
        return Probability(log(1 - values["p_b"]))

    def sources(self, values: Values) -> list[tuple[Probability, Gaussian]]:
        return [(Probability(log(values["p_b"])), Gaussian(values["mu_b"], values["V_b"]))]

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

    def notes(self, data: Data, scales: Scales, probability: Callable[[Mask], Floats]) -> list[str]:
        distance = abs(data.y - scales.y_centre) / scales.y_spread * data.detected
        row = distance.argmax()
        # A row that the relation itself reaches, far out in x, leaves the background alone.
        if distance[row] < _WILD or probability(np.arange(len(data)) == row)[row] < 0.5:
            return []
        return [
            f"Row {row + 1} has y = {data.y[row]:g}, {distance[row]:.0f} spreads from the median. "
            "It draws the outliers' background away, so milder outliers may pass as scatter and "
            "bias the relation. If it marks a missing value, remove it and fit again."
        ]
