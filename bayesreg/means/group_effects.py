"""One effect that differs between groups: an offset, or a slope along one predictor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse
from scipy.special import ndtri

from bayesreg.backend.algebra import Array, Values, add_up, pick
from bayesreg.backend.arrays import Floats, Positions
from bayesreg.data.data import Data
from bayesreg.data.groups import codes_of, labels_by
from bayesreg.means.linear import WIDTH, LinearTerm
from bayesreg.means.mean import Form
from bayesreg.notation import latex, units
from bayesreg.priors.defaults import POSITIVE, Default, HierarchicalScale, proportional
from bayesreg.priors.derived import Derived
from bayesreg.priors.prior import Decisions, Prior

FEW_GROUPS = 50
"""Up to this many pooled groups have columns in the design matrix. With more, their spread is
well determined, and each group's effect can be sampled given the shared parameters."""
_SHAPE = 2.0  # Of the LKJ prior on the effects' correlations.
_UNPOOLED_WIDTH = 10 * WIDTH  # In spreads. Its tails are Gaussian, so it has to be wide.


def group_table(data: Data, grouping: str, labels: Sequence[str], by: Sequence[str]) -> Values:
    """What `of_group` reads. Rows with no label are neither known nor new."""
    codes = codes_of(data, labels, by)
    table = {f"in_{grouping}": codes.clip(0)}
    if (codes < 0).any():
        table[f"is_known_{grouping}"] = 1.0 * (codes >= 0)
        table[f"is_new_{grouping}"] = 1.0 * (codes < 0) * (labels_by(data, by) is not None)
    return table


def of_group(values: Values, name: str, table: Values, grouping: str) -> Array:
    """Each row's own element of the parameter `name`."""
    weight = pick(values[name], table[f"in_{grouping}"])
    if f"is_new_{grouping}" not in table:
        return weight
    # Nodes in x are placed without draws, and so for a new group's mean effect of 0.
    new = table[f"is_new_{grouping}"] * values.get(f"{name}_of_new", 0.0)
    return table[f"is_known_{grouping}"] * weight + new


def even_noise(count: int, seed: int) -> Floats:
    """Evenly spread standard normal values, in a random order."""
    return np.random.default_rng(seed).permutation(ndtri((np.arange(count) + 0.5) / count))


@dataclass(frozen=True)
class Grouped(Form):
    """The form of one effect: each row's own weight, times its lever."""

    name: str
    grouping: str
    predictor: int | None
    """That of a slope."""

    def __call__(self, values: Values, table: Values) -> Array:
        return of_group(values, self.name, table, self.grouping) * table[f"lever_{self.name}"]

    def slope(self, values: Values, table: Values, predictor: int) -> Array | None:
        is_own = predictor == self.predictor
        return of_group(values, self.name, table, self.grouping) if is_own else None


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupTerm(LinearTerm):
    """Each group's effect is free. Its `columns` give the one lever that all groups share."""

    grouping: str
    by: tuple[str, ...]
    """The columns of labels; none for the data's first."""
    predictor: int | None
    origin: float
    """The x about which a slope turns."""
    position: int
    """Among the effects, which gives each its own random numbers."""
    sums_to_zero: bool = False
    """Whether the mean over the groups is left to the part of the mean that they share."""

    @property
    def form(self) -> Any:
        return Grouped(self.reported, self.grouping, self.predictor)

    @property
    def group_labels(self) -> tuple[str, ...]:
        return self.labels

    def tabulate(self, x: Floats, data: Data) -> dict[str, Any]:
        table = group_table(data, self.grouping, self.labels, self.by)
        table = {name: np.broadcast_to(column, x.shape[1:]) for name, column in table.items()}
        return table | {f"lever_{self.reported}": self.columns(x)}

    def sparse_matrix(self, table: Mapping[str, Any]) -> Any:
        """As (row, group)."""
        codes, lever = table[f"in_{self.grouping}"], table[f"lever_{self.reported}"]
        shape = len(codes), len(self.labels)
        return scipy.sparse.csr_array((lever, codes, np.arange(len(codes) + 1)), shape)

    def matrix(self, table: Mapping[str, Any]) -> Floats:
        columns = self.sparse_matrix(table).T.toarray()
        return columns - columns.mean(axis=0) * self.sums_to_zero

    def priors(self) -> list[Prior]:
        options: dict[str, Any] = {"coords": self.coords, "is_listed_last": True}
        arguments = {"mu": 0.0, "sigma": _UNPOOLED_WIDTH * self.unit[0]}
        free = Default(self.name, "Normal", arguments, is_quoted=not self.sums_to_zero, **options)
        text = f"{free.describe((0,))}, less their mean"
        centred = Derived(self.reported, _less_mean, (self.name,), {}, text, **options)
        return [free, centred] if self.sums_to_zero else [free]

    def start(self, weights: Floats) -> dict[str, Any]:
        return {self.name: weights, self.reported: weights - weights.mean() * self.sums_to_zero}

    def predictive_values(self, values: Values) -> dict[str, Floats]:
        """A new group is as one of those fitted."""
        effects = values[self.reported]
        picks = _evenly(*effects.shape)
        return {f"{self.reported}_of_new": effects[picks, np.arange(len(picks))]}

    def latex(self, values: Values, x_names: Sequence[str]) -> tuple[list[str], list[str]]:
        j = self.predictor
        lever = "" if j is None else rf"\,{latex.about(x_names[j], self.origin)}"
        return [f"{latex.name(self.reported)}_g{lever}"], []

    def units(self, y: str, x: Sequence[str]) -> dict[str, Any]:
        unit = units.ratio(y, x, [j == self.predictor for j in range(len(x))])
        return {self.reported: unit, f"{self.reported}_sd": unit}


