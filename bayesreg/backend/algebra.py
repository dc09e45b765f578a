"""Arithmetic that runs on NumPy arrays and PyTensor variables alike.

The means and the likelihood are written once in these terms. Given PyTensor variables they
build the PyMC model; given arrays of posterior draws they compute results with no compiling.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
import scipy.special
from pytensor.gradient import disconnected_grad
from pytensor.graph import Variable

type Array = Any
"""A number, a NumPy array or a PyTensor variable."""

type Values = Mapping[str, Array]
"""Parameters or columns, by name. Arrays of draws have the draw on a last axis."""

# Up to this many terms, a sum written out fuses into the loop over rows and beats BLAS.
_MOST_UNROLLED = 8


def either(symbolic: Callable[..., Array], numeric: Callable[..., Array]) -> Callable[..., Array]:
    """One function from its PyTensor and NumPy versions."""

    def function(*arguments: Array) -> Array:
        is_symbolic = any(isinstance(argument, Variable) for argument in arguments)
        return (symbolic if is_symbolic else numeric)(*arguments)

    return function


exp = either(pt.exp, np.exp)
log = either(pt.log, np.log)
erfcx = either(pt.erfcx, scipy.special.erfcx)
where = either(pt.switch, np.where)
rsqrt = either(lambda x: pt.reciprocal(pt.sqrt(x)), lambda x: 1 / np.sqrt(x))
maximum = either(lambda a, b: pt.switch(a > b, a, b), np.maximum)
minimum = either(lambda a, b: pt.switch(a < b, a, b), np.minimum)
concatenate = either(lambda *parts: pt.concatenate(parts), lambda *parts: np.concatenate(parts))
gammaln = either(pt.gammaln, scipy.special.gammaln)
gammainc = either(pt.gammainc, scipy.special.gammainc)
gammaincc = either(pt.gammaincc, scipy.special.gammaincc)
betainc = either(pt.betainc, scipy.special.betainc)
floor = either(pt.floor, np.floor)
ndtri = either(lambda p: -(2**0.5) * pt.erfcinv(2 * p), scipy.special.ndtri)
stop_gradient = either(disconnected_grad, lambda x: x)
"""The same value, through which no gradient passes."""


def _numeric_matmul(weights: Array, columns: Array) -> Array:
    if weights.ndim > 1 and columns.shape[-1] > 1:  # x differs between draws.
        return np.einsum("jd,j...d->...d", weights, columns)
    return np.tensordot(columns[..., 0] if weights.ndim > 1 else columns, weights, (0, 0))


def _symbolic_matmul(weights: Array, columns: Array) -> Array:
    if columns.ndim == 2:
        return weights @ columns
    flat = columns.reshape((weights.type.shape[0], columns.shape[1] * columns.shape[2]))
    return (weights @ flat).reshape((columns.shape[1], columns.shape[2]))


matmul = either(_symbolic_matmul, _numeric_matmul)
"""Σ weights[j] columns[j], as one product."""


pick = either(
    lambda weights, index: weights[index],
    lambda weights, index: weights[index[..., 0] if weights.ndim > 1 else index],
)
"""The weight at each row's position in `index`."""


def add_up(terms: Sequence[Array]) -> Array:
    """Sum, without the leading zero that `sum` would put in a graph."""
    return reduce(add, terms) if terms else 0.0


def prepend_axis(nodes: Array, *beside: Array) -> Array:
    """A vector of nodes, on a new axis before all those of the arrays `beside`."""
    return nodes.reshape(-1, *[1] * max(getattr(array, "ndim", 0) for array in beside))


def dot(left: Sequence[Array], right: Sequence[Array]) -> Array:
    """Σ left[j] right[j], for two short lists."""
    return add_up([a * b for a, b in zip(left, right, strict=True)])


def combine(weights: Array, columns: Array, count: int) -> Array:
    """Σ weights[j] columns[j], over `count` entries of the first axis."""
    if count > _MOST_UNROLLED:
        return matmul(weights, columns)
    return add_up([weights[j] * columns[j] for j in range(count)])


class Probability(NamedTuple):
    """A probability or a density, held as factor × exp(exponent).

    The exponent keeps far tails from underflowing. The factor, which stays in a moderate
    range, saves the logarithm that each term of a mixture would otherwise need.
    """

    exponent: Array = 0.0
    factor: Array = 1.0

    def times(self, other: Probability) -> Probability:
        return Probability(self.exponent + other.exponent, self.factor * other.factor)

    def inverse(self) -> Probability:
        return Probability(-self.exponent, 1 / self.factor)

    def share_of(self, whole: Probability) -> Array:
        return self.factor / whole.factor * exp(self.exponent - whole.exponent)

    def log(self) -> Array:
        return self.exponent + log(self.factor)


def total(terms: Sequence[Probability]) -> Probability:
    """The sum of probabilities, taken about the largest exponent."""
    if len(terms) == 1:
        return terms[0]
    # The sum does not depend on the reference exponent, so no gradient need pass through it.
    top = stop_gradient(reduce(maximum, [term.exponent for term in terms]))
    return Probability(top, add_up([term.factor * exp(term.exponent - top) for term in terms]))


def total_along(terms: Probability) -> Probability:
    """The same sum, along the first axis of arrays."""
    top = stop_gradient(terms.exponent.max(axis=0))
    return Probability(top, (terms.factor * exp(terms.exponent - top)).sum(axis=0))
