"""PyTensor's scalar operations, in the compiler's few primitives."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps

from bayesreg.backend.compiler.expressions import Builder, Expression
from bayesreg.backend.compiler.library import external_symbol

_SAME = {
    ps.Sub: "subtract", ps.Neg: "negative", ps.Reciprocal: "reciprocal", ps.Sqrt: "sqrt",
    ps.Exp: "exp", ps.Log: "log", ps.Log1p: "log1p", ps.Erfcx: "erfcx", ps.Sin: "sin",
    ps.Cos: "cos", ps.Sigmoid: "sigmoid", ps.Abs: "abs", ps.Floor: "floor", ps.Ceil: "ceil",
    ps.Trunc: "trunc", ps.Switch: "select", ps.LT: "less", ps.LE: "at_most", ps.EQ: "equal",
    ps.NEQ: "differs",
}  # fmt: skip
_LOGICAL = {ps.AND: "and", ps.OR: "or", ps.XOR: "differs", ps.Invert: "not"}


def _power(b: Builder, x: Expression, k: Expression) -> Expression | None:
    """Small whole and half powers, by multiplying."""
    if k.operation != "constant" or 2 * k.detail not in range(-16, 17):
        return None
    whole, half = divmod(abs(k.detail), 1)
    factors = [x] * int(whole) + ([b("sqrt", x)] if half else [])
    result = reduce(lambda left, right: b("multiply", left, right), factors, b.constant(1))
    return result if k.detail >= 0 else b("reciprocal", result)


def _softplus(b: Builder, x: Expression) -> Expression:
    is_positive = b("less", 0, x)
    small = b("exp", b("select", is_positive, b("negative", x), x))
    return b("add", b("select", is_positive, x, 0), b("log1p", small))


def _divide(b: Builder, x: Expression, y: Expression) -> Expression:
    return b("multiply", x, b("reciprocal", y))


def _extreme(b: Builder, is_first: Expression, x: Expression, y: Expression) -> Expression:
    """As in NumPy, it is NaN if either is."""
    return b("select", b("or", is_first, b("differs", x, x)), x, y)


_COMPOSED: dict[type, Any] = {
    ps.Add: lambda b, *terms: reduce(lambda x, y: b("add", x, y), terms),
    ps.Mul: lambda b, *factors: reduce(lambda x, y: b("multiply", x, y), factors),
    ps.TrueDiv: _divide,
    ps.Pow: _power,
    ps.Sqr: lambda b, x: b("multiply", x, x),
    ps.GT: lambda b, x, y: b("less", y, x),
    ps.GE: lambda b, x, y: b("at_most", y, x),
    ps.IsNan: lambda b, x: b("differs", x, x),
    ps.IsInf: lambda b, x: b("equal", b("abs", x), np.inf),
    ps.Identity: lambda b, x: x,
    ps.Second: lambda b, x, y: y,
    ps.Maximum: lambda b, x, y: _extreme(b, b("at_most", y, x), x, y),
    ps.Minimum: lambda b, x, y: _extreme(b, b("at_most", x, y), x, y),
    ps.Clip: lambda b, x, low, high: b(
        "select", b("less", x, low), low, b("select", b("less", high, x), high, x)
    ),
    ps.Sign: lambda b, x: b("subtract", b("less", 0, x), b("less", x, 0)),
    ps.Mod: lambda b, x, y: b("subtract", x, b("multiply", y, b("floor", _divide(b, x, y)))),
    ps.Softplus: _softplus,
    ps.Log2: lambda b, x: b("multiply", b("log", x), 1 / np.log(2)),
    ps.Log10: lambda b, x: b("multiply", b("log", x), 1 / np.log(10)),
    ps.Log1mexp: lambda b, x: b(
        "select",
        b("less", x, -np.log(2)),
        b("log1p", b("negative", b("exp", x))),
        b("log", b("negative", b("external", x, detail=ps.expm1))),
    ),
}


def scalar(b: Builder, op: Any, arguments: Sequence[Expression], dtype: str) -> Expression | None:
    """The operation, for a result of this `dtype`; None if only Python can work it out."""
    kind = type(op)
    if kind is ps.Cast or (dtype == "bool" and kind is ps.Add):
        value = arguments[0] if kind is ps.Cast else _COMPOSED[kind](b, *arguments)
        assert value
        if dtype == "bool":
            return b("differs", value, 0)
        return value if dtype.startswith("float") else b("trunc", value)
    if kind in _SAME or (dtype == "bool" and kind in _LOGICAL):
        return b((_SAME | _LOGICAL)[kind], *arguments)
    if kind in _COMPOSED and (composed := _COMPOSED[kind](b, *arguments)):
        return composed
    return b("external", *arguments, detail=op) if external_symbol(op) else None
