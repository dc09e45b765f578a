"""Means that are linear in their weights: Σ weight[j] column[j](x)."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayesreg.backend.algebra import Array, Values, combine
from bayesreg.backend.arrays import Floats, Positions
from bayesreg.data.data import Data
from bayesreg.data.scales import spreads
from bayesreg.means.mean import Fitted, Form, Mean, Setting, Term
from bayesreg.means.shrinkage import Shrinkage
from bayesreg.notation import latex, units
from bayesreg.priors.defaults import Default
from bayesreg.priors.prior import Decisions, Prior

# Student-t priors this many spreads wide, whose heavy tails give way where a spread misleads.
# Chosen by trial.
WIDTH = 5.0
TAILS = 3.0
# Overlapping bases are not determined one by one, and heavy tails would make that multimodal.
_BASIS_WIDTH = 3.0
# A 68% interval this share of the prior's scale is a third as wide as the prior's own.
_PRIOR_BOUND = 0.7

type Basis = Callable[[Floats], Floats]
"""From x with the predictor on its first axis, to the columns on theirs."""


@dataclass(frozen=True)
class Weighted(Form):
    """The form of a linear term. With one column, its weight is a scalar."""

    name: str
    count: int

    def weights(self, values: Values) -> Array:
        return [values[self.name]] if self.count == 1 else values[self.name]

    def __call__(self, values: Values, table: Values) -> Array:
        return combine(self.weights(values), table[f"basis_{self.name}"], self.count)

    def slope(self, values: Values, table: Values, predictor: int) -> Array | None:
        slopes = table.get(f"slope_{self.name}_{predictor}")
        return None if slopes is None else combine(self.weights(values), slopes, self.count)

    def rotated(self, values: Values, table: Values, axes: Array) -> Array:
        return self(values, {f"basis_{self.name}": table[f"basis_{self.name}"] @ axes})


@dataclass(frozen=True, eq=False)
class LinearTerm(Term):
    is_always_correlated: ClassVar[bool] = False
    """Whether its weights are too correlated to sample one by one, however many they are."""

    name: str
    labels: tuple[str, ...]
    columns: Basis
    _: KW_ONLY
    centre: Floats = field(default_factory=lambda: np.empty(0))
    """Each column's typical value; the prior on the intercept applies there."""
    unit: Floats = field(default_factory=lambda: np.empty(0))
    """A weight that would move y by about its spread."""
    bent: Collection[int] = ()
    """The predictors in which its columns may bend."""
    sloped: Collection[int] = ()
    """Those in which they are straight, all together. They depend on no others."""
    axis: str = ""
    """The name of the weights' axis."""
    is_basis: bool = False
    """Whether its columns may outnumber the rows, or be collinear."""
    shrinkage: Shrinkage | None = None
    has_errors: bool = True
    remarks: tuple[str, ...] = ()
    """What a reader needs beside its weights."""
    pivot: Floats | None = None
    powers: Positions | None = None
    """For a polynomial, the power of each predictor in each reported column."""
    at_pivot: Floats | None = None
    """Where other weights are reported than are sampled, what each adds to the intercept."""

    @property
    def form(self) -> Weighted:
        return Weighted(self.name, len(self.labels))

    @property
    def coords(self) -> dict[str, tuple[str, ...]]:
        return {self.axis: self.labels} if len(self.labels) > 1 else {}

    @property
    def reported(self) -> str:
        """The name of the weights that users quote."""
        return self.name.removesuffix("_base")

    def shaped(self, weights: Floats) -> Any:
        return weights if self.coords else weights[0]

    def tabulate(self, x: Floats, data: Data) -> dict[str, Floats]:
        table = {f"basis_{self.name}": (columns := np.ascontiguousarray(self.columns(x)))}
        for j in (j for j in self.sloped if data.uncertain[j]):
            moved, step = x.copy(), 1 + abs(x[j])
            moved[j] += step
            table[f"slope_{self.name}_{j}"] = (self.columns(moved) - columns) / step
        return table

    def is_straight_in(self, predictors: Collection[int]) -> bool:
        return not set(predictors) & set(self.bent)

    @property
    def is_in_design(self) -> bool:
        """Whether pilot fits find its weights with the others', from a dense design matrix."""
        return True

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

    def latex(self, values: Values, x_names: Sequence[str]) -> tuple[list[str], list[str]]:
        x, count = latex.names(x_names), len(self.labels)
        if self.pivot is None or self.powers is None:
            if self.is_basis:
                return [rf"\sum_{{j=1}}^{{{count}}} {latex.name(self.reported)}_j\,\phi_j({x})"], []
            columns = [f"{latex.name(label)}({x})" for label in self.labels]
        else:
            factors = list(map(latex.about, x_names, self.pivot, strict=True))
            columns = [latex.monomial(factors, row) for row in self.powers]
        pairs = zip(np.atleast_2d(values[self.reported]), columns, strict=True)
        return [rf"{latex.weight(weight, x_names)}\,{column}" for weight, column in pairs], []

    def units(self, y: str, x: Sequence[str]) -> dict[str, Any]:
        powers = self.powers
        return {self.reported: y if powers is None else [units.ratio(y, x, row) for row in powers]}

    def describe(self) -> list[str]:
        if self.pivot is None or self.powers is None or not self.pivot.any():
            return list(self.remarks)
        places = self.pivot[self.powers.any(axis=0)]
        return ["pivot at " + ", ".join(f"{place:.15g}" for place in places)]

    def notes(self, fitted: Fitted) -> list[str]:
        """The weights of a basis get none: only their sum is meant to be determined."""
        prior = fitted.priors[self.name]
        if self.is_basis or not (isinstance(prior, Default) and prior.is_quoted):
            return []
        widths = np.ptp(np.quantile(fitted.values[self.name], [0.16, 0.84], axis=-1), axis=0)
        labels = [f"{self.name}[{label}]" for label in self.labels] if self.coords else [self.name]
        if not (loose := np.array(labels)[np.ravel(widths > _PRIOR_BOUND * prior.scale)].tolist()):
            return []
        return [f"The data say little about {', '.join(loose)}: the interval depends on the prior."]


