"""Integrate over true x numerically, for a relation that bends.

The nodes are evenly spaced across each row's x error. For a smooth integrand that rule converges
exponentially once the spacing is below the width of its peaks, wherever they lie and however many
there are, and it serves a limit's step as well as a detection's peak.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bayesreg.algebra import Array, Probability, maximum, total_along, where
from bayesreg.likelihood.gaussian import Gaussian
from bayesreg.likelihood.rows import Rows, covariance_name

REACH = 6.0
"""The nodes span this many errors on each side of the measured x."""
RESOLVED = 0.6
"""A Gaussian this many steps wide is integrated to 0.2%."""


def node_errors(count: int) -> NDArray[np.float64]:
    """(measured x - true x) / x_err at each node, as a column."""
    return np.linspace(-REACH, REACH, count)[:, None]


def node_rows(
    rows: Rows, predictor: int, count: int
) -> tuple[NDArray[np.float64], dict[str, NDArray[np.float64]]]:
    """True x at the nodes, with shape (predictor, node, row), and what `at_nodes` reads."""
    t, y = node_errors(count), len(rows["x"])
    x_err = np.sqrt(rows[covariance_name(predictor, predictor)])
    x = np.repeat(rows["x"][:, None], count, axis=1)
    x[predictor] -= t * x_err
    shared = rows.get(covariance_name(predictor, y), 0.0) / np.where(x_err > 0, x_err, 1)
    log_weight = -0.5 * t**2 + np.log((t[1] - t[0]) / np.sqrt(2 * np.pi))
    return x, {
        "node_x": x[predictor],
        "node_log_weight": np.broadcast_to(log_weight, x.shape[1:]),
        "node_shift": t * shared,
        "node_variance": np.maximum(rows[covariance_name(y, y)] - shared**2, 0.0),
    }


def node_table(rows: Rows) -> Mapping[str, Array]:
    """The entries of `rows` that were tabulated at the nodes, under their plain names."""
    return {name[5:]: each for name, each in rows.items() if name.startswith("node_")}


@dataclass(frozen=True)
class Quadrature:
    """A weighted sum of Gaussians along a first axis of nodes."""

    weight: Probability
    given_node: Gaussian

    def at_least(self, variance: Array) -> "Quadrature":
        return replace(self, given_node=self.given_node.at_least(variance))

    def density(self, y: Array) -> Probability:
        return total_along(self.weight.times(self.given_node.density(y)))

    def tail(self, y: Array, side: Array) -> Probability:
        return total_along(self.weight.times(self.given_node.tail(y, side)))

    def draw(self, uniform: Array, normal: Array) -> Array:
        shares = self.weight.share_of(total_along(self.weight))
        passed = shares.cumsum(axis=0)
        picked = (passed - shares <= uniform) & (uniform < passed)
        return where(picked, self.given_node.draw(uniform, normal), 0.0).sum(axis=0)


def at_nodes(rows: Rows, heights: Array, variance: Array, population: Probability) -> Quadrature:
    """The law of y, from the relation's `heights` and the `population`'s density at the nodes.

    A peak that is too narrow for the nodes is widened to what they resolve. Otherwise the
    likelihood would break into spikes as the scatter went to 0.
    """
    mean = heights + rows["node_shift"]
    step = 0.5 * RESOLVED * (mean[2:] - mean[:-2])
    weight = Probability(rows["node_log_weight"][1:-1]).times(population)
    return Quadrature(
        weight, Gaussian(mean[1:-1], maximum(rows["node_variance"] + variance, step**2))
    )
