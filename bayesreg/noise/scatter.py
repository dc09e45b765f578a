"""How true y scatters about the relation: not at all, or normally. Other laws subclass these."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales, locating
from bayesreg.laws.conditional import Conditional
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.skewed import Skewed
from bayesreg.noise.responses import Response
from bayesreg.notation import latex
from bayesreg.priors.defaults import POSITIVE, Default
from bayesreg.priors.prior import Decisions, Prior

# The rate of `SoftLog` that gave the most effective draws in trials, with and without real scatter.
_SOFTLOG_RATE = 0.3


@dataclass(frozen=True)
class ScatterLaw:
    """No scatter. A scatter holds no data, so it also identifies compiled code."""

    parameters: ClassVar[tuple[str, ...]] = ()
    description: ClassVar[tuple[str, ...]] = ()
    is_gaussian: ClassVar[bool] = True
    is_additive: ClassVar[bool] = True
    """Whether it adds to the relation's height, so that errors in x can be projected on y."""
    has_heavy_tails: ClassVar[bool] = False
    """Whether the starting points must allow for rows far from the relation."""
    fixed_nodes: ClassVar[int] = 1
    """How many laws it sums for each row."""
    ample_nodes: ClassVar[int] = 0
    """Or, where the plan chooses their number, the most that it could need."""

    def width(self, values: Values) -> Array:
        return 0.0

    def width_in_y(self, values: Values, height: Array) -> Array:
        return self.width(values)

    def gaussian_variance(self, values: Values) -> Array:
        """The part that is Gaussian, and so simply adds to the errors' variance."""
        return self.width(values) ** 2

    def convolve(self, values: Values, law: Gaussian | Skewed) -> Conditional:
        """Add the rest of it to `law`, which holds that part."""
        return law

    def about(self, values: Values, height: Array, response: Response, rule: Any) -> Conditional:
        """The law of the measured y at an exact x. `rule` holds the nodes that the plan chose."""
        error = response.gaussian
        law = Gaussian(height + error.mean, error.variance + self.gaussian_variance(values))
        return response.convolve(law, partial(self.convolve, values))

    def perturb(self, values: Values, height: Floats, normal: Floats) -> Floats:
        """True y, from standard normal noise."""
        return height + self.width(values) * normal

    def check(self, data: Data) -> None:
        """Refuse rows that it cannot describe."""
        RowLabels(data.index).refuse(
            data.detected & ~data.has_error,
            "With scatter=False each detection needs an error bar, but y_err is 0 or not given "
            "in {row}. Give y_err, or use scatter=True.",
        )

    def check_fixed_shrinkage(self, data: Data) -> None:
        """Refuse data that have no sum of squares for a penalty of given strength to add to."""

    def rough_variance(self, data: Data) -> Floats | float:
        """What a pilot fit must add to each row's variance, where that differs between rows."""
        return 0.0

    def decide(self, data: Data, scales: Scales, variance: Floats) -> Decisions:
        """`variance` is roughly that of each row's measurement."""
        return {}

    def priors(self, scales: Scales, decisions: Decisions) -> list[Prior]:
        return []

    def start(self, decisions: Decisions, excess: float, fitted: Floats, data: Data) -> Decisions:
        """Starting values, from a pilot's `fitted` y and the spread that its errors leave over."""
        return {}

    def units(self, y: str) -> dict[str, str]:
        return {}

    def latex(self, values: Values) -> list[str]:
        return []


class NormalScatter(ScatterLaw):
    """True y = mean + `scatter` × a standard normal."""

    parameters: ClassVar[tuple[str, ...]] = ("scatter",)

    def width(self, values: Values) -> Array:
        return values["scatter"]

    def check(self, data: Data) -> None:
        pass

    def decide(self, data: Data, scales: Scales, variance: Floats) -> Decisions:
        """With no real scatter, each row holds the information (unit² / variance)² / 2 on
        (scatter / unit)². `least` is the root of the standard error of scatter² that follows, and
        `share` is that standard error over the errors' typical variance."""
        used = locating(data)
        weights = 1.0 if data.multiplicity is None else data.multiplicity[used]
        unit = self.width_in_y({"scatter": self._unit(scales)}, data.y[used])
        information = np.maximum((unit**2 / variance[used]) ** 2, 1e-100)
        whole = np.sum(weights * information)
        rows = whole**2 / np.sum(weights * information**2)
        return {"least": float(2 / whole) ** 0.25 * self._unit(scales), "share": (2 / rows) ** 0.5}

    def priors(self, scales: Scales, decisions: Decisions) -> list[Prior]:
        share, arguments = decisions["share"], {"nu": 3.0, "sigma": 2 * scales.y_spread}
        knee = decisions["least"] / share**0.5, _SOFTLOG_RATE * share
        return [Default("scatter", "HalfStudentT", arguments, knee=knee, bounds=POSITIVE)]

    def start(self, decisions: Decisions, excess: float, fitted: Floats, data: Data) -> Decisions:
        return {"scatter": max(excess, decisions["least"])}

    def units(self, y: str) -> dict[str, str]:
        return {"scatter": y}

    def latex(self, values: Values) -> list[str]:
        return [latex.equation(r"\sigma_\mathrm{int}", values["scatter"])]

    def _unit(self, scales: Scales) -> float:
        """A scatter of about the size of y's spread."""
        return scales.y_spread
