"""Priors that pull a linear mean's weights towards 0. The intercept is never shrunk."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayesreg.algebra import Array
from bayesreg.means.mean import as_numbers
from bayesreg.priors.defaults import Default
from bayesreg.priors.derived import Scaled
from bayesreg.priors.prior import Prior


def _scale_name(name: str) -> str:
    return f"{name.removesuffix('_base')}_scale"


def _scaled(numbers: Mapping[str, Array], standard: Array, scale: Array = 1.0) -> Array:
    return numbers["unit"] * scale * standard


def _scaled_by_square(numbers: Mapping[str, Array], standard: Array, scale: Array) -> Array:
    return _scaled(numbers, standard, scale**2)


@dataclass(frozen=True)
class Shrinkage(ABC):
    """weight = scale × a standard variate, which is what the sampler moves."""

    strength: float | None = None
    """λ, or None to infer it."""

    _standard: ClassVar[tuple[str, dict[str, float]]]
    _with_scatter: ClassVar[Any]

    def __post_init__(self) -> None:
        if self.strength is not None and np.ndim(
            as_numbers("strength", self.strength, positive=True)
        ):
            raise ValueError(f"strength must be one number, not {self.strength!r}.")

    @abstractmethod
    def _scale(self, strength: float) -> float:
        """The prior's scale at which its mode is that of penalised least squares."""

    def priors(
        self, name: str, coords: Mapping[str, tuple[str, ...]], unit: Any, has_errors: bool
    ) -> list[Prior]:
        standard = Default(f"{name}_base", *self._standard, coords=coords, is_quoted=False)
        priors: list[Prior] = [standard]
        recipe, inputs = _scaled, [standard.name]
        if self.strength is None:
            arguments = {"nu": 3.0, "sigma": 1.0}
            priors.append(Default(_scale_name(name), "HalfStudentT", arguments, bounds=(0, np.inf)))
            inputs.append(_scale_name(name))
        else:
            unit = np.full(standard.shape, self._scale(self.strength))
            if not has_errors:  # The squared residuals then come unweighted.
                recipe, inputs = type(self)._with_scatter, [*inputs, "scatter"]
        weights = Scaled(name, recipe, tuple(inputs), {"unit": unit}, str(self), coords=coords)
        return [*priors, weights]

    def start(self, name: str, in_units: Any) -> dict[str, Any]:
        return {_scale_name(name): max(float(np.sqrt(np.mean(in_units**2))), 0.01)}


@dataclass(frozen=True)
class Ridge(Shrinkage):
    """A Gaussian prior on each weight.

    `strength` is the λ of χ² + λ Σ weight², for the weights as they are reported; where y has no
    error bars, χ² is the plain sum of squared residuals. By default it is inferred, for weights
    scaled to their columns.
    """

    _standard = "Normal", {"mu": 0.0, "sigma": 1.0}
    _with_scatter = _scaled

    def _scale(self, strength: float) -> float:
        return strength**-0.5


@dataclass(frozen=True)
class Lasso(Shrinkage):
    """A Laplace prior on each weight: as `Ridge`, with λ Σ |weight| as the penalty."""

    _standard = "Laplace", {"mu": 0.0, "b": 1.0}
    _with_scatter = _scaled_by_square

    def _scale(self, strength: float) -> float:
        return 2 / strength
