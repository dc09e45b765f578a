"""Which measured y would have put a row in the sample (truncation)."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesreg.backend.algebra import Array, Probability, maximum, minimum, where
from bayesreg.data.data import Data
from bayesreg.laws.conditional import Conditional
from bayesreg.priors.prior import Decisions

# An open end is put this many times the size of y away, where every gradient is still finite.
_FAR = 1e6


@dataclass(frozen=True)
class Selection:
    """Any y would. The arrays of its subclasses have the row on a last axis."""

    is_complete: ClassVar[bool] = True
    given_x: bool = False
    """Whether the chance of selection is taken at the row's x, and not over the population."""
    x_weight: Array = 1.0
    """Then, the weight of each row's x, so that the population describes the rows' parent."""

    @property
    def is_over_population(self) -> bool:
        """Whether there is a chance of selection to take over the whole population."""
        return not (self.is_complete or self.given_x)

    def probability(self, law: Conditional) -> Probability:
        """That y is selected."""
        return Probability()

    def tail(self, law: Conditional, y: Array, side: Array) -> Probability:
        """The probability of a value that is selected, and lies below y (side = 1) or above it."""
        return law.tail(y, side)

    def between(self, law: Conditional, low: Array, high: Array) -> Probability:
        """The same, for a value between two ends."""
        return _between(law, low, high)

    @property
    def description(self) -> list[str]:
        return ["the chance of selection was taken at each row's measured x"] * self.given_x


@dataclass(frozen=True, kw_only=True)
class Window(Selection):
    """y lies between two thresholds."""

    lowest: Array
    highest: Array
    is_complete = False

    def probability(self, law: Conditional) -> Probability:
        return _between(law, self.lowest, self.highest)

    def tail(self, law: Conditional, y: Array, side: Array) -> Probability:
        low = where(side > 0, self.lowest, maximum(y, self.lowest))
        return _between(law, low, where(side > 0, minimum(y, self.highest), self.highest))

    def between(self, law: Conditional, low: Array, high: Array) -> Probability:
        return _between(law, maximum(low, self.lowest), minimum(high, self.highest))


@dataclass(frozen=True, kw_only=True)
class Threshold(Window):
    """y lies below one threshold (side = 1), or above it, which needs only one tail."""

    side: Array

    def probability(self, law: Conditional) -> Probability:
        return law.tail(where(self.side > 0, self.highest, self.lowest), self.side)


def selection_of(data: Data, decisions: Decisions) -> Selection:
    ends = {-1: data.selected_above, 1: data.selected_below}
    if not (given := [side for side, end in ends.items() if end is not None]):
        return Selection()
    far = _FAR * (abs(data.y).max() + data.y_err.max() or 1.0)
    low, high = (
        np.full(len(data), side * far) if end is None else end.clip(-far, far)
        for side, end in ends.items()
    )
    if len(given) == 2:
        return Window(**decisions, lowest=low, highest=high)
    return Threshold(**decisions, lowest=low, highest=high, side=np.full(len(data), 1.0 * given[0]))


def _between(law: Conditional, low: Array, high: Array) -> Probability:
    """A difference of the two smaller tails, which does not cancel."""
    is_above = law.tail(low, 1.0).log() > math.log(0.5)
    side = where(is_above, -1.0, 1.0)
    near = law.tail(where(is_above, low, high), side)
    far = law.tail(where(is_above, high, low), side)
    return near.times(Probability(factor=maximum(1 - far.share_of(near), 1e-12)))
