"""What every mean function offers, and the sum of several."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.laws.coupling import Coupling
from bayesreg.laws.links import Link
from bayesreg.priors.prior import Decisions, Prior

MOVING = "moving"
"""In a table, the names of any columns that depend on parameters."""


class Form(ABC):
    """A term's arithmetic. It holds no numbers from the data, so it identifies compiled code."""

    @abstractmethod
    def __call__(self, values: Values, table: Values) -> Array:
        """The height at each row of the `table`."""

    def slope(self, values: Values, table: Values, predictor: int) -> Array | None:
        """Along a predictor in which it is straight, its slope at each row; None if that is 0."""
        return None

    def rotated(self, values: Values, table: Values, axes: Array) -> Array | None:
        """The heights @ `axes`, where most of that product can be formed once for all values."""
        return None


class Fitted(NamedTuple):
    """A posterior, as a term sees it."""

    values: Values
    priors: Mapping[str, Prior]
    data: Data
    precision: Callable[[], float]
    """The sum over the rows of one over their variance about the relation."""
    is_multimodal: bool


class Term(ABC):
    """A mean bound to one data set, with its knots, centres and scalings fixed."""

    is_straight_in_logarithms: ClassVar[bool] = False
    has_shared_height: ClassVar[bool] = True
    """Whether its height for a row of no group is worth drawing."""

    @property
    @abstractmethod
    def form(self) -> Form: ...

    @abstractmethod
    def tabulate(self, x: Floats, data: Data) -> dict[str, Floats]:
        """What `form` reads at `x`, whose first axis is the predictor."""

    @abstractmethod
    def priors(self) -> list[Prior]:
        """The defaults."""

    @abstractmethod
    def latex(self, values: Values, x_names: Sequence[str]) -> tuple[list[str], list[str]]:
        """What it adds to the formula, and any equations to follow that."""

    @abstractmethod
    def is_straight_in(self, predictors: Collection[int]) -> bool:
        """Whether it is linear in these together, however it bends in the others. Their errors
        then pass to y exactly."""

    def units(self, y: str, x: Sequence[str]) -> dict[str, Any]:
        """Those of its parameters, from those of y and of the predictors."""
        return {}

    # Most terms need none of the rest.

    @property
    def known_values(self) -> Mapping[str, Any]:
        """Estimates of the parameters that it does not hold linearly."""
        return {}

    @property
    def group_labels(self) -> tuple[str, ...]:
        """Those of the groups that it tells apart, in the data's first column of groups."""
        return ()

    @property
    def model_constants(self) -> dict[str, Floats]:
        """Numbers that the model reads beside the parameters."""
        return {}

    @property
    def refinements(self) -> Decisions:
        """What pilot fits have added to its mean's decisions."""
        return {}

    def coupling(self, terms: Sequence[Term]) -> Coupling | None:
        """What ties the rows together, if it does so with others of these `terms`."""
        return None

    def predictive_values(self, values: Values) -> dict[str, Floats]:
        """Further draws that `form` needs at rows that were not fitted."""
        return {}

    def check_rows(self, data: Data) -> None:  # noqa: B027
        """Refuse other rows at which it would be wrong."""

    def span(self, predictor: int) -> tuple[float, float]:
        """The range of x over which it says anything of y."""
        return -np.inf, np.inf

    def finer(self, fitted: Fitted) -> tuple[Decisions, bool]:
        """The decisions that set how finely it is approximated, and whether they are new."""
        return {}, False

    def describe(self) -> list[str]:
        """For the summary's title."""
        return []

    def cautions(self, fitted: Fitted) -> list[str]:
        """What makes it unsafe to quote."""
        return []

    def notes(self, fitted: Fitted) -> list[str]:
        return []


