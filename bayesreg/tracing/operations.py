"""The elementwise operations that a curve may use, each with its partial derivatives."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
import scipy.special

from bayesreg.backend.algebra import Array, either, erfcx, exp, log, where
from bayesreg.tracing.voigt import voigt, voigt_partials


class Operation(NamedTuple):
    """It takes NumPy arrays or PyTensor variables."""

    value: Callable[..., Array]
    partials: Callable[..., Sequence[Array | None]]
    """From the value and the arguments, the derivative in each argument; None where that is 0."""


def _shared(name: str, symbolic: str = "") -> Callable[..., Array]:
    """The function of this name in NumPy or SciPy, and in PyTensor."""
    numeric = getattr(np, name, None) or getattr(scipy.special, name)
    return either(getattr(pt, symbolic or name), numeric)


def _indicator(condition: Array) -> Array:
    return where(condition, np.float64(1), np.float64(0))


def _stepwise(value: Callable[..., Array]) -> Operation:
    return Operation(value, lambda _, *arguments: [None] * len(arguments))


def _unary(value: str | Callable[..., Array], slope: Callable[[Array, Array], Array]) -> Operation:
    """`slope` takes the value v and the argument x."""
    function = _shared(value) if isinstance(value, str) else value
    return Operation(function, lambda v, x: [slope(v, x)])


def _binary(name: str, partials: Callable[[Array, Array], Sequence[Array]]) -> Operation:
    return Operation(_shared(name), lambda v, a, b: partials(a, b))


def _bessel(name: str, slope: Callable[..., Array]) -> Operation:
    """`slope` takes the value, the functions of one order less and one more, and x."""
    f = _shared(name)
    return Operation(f, lambda v, n, x: (None, slope(v, f(n - 1, x), f(n + 1, x), x)))


sin, cos, sinh, cosh = map(_shared, ("sin", "cos", "sinh", "cosh"))
sign, floor, psi, _j0, _j1 = map(_shared, ("sign", "floor", "psi", "j0", "j1"))
_LN2, _LN10, _ERF_SLOPE = math.log(2), math.log(10), 2 / math.sqrt(math.pi)

OPERATIONS: dict[str, Operation] = {
    "add": Operation(operator.add, lambda v, a, b: (1.0, 1.0)),
    "subtract": Operation(operator.sub, lambda v, a, b: (1.0, -1.0)),
    "multiply": Operation(operator.mul, lambda v, a, b: (b, a)),
    "divide": Operation(operator.truediv, lambda v, a, b: (1 / b, -v / b)),
    "power": Operation(operator.pow, lambda v, a, b: (b * a ** (b - 1), v * log(a))),
    "remainder": Operation(operator.mod, lambda v, a, b: (1.0, -floor(a / b))),
    "negative": _unary(operator.neg, lambda v, x: -1.0),
    "absolute": _unary(abs, lambda v, x: sign(x)),
    "maximum": _binary("maximum", lambda a, b: (_indicator(a > b), _indicator(a <= b))),
    "minimum": _binary("minimum", lambda a, b: (_indicator(a < b), _indicator(a >= b))),
    "where": Operation(where, lambda v, c, a, b: (None, _indicator(c), 1 - _indicator(c))),
    "sqrt": _unary("sqrt", lambda v, x: 0.5 / v),
    "exp": _unary(exp, lambda v, x: v),
    "expm1": _unary("expm1", lambda v, x: v + 1),
    "log": _unary(log, lambda v, x: 1 / x),
    "log2": _unary("log2", lambda v, x: 1 / (_LN2 * x)),
    "log10": _unary("log10", lambda v, x: 1 / (_LN10 * x)),
    "log1p": _unary("log1p", lambda v, x: 1 / (1 + x)),
    "sin": _unary(sin, lambda v, x: cos(x)),
    "cos": _unary(cos, lambda v, x: -sin(x)),
    "tan": _unary("tan", lambda v, x: 1 + v**2),
    "arcsin": _unary("arcsin", lambda v, x: (1 - x**2) ** -0.5),
    "arccos": _unary("arccos", lambda v, x: -((1 - x**2) ** -0.5)),
    "arctan": _unary("arctan", lambda v, x: 1 / (1 + x**2)),
    "arctan2": _binary("arctan2", lambda a, b: (b / (a**2 + b**2), -a / (a**2 + b**2))),
    "sinh": _unary(sinh, lambda v, x: cosh(x)),
    "cosh": _unary(cosh, lambda v, x: sinh(x)),
    "tanh": _unary("tanh", lambda v, x: 1 - v**2),
    "arcsinh": _unary("arcsinh", lambda v, x: (x**2 + 1) ** -0.5),
    "arccosh": _unary("arccosh", lambda v, x: (x**2 - 1) ** -0.5),
    "arctanh": _unary("arctanh", lambda v, x: 1 / (1 - x**2)),
    "expit": _unary("expit", lambda v, x: v * (1 - v)),
    "erf": _unary("erf", lambda v, x: _ERF_SLOPE * exp(-(x**2))),
    "erfc": _unary("erfc", lambda v, x: -_ERF_SLOPE * exp(-(x**2))),
    "erfcx": _unary(erfcx, lambda v, x: 2 * x * v - _ERF_SLOPE),
    "gamma": _unary("gamma", lambda v, x: v * psi(x)),
    "gammaln": _unary("gammaln", lambda v, x: psi(x)),
    "j0": _unary(_j0, lambda v, x: -_j1(x)),
    "j1": _unary(_j1, lambda v, x: where(abs(x) > 0, _j0(x) - v / x, 0.5)),
    "jv": _bessel("jv", lambda v, less, more, x: (less - more) / 2),
    "iv": _bessel("iv", lambda v, less, more, x: (less + more) / 2),
    "ive": _bessel("ive", lambda v, less, more, x: (less + more) / 2 - sign(x) * v),
    "kve": _bessel("kve", lambda v, less, more, x: v - (less + more) / 2),
    "voigt_profile": Operation(voigt, voigt_partials),
    **{name: _stepwise(_shared(name)) for name in ("sign", "floor", "ceil", "trunc", "isnan")},
    "equal": _stepwise(_shared("equal", "eq")),
    "not_equal": _stepwise(_shared("not_equal", "neq")),
    "less": _stepwise(operator.lt),
    "less_equal": _stepwise(operator.le),
    "greater": _stepwise(operator.gt),
    "greater_equal": _stepwise(operator.ge),
    "bitwise_and": _stepwise(operator.and_),
    "bitwise_or": _stepwise(operator.or_),
    "bitwise_xor": _stepwise(operator.xor),
    "invert": _stepwise(operator.invert),
    "zeros_like": _stepwise(
        either(lambda x: pt.zeros_like(x, "float64"), lambda x: np.zeros(np.shape(x)))
    ),
}

BESSEL_ORDERS = "jv", "iv", "ive", "kve"
"""Their first argument, the order, has no derivative."""
