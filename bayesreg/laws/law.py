"""A row's law as a weighted sum of parts, and what each kind of row contributes under it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from bayesreg.backend.algebra import Array, Probability, add_up, maximum, minimum, total, where
from bayesreg.model.rows import Rows


class Conditional(Protocol):
    """A law of the measured y, given x."""

    def density(self, y: Array) -> Probability: ...
    def tail(self, y: Array, side: Array) -> Probability: ...
    def draw(self, uniform: Array, normal: Array) -> Array: ...
    def mean_square(self, about: Array) -> Array: ...
    def at_least(self, variance: Array) -> "Conditional": ...


type Outcome = Callable[[Conditional, Rows], Probability]
"""The probability, under one part, of what was recorded for y."""


def detection(part: Conditional, rows: Rows) -> Probability:
    if "grain_variance" in rows:
        part = part.at_least(rows["grain_variance"])
    return part.density(rows["y"])


def limit(part: Conditional, rows: Rows) -> Probability:
    part, y, side = part.at_least(rows["least_variance"]), rows["y"], rows["side"]
    if not is_selected(rows):
        return part.tail(y, side)
    low, high = rows["lowest"], rows["highest"]
    return _between(
        part, where(side > 0, low, maximum(y, low)), where(side > 0, minimum(y, high), high)
    )


def hidden(part: Conditional, rows: Rows) -> Probability:
    """A row whose y is left out, as in a refit: it had any value that would have been selected."""
    if not is_selected(rows):
        return Probability()
    if "least_variance" in rows:
        part = part.at_least(rows["least_variance"])
    if "open_side" not in rows:
        return _between(part, rows["lowest"], rows["highest"])
    side = rows["open_side"]
    return part.tail(where(side > 0, rows["highest"], rows["lowest"]), side)


OUTCOMES: dict[str, Outcome] = {"detected": detection, "limit": limit, "hidden": hidden}


def is_selected(rows: Rows) -> bool:
    return "lowest" in rows


def _between(part: Conditional, low: Array, high: Array) -> Probability:
    """A difference of the two smaller tails, which does not cancel."""
    is_above = part.tail(low, 1.0).log() > math.log(0.5)
    side = where(is_above, -1.0, 1.0)
    near = part.tail(where(is_above, low, high), side)
    far = part.tail(where(is_above, high, low), side)
    return near.times(Probability(factor=maximum(1 - far.share_of(near), 1e-12)))


class Part(NamedTuple):
    weight: Probability
    law: Conditional
    is_background: bool


@dataclass(frozen=True)
class Law:
    """p(x, y) = Σ weight × law(y), over the parts; `evidence`, the sum of the weights, is p(x).

    A limit is applied to each part before they are summed, which keeps far tails finite.
    """

    parts: Sequence[Part]
    evidence: Probability

    def terms(self, outcome: Outcome, rows: Rows) -> list[Probability]:
        return [part.weight.times(outcome(part.law, rows)) for part in self.parts]

    def log_joint(self, outcome: Outcome, rows: Rows) -> Array:
        """ln p(x, y)."""
        return total(self.terms(outcome, rows)).log()

    def log_given(self, rows: Rows) -> Array:
        """ln p(x, selected)."""
        return self.log_joint(hidden, rows) if is_selected(rows) else self.evidence.log()

    def log_likelihood(self, outcome: Outcome, rows: Rows) -> Array:
        """ln p(y | x, selected)."""
        return self.log_joint(outcome, rows) - self.log_given(rows)

    def background_share(self, outcome: Outcome, rows: Rows) -> Array:
        """The probability that the row is an outlier."""
        terms = self.terms(outcome, rows)
        whole = total(terms)
        pairs = zip(terms, self.parts, strict=True)
        return add_up([term.share_of(whole) for term, part in pairs if part.is_background])

    def draw(self, uniform: Array, normal: Array) -> Array:
        """A measurement of y given x, never censored or selected, from standard noise."""
        value, passed = None, 0.0
        for part in self.parts:
            share = part.weight.share_of(self.evidence)
            # What is left of the uniform, once it has picked the part, is uniform again.
            own = part.law.draw((uniform - passed) / (share + 1e-300), normal)
            value = own if value is None else where(uniform > passed, own, value)
            passed = passed + share
        return value