class Setting(NamedTuple):
    """What a mean takes its decisions from."""

    data: Data
    scales: Scales
    has_intercept: bool
    """Whether the whole sum has one."""
    given: Mapping[str, Any]
    """The user's priors."""
    reserved: Collection[str] = ()
    """Names that the model uses for something else."""
    shared: Collection[int] = ()
    """The predictors that the parts common to all groups depend on."""
    link: Link = Link()
    expected: Data | None = None
    """Under a link, `data` has y on its scale, and this has y as a curve would predict it."""

    def free_name(self, name: str, others: Collection[str]) -> str:
        """`name`, or where that is reserved, one with underscores that none of `others` has."""
        free = name
        while free in self.reserved or (free != name and free in others):
            free += "_"
        return free


@dataclass(frozen=True)
class Mean:
    """A function of true x. Means add with `+`; `prefix` goes before their parameters' names, and
    `predictors` names those that it depends on, by default all."""

    _: KW_ONLY
    prefix: str = ""
    predictors: str | Sequence[str] | None = field(default=None, hash=False)

    def __add__(self, other: Mean) -> Sum:
        if not isinstance(other, Mean):
            return NotImplemented
        return Sum((*self.parts, *other.parts))

    @property
    def parts(self) -> tuple[Mean, ...]:
        return (self,)

    @property
    def wants_intercept(self) -> bool:
        return False

    @property
    def chosen_names(self) -> list[str]:
        """Those of its parameters that the user named."""
        return []

    @property
    def is_straight(self) -> bool:
        """Whether it is linear in all of x, whatever the data."""
        return False

    @property
    def is_shared(self) -> bool:
        """Whether it is more than each group's departure from the rest of the mean."""
        return True

    def groupings(self, data: Data) -> dict[str, tuple[str, ...]]:
        """The ways in which it tells groups apart, by name: each one's columns of labels."""
        return {}

    def reaching(self, data: Data) -> Self:
        """Set so that a fit to other rows can predict at these."""
        return self

    def columns(self, data: Data) -> list[int]:
        """The positions of its predictors. A categorical one stands for all its indicators."""
        if self.predictors is None:
            return list(range(len(data.x_names))) * data.has_x
        names = [self.predictors] if isinstance(self.predictors, str) else list(self.predictors)
        known = data.column_names * data.has_x
        if not all(name in (*known, *data.x_names) for name in names) or len(set(names)) < len(
            names
        ):
            raise ValueError(
                f"{type(self).__name__}'s predictors must be among {known}, each once, not {names}."
            )
        sources = list(zip(data.x_names, data.indicates, strict=True))
        return [j for name in names for j, source in enumerate(sources) if name in source]

    def some_columns(self, data: Data) -> list[int]:
        """For a mean that is nothing without a predictor."""
        if not (columns := self.columns(data)):
            raise ValueError(
                f"{type(self).__name__} needs a predictor, but has none. Give Data an x."
            )
        return columns

    def decide(self, setting: Setting, insisted: Decisions) -> Decisions:
        """All that it takes from the data, apart from what is `insisted` on. It refuses here."""
        raise NotImplementedError

    def bind(self, data: Data, decisions: Decisions) -> Sequence[Term]:
        """Its terms. Only the names and the functions' checks may use the `data`."""
        raise NotImplementedError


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

    @property
    def is_straight(self) -> bool:
        return all(mean.is_straight for mean in self.means)

    def reaching(self, data: Data) -> Self:
        return replace(self, means=tuple(mean.reaching(data) for mean in self.means))


def as_numbers(name: str, value: Any, *, positive: bool = False) -> Any:
    """A setting that is one finite number or several, as a float or a tuple."""
    array = np.asarray(value)
    is_numbers = array.dtype.kind in "iuf" and array.ndim < 2 and array.size
    if not (is_numbers and np.isfinite(array).all() and (not positive or np.all(array > 0))):
        raise ValueError(f"{name} must be finite{' and positive' * positive}, not {value!r}.")
    return tuple(array.astype(float).tolist()) if array.ndim else float(array)


def check_positive(name: str, value: Any) -> None:
    """Refuse a setting that is neither None nor one positive number."""
    if value is not None and np.ndim(as_numbers(name, value, positive=True)):
        raise ValueError(f"{name} must be one number, not {value!r}.")


def check_count(name: str, value: Any, least: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")