def _evenly(groups: int, draws: int) -> Positions:
    """A group for each draw."""
    return np.random.default_rng(0).permutation(draws) % groups


def _less_mean(numbers: Values, effects: Array) -> Array:
    return effects - effects.mean()


def partial_name(first: str, second: str) -> str:
    """That of the correlation of two effects, given those before the first."""
    return f"{second}_correlation" + f"_with_{first}" * (not first.endswith("_offset"))


@dataclass(frozen=True)
class Conditioned:
    """The Gaussian law of the last of the `effects`, given the others. Their correlations are a
    C-vine of partial ones (Lewandowski, Kurowicka & Joe 2009, J. Multivar. Anal. 100, 1989), from
    which the Cholesky factor is Lⱼₖ = ρₖⱼ Π √(1 - ρᵢⱼ²), over i < k."""

    effects: tuple[str, ...]
    has_trend: bool = False
    """Whether the first one's mean follows the groups' `levers`."""

    @property
    def inputs(self) -> tuple[str, ...]:
        names = self.effects
        pairs = [
            partial_name(first, second) for j, second in enumerate(names) for first in names[:j]
        ]
        trend = [trend_name(names[0])] * self.has_trend
        return *(f"{name}_sd" for name in names), *pairs, *names[:-1], *trend

    def moments(self, values: Values, first_mean: Array = 0.0) -> tuple[Array, Array]:
        white: list[Array] = []
        for j, name in enumerate(self.effects):
            sd, terms = values[f"{name}_sd"], [first_mean] * (self.has_trend and not j)
            for first, innovation in zip(self.effects[:j], white, strict=True):
                rho = values[partial_name(first, name)]
                terms.append(sd * rho * innovation)
                sd = sd * (1 - rho**2) ** 0.5
            if name != self.effects[-1]:
                white.append((values[name] - add_up(terms)) / sd)
        return add_up(terms), sd

    def __call__(self, numbers: Values, *inputs: Array) -> Array:
        return numbers["factor"] * self.moments(dict(zip(self.inputs, inputs, strict=True)))[1]

    def location(self, numbers: Values, *inputs: Array) -> Array:
        mean = (numbers["levers"] * inputs[-1]).sum(axis=-1) if self.has_trend else 0.0
        return self.moments(dict(zip(self.inputs, inputs, strict=True)), mean)[0]


def trend_name(offset: str) -> str:
    return f"{offset}_trend"


