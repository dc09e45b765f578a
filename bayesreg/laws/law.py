"""A row's joint law of x and y, as a mixture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bayesreg.backend.algebra import Array, Probability, add_up, total, total_along, where
from bayesreg.laws.conditional import Conditional, Noise
from bayesreg.laws.quadrature import Quadrature

type Event = Callable[[Conditional], Probability]
"""The probability, or the density, of something about y under one such law."""


class Branch(NamedTuple):
    """One source of y: the relation, or the background."""

    weight: Probability
    law: Conditional
    axes: int = 0
    """How many first axes both have, of components and of nodes, to be summed over."""
    is_background: bool = False

    def term(self, event: Event) -> Probability:
        term = self.weight.times(event(self.law))
        for _ in range(self.axes):
            term = total_along(term)
        return term

    @property
    def conditional(self) -> Conditional:
        """Its law with those axes summed, for draws and moments."""
        weight, law = self.weight, self.law
        for _ in range(self.axes):
            weight, law = total_along(weight), Quadrature(weight, law)
        return law

    def over_nodes(self, weight: Probability) -> Branch:
        """From a branch at each node, their sum with this weight."""
        return self._replace(weight=weight.times(self.weight), axes=self.axes + 1)


@dataclass(frozen=True)
class Law:
    """p(x, y) = Σ weight × law(y), over the branches; the weights add up to `x_density`.

    An event is applied to each branch before they are summed, which keeps far tails finite.
    """

    branches: Sequence[Branch]
    x_density: Probability

    @classmethod
    def mixed(cls, parts: Sequence[tuple[Probability, Law]]) -> Law:
        """The mixture of these laws, each with its share."""
        if len(parts) == 1:
            return parts[0][1]
        branches = [
            branch._replace(weight=share.times(branch.weight))
            for share, law in parts
            for branch in law.branches
        ]
        return cls(branches, total([share.times(law.x_density) for share, law in parts]))

    def terms(self, event: Event) -> list[Probability]:
        return [branch.term(event) for branch in self.branches]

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
        weights = self.terms(lambda _: Probability())
        for branch, weight in zip(self.branches, weights, strict=True):
            share = weight.share_of(total(weights))
            # What is left of the uniform, once it has picked the branch, is uniform again.
            left = (noise.uniform - passed) / (share + 1e-300)
            y = branch.conditional.draw(noise._replace(uniform=left))
            value = y if value is None else where(noise.uniform > passed, y, value)
            passed = passed + share
        return value
