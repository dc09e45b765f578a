"""Means that are linear in their weights: Σ weight[j] column[j](x)."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np

from bayesreg.backend.algebra import Array, combine
from bayesreg.backend.arrays import Floats, Positions
from bayesreg.data.data import Data
from bayesreg.data.scales import spreads
from bayesreg.means.mean import Mean, Setting, Term
from bayesreg.means.shrinkage import Shrinkage
from bayesreg.priors.defaults import Default
from bayesreg.priors.prior import Prior

# Student-t priors this many spreads wide, whose heavy tails give way where a spread misleads.
WIDTH = 5.0
TAILS = 3.0
# Overlapping bases are not determined one by one, and heavy tails would make that multimodal.
_BASIS_WIDTH = 3.0

type Basis = Callable[[Floats], Floats]
"""From x with the predictor on its first axis, to the columns on theirs."""


@dataclass(frozen=True)
class Weighted:
    """The form of a linear term. With one column, its weight is a scalar."""

    name: str
    count: int

    def weights(self, values: Mapping[str, Array]) -> Array:
        return [values[self.name]] if self.count == 1 else values[self.name]

    def __call__(self, values: Mapping[str, Array], table: Mapping[str, Array]) -> Array:
        return combine(self.weights(values), table[f"basis_{self.name}"], self.count)


@dataclass(frozen=True, eq=False)
class LinearTerm(Term):
    name: str
    labels: tuple[str, ...]
    columns: Basis
    centre: Floats
    """Each column's typical value; the prior on the intercept applies there."""
    unit: Floats
    """A weight that would move y by about its spread."""
    _: KW_ONLY
    axis: str
    is_basis: bool = False
    """Whether its columns may outnumber the rows, or be collinear."""
    shrinkage: Shrinkage | None = None
    has_errors: bool = True
    pivot: Floats | None = None
    powers: Positions | None = None
    """For a polynomial, the power of each predictor in each reported column."""

    @property
    def form(self) -> Weighted:
        return Weighted(self.name, len(self.labels))

    @property
    def coords(self) -> dict[str, tuple[str, ...]]:
        return {self.axis: self.labels} if len(self.labels) > 1 else {}

    def shaped(self, weights: Floats) -> Any:
        return weights if self.coords else weights[0]

    def tabulate(self, x: Floats, data: Data) -> dict[str, Floats]:
        return {f"basis_{self.name}": np.ascontiguousarray(self.columns(x))}

    def matrix(self, table: Mapping[str, Any]) -> Floats:
        """Its columns, from what `tabulate` gave."""
        return table[f"basis_{self.name}"]

    def priors(self) -> list[Prior]:
        unit = self.shaped(self.unit)
        if self.shrinkage:
            return self.shrinkage.priors(self.name, self.coords, unit, self.has_errors)
        if self.is_basis:
            arguments = {"mu": 0, "sigma": _BASIS_WIDTH * unit}
            return [Default(self.name, "Normal", arguments, coords=self.coords)]
        arguments = {"nu": TAILS, "mu": 0, "sigma": WIDTH * unit}
        return [Default(self.name, "StudentT", arguments, coords=self.coords)]

    def start(self, weights: Floats) -> dict[str, Any]:
        """The parameters that give these weights."""
        values = {self.name: self.shaped(weights)}
        if self.shrinkage:
            values |= self.shrinkage.start(self.name, self.shaped(weights / self.unit))
        return values


@dataclass(frozen=True)
class Linear(Mean):
    """The settings that all linear means share."""

    _: KW_ONLY
    intercept: bool = True
    shrinkage: Shrinkage | None = field(default=None)

    def __post_init__(self) -> None:
        if not isinstance(self.intercept, bool | np.bool_):
            raise ValueError(
                f"intercept must be True or False, not {self.intercept!r}. "
                "To fix its value, use priors={'intercept': value}."
            )
        if not isinstance(self.shrinkage, Shrinkage | None):
            raise ValueError(f"shrinkage must be such as br.Ridge(), not {self.shrinkage!r}.")

    @property
    def wants_intercept(self) -> bool:
        return bool(self.intercept)

    def with_shrinkage(self, shrinkage: Shrinkage) -> Self:
        other = copy(self)
        object.__setattr__(other, "shrinkage", shrinkage)
        return other

    def _term(
        self,
        setting: Setting,
        name: str,
        labels: tuple[str, ...],
        columns: Basis,
        *,
        kind: type[LinearTerm] = LinearTerm,
        is_basis: bool = False,
        axis: str = "",
        **extras: Any,
    ) -> LinearTerm:
        """Scale the columns to the data. Those of a basis are all of order one already."""
        data, scales = setting.data, setting.scales
        at_rows = columns(data.predictors[:: scales.step].T)
        if is_basis:
            centre, unit = at_rows.mean(axis=1), np.full(len(labels), scales.y_reach)
        else:
            centre, spread = spreads(at_rows.T)
            unit = scales.y_spread / spread
            if not setting.has_intercept:
                unit = np.hypot(scales.y_spread, scales.y_centre) / np.hypot(spread, centre)
        if is_basis and not setting.has_intercept:
            unit = np.hypot(unit, scales.y_centre)
        return kind(
            self.prefix + name,
            labels,
            columns,
            centre,
            unit,
            axis=self.prefix + (axis or f"{name}_term"),
            is_basis=is_basis or self.shrinkage is not None,
            shrinkage=self.shrinkage,
            has_errors=bool(data.has_error.any()),
            **extras,
        )
