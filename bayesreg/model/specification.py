"""What is assumed about a relation, apart from any data."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np

from bayesreg.means.line import Line
from bayesreg.means.mean import Mean, check_count
from bayesreg.model.compatibility import refuse_conflicts

TrueX = Literal["population", "flat", "perpendicular"]
Tails = Literal["normal", "student"]
MOST_COMPONENTS = 5
POPULATION_NAMES = tuple(
    f"population_{each}" for each in ("mean", "sd", "tilt", "log_odds", "trend", "centre")
)


@dataclass(frozen=True)
class Specification:
    """The settings of a `Regression`, which documents them, checked against each other."""

    mean: Mean = field(default_factory=Line)
    _: KW_ONLY
    scatter: bool | Literal["log"] = True
    tails: Tails = "normal"
    outliers: bool = False
    true_x: TrueX = "population"
    components: int | None = None
    priors: Mapping[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.mean, Mean):
            raise ValueError(f"mean must be a mean function such as br.Line(), not {self.mean!r}.")
        for name, parameter in (("scatter", "scatter"), ("outliers", "p_b")):
            value, is_scatter = getattr(self, name), name == "scatter"
            if not (isinstance(value, bool | np.bool_) or (is_scatter and str(value) == "log")):
                choices = "True, False or 'log'" if is_scatter else "True or False"
                raise ValueError(
                    f"{name} must be {choices}, not {value!r}. "
                    f"To fix a value, use priors={{'{parameter}': value}}."
                )
        for name, kind in (("true_x", TrueX), ("tails", Tails)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise ValueError(f"{name} must be one of {get_args(kind)}, not {value!r}.")
        refuse_conflicts(self)
        if self.components is not None:
            if self.true_x != "population":
                raise ValueError(f"components needs true_x='population', not {self.true_x!r}.")
            check_count("components", self.components, 1, MOST_COMPONENTS)
        if self.priors is not None:
            if not isinstance(self.priors, Mapping):
                raise ValueError(f"priors must be a dict by parameter's name, not {self.priors!r}.")
            object.__setattr__(self, "priors", dict(self.priors))
            scatter = self.priors.get("scatter")
            if isinstance(scatter, Real) and scatter == 0:
                raise ValueError("To fit with no scatter, use scatter=False and give it no prior.")
