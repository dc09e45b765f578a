"""Priors that pull a linear mean's weights towards 0. The intercept is never shrunk."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesreg.backend.algebra import Array, Values
from bayesreg.means.mean import check_positive
from bayesreg.priors.defaults import POSITIVE, Default, HierarchicalScale, proportional
from bayesreg.priors.prior import Prior

type Coords = Mapping[str, tuple[str, ...]]

# The slab is a Student-t with 4 degrees of freedom, this many units wide. Chosen by trial.
_SLAB = 2.0


def _named(name: str, suffix: str) -> str:
    return f"{name.removesuffix('_base')}_{suffix}"


def _squared(numbers: Values, scatter: Array) -> Array:
    return numbers["factor"] * scatter**2


def _regularised(numbers: Values, local: Array, slab: Array, scale: Array = 1.0) -> Array:
    free = (numbers["factor"] * scale * local) ** 2
    return (free * slab / (free + slab)) ** 0.5


@dataclass(frozen=True)
class Shrinkage(ABC):
    """A prior centred on 0, whose scale is given or inferred."""

    strength: float | None = None
    """λ, or None to infer it."""

    _family: ClassVar[tuple[str, str]] = "Normal", "sigma"
    _with_scatter: ClassVar[Any] = proportional

    def __post_init__(self) -> None:
        check_positive("strength", self.strength)

    @abstractmethod
    def _scale(self, strength: float) -> float:
        """The prior's scale at which its mode is that of penalised least squares."""

    def priors(self, name: str, coords: Coords, unit: Any, has_errors: bool) -> list[Prior]:
        """`unit` is a weight that would move y by about its spread."""
        if self.strength is None:
            arguments = {"nu": 3.0, "sigma": 1.0}
            scale = Default(_named(name, "scale"), "HalfStudentT", arguments, bounds=POSITIVE)
            hierarchy = HierarchicalScale(proportional, (scale.name,), {"factor": 1.0}, str(self))
            return [scale, self._weights(name, coords, unit, hierarchy)]
        # With no error bars the squared residuals come unweighted.
        recipe = proportional if has_errors else type(self)._with_scatter
        inputs = () if has_errors else ("scatter",)
        hierarchy = HierarchicalScale(recipe, inputs, {"factor": 1.0}, str(self))
        return [self._weights(name, coords, self._scale(self.strength), hierarchy)]

    def _weights(self, name: str, coords: Coords, unit: Any, spread: HierarchicalScale) -> Default:
        family, scale = self._family
        return Default(name, family, {"mu": 0.0, scale: unit}, coords=coords, hierarchy=spread)

    def start(self, name: str, in_units: Any) -> dict[str, Any]:
        return {_named(name, "scale"): max(float(np.sqrt(np.mean(in_units**2))), 0.01)}


@dataclass(frozen=True)
class Ridge(Shrinkage):
    """A Gaussian prior on each weight.

    `strength` is the λ of χ² + λ Σ weight², for the weights as they are reported; where y has no
    error bars, χ² is the plain sum of squared residuals. By default it is inferred, for weights
    scaled to their columns.
    """

    def _scale(self, strength: float) -> float:
        return strength**-0.5


@dataclass(frozen=True)
class Lasso(Shrinkage):
    """A Laplace prior on each weight: as `Ridge`, with λ Σ |weight| as the penalty."""

    _family = "Laplace", "b"
    _with_scatter = _squared

    def _scale(self, strength: float) -> float:
        return 2 / strength


@dataclass(frozen=True)
class Horseshoe(Ridge):
    """A prior under which most weights are near 0, and a few are left as the data have them.

    weight[j] ~ N(0, 1 / (1 / (τ local[j])² + 1 / slab)), with each local[j] half-Cauchy (Piironen
    & Vehtari 2017, Electron. J. Statist. 11, 5018). `strength` fixes τ at the scale that `Ridge`
    has for that λ.
    """

    def priors(self, name: str, coords: Coords, unit: Any, has_errors: bool) -> list[Prior]:
        hidden: dict[str, Any] = {"bounds": POSITIVE, "is_quoted": False, "is_white": True}
        slab = {"alpha": 2.0, "beta": 2 * _SLAB**2}
        priors: list[Prior] = [
            Default(_named(name, "local"), "HalfCauchy", {"beta": 1.0}, coords=coords, **hidden),
            Default(_named(name, "slab"), "InverseGamma", slab, **hidden),
        ]
        factor = np.ones_like(unit)
        if self.strength is None:
            arguments = {"beta": 1 / np.size(unit)}
            priors.append(Default(_named(name, "scale"), "HalfCauchy", arguments, bounds=POSITIVE))
        else:
            factor = self._scale(self.strength) / unit
        inputs = [prior.name for prior in priors]
        inputs += ["scatter"] * bool(self.strength and not has_errors)
        numbers = {"factor": factor}
        hierarchy = HierarchicalScale(_regularised, tuple(inputs), numbers, str(self), not coords)
        return [*priors, self._weights(name, coords, unit, hierarchy)]

    def start(self, name: str, in_units: Any) -> dict[str, Any]:
        hidden = {_named(name, "local"): np.ones_like(in_units), _named(name, "slab"): _SLAB**2}
        return super().start(name, in_units) | hidden
