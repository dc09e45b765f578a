"""Reverse-mode differentiation of the compiler's graph.

`pytensor.grad` takes a millisecond for each operation, most of it to build nodes. So the chain rule
is applied here. The few primitives below have derivatives that reuse their values; every other
operation has PyTensor's own.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import pytensor.scalar as ps
from pytensor.gradient import NullType
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import toposort

from bayesreg.backend.compiler.expressions import REDUCTIONS, Axes, Builder, Expression
from bayesreg.backend.compiler.lowering import Lowering

# From the builder, the value and the arguments: the derivative in each argument.
_PARTIALS: dict[str, Callable[..., Sequence[Any]]] = {
    "copy": lambda b, v, x: [1],
    "add": lambda b, v, x, y: [1, 1],
    "subtract": lambda b, v, x, y: [1, -1],
    "negative": lambda b, v, x: [-1],
    "multiply": lambda b, v, x, y: [b("add", x, x), 0] if x is y else [y, x],
    "reciprocal": lambda b, v, x: [b("negative", b("multiply", v, v))],
    "sqrt": lambda b, v, x: [b("multiply", b("reciprocal", v), 0.5)],
    "rsqrt": lambda b, v, x: [b("multiply", b("multiply", v, v), b("multiply", v, -0.5))],
    "exp": lambda b, v, x: [v],
    "log": lambda b, v, x: [b("reciprocal", x)],
    "log1p": lambda b, v, x: [b("reciprocal", b("add", x, 1))],
    "erfcx": lambda b, v, x: [
        b("subtract", b("multiply", b("add", x, x), v), 2 / math.sqrt(math.pi))
    ],
    "sin": lambda b, v, x: [b("cos", x)],
    "cos": lambda b, v, x: [b("negative", b("sin", x))],
    "sigmoid": lambda b, v, x: [b("multiply", v, b("subtract", 1, v))],
    "abs": lambda b, v, x: [b("subtract", b("less", 0, x), b("less", x, 0))],
}


def gradient(
    lowering: Lowering, cost: Expression, parameters: Sequence[Expression]
) -> list[Expression]:
    b = lowering.build
    # By expression, the parts of its adjoint, each with the axes over which it has yet to be
    # summed.
    parts: dict[Expression, dict[Any, tuple[Expression, Axes]]] = {cost: {(): (b.constant(1), {})}}

    def adjoint_of(node: Expression) -> Expression:
        total = b.constant(0)
        for part, axes in parts.get(node, {}).values():
            total = b("add", total, b.reduce("sum", part, axes, node.axes))
        return total

    for node in reversed(list(b.built.values())):
        if node in parts and node.arguments:
            for argument, part, axes in _pulled_back(lowering, node, adjoint_of(node)):
                if part is not None and argument.varies and not part.is_constant(0):
                    key = tuple((at, length.root) for at, length in axes.items())
                    earlier = parts.setdefault(argument, {}).get(key)
                    parts[argument][key] = b("add", earlier[0], part) if earlier else part, axes
    return [b.broadcast(adjoint_of(parameter), parameter.axes) for parameter in parameters]


def _pulled_back(
    lowering: Lowering, node: Expression, adjoint: Expression
) -> list[tuple[Expression, Expression | None, Axes]]:
    """Each argument, its part of the adjoint, and the axes that the part stands for."""
    b, first = lowering.build, node.arguments[0]
    parts: Sequence[Expression | None]
    if first.operation in REDUCTIONS:
        (value,) = first.arguments
        if first.operation == "product":
            adjoint = b("multiply", b("multiply", adjoint, node), b("reciprocal", value))
        elif first.operation == "max":
            adjoint = b("select", b("equal", value, node), adjoint, 0)
        return [(value, adjoint, first.axes)]
    match node.operation:
        case "shift":
            places = dict(zip(node.axes, first.axes, strict=True))
            return [(first, b.shift(adjoint, [places[at] for at in adjoint.axes]), first.axes)]
        case "routine":
            parts = node.detail.pullback(b.broadcast(adjoint, node.axes))
            return [(x, part, x.axes) for x, part in zip(node.arguments, parts, strict=True)]
        case "select":
            parts = [None, b("select", first, adjoint, 0), b("select", first, 0, adjoint)]
        case "external":
            parts = _chained(b, node, adjoint, _library_partials(lowering, node))
        case _:
            parts = _chained(b, node, adjoint, _PARTIALS[node.operation](b, node, *node.arguments))
    return [(x, part, node.axes) for x, part in zip(node.arguments, parts, strict=True)]


def _chained(
    b: Builder, node: Expression, adjoint: Expression, partials: Sequence[Any]
) -> list[Any]:
    """PyMC's priors hide undefined values behind a `switch`. So outside the loops over rows, where
    the test costs nothing, an adjoint of 0 stays 0 whatever the derivative."""
    is_small = all(length.root.size.value is not None for length in node.axes.values())
    parts = []
    for argument, partial in zip(node.arguments, partials, strict=True):
        part = b("multiply", adjoint, partial) if argument.varies and partial else None
        if (
            part
            and is_small
            and isinstance(partial, Expression)
            and adjoint.operation != "constant"
        ):
            part = b("select", b("equal", adjoint, 0), 0, part)
        parts.append(part)
    return parts


def _library_partials(lowering: Lowering, node: Expression) -> list[Expression | None]:
    inputs, partials = _template(node.detail, len(node.arguments))
    values: dict[Variable, Expression] = dict(zip(inputs, node.arguments, strict=True))

    def value(variable: Variable) -> Expression:
        return (
            lowering.build.constant(variable.data)
            if isinstance(variable, Constant)
            else values[variable]
        )

    wanted = [partial for partial, x in zip(partials, node.arguments, strict=True) if x.varies]
    if any(isinstance(partial.type, NullType) for partial in wanted):
        raise ValueError(f"PyTensor has no gradient for {node.detail} in that argument.")
    for step in toposort(wanted):
        results = lowering.elementwise(step.op, list(map(value, step.inputs)), step)
        values |= zip(step.outputs, results, strict=True)
    return [value(partial) if partial in wanted else None for partial in partials]


@cache
def _template(op: Any, count: int) -> tuple[list[Variable], list[Variable]]:
    """Scalar inputs, and PyTensor's derivatives of the operation in them."""
    inputs = [ps.float64() for _ in range(count)]
    return inputs, op.pullback(inputs, [op(*inputs)], [ps.constant(1.0, dtype="float64")])