def _from_unit_interval(numbers: Values, share: Array) -> Array:
    return 2 * share - 1


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledTerm(GroupTerm):
    """The groups' effects are Gaussian about 0, with a spread that is inferred."""

    family: tuple[str, ...]
    """The effects with which it is correlated, and itself, in their order."""
    estimates: Mapping[str, Any] = field(default_factory=dict)
    trend: Decisions = field(default_factory=dict)
    """Where the family's offsets follow x: `along` which predictors, with their `names`; and the
    `levers`, as (group, predictor)."""

    @property
    def spread_name(self) -> str:
        return f"{self.name}_sd"

    @property
    def is_in_design(self) -> bool:
        return len(self.labels) <= FEW_GROUPS

    @property
    def known_values(self) -> Mapping[str, Any]:
        return self.estimates or self.start(np.zeros(len(self.labels)))

    def estimated(self, weights: Floats, spread: float) -> Self:
        return replace(self, estimates=self.start(weights) | {self.spread_name: spread})

    @property
    def _earlier(self) -> tuple[str, ...]:
        return self.family[: self.family.index(self.name)]

    @property
    def _law(self) -> Conditioned:
        return Conditioned((*self._earlier, self.name), bool(self.trend))

    @property
    def _trend_prior(self) -> Prior:
        arguments = {"mu": 0.0, "sigma": WIDTH * self.unit[0] / self.trend["levers"].std(axis=0)}
        coords = {f"{self.name}_along": tuple(self.trend["names"])}
        return Default(trend_name(self.name), "Normal", arguments, coords=coords)

    def priors(self) -> list[Prior]:
        unit, name = self.unit[0], self.spread_name
        priors: list[Prior] = [
            Default(name, "HalfStudentT", {"nu": 3.0, "sigma": unit}, bounds=POSITIVE)
        ]
        scale = HierarchicalScale(proportional, (name,), {"factor": 1 / unit}, f"Normal(0, {name})")
        for k, first in enumerate(self._earlier):
            title, shape = partial_name(first, self.name), _SHAPE + (len(self.family) - 2 - k) / 2
            arguments, text = {"alpha": shape, "beta": shape}, f"from LKJ({_SHAPE:g})"
            priors.append(Default(f"{title}_base", "Beta", arguments, is_quoted=False))
            base = (f"{title}_base",)
            priors.append(Derived(title, _from_unit_interval, base, {}, text, bounds=(-1.0, 1.0)))
        if self._earlier or self.trend:
            law = self._law
            scale = scale._replace(recipe=law, inputs=law.inputs, location=law.location)
        if self.trend:
            scale = scale._replace(constants={**scale.constants, "levers": self.trend["levers"]})
        if self.trend and not self._earlier:
            priors.append(self._trend_prior)
            scale = scale._replace(description=f"Normal({priors[-1].name} × mean x, {name})")
        options: dict[str, Any] = {"coords": self.coords, "hierarchy": scale}
        arguments = {"mu": 0.0, "sigma": unit}
        return [*priors, Default(self.name, "Normal", arguments, is_listed_last=True, **options)]

    def start(self, weights: Floats) -> dict[str, Any]:
        values = {self.name: weights, self.spread_name: max(weights.std(), 0.01 * self.unit[0])}
        for name in (partial_name(first, self.name) for first in self._earlier):
            values |= {name: 0.0, f"{name}_base": 0.5}
        return values

    def predictive_values(self, values: Values) -> dict[str, Floats]:
        """The effect of a new group, given that group's earlier effects."""
        earlier = {name: values[f"{name}_of_new"] for name in self._earlier}
        first_mean = 0.0
        if self.trend:  # A new group lies in x as one of those fitted does.
            trend, levers = values[trend_name(self.family[0])], self.trend["levers"]
            first_mean = (levers[_evenly(len(levers), trend.shape[1])].T * trend).sum(axis=0)
        mean, sd = self._law.moments({**values, **earlier}, first_mean)
        return {f"{self.name}_of_new": mean + even_noise(len(sd), self.position) * sd}

    def latex(self, values: Values, x_names: Sequence[str]) -> tuple[list[str], list[str]]:
        names = self.spread_name, *(partial_name(first, self.name) for first in self._earlier)
        asides = [latex.equation(latex.name(name), values[name]) for name in names]
        return super().latex(values, x_names)[0], asides

    def units(self, y: str, x: Sequence[str]) -> dict[str, Any]:
        along = [units.ratio(y, [x[j]], [1]) for j in self.trend.get("along", ())]
        return super().units(y, x) | {trend_name(self.name): along}
