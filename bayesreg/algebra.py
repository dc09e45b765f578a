"""Arithmetic that runs on NumPy arrays and PyTensor variables alike.

The means and the likelihood are written once in these terms. Given PyTensor variables they
build the PyMC model; given arrays of posterior draws they compute results with no compiling.
"""

from collections.abc import Callable, Sequence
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

# Up to this many terms, a sum written out fuses into the loop over rows and beats BLAS.
_MOST_UNROLLED = 8


def _either(symbolic: Callable[..., Array], numeric: Callable[..., Array]) -> Callable[..., Array]:
    def function(*arguments: Array) -> Array:
        is_symbolic = any(isinstance(argument, Variable) for argument in arguments)
        return (symbolic if is_symbolic else numeric)(*arguments)

    return function


exp = _either(pt.exp, np.exp)
log = _either(pt.log, np.log)
erfcx = _either(pt.erfcx, scipy.special.erfcx)
where = _either(pt.switch, np.where)
rsqrt = _either(lambda x: pt.reciprocal(pt.sqrt(x)), lambda x: 1 / np.sqrt(x))
maximum = _either(lambda a, b: pt.switch(a > b, a, b), np.maximum)
_as_constant = _either(disconnected_grad, lambda x: x)
_matmul = _either(pt.dot, lambda weights, columns: columns[..., 0].T @ weights)


def add_up(terms: Sequence[Array]) -> Array:
    """Sum, without the leading zero that `sum` would put in a graph."""
    return reduce(add, terms) if terms else 0.0


def dot(left: Sequence[Array], right: Sequence[Array]) -> Array:
    """Σ left[j] right[j], for two short lists."""
    return add_up([a * b for a, b in zip(left, right, strict=True)])


def combine(weights: Array, columns: Array, count: int) -> Array:
    """Σ weights[j] columns[j], over `count` entries of the first axis."""
    if count > _MOST_UNROLLED:
        return _matmul(weights, columns)
    return add_up([weights[j] * columns[j] for j in range(count)])


class Probability(NamedTuple):
    """A probability or a density, held as factor × exp(exponent).

    The exponent keeps far tails from underflowing. The factor, which stays in a moderate
    range, saves the logarithm that each term of a mixture would otherwise need.
    """

    exponent: Array = 0.0
    factor: Array = 1.0

    def times(self, other: "Probability") -> "Probability":
        return Probability(self.exponent + other.exponent, self.factor * other.factor)

    def share_of(self, whole: "Probability") -> Array:
        return self.factor / whole.factor * exp(self.exponent - whole.exponent)

    def log(self) -> Array:
        return self.exponent + log(self.factor)


def total(terms: Sequence[Probability]) -> Probability:
    """The sum of probabilities, taken about the largest exponent."""
    if len(terms) == 1:
        return terms[0]
    # The sum does not depend on the reference exponent, so no gradient need pass through it.
    top = _as_constant(reduce(maximum, [term.exponent for term in terms]))
    return Probability(top, add_up([term.factor * exp(term.exponent - top) for term in terms]))
