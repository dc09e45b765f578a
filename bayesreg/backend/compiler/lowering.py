"""From a PyTensor graph to the compiler's. Work on the data alone is set aside, as `Known` values.

Every operation that only moves elements about (indexing, transposing, joining) becomes a gather.
Its table of positions comes from running that same operation on the elements' positions. Any
operation that is not known here is still right, but calls back into Python.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.gradient import DisconnectedType, NullType
from pytensor.graph import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import Eye
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, Elemwise

from bayesreg.backend.compiler import on_numpy
from bayesreg.backend.compiler.expressions import (
    Axes,
    Builder,
    Expression,
    Known,
    Length,
    Routine,
    joined,
)
from bayesreg.backend.compiler.scalars import scalar

type Lowered = Known | Expression

_UNCHANGED = {"CheckParameterValue", "CheckAndRaise", "Assert", "ViewOp", "DeepCopyOp"}
_UNCHANGED |= {"ScalarFromTensor", "TensorFromScalar"}
_MOVES = {"DimShuffle", "Subtensor", "AdvancedSubtensor", "Reshape", "ExtractDiag", "SpecifyShape"}
_MOVES |= {"MakeVector", "Split", "JoinDims", "SplitDims"}

_LONG = 256  # Weights, from which BLAS does the product. At 1,500 it is 1.4 times as fast.


class Lowering:
    def __init__(self) -> None:
        self.build = Builder()
        self.values: dict[Variable, Lowered] = {}
        self._known: dict[Hashable, Any] = {}
        self._originals: dict[Any, Any] = {}
        """For an array that only has axes of length 1 added or dropped, the one that it views."""
        self._lengths: dict[Hashable, Length] = {}

    def parameter(self, variable: Variable, position: int) -> Expression:
        axes = self._axes(variable, lambda i: Known(value=variable.type.shape[i]))
        self.values[variable] = found = self.build.node("parameter", (), axes, position)
        return found

    def argument(self, variable: Variable, known: Known) -> None:
        """Data on which the compiled code itself works, and NumPy does not."""
        self.values[variable] = self._slot(known, variable)

    def lower(self, outputs: Sequence[Variable]) -> list[Expression]:
        self._visit(outputs)
        return list(map(self._expression, outputs))

    def elementwise(
        self, op: Any, arguments: Sequence[Expression], node: Apply
    ) -> list[Expression]:
        """A scalar operation, whose types are those of `node`."""
        if len(node.outputs) == 1 and (
            found := scalar(self.build, op, arguments, node.outputs[0].dtype)
        ):
            return [found]
        axes = joined(argument.axes for argument in arguments)
        whole = [self.build.broadcast(argument, axes) for argument in arguments]
        inputs = [pt.tensor(dtype=given.dtype, shape=(None,) * len(axes)) for given in node.inputs]
        flat = [self.build.shift(argument, range(len(axes))) for argument in whole]
        self.values |= zip(inputs, flat, strict=True)
        results = self._callback(Elemwise(op).make_node(*inputs))
        return [self.build.shift(result, list(axes)) for result in results]

    def _visit(self, outputs: Sequence[Variable]) -> None:
        for node in toposort(outputs, blockers=self.values):
            for given in node.inputs:
                if given not in self.values:
                    self.values[given] = self._constant(given)
            # Each computation is lowered once, however often the graph holds it.
            inputs = (self.values[given] for given in node.inputs)
            if (key := (node.op, *inputs, *(v.type for v in node.inputs))) not in self._known:
                self._known[key] = [
                    value if isinstance(value, Known) else self._conformed(value, output)
                    for output, value in zip(node.outputs, self._node(node), strict=True)
                ]
            self.values |= zip(node.outputs, self._known[key], strict=True)

    def _conformed(self, value: Expression, like: Variable) -> Expression:
        """With the axes of this type. A length of 1 may be part of one type and not of another."""
        wanted = {at: value.axes.get(at) or Length(Known(value=1)) for at in _positions(like)}
        kept = {at: length for at, length in value.axes.items() if at in wanted}
        return self.build.broadcast(self.build.reduce("sum", value, value.axes, kept), wanted)

    def _constant(self, constant: Any) -> Known:
        data = constant.data if isinstance(constant, Constant) else constant.get_value()
        key = (
            (constant.type, data.shape, data.tobytes())
            if isinstance(data, np.ndarray | np.generic)
            else constant
        )
        return self._known.setdefault(key, Known(value=on_numpy.Nothing if data is None else data))

    def _node(self, node: Apply) -> Sequence[Lowered]:
        op, inputs = node.op, [self.values[given] for given in node.inputs]
        if isinstance(op, Blockwise) and set(node.outputs[0].type.shape[: op.batch_ndim(node)]) <= {
            1
        }:
            op = op.core_op
        kind, first = type(op).__name__, node.inputs[0]
        if isinstance(op, OpFromGraph):
            outer, self.values = self.values, dict(zip(op.inner_inputs, inputs, strict=True))
            self._visit(op.inner_outputs)
            results, self.values = [self._value(result) for result in op.inner_outputs], outer
            return results
        if kind in _UNCHANGED:
            return inputs[:1]
        keeps_order = kind == "DimShuffle" and list(op.shuffle) == sorted(op.shuffle)
        if all(isinstance(given, Known) for given in inputs):
            found = Known.of(partial(on_numpy.performed, node), *inputs)  # type: ignore[arg-type]
            results = [Known.of(itemgetter(i), found) for i in range(len(node.outputs))]
            if keeps_order:
                self._originals[results[0]] = self._originals.get(inputs[0], inputs[0])
            return results
        match kind:
            case "Elemwise":
                arguments = list(map(self._expression, node.inputs))
                axes = joined(argument.axes for argument in arguments)
                return [
                    self.build.broadcast(x, axes)
                    for x in self.elementwise(op.scalar_op, arguments, node)
                ]
            case "DisconnectedGrad" | "ZeroGrad":
                return [self.build("stop", self._expression(first))]
            case "Shape" | "Shape_i":
                shape = Known.of(lambda *sizes: np.array(sizes, np.int64), *self._sizes(first))
                return [shape if kind == "Shape" else Known.of(itemgetter(op.i), shape)]
            case "Alloc":
                sizes = self._axes(node.outputs[0], lambda i: inputs[1 + i])
                return [self.build.broadcast(self._expression(first), sizes)]
            case "DimShuffle" if keeps_order:
                return [self.build.shift(self._expression(first), _positions(node.outputs[0]))]
            case "Dot":
                return [self._dot(node)]
            case "Cholesky" if op.lower:
                return [self._cholesky(self._expression(first))]
            case "CholeskySolve" if op.lower and _is_identity(node.inputs[1]):
                factor = self._expression(first)
                return [self._routine(node, "inverse", None, factor.axes)]
            case "SolveTriangular" if not op.unit_diagonal:
                return [
                    self._routine(
                        node, "solve", (op.lower, op.b_ndim), self._expression(node.inputs[1]).axes
                    )
                ]
            case "SearchsortedOp" if op.side == "right" and len(inputs) == 2:
                return [
                    self.build(
                        "floor",
                        self._routine(node, "search", None, self._expression(node.inputs[1]).axes),
                    )
                ]
            case "AdvancedSubtensor" if (
                isinstance(inputs[0], Known)
                and first.ndim == 1
                and len(inputs) == 2
                and node.inputs[1].dtype != "bool"
            ):
                return [self._routine(node, "gather", None, self._expression(node.inputs[1]).axes)]
        if isinstance(op, CAReduce) and (reduced := self._reduced(node)):
            return [reduced]
        count = {"Join": len(inputs), "MakeVector": len(inputs)}.get(kind, 1)
        if is_setting := kind.endswith("IncSubtensor") and op.set_instead_of_inc:
            count = 2
        is_move = kind in _MOVES or ((kind == "Join" or is_setting) and first.dtype == "float64")
        if is_move and all(isinstance(index, Known) for index in inputs[count:]):
            return self._moved(node, count)
        return self._callback(node)

    def _value(self, variable: Variable) -> Lowered:
        return self.values[variable] if variable in self.values else self._constant(variable)

    def _expression(self, variable: Variable) -> Expression:
        value = self._value(variable)
        return value if isinstance(value, Expression) else self._slot(value, variable)

    def _slot(self, known: Known, like: Variable) -> Expression:
        """An array that the compiled code reads."""
        axes = self._axes(like, lambda i: self._once(on_numpy.size_along, known, i))
        if known.value is not None and not axes:
            return self.build.constant(np.ravel(known.value)[0])
        return self.build.node("slot", (), axes, self._originals.get(known, known))

    def _once(self, function: Callable[..., Any], known: Known, setting: int) -> Known:
        if (key := (function, known, setting)) not in self._known:
            self._known[key] = Known.of(partial(function, setting), known)
        return self._known[key]

    def _axes(self, like: Variable, size: Callable[[int], Any]) -> Axes:
        axes = {}
        for position in _positions(like):
            fixed = like.type.shape[axis := like.ndim - 1 - position]
            known = size(axis) if fixed is None else Known(value=fixed)
            axes[position] = self._lengths.setdefault(
                known if fixed is None else fixed, Length(known)
            )
        return axes

    def _sizes(self, variable: Variable) -> list[Known]:
        axes = self._expression(variable).axes
        positions = reversed(range(variable.ndim))
        return [axes[at].root.size if at in axes else Known(value=1) for at in positions]

    def _reduced(self, node: Apply) -> Expression | None:
        b, value, ndim = self.build, self._expression(node.inputs[0]), node.inputs[0].ndim
        over = range(ndim) if node.op.axis is None else node.op.axis
        kept = {at: length for at, length in value.axes.items() if ndim - 1 - at not in over}
        match node.op.scalar_op:
            case ps.Add():
                result = b.reduce("sum", value, value.axes, kept)
            case ps.Mul():
                result = b.reduce("product", value, value.axes, kept)
            case ps.Maximum() | ps.OR():
                result = b.reduce("max", value, value.axes, kept)
            case ps.Minimum() | ps.AND():
                result = b("negative", b.reduce("max", b("negative", value), value.axes, kept))
            case _:
                return None
        return b.shift(result, _positions(node.outputs[0]))

    def _dot(self, node: Apply) -> Expression:
        """A product with a vector is a sum, which fuses with its neighbours' loops."""
        b, (left, right) = self.build, map(self._expression, node.inputs)
        if not (0 in left.axes and 1 in right.axes):  # An outer product, over a length of 1.
            left = b.reduce("sum", left, left.axes, {at: n for at, n in left.axes.items() if at})
            return b(
                "multiply",
                left,
                b.reduce(
                    "sum", right, right.axes, {at: n for at, n in right.axes.items() if not at}
                ),
            )
        if 1 in left.axes and 0 in right.axes:
            return self._routine(node, "matmul", None, {0: right.axes[0], 1: left.axes[1]})
        matrix, vector = (right, left) if 0 in right.axes else (left, right)
        longest = max(length.root.size.value or 0 for length in matrix.axes.values())
        if (
            longest >= _LONG
            and len(matrix.axes) == 2
            and vector.axes
            and matrix.operation == "slot"
        ):
            return self._by_blas(matrix, vector)
        if 0 in right.axes:
            terms, kept = b("multiply", b.shift(left, [1]), right), {0: right.axes[0]}
        else:
            terms, kept = (
                b("multiply", left, b.shift(right, [0])),
                {at: n for at, n in left.axes.items() if at},
            )
        return b.reduce("sum", terms, terms.axes, kept)

    def _by_blas(self, matrix: Expression, vector: Expression) -> Expression:
        """A fixed matrix times a row on its left, or a column on its right."""
        ((place, length),), b = vector.axes.items(), self.build
        length.merge(matrix.axes[1 - place])

        def product(of: Expression, axes: Axes, is_left: bool, pullback: Any = None) -> Expression:
            return b.node("routine", (matrix, of), axes, Routine("matvec", is_left, pullback))

        def pullback(adjoint: Expression) -> list[Expression | None]:
            return [None, product(adjoint, vector.axes, bool(place))]

        return product(vector, {place: matrix.axes[place]}, not place, pullback)

    def _moved(self, node: Apply, count: int) -> list[Expression]:
        """The first `count` inputs are the sources. Element k of source j is marked k × count + j,
        and the operation moves those marks."""
        sources, indices = node.inputs[:count], list(map(self._value, node.inputs[count:]))
        marks = [
            Known.of(partial(on_numpy.marked, j, count), *self._sizes(x))
            for j, x in enumerate(sources)
        ]
        is_stack = type(node.op).__name__ == "MakeVector"
        move = on_numpy.stacked if is_stack else partial(on_numpy.performed, node)
        moved = Known.of(move, *marks, *indices)  # type: ignore[arg-type]
        results = []
        for k, output in enumerate(node.outputs):
            result = self.build.constant(0)
            for j, source in enumerate(sources):
                table = self._slot(
                    Known.of(partial(on_numpy.positions_in, k, j, count), moved), output
                )
                result = self.build("add", result, self._gather(self._expression(source), table))
            results.append(result)
        return results

    def _gather(self, source: Expression, table: Expression) -> Expression:
        """The elements at the `table`'s positions, and 0 where those are negative."""

        def pullback(adjoint: Expression) -> list[Expression | None]:
            return [
                self.build.node("routine", [adjoint, table], source.axes, Routine("scatter")),
                None,
            ]

        return self.build.node(
            "routine", [source, table], table.axes, Routine("gather", None, pullback)
        )

    def _cholesky(self, matrix: Expression) -> Expression:
        def pullback(adjoint: Expression) -> list[Expression | None]:
            routine = Routine("cholesky_adjoint")
            return [self.build.node("routine", [factor, adjoint], matrix.axes, routine)]

        routine = Routine("cholesky", None, pullback)
        factor = self.build.node("routine", [matrix], matrix.axes, routine)
        return factor

    def _routine(
        self, node: Apply, name: str, setting: Hashable, axes: Axes, index: int = 0
    ) -> Expression:
        """Its gradient is PyTensor's own."""
        arrays = [given for given in node.inputs if hasattr(given.type, "dtype")]
        arguments, scope = list(map(self._expression, arrays)), self.values

        def pullback(adjoint: Expression) -> list[Expression | None]:
            seeds = [pt.zeros_like(output) for output in node.outputs]
            seeds[index], outer, self.values = node.outputs[index].type(), self.values, scope
            scope[seeds[index]] = adjoint
            parts = node.op.pullback(node.inputs, node.outputs, seeds)
            parts = [
                part for given, part in zip(node.inputs, parts, strict=True) if given in arrays
            ]
            adjoints = [
                self.lower([part])[0] if argument.varies and _is_connected(part, node) else None
                for part, argument in zip(parts, arguments, strict=True)
            ]
            self.values = outer
            return adjoints

        return self.build.node("routine", arguments, axes, Routine(name, setting, pullback))

    def _callback(self, node: Apply) -> list[Expression]:
        arrays = [given for given in node.inputs if hasattr(given.type, "dtype")]
        sizes = [self._sizes(given) for given in arrays]
        # The results' shapes, from a run on ones.
        ones = [
            value
            if isinstance(value := self._value(given), Known)
            else Known.of(partial(on_numpy.ones_like, given.dtype), *self._sizes(given))
            for given in node.inputs
        ]
        trial = Known.of(partial(on_numpy.performed, node), *ones)
        results = []
        for i, output in enumerate(node.outputs):
            shape = Known.of(itemgetter(i), trial)
            axes = self._axes(output, partial(self._once, on_numpy.size_along, shape))
            others = {
                j: self._value(given) for j, given in enumerate(node.inputs) if given not in arrays
            }
            setting = on_numpy.Callback(node, i, others, sizes)
            results.append(self._routine(node, "callback", setting, axes, i))
        return results


def _is_identity(matrix: Variable) -> bool:
    """Whether it is `pt.eye(n)`."""
    if not (matrix.owner and isinstance(matrix.owner.op, Eye)):
        return False
    rows, columns, offset = matrix.owner.inputs
    return rows is columns and isinstance(offset, Constant) and not offset.data


def _is_connected(adjoint: Variable, node: Apply) -> bool:
    if isinstance(adjoint.type, NullType):
        raise ValueError(f"PyTensor has no gradient for {node.op}: {adjoint.type.why_null}")
    return not isinstance(adjoint.type, DisconnectedType)


def _positions(variable: Variable) -> list[int]:
    return [
        at for at, size in enumerate(reversed(getattr(variable.type, "shape", ()))) if size != 1
    ]
