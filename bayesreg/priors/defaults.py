"""The form of a default prior: a named PyMC distribution with numbers scaled to the data."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats
from bayesreg.priors.prior import Prior
from bayesreg.priors.reparametrisation import Reparametrisation
from bayesreg.priors.transforms import SoftLog, Standardised

POSITIVE = 0.0, np.inf


def proportional(numbers: Values, scale: Array = 1.0) -> Array:
    """The simplest recipe of a `HierarchicalScale`."""
    return numbers["factor"] * scale


class HierarchicalScale(NamedTuple):
    """recipe(constants, *the parameters named in `inputs`), by which a scale is multiplied."""

    recipe: Callable[..., Array]
    inputs: tuple[str, ...]
    constants: Mapping[str, ArrayLike]
    description: str
    is_shared: bool = True
    """Whether it is one number for all elements."""
    is_model: bool = True
    """Whether the user asked for it, as for shrinkage; otherwise it is only a default."""
    location: Callable[..., Array] | None = None
    """From the same arguments, what is added to the prior's location."""


@dataclass(frozen=True, eq=False)
class Default(Prior):
    """`name` ~ pm.`family`(**`arguments`), the last of which is its scale if it has one."""

    family: str
    arguments: Mapping[str, ArrayLike]
    _: KW_ONLY
    follows: Mapping[str, ArrayLike] = field(default_factory=dict)
    """Levers, by earlier parameter; their dot products are added to the location."""
    knee: tuple[float, float] | None = None
    """For a scatter, the constants of `SoftLog`."""
    hierarchy: HierarchicalScale | None = None
    reparametrisation: Reparametrisation | None = None
    remark: str = ""

    is_informative = False

    @property
    def reads(self) -> tuple[str, ...]:
        hierarchy = self.hierarchy.inputs if self.hierarchy else ()
        coordinates = self.reparametrisation.reads if self.reparametrisation else ()
        return *self.follows, *hierarchy, *coordinates

    @property
    def scale(self) -> Floats:
        """The last argument, before any hierarchical scale."""
        return np.broadcast_to(np.asarray([*self.arguments.values()][-1], float), self.shape)

    def spread_at(self, values: Values, numbers: Any = None) -> Array:
        """What the scale is multiplied by, at these values of the other parameters."""
        if not self.hierarchy:
            return 1.0
        inputs = (values[name] for name in self.hierarchy.inputs)
        return self.hierarchy.recipe(numbers or self.hierarchy.constants, *inputs)

    def location_at(self, values: Values) -> Array:
        """What its hierarchy adds to the location, in the same way."""
        if not (self.hierarchy and self.hierarchy.location):
            return 0.0
        inputs = (values[name] for name in self.hierarchy.inputs)
        return self.hierarchy.location(self.hierarchy.constants, *inputs)

    @property
    def is_settable(self) -> bool:
        return not (self.hierarchy and self.hierarchy.is_model)

    @property
    def form(self) -> Hashable:
        hierarchy = self.hierarchy and (self.hierarchy.recipe, self.hierarchy.inputs)
        coordinates = self.reparametrisation and self.reparametrisation.form
        return self.family, tuple(self.follows), hierarchy, coordinates

    @property
    def numbers(self) -> dict[str, Floats]:
        arguments = {name: np.asarray(value, float) for name, value in self.arguments.items()}
        numbers = {name: np.broadcast_to(value, self.shape) for name, value in arguments.items()}
        numbers |= {f"per_{name}": np.asarray(lever, float) for name, lever in self.follows.items()}
        if self.knee:
            numbers["knee"] = np.asarray(self.knee, float)
        if self.hierarchy:
            numbers |= {k: np.asarray(v, float) for k, v in self.hierarchy.constants.items()}
        return numbers | (self.reparametrisation.numbers if self.reparametrisation else {})

    def build(self, numbers: Values, earlier: Values) -> Array:
        arguments = {name: numbers[name] for name in self.arguments}
        for name in self.follows:
            arguments["mu"] += (earlier[name] * numbers[f"per_{name}"]).sum()
        spread = self.spread_at(earlier, numbers)
        if self.hierarchy:
            arguments[list(arguments)[-1]] *= spread
        offset = None
        if self.hierarchy and (locate := self.hierarchy.location):
            location = locate(numbers, *(earlier[name] for name in self.hierarchy.inputs))
            arguments["mu"], offset = arguments["mu"] + location, location / numbers["sigma"]
        family = getattr(pm, self.family)
        options: dict[str, Any] = {"shape": self.shape, "dims": tuple(self.coords) or None}
        extras: list[Array] = []
        if self.knee:
            options["default_transform"], extras = SoftLog(), [numbers["knee"]]
        elif self.reparametrisation:
            transform, extras = self.reparametrisation.locate(numbers, earlier, spread, offset)
            options["default_transform"] = transform
        elif self.family in ("Normal", "StudentT"):
            options["default_transform"] = Standardised()
        if not extras:
            return family(self.name, **arguments, **options)

        # A transform can read only its distribution's inputs, so its own numbers go among those.
        def dist(*inputs: Array) -> Array:
            given = dict(zip(arguments, inputs[len(extras) :], strict=False))
            return family.dist(**given, shape=self.shape)

        def logp(value: Array, *inputs: Array) -> Array:
            return pm.logp(dist(*inputs), value)

        options |= {"dist": dist, "logp": logp, "class_name": f"Reparametrised{self.family}"}
        return pm.CustomDist(self.name, *extras, *arguments.values(), **options)

    def describe(self, at: tuple[int, ...]) -> str:
        if self.hierarchy:
            return self.hierarchy.description
        numbers = self.numbers
        arguments = ", ".join(f"{name}={numbers[name][at]:.4g}" for name in self.arguments)
        return f"{self.family}({arguments}) {self.remark}".rstrip()
