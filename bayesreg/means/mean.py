"""What every mean function offers, and the sum of several."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayesreg.backend.algebra import Array
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.priors.prior import Prior


class Form(Hashable, Protocol):
    """A term's arithmetic. It holds no numbers from the data, so it identifies compiled code."""

    def __call__(self, values: Mapping[str, Array], table: Mapping[str, Array]) -> Array: ...


class Term(ABC):
    """A mean bound to one data set, with its knots, centres and scalings fixed."""

    @property
    @abstractmethod
    def form(self) -> Form: ...

    @abstractmethod
    def tabulate(self, x: Floats, data: Data) -> dict[str, Floats]:
        """What `form` reads at `x`, whose first axis is the predictor."""

    @abstractmethod
    def priors(self) -> list[Prior]:
        """The defaults, each after those that it depends on."""


class Setting(NamedTuple):
    """What a mean is bound to."""

    data: Data
    scales: Scales
    has_intercept: bool
    """Whether the whole sum has one."""
    given: Mapping[str, Any]
    """The user's priors."""
    reserved: Collection[str] = ()
    """Names that the model uses for something else."""

    def free_name(self, name: str, others: Collection[str]) -> str:
        """`name`, or where that is reserved, one with underscores that none of `others` has."""
        own = name
        while own in self.reserved or (own != name and own in others):
            own += "_"
        return own


@dataclass(frozen=True)
class Mean(ABC):
    """A function of true x. Means add with `+`; `prefix` goes before their parameters' names."""

    _: KW_ONLY
    prefix: str = ""

    def __add__(self, other: "Mean") -> "Sum":
        if not isinstance(other, Mean):
            return NotImplemented
        return Sum((*self.parts, *other.parts))

    @property
    def parts(self) -> tuple["Mean", ...]:
        return (self,)

    @property
    def wants_intercept(self) -> bool:
        return False

    @property
    def chosen_names(self) -> list[str]:
        """Those of its parameters that the user named."""
        return []

    @abstractmethod
    def bind(self, setting: Setting) -> Sequence[Term]: ...


@dataclass(frozen=True)
class Sum(Mean):
    """Several means added together. It has one intercept if any of them asks for one."""

    means: tuple[Mean, ...]

    @property
    def parts(self) -> tuple[Mean, ...]:
        return self.means

    @property
    def wants_intercept(self) -> bool:
        return any(mean.wants_intercept for mean in self.means)

    def bind(self, setting: Setting) -> Sequence[Term]:
        return [term for mean in self.means for term in mean.bind(setting)]


def as_numbers(name: str, value: Any, *, positive: bool = False) -> Any:
    """A setting that is one finite number or several, as a float or a tuple."""
    array = np.asarray(value)
    is_numbers = array.dtype.kind in "iuf" and array.ndim < 2 and array.size
    if not (is_numbers and np.isfinite(array).all() and (not positive or np.all(array > 0))):
        raise ValueError(f"{name} must be finite{' and positive' * positive}, not {value!r}.")
    return tuple(array.astype(float).tolist()) if array.ndim else float(array)


def check_count(name: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")
