"""Write scheduled expressions as an LLVM function: `void evaluate(point, results, table)`.

`point` holds the parameters end to end, and `results` gets the outputs so. `table` is a list of
integers and addresses, whose meanings are the `entries`. All that depends on the data is there.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from bayesreg.backend.compiler import routines, vector_math
from bayesreg.backend.compiler.expressions import BOOLEAN, REDUCTIONS, Expression, Length
from bayesreg.backend.compiler.library import SCIPY, external_symbol
from bayesreg.backend.compiler.loops import Loop, finished_at, schedule
from bayesreg.backend.compiler.storage import storage_of, width_along
from bayesreg.backend.compiler.writer import Writer, literal, vector_type

WIDTH = 16
"""The most rows that are taken at a time, and so the padding after every array."""

# Tuned for some processors, LLVM orders the instructions twice: slow, and no gain at run time.
_HEADER = 'void @evaluate(ptr %point, ptr %results, ptr %table) "tune-cpu"="generic"'
_LEAVES = "constant", "slot", "parameter"
_ARITHMETIC = {"add": "fadd contract", "subtract": "fsub contract", "multiply": "fmul contract"}
_ARITHMETIC |= {
    "less": "fcmp olt",
    "at_most": "fcmp ole",
    "equal": "fcmp oeq",
    "differs": "fcmp une",
}
_REDUCERS = {"sum": "fadd", "product": "fmul", "max": "fmax"}
_INTRINSICS = {"sqrt": "sqrt", "abs": "fabs", "floor": "floor", "ceil": "ceil", "trunc": "trunc"}


@dataclass
class _Scope:
    """The body of a loop that is being written."""

    position: int | None
    index: str
    values: dict[Hashable, str] = field(default_factory=dict)


class Emitter:
    def __init__(
        self, outputs: Sequence[Expression], order: Sequence[Expression], lanes: int
    ) -> None:
        """`order` holds all expressions, each after its arguments. `lanes` rows go at a time."""
        needed = set(outputs)
        for node in reversed(order):
            if node in needed:
                needed.update(node.arguments)
        body = schedule(
            [node for node in order if node in needed and node.operation not in _LEAVES]
        )
        self._lanes, self._storage = lanes, storage_of(body, outputs, lanes)
        self.entries: dict[tuple[Any, ...], int] = {("workspace",): 0}
        """By a kind and its details, the position in the table."""
        declarations: dict[str, str] = {}
        self._w = w = Writer(_HEADER, declarations)
        self._scopes, self._width, self._mask = [_Scope(None, "0")], 1, ""
        self._locals: dict[Expression, str] = {}
        self._workspace = w.call("malloc", "ptr", ("i64", self._entry("workspace")))
        self._write(body)
        start = "0"
        for output in outputs:
            operand = self._operand(output)
            routines.copy(w, w.at("%results", start), operand.address, operand.size)
            start = w(f"add i64 {start}, {operand.size}")
        w.call("free", "void", ("ptr", self._workspace))
        w.do("ret void")
        self.text = "\n".join([str(w), *declarations.values()])

    def _cached(self, key: Hashable) -> str | None:
        return next((scope.values[key] for scope in self._scopes if key in scope.values), None)

    def _entry(self, *key: Any, kind: str = "i64") -> str:
        if not (value := self._cached(key)):
            address = self._w.at("%table", self.entries.setdefault(key, len(self.entries)))
            self._scopes[-1].values[key] = value = self._w(
                f"load {kind}, ptr {address}, !invariant.load !{{}}"
            )
        return value

    def _count(self, lengths: Sequence[Length]) -> str:
        return self._entry("count", *(length.root for length in lengths)) if lengths else "1"

    def _write(self, loop: Loop) -> None:
        depth = len(self._scopes) - 1
        for step in loop.body:
            if isinstance(step, Expression):
                self._step(step)
                continue
            assert step.axis
            position, length = step.axis
            self._width = self._width if depth else width_along(length, self._lanes)
            for node, _ in step.walk():
                if node.operation in REDUCTIONS and finished_at(node) == depth:
                    self._clear(node)
            count = self._count([length])
            with self._w.loop(count, 1 if depth else self._width) as index:
                self._scopes.append(_Scope(position, index))
                if not depth:
                    self._mask = self._lanes_within(index, count)
                self._write(step)
                self._scopes.pop()
            self._width = self._width if depth else 1

    def _lanes_within(self, index: str, count: str) -> str:
        """Mask of the lanes that are not past the axis's end; empty for single numbers."""
        if self._width == 1:
            return ""
        left = self._w.splat(self._w(f"sub i64 {count}, {index}"), self._width, "i64")
        lanes = ", ".join(f"i64 {lane}" for lane in range(self._width))
        return self._w(f"icmp slt {vector_type(self._width, 'i64')} <{lanes}>, {left}")

    def _clear(self, node: Expression) -> None:
        w, kind, positions = self._w, vector_type(self._width), self._storage[node].positions
        start = literal(REDUCTIONS[node.operation], self._width)
        if not positions:
            self._locals[node] = w.local(kind, start)
            return
        base = self._base(node)
        with w.loop(self._count([node.axes[at] for at in positions])) as i:
            w.store(start, w.at(base, i, kind), kind)

    def _base(self, node: Expression, *, is_tiled: bool = False) -> str:
        """The address of the array that holds it."""
        match node.operation:
            case "shift":
                return self._base(node.arguments[0], is_tiled=is_tiled)
            case "constant" | "slot":
                return self._entry("array", node, is_tiled, kind="ptr")
            case "parameter":
                return self._w.at("%point", self._entry("start", node.detail))
        storage = self._storage[node]
        if not storage.positions and node.operation not in REDUCTIONS:
            return self._locals.get(node) or self._locals.setdefault(node, self._w.local("double"))
        lengths = tuple(node.axes[at].root for at in storage.positions)
        return self._locals.get(node) or self._w.at(
            self._workspace, self._entry("offset", node, lengths, storage.lanes)
        )

    def _address(self, node: Expression) -> tuple[str, bool]:
        """That of its element in the present pass, and whether a vector lies there."""
        w, indices = self._w, {scope.position: scope.index for scope in self._scopes}
        storage = self._storage.get(node) if node.operation != "shift" else None
        positions, lanes = (storage.positions, storage.lanes) if storage else (tuple(node.axes), 1)
        is_vector = self._width > 1 and (lanes > 1 or self._scopes[1].position in positions)
        source = node.arguments[0] if node.operation == "shift" else node
        # A table of data is laid out in the order in which the loops read it.
        if is_tiled := is_vector and source.operation == "slot" and len(positions) > 1:
            positions, lanes = positions[1:], self._width
        offset = "0"
        for at in reversed(positions):
            scaled = (
                offset
                if offset == "0"
                else w(f"mul nsw i64 {offset}, {self._count([node.axes[at]])}")
            )
            offset = w(f"add nsw i64 {scaled}, {indices[at]}")
        base = self._base(node, is_tiled=is_tiled)
        if is_tiled:
            tile = self._count([node.axes[at] for at in positions])
            base = w.at(base, w(f"mul nsw i64 {self._scopes[1].index}, {tile}"))
        return w.at(base, offset, vector_type(lanes)), is_vector

    def _read(self, node: Expression, *, as_flag: bool = False) -> str:
        """Its value in the present pass, as a vector if that takes several elements."""
        w, width, key = self._w, self._width, (node, self._width, as_flag)
        if value := self._cached(key):
            return value
        if node.operation == "constant" and node.detail in (0, 1) and not as_flag:
            return literal(node.detail, width)
        if other := self._cached((node, width, not as_flag)):
            flags, doubles = vector_type(width, "i1"), vector_type(width)
            value = w(
                f"fcmp une {doubles} {other}, {literal(0, width)}"
                if as_flag
                else f"uitofp {flags} {other} to {doubles}"
            )
        elif single := self._cached((node, 1, node.operation in BOOLEAN)):
            self._scopes[-1].values[node, width, node.operation in BOOLEAN] = w.splat(
                single, width, "i1" if node.operation in BOOLEAN else "double"
            )
            return self._read(node, as_flag=as_flag)
        else:
            if node.operation in ("constant", "slot") and not node.axes:
                value = w.splat(self._entry("number", node, kind="double"), width)
            else:
                address, is_vector = self._address(node)
                value = (
                    w.load(address, vector_type(width))
                    if is_vector
                    else w.splat(w.load(address), width)
                )
            self._scopes[-1].values[node, width, False] = value
            return self._read(node, as_flag=as_flag)
        self._scopes[-1].values[key] = value
        return value

    def _operand(self, node: Expression) -> routines.Operand:
        lengths = list(node.axes.values())
        return routines.Operand(self._base(node), self._count(lengths), self._count(lengths[:1]))

    def _step(self, node: Expression) -> None:
        w, width, kind = self._w, self._width, vector_type(self._width)
        if node.operation == "routine":
            name, setting = node.detail.name, node.detail.setting
            if name == "callback":
                setting = self._entry("callback", setting, kind="ptr")
            elif name == "matvec":
                setting = setting, self._entry("singles", node.arguments[0], kind="ptr")
            routines.ROUTINES[name](w, setting, *map(self._operand, (node, *node.arguments)))
        elif node.operation == "collapse":
            self._collapse(node)
        elif node.operation in REDUCTIONS:
            value, address = self._read(node.arguments[0]), self._address(node)[0]
            if self._mask and not finished_at(node):
                start, flags = literal(REDUCTIONS[node.operation], width), vector_type(width, "i1")
                value = w(f"select {flags} {self._mask}, {kind} {value}, {kind} {start}")
            w.store(
                self._combined(node.operation, w.load(address, kind), value, width), address, kind
            )
        elif node.operation != "shift":
            self._scopes[-1].values[node, width, node.operation in BOOLEAN] = self._computed(node)
            if storage := self._storage.get(node):
                value, address = self._read(node), self._address(node)[0]
                # The last vector of one row would run on into the next row.
                if self._mask and width > 1 and not storage.depth and len(node.axes) > 1:
                    mask = vector_type(width, "i1"), self._mask
                    w.call(
                        f"llvm.masked.store.v{width}f64.p0",
                        "void",
                        (kind, value),
                        ("ptr", address),
                        ("i32", "8"),
                        mask,
                    )
                else:
                    w.store(value, address, kind)

    def _combined(self, operation: str, total: str, value: str, width: int) -> str:
        w, kind = self._w, vector_type(width)
        if operation != "max":
            return w(f"{_REDUCERS[operation]} contract {kind} {total}, {value}")
        is_larger = w(f"fcmp ogt {kind} {value}, {total}")
        return w(f"select {vector_type(width, 'i1')} {is_larger}, {kind} {value}, {kind} {total}")

    def _collapse(self, node: Expression) -> None:
        w, (accumulator,) = self._w, node.arguments
        lanes, source, target = (
            self._storage[accumulator].lanes,
            self._base(accumulator),
            self._operand(node),
        )

        def finish(i: str) -> None:
            value = w.load(w.at(source, i, kind := vector_type(lanes)), kind)
            if lanes > 1:
                operation = accumulator.operation
                first = [] if operation == "max" else [("double", literal(REDUCTIONS[operation]))]
                name = f"llvm.vector.reduce.{_REDUCERS[operation]}.v{lanes}f64"
                value = w.call(name, "double", *first, (kind, value), flags="reassoc")
            w.store(value, w.at(target.address, i))

        if not node.axes:
            return finish("0")
        with w.loop(target.size) as i:
            finish(i)

    def _computed(self, node: Expression) -> str:
        w, width, operation = self._w, self._width, node.operation
        kind, flags, one = vector_type(width), vector_type(width, "i1"), literal(1, width)
        if operation in ("and", "or", "not"):
            tests = [self._read(argument, as_flag=True) for argument in node.arguments]
            if operation == "not":
                return w(f"icmp eq {flags} {tests[0]}, zeroinitializer")
            return w(f"{operation} {flags} {tests[0]}, {tests[1]}")
        if operation == "select":
            test, (a, b) = (
                self._read(node.arguments[0], as_flag=True),
                map(self._read, node.arguments[1:]),
            )
            return w(f"select {flags} {test}, {kind} {a}, {kind} {b}")
        arguments = list(map(self._read, node.arguments))
        x = arguments[0]
        match operation:
            case "copy" | "stop":
                return x
            case "negative":
                return w(f"fneg {kind} {x}")
            case "reciprocal" | "rsqrt":
                divisor = w.intrinsic("sqrt", width, x) if operation == "rsqrt" else x
                return w(f"fdiv {kind} {one}, {divisor}")
            case "sigmoid":
                odds = vector_math.elementary(w, "exp", width, w(f"fneg {kind} {x}"))
                return w(f"fdiv {kind} {one}, {w(f'fadd {kind} {one}, {odds}')}")
            case "external":
                symbol = str(external_symbol(node.detail))
                return w.by_lane(
                    symbol, width, arguments, *[("i32", "0")] * symbol.startswith(SCIPY)
                )
        if operation in _ARITHMETIC:
            return w(f"{_ARITHMETIC[operation]} {kind} {x}, {arguments[1]}")
        if operation in _INTRINSICS:
            return w.intrinsic(_INTRINSICS[operation], width, x)
        return vector_math.elementary(w, operation, width, x)
