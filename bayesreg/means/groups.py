"""Offsets and slopes that differ between groups of rows, and are pooled towards 0."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesreg.backend.algebra import Array, Values, pick
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.means.linear import LinearTerm
from bayesreg.means.mean import Form, Mean, Setting, Term
from bayesreg.notation import latex, units
from bayesreg.priors.defaults import POSITIVE, Default, HierarchicalScale, proportional
from bayesreg.priors.prior import Decisions, Prior

MOST_WEIGHTS, MOST_NUMBERS = 1000, 100_000_000
NEW = "(a new group)"
"""A label that no fitted group has."""


@dataclass(frozen=True)
class Grouped(Form):
    """The form of one effect: each row's own weight, times its lever."""

    name: str
    predictor: int | None
    """That of a slope."""

    def __call__(self, values: Values, table: Values) -> Array:
        return self._weight(values, table) * table[f"lever_{self.name}"]

    def slope(self, values: Values, table: Values, predictor: int) -> Array | None:
        return self._weight(values, table) if predictor == self.predictor else None

    def _weight(self, values: Values, table: Values) -> Array:
        weight = pick(values[self.name], table["group"])
        if "group_is_new" not in table:
            return weight
        # Nodes in x are placed without draws, and so for a new group's mean effect of 0.
        new = table["group_is_new"] * values.get(f"{self.name}_of_new", 0.0)
        return table["group_is_known"] * weight + new


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupTerm(LinearTerm):
    """Its `columns` give the one lever that all groups share. Rows with no label get no effect."""

    predictor: int | None
    origin: float
    """The x about which a slope turns."""
    position: int
    """Among the effects, which gives each its own random numbers."""

    @property
    def form(self) -> Any:
        return Grouped(self.name, self.predictor)

    @property
    def spread_name(self) -> str:
        return f"{self.name}_sd"

    def tabulate(self, x: Floats, data: Data) -> dict[str, Any]:
        codes = np.full(len(data), -1)
        if data.group is not None:
            codes = pd.Index(self.labels, dtype=object).get_indexer(data.group)
        table = {"group": codes.clip(0)}
        if (codes < 0).any():
            table["group_is_known"] = 1.0 * (codes >= 0)
            table["group_is_new"] = 1.0 * (codes < 0) * (data.group is not None)
        table = {name: np.broadcast_to(column, x.shape[1:]) for name, column in table.items()}
        return table | {f"lever_{self.name}": self.columns(x)}

    def matrix(self, table: Mapping[str, Any]) -> Floats:
        is_member = np.arange(len(self.labels))[:, None] == table["group"]
        return is_member * table[f"lever_{self.name}"]

    def priors(self) -> list[Prior]:
        unit, name = self.unit[0], self.spread_name
        scale = HierarchicalScale(proportional, (name,), {"factor": 1 / unit}, f"Normal(0, {name})")
        options: dict[str, Any] = {"coords": self.coords, "hierarchy": scale}
        spread = Default(name, "HalfStudentT", {"nu": 3.0, "sigma": unit}, bounds=POSITIVE)
        arguments = {"mu": 0.0, "sigma": unit}
        return [spread, Default(self.name, "Normal", arguments, is_listed_last=True, **options)]

    def start(self, weights: Floats) -> dict[str, Any]:
        return {self.name: weights, self.spread_name: max(weights.std(), 0.01 * self.unit[0])}

    def predictive_values(self, values: Values) -> dict[str, Floats]:
        """The effect of a new group, from evenly spread normal noise."""
        spread = values[self.spread_name]
        even = ndtri((np.arange(len(spread)) + 0.5) / len(spread))
        noise = np.random.default_rng(self.position).permutation(even)
        return {f"{self.name}_of_new": noise * spread}

    def latex(self, values: Values, x_names: Sequence[str]) -> tuple[list[str], list[str]]:
        j = self.predictor
        spread = latex.equation(latex.name(self.spread_name), values[self.spread_name])
        lever = "" if j is None else rf"\,{latex.about(x_names[j], self.origin)}"
        return [f"{latex.name(self.name)}_g{lever}"], [spread]

    def units(self, y: str, x: Sequence[str]) -> dict[str, Any]:
        unit = units.ratio(y, x, [j == self.predictor for j in range(len(x))])
        return {self.name: unit, self.spread_name: unit}


def _lever(predictor: int | None, centre: float, x: Floats) -> Floats:
    return np.ones(x.shape[1:]) if predictor is None else x[predictor] - centre


@dataclass(frozen=True)
class Groups(Mean):
    """y = intercept + group_offset[g] + group_slope[g] (x - median x), for the row's group g.

    Each effect is Normal(0, its `_sd`), which is inferred, so a small group borrows from the rest
    (Gelman & Hill 2006, chapter 12). Add it to the mean that the groups share: `Line() + Groups()`.

    Parameters
    ----------
    slopes
        True for a slope along every numeric predictor, or the names of some.
    """

    slopes: bool | Sequence[str] = field(default=False, hash=False)
    _: KW_ONLY
    intercept: bool = True

    is_straight = True

    def __post_init__(self) -> None:
        if isinstance(self.slopes, str):
            object.__setattr__(self, "slopes", (self.slopes,))
        if not isinstance(self.slopes, bool | Sequence) or self.intercept not in (True, False):
            raise ValueError("slopes must be True, False or names, and intercept True or False.")

    @property
    def wants_intercept(self) -> bool:
        return bool(self.intercept)

    def decide(self, setting: Setting, insisted: Decisions) -> Decisions:
        data, scales = setting.data, setting.scales
        if data.group is None:
            raise ValueError("Groups needs each row's group: give Data(..., group=labels).")
        numeric = data.x_names[: data.indicates.count(None)]
        names = numeric if self.slopes is True else self.slopes or ()
        if not set(names) <= set(numeric):
            raise ValueError(f"slopes must be among {list(numeric)}, not {self.slopes!r}.")
        labels = tuple(sorted(set(data.group), key=lambda label: (len(label), label)))
        if len(labels) < 2:
            raise ValueError(f"Groups needs two groups or more, but all rows are in {labels[0]!r}.")
        count = len(labels) * (1 + len(names))
        if count > MOST_WEIGHTS or count * len(data) > MOST_NUMBERS:
            raise ValueError(
                f"Groups takes {MOST_WEIGHTS:,} offsets and slopes, and {MOST_NUMBERS:.0e} of them "
                f"times rows, but these {len(data):,} rows need {count:,}."
            )
        offset = {"predictor": None, "origin": 0.0, "unit": scales.y_spread}
        effects: dict[str, Any] = {"group_offset": offset}
        for name, j in ((name, numeric.index(name)) for name in names):
            unit = scales.y_spread / scales.x_spread[j]
            origin = insisted.get("origin", scales.x_centre)[j]
            effect = "group_slope" + (f"_{name}" if len(numeric) > 1 else "")
            effects[effect] = {"predictor": j, "origin": origin, "unit": unit}
        return {"labels": labels, "effects": effects}

    def bind(self, data: Data, decisions: Decisions) -> Sequence[Term]:
        labels = tuple(decisions["labels"])
        return [
            GroupTerm(
                self.prefix + name,
                labels,
                partial(_lever, effect["predictor"], effect["origin"]),
                centre=np.zeros(len(labels)),
                unit=np.full(len(labels), effect["unit"]),
                axis="group",
                is_basis=True,
                predictor=effect["predictor"],
                origin=effect["origin"],
                position=position,
            )
            for position, (name, effect) in enumerate(decisions["effects"].items())
        ]
