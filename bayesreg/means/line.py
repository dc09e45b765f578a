"""A straight line, or a hyperplane."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.means.linear import Linear, LinearTerm, Weighted
from bayesreg.means.mean import Setting, as_numbers
from bayesreg.priors.prior import Decisions

type Pivot = float | Sequence[float] | Literal["median"]


def check_pivot(pivot: Any) -> Pivot:
    if hasattr(pivot, "keys"):
        raise ValueError("pivot goes by position: give a list in the order of the predictors.")
    if not isinstance(pivot, str):
        return as_numbers("pivot", pivot)
    if pivot != "median":
        raise ValueError(f"pivot must be numbers or 'median', not {pivot!r}.")
    return "median"


def pivots(pivot: Pivot, setting: Setting) -> Floats:
    """The pivot of each predictor; for an indicator it is the reference level."""
    count, indicators = setting.data.indicates.count(None), setting.data.categories
    if indicators and not setting.has_intercept:
        raise ValueError(
            f"The first level of {next(iter(indicators))!r} is the intercept's, so a mean with "
            "a categorical predictor needs one."
        )
    if pivot != "median" and np.shape(pivot) not in ((), (count,)):
        raise ValueError(f"pivot has {np.size(pivot)} values for {count} predictors.")
    every = np.zeros(len(setting.data.x_names))
    every[:count] = setting.scales.x_centre[:count] if pivot == "median" else pivot
    return every


def offsets(origin: Floats, x: Floats) -> Floats:
    return (x.T - origin).T


class Sloped(Weighted):
    def slope(self, values: Values, table: Values, predictor: int) -> Array:
        return self.weights(values)[predictor]


class LineTerm(LinearTerm):
    @property
    def form(self) -> Sloped:
        return Sloped(self.name, len(self.labels))


@dataclass(frozen=True)
class Line(Linear):
    """y = intercept + Σ slope[j] (x[j] - pivot[j]).

    Parameters
    ----------
    intercept
        With False, the line passes through y = 0 at the pivot.
    pivot
        The x at which the intercept is quoted: one number, one a predictor, or "median".
    shrinkage
        A prior that pulls the slopes towards 0, such as `Ridge()`.
    """

    _: KW_ONLY
    pivot: Pivot = 0.0

    is_straight = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "pivot", check_pivot(self.pivot))

    def _place(self, setting: Setting) -> Decisions:
        return {"pivot": pivots(self.pivot, setting)}

    def _unscaled(self, data: Data, places: Decisions) -> LinearTerm:
        names, pivot = data.x_names, places["pivot"]
        columns, powers = partial(offsets, pivot), np.eye(len(names), dtype=int)
        return LineTerm("slope", names, columns, axis="predictor", pivot=pivot, powers=powers)
