"""The form of a default prior: a named PyMC distribution with numbers scaled to the data."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pymc as pm
from numpy.typing import ArrayLike, NDArray

from bayesreg.algebra import Array
from bayesreg.priors.prior import Prior
from bayesreg.priors.transforms import Standardised, with_knee


@dataclass(frozen=True, eq=False)
class Default(Prior):
    """`name` ~ pm.`family`(**`arguments`)."""

    family: str
    arguments: Mapping[str, ArrayLike]
    follows: tuple[str, ArrayLike] | None = field(default=None, kw_only=True)
    """An earlier parameter and a lever; their dot product is added to the location."""
    knee: float | None = field(default=None, kw_only=True)
    """For a positive parameter, the value below which the data cannot tell it from 0."""
    remark: str = field(default="", kw_only=True)

    @property
    def is_informative(self) -> bool:
        return False

    @property
    def form(self) -> Hashable:
        return self.family, self.follows and self.follows[0]

    @property
    def numbers(self) -> dict[str, NDArray[np.float64]]:
        numbers = {
            name: np.broadcast_to(np.asarray(value, float), self.shape)
            for name, value in self.arguments.items()
        }
        if self.follows:
            numbers["lever"] = np.asarray(self.follows[1], float)
        if self.knee:
            numbers["knee"] = np.asarray(self.knee, float)
        return numbers

    def build(self, numbers: Mapping[str, Array], earlier: Mapping[str, Array]) -> Array:
        arguments = {name: numbers[name] for name in self.arguments}
        if self.follows:
            arguments["mu"] += (earlier[self.follows[0]] * numbers["lever"]).sum()
        family = getattr(pm, self.family)
        if self.knee:
            return with_knee(self.name, family, arguments, numbers["knee"])
        if self.family in ("Normal", "StudentT"):
            arguments["default_transform"] = Standardised()
        return family(self.name, **arguments, shape=self.shape, dims=tuple(self.coords) or None)

    def describe(self, at: tuple[int, ...]) -> str:
        numbers = self.numbers
        arguments = ", ".join(f"{name}={numbers[name][at]:.4g}" for name in self.arguments)
        return f"{self.family}({arguments}) {self.remark}".rstrip()
