"""A straight line, or a hyperplane."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesreg.algebra import Array, combine
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.priors.defaults import Default
from bayesreg.priors.prior import Prior

# Student-t priors this many spreads wide, whose heavy tails give way where a spread misleads.
_WIDTH = 5.0
_TAILS = 3.0


class Design(NamedTuple):
    """target ≈ columns @ weights, with columns of order one."""

    columns: NDArray[np.float64]
    names: list[str]
    target: NDArray[np.float64]
    parameters: Callable[[NDArray[np.float64]], dict[str, Any]]
    """From weights to the mean's parameters."""


@dataclass(frozen=True)
class Line:
    """y = intercept + Σ slope[j] (x[j] - pivot[j]).

    Parameters
    ----------
    intercept
        With False, the line passes through y = 0 at the pivot.
    pivot
        The x at which the intercept is quoted: one number, one a predictor, or "median".
    """

    _: KW_ONLY
    intercept: bool = True
    pivot: float | Sequence[float] | Literal["median"] = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.intercept, bool | np.bool_):
            raise ValueError(
                f"intercept must be True or False, not {self.intercept!r}. "
                "To fix its value, use priors={'intercept': value}."
            )
        if isinstance(self.pivot, str) and self.pivot == "median":
            return
        if hasattr(self.pivot, "keys"):
            raise ValueError("pivot goes by position: give a list in the order of the predictors.")
        pivot = np.asarray(self.pivot)
        if pivot.dtype.kind not in "iuf" or pivot.ndim > 1 or not np.isfinite(pivot).all():
            raise ValueError(f"pivot must be finite numbers or 'median', not {self.pivot!r}.")
        object.__setattr__(self, "pivot", tuple(pivot.tolist()) if pivot.ndim else float(pivot))

    @property
    def form(self) -> "Line":
        """This mean without its numbers, which enter a compiled model as inputs."""
        return Line(intercept=self.intercept)

    def pivots(self, scales: Scales) -> NDArray[np.float64]:
        """The pivot of each predictor."""
        if self.pivot == "median":
            return scales.x_centre
        count = len(scales.x_centre)
        if np.shape(self.pivot) not in ((), (count,)):
            raise ValueError(f"pivot has {np.size(self.pivot)} values for {count} predictors.")
        return np.full(count, self.pivot, dtype=float)

    def priors(self, data: Data, scales: Scales) -> list[Prior]:
        """Weak priors on the slopes, and on the line's height in the middle of the data."""
        lever = self.pivots(scales) - scales.x_centre
        unit = scales.y_spread / scales.x_spread
        if not self.intercept:
            unit = np.hypot(scales.y_spread, scales.y_centre) / np.hypot(scales.x_spread, lever)
        coords = {"predictor": data.x_names} if len(lever) > 1 else {}
        width = _as_slope(_WIDTH * unit)
        slope = Default("slope", "StudentT", {"nu": _TAILS, "mu": 0, "sigma": width}, coords=coords)
        if not self.intercept:
            return [slope]
        intercept = Default(
            "intercept",
            "StudentT",
            {"nu": _TAILS, "mu": scales.y_centre, "sigma": _WIDTH * scales.y_spread},
            follows=("slope", _as_slope(lever)),
            remark="at the median x",
        )
        return [slope, intercept]

    def design(self, data: Data, scales: Scales, fixed: Mapping[str, Any]) -> Design:
        """The line as a linear problem in the parameters that are not `fixed`."""
        count = len(data.x_names)
        pivots = self.pivots(scales)
        has_height = self.intercept and "intercept" not in fixed
        origin = scales.x_centre if has_height else pivots
        offsets = data.predictors - origin
        unit = np.hypot(scales.x_spread, scales.x_centre - origin)
        known = np.zeros(count) + fixed.get("slope", 0.0)
        height = scales.y_centre if has_height else fixed.get("intercept", 0.0)
        free = np.arange(0 if "slope" in fixed else count)

        def parameters(weights: NDArray[np.float64]) -> dict[str, Any]:
            slopes = known.copy()
            slopes[free] = weights[free] / unit[free]
            intercept = height + weights[len(free) :].sum() + slopes @ (pivots - origin)
            return {"slope": _as_slope(slopes), "intercept": intercept}

        return Design(
            np.column_stack([(offsets / unit)[:, free], np.ones((len(data), int(has_height)))]),
            [repr(data.x_names[j]) for j in free] + ["the intercept"] * has_height,
            data.y - height - offsets @ known,
            parameters,
        )

    @staticmethod
    def slopes(values: Mapping[str, Array], predictors: int) -> Array:
        """The slopes, indexed by predictor even where there is one."""
        return [values["slope"]] if predictors == 1 else values["slope"]

    def __call__(self, values: Mapping[str, Array], x: Array, predictors: int) -> Array:
        """The line's height at x, whose first axis is the predictor."""
        offsets = x - values["pivot"][:, None]
        rise = combine(self.slopes(values, predictors), offsets, predictors)
        return values["intercept"] + rise if self.intercept else rise


def _as_slope(values: NDArray[np.float64]) -> Any:
    return values[0] if len(values) == 1 else values
