"""Rules for integrals over a standard normal, and a law that is a sum over their nodes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.polynomial.legendre import leggauss

from bayesreg.backend.algebra import (
    Array,
    Probability,
    minimum,
    prepend_axis,
    stop_gradient,
    total_along,
    where,
)
from bayesreg.backend.arrays import Floats
from bayesreg.laws.conditional import Conditional, Noise

REACH = 6.0
"""Even nodes span this many standard deviations on each side, which leaves out 2e-9."""
RESOLVED = 0.6
"""A Gaussian this many steps wide is integrated to 2 exp(-2π² 0.6²) = 0.2% (Poisson summation)."""
_MOST_HERMITE = 15  # This and the next were chosen by trial.
HALF_LINE_NODES = 24
_LEGENDRE = leggauss(HALF_LINE_NODES)

type WeightedNodes = tuple[Array, Array]
"""Nodes, and their weights or the logarithms of those."""


def rule(count: int) -> tuple[Floats, Floats]:
    """Nodes and the logarithms of their weights, as columns, for a standard normal."""
    if count <= _MOST_HERMITE:
        nodes, weights = hermegauss(count)
    else:
        nodes = np.linspace(-REACH, REACH, count)
        weights = np.exp(-0.5 * nodes**2)
    return nodes[:, None], np.log(weights / weights.sum())[:, None]


def legendre(count: int) -> tuple[Floats, Floats]:
    """Nodes and their weights, as columns, for an integral from -1 to 1."""
    nodes, weights = leggauss(count)
    return nodes[:, None], weights[:, None]


def ahead_of(rule: WeightedNodes, array: Array) -> WeightedNodes:
    """With its nodes on an axis before all those of the array."""
    axes = (slice(None), *[None] * (array.ndim + 1 - rule[0].ndim))
    return rule[0][axes], rule[1][axes]


def between(
    low: Array, high: Array, rule: WeightedNodes | None = None
) -> tuple[Array, Probability]:
    """Nodes along a new first axis, and their weights, for the plain integral between two ends. A
    `legendre` rule must have that axis already."""
    nodes, weights = rule or (prepend_axis(column, low, high) for column in _LEGENDRE)
    half = (high - low) / 2
    return low + half * (1 + nodes), Probability(factor=half * weights)


def half_line(edge: Array, rule: WeightedNodes | None = None) -> tuple[Array, Probability]:
    """The same, up to `edge`, for something about as wide as a standard normal."""
    low = stop_gradient(-((minimum(edge, 0.0) ** 2 + REACH**2) ** 0.5))
    return between(low, minimum(edge, REACH), rule)


@dataclass(frozen=True)
class Quadrature:
    """A weighted sum of laws along a first axis of nodes."""

    weight: Probability
    given_node: Conditional

    def at_least(self, variance: Array) -> Quadrature:
        return replace(self, given_node=self.given_node.at_least(variance))

    def mean_square(self, about: Array) -> Array:
        return (self._shares() * self.given_node.mean_square(about)).sum(axis=0)

    def density(self, y: Array) -> Probability:
        return total_along(self.weight.times(self.given_node.density(y)))

    def tail(self, y: Array, side: Array) -> Probability:
        return total_along(self.weight.times(self.given_node.tail(y, side)))

    def draw(self, noise: Noise) -> Array:
        shares = self._shares()
        left = (noise.uniform - shares.cumsum(axis=0) + shares) / (shares + 1e-300)
        picked = (left >= 0) & (left < 1)
        return where(picked, self.given_node.draw(noise._replace(uniform=left)), 0.0).sum(axis=0)

    def _shares(self) -> Array:
        return self.weight.share_of(total_along(self.weight))