@dataclass(frozen=True)
class Linear(Mean):
    """The settings that all linear means share."""

    _: KW_ONLY
    intercept: bool = True
    shrinkage: Shrinkage | None = None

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

    def decide(self, setting: Setting, insisted: Decisions) -> Decisions:
        """Its places, and its columns' scalings. Those of a basis are of order one already."""
        data, scales, places = setting.data, setting.scales, insisted or self._place(setting)
        if not (term := self._unscaled(data, places)):
            return places
        at_rows = term.columns(data.predictors[:: scales.step].T)
        if term.is_basis:
            centre, unit = at_rows.mean(axis=1), np.full(len(at_rows), scales.y_reach)
            unit = np.hypot(unit, 0.0 if setting.has_intercept else scales.y_centre)
        else:
            centre, spread = spreads(at_rows.T)
            unit = scales.y_spread / spread
            if not setting.has_intercept:
                unit = np.hypot(scales.y_spread, scales.y_centre) / np.hypot(spread, centre)
        return {**places, "centre": centre, "unit": unit}

    def bind(self, data: Data, decisions: Decisions) -> Sequence[Term]:
        if not (term := self._unscaled(data, decisions)):
            return []
        term = replace(
            term,
            name=self.prefix + term.name,
            centre=decisions["centre"],
            unit=decisions["unit"],
            axis=self.prefix + (term.axis or f"{term.name}_term"),
            is_basis=term.is_basis or self.shrinkage is not None,
            shrinkage=self.shrinkage,
            has_errors=bool(data.has_error.any()),
        )
        return [term]

    def _place(self, setting: Setting) -> Decisions:
        """What its columns take from the data, such as knots."""
        raise NotImplementedError

    def _unscaled(self, data: Data, places: Decisions) -> LinearTerm | None:
        """Its name, labels and columns; None if it has no columns."""
        raise NotImplementedError
