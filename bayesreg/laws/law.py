"""A row's joint law of x and y, as a mixture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bayesreg.backend.algebra import Array, Probability, add_up, total, where


class Noise(NamedTuple):
    """Independent standard random numbers, from which a law makes a draw."""

    uniform: Array
    normal: Array
    second_uniform: Array


class Conditional(Protocol):
    """A law of the measured y, given x."""

    def density(self, y: Array) -> Probability: ...
    def tail(self, y: Array, side: Array) -> Probability: ...
    def draw(self, noise: Noise) -> Array: ...
    def mean_square(self, about: Array) -> Array: ...
    def at_least(self, variance: Array) -> "Conditional": ...


type Event = Callable[[Conditional], Probability]
"""The probability, or the density, of something about y under one such law."""


class Branch(NamedTuple):
    """One source of y (the relation or the background), under one component of the population."""

    weight: Probability
    law: Conditional
    is_background: bool = False


@dataclass(frozen=True)
class Law:
    """p(x, y) = Σ weight × law(y), over the branches; the weights add up to `x_density`.

    An event is applied to each branch before they are summed, which keeps far tails finite.
    """

    branches: Sequence[Branch]
    x_density: Probability

    def terms(self, event: Event) -> list[Probability]:
        return [branch.weight.times(event(branch.law)) for branch in self.branches]

    def log_joint(self, event: Event) -> Array:
        """ln p(x, event)."""
        return total(self.terms(event)).log()

    def background_share(self, event: Event) -> Array:
        """The probability, given the event, that the row is an outlier."""
        terms = self.terms(event)
        whole, pairs = total(terms), zip(terms, self.branches, strict=True)
        return add_up([term.share_of(whole) for term, branch in pairs if branch.is_background])

    def draw(self, noise: Noise) -> Array:
        """A measurement of y given x, never censored or selected, from standard noise."""
        value, passed = None, 0.0
        for branch in self.branches:
            share = branch.weight.share_of(self.x_density)
            # What is left of the uniform, once it has picked the branch, is uniform again.
            y = branch.law.draw(noise._replace(uniform=(noise.uniform - passed) / (share + 1e-300)))
            value = y if value is None else where(noise.uniform > passed, y, value)
            passed = passed + share
        return value


def random_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Noise:
    return Noise(rng.random(shape), rng.standard_normal(shape), rng.spawn(1)[0].random(shape))
