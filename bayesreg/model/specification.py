"""What is assumed about a relation, apart from any data."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from typing import Any, Literal, Self, get_args

import numpy as np

from bayesreg.data.data import Data
from bayesreg.means.line import Line
from bayesreg.means.mean import Mean, check_count
from bayesreg.model.compatibility import refuse_conflicts
from bayesreg.noise.background import Background, GaussianBackground
from bayesreg.noise.families import FAMILIES, Family, implied_by
from bayesreg.noise.log_scatter import LogScatter, StudentLogScatter
from bayesreg.noise.scatter import NormalScatter, ScatterLaw
from bayesreg.noise.shared_errors import SYSTEMATIC, WEIGHTS
from bayesreg.noise.student_scatter import StudentScatter
from bayesreg.noise.varying_scatter import Scatter
from bayesreg.priors.prior import Decisions
from bayesreg.true_x.assumptions import AlongTheLine, TrueX
from bayesreg.true_x.population import AXES, CENTRE, MOST_COMPONENTS, Population

TrueXName = Literal["population", "flat", "perpendicular"]
_SCATTERS: dict[str, ScatterLaw] = {"normal": NormalScatter(), "student": StudentScatter()}
# The names of the PyMC model's observed variable and of its axes.
_AXES = "y", "row", "chain", "draw", "predictor", *(axis for axes in AXES.values() for axis in axes)
_ADAPTED = (
    "scatter_trend", "wild_share", "wild_mean", "wild_variance", "bound_level", "bound_slope",
    "bound_share", "bound_sd",
)  # fmt: skip


@dataclass(frozen=True)
class Specification:
    """The settings of a `Regression`, which documents them, checked against each other."""

    mean: Mean = field(default_factory=Line)
    _: KW_ONLY
    response: Literal["measured", "counts", "binary"] | None = None
    scatter: bool | Literal["log"] | Scatter = True
    tails: Literal["normal", "student"] = "normal"
    outliers: bool = False
    error_scale: bool = False
    true_x: TrueXName = "population"
    components: int | None = None
    priors: Mapping[str, Any] | None = field(default=None, hash=False)
    adapt: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.mean, Mean):
            raise ValueError(f"mean must be a mean function such as br.Line(), not {self.mean!r}.")
        for name, parameter in (
            ("scatter", "scatter"),
            ("outliers", "p_b"),
            ("error_scale", "error_scale"),
        ):
            value, is_scatter = getattr(self, name), name == "scatter"
            is_kind = is_scatter and (isinstance(value, Scatter) or str(value) == "log")
            if not (isinstance(value, bool | np.bool_) or is_kind):
                choices = "True, False, 'log' or br.Scatter(...)" if is_scatter else "True or False"
                raise ValueError(
                    f"{name} must be {choices}, not {value!r}. "
                    f"To fix a value, use priors={{'{parameter}': value}}."
                )
        for name, known in (("true_x", get_args(TrueXName)), ("tails", tuple(_SCATTERS))):
            if (value := getattr(self, name)) not in known:
                raise ValueError(f"{name} must be one of {known}, not {value!r}.")
        if self.response not in (None, *FAMILIES):
            raise ValueError(f"response must be one of {tuple(FAMILIES)}, not {self.response!r}.")
        if not isinstance(self.adapt, bool | np.bool_):
            raise ValueError(f"adapt must be True or False, not {self.adapt!r}.")
        refuse_conflicts(self)
        if self.components is not None:
            if self.true_x != "population":
                raise ValueError(f"components needs true_x='population', not {self.true_x!r}.")
            check_count("components", self.components, 1, MOST_COMPONENTS)
        if self.priors is not None:
            if not isinstance(self.priors, Mapping):
                raise ValueError(f"priors must be a dict by parameter's name, not {self.priors!r}.")
            object.__setattr__(self, "priors", dict(self.priors))
            if self.population_priors and not self.components:
                raise ValueError("priors on the population need its number of components= too.")
            scatter = self.priors.get("scatter") if self.scatter_part.parameters else None
            if isinstance(scatter, Real) and scatter == 0:
                raise ValueError("To fit with no scatter, use scatter=False and give it no prior.")

    def for_data(self, data: Data) -> Self:
        """With the response that the data imply, and with no scatter that they could not show."""
        response: Any = self.response or implied_by(data)
        if response == "measured":
            return self
        is_idle = not (FAMILIES[response].shows_scatter(data) or "scatter" in (self.priors or {}))
        return replace(
            self,
            response=response,
            scatter=False if is_idle and self.scatter is True else self.scatter,
        )

    @property
    def adapts_noise(self) -> bool:
        """Whether the errors in y, the scatter and the outliers are adapted. Those of counts are
        not, as a pilot fit shows them only roughly."""
        return self.adapt and not self.family.is_discrete

    @property
    def family(self) -> Family:
        return FAMILIES[self.response or "measured"]

    @property
    def extension(self) -> Any:
        """What a user adds to the PyMC model in one fit."""
        return None

    @property
    def scatter_part(self) -> ScatterLaw:
        if self.scatter == "log":
            return StudentLogScatter() if self.tails == "student" else LogScatter()
        return _SCATTERS[self.tails] if self.scatter else ScatterLaw()

    def background_part(self, decisions: Decisions) -> Background:
        if not self.outliers:
            return Background()
        return GaussianBackground("follows" in decisions, "wild" in decisions)

    def has_population(self, data: Data) -> bool:
        return self.true_x == "population" and bool(data.uncertain.any())

    def true_x_part(self, decisions: Decisions) -> TrueX:
        """There are `decisions` only where there is a population."""
        if decisions:
            return Population.of(decisions)
        return AlongTheLine() if self.true_x == "perpendicular" else TrueX()

    @property
    def population_priors(self) -> dict[str, Any]:
        chosen = {name for part in self.mean.parts for name in part.chosen_names}
        return {k: v for k, v in (self.priors or {}).items() if k in AXES and k not in chosen}

    @property
    def quoted_priors(self) -> dict[str, Any]:
        return {k: v for k, v in (self.priors or {}).items() if k not in self.population_priors}

    def reserved_names(self, data: Data) -> tuple[str, ...]:
        """Those that a curve's parameter cannot have inside the model."""
        of_population = (*AXES, CENTRE) if self.has_population(data) else ()
        return (
            *_AXES,
            *of_population,
            *(WEIGHTS, SYSTEMATIC) * data.shares_errors,
            *_ADAPTED * bool(self.adapt),
        )
