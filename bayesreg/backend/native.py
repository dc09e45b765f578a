"""The two C functions that the sampler calls, without Python's lock.

`logp(size, z, gradient, value, table)` takes whitened coordinates z, for the point centre +
basis @ z, and gives 0 if all is finite. Any other status makes the sampler treat the step as a
divergence. It finds the model's own function and data through the `table`, so it serves all models.
"""

import ctypes
from functools import cache

import numpy as np
from numpy.typing import NDArray

from bayesreg.backend.arrays import Floats, Positions
from bayesreg.backend.compiler import routines
from bayesreg.backend.compiler.emitting import WIDTH
from bayesreg.backend.compiler.function import BoundFunction
from bayesreg.backend.compiler.llvm import MachineCode
from bayesreg.backend.compiler.writer import Writer, literal

_CALL_LOGP = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)


class WhitenedFunction:
    """`table` is the last argument of `logp`, and is valid as long as this is."""

    def __init__(
        self, function: BoundFunction, centre: Floats, basis: Floats, order: Positions
    ) -> None:
        """`basis` is for the first z, and the rest are not scaled. `order` gives their places."""
        entries, spans = _packed(basis, len(centre))
        arrays: list[NDArray] = [centre, entries, spans[np.argsort(order)], function.table]
        self._kept = function, (arrays := list(map(np.ascontiguousarray, arrays)))
        addresses = [function.function.address, *(array.ctypes.data for array in arrays)]
        self.table = np.array(addresses, np.int64)
        self.address, self.copy_address = map(_code().address, ("logp", "copy"))
        self.call = _CALL_LOGP(self.address)


def _packed(basis: Floats, size: int) -> tuple[Floats, NDArray[np.int64]]:
    """The entries of the whole basis; and for each row, where it would begin among them, and the
    ends of the part that is not 0. So a nearly diagonal basis costs little."""
    count, used, rest = len(basis), basis != 0, np.arange(len(basis), size)
    spans = np.column_stack([basis.size - rest, rest, rest + 1])
    if count:
        ends = used.argmax(axis=1), count - used[:, ::-1].argmax(axis=1)
        spans = np.vstack([np.column_stack([count * np.arange(count), *ends]), spans])
    return np.append(basis, 1.0), spans.astype(np.int64)


@cache
def _code() -> MachineCode:
    declarations: dict[str, str] = {}
    copy = Writer("i64 @copy(i64 %size, i64 %same, ptr %z, ptr %draw, ptr %table)", declarations)
    routines.copy(copy, "%draw", "%z", "%size")
    copy.do("ret i64 0")
    text = "\n".join([_logp(declarations), str(copy), *declarations.values()])
    return MachineCode(text, optimising=True)


def _logp(declarations: dict[str, str]) -> str:
    arguments = "i64 %size, ptr %z, ptr noalias %gradient, ptr %value, ptr %table"
    w = Writer(f"i64 @logp({arguments})", declarations)
    evaluate, centre, basis, spans, table = (w.load(w.at("%table", i), "ptr") for i in range(5))
    point, results = (w(f"alloca double, i64 {w(f'add i64 %size, {WIDTH}')}") for _ in range(2))

    def row(i: str) -> tuple[str, str, str]:
        """Where it starts, and the ends of its span."""
        begin, start, stop = (w.load(w.at(w.at(spans, i, "[3 x i64]"), k), "i64") for k in range(3))
        return w.at(basis, begin), start, stop

    def add(address: str, a: str, b: str) -> None:
        product = w(f"fmul contract double {a}, {b}")
        w.store(w(f"fadd reassoc contract double {w.load(address)}, {product}"), address)

    with w.loop("%size") as i:
        (entries, start, stop), step = row(i), w.local("double", literal(0))
        with w.loop(stop, start=start) as j:
            add(step, w.load(w.at(entries, j)), w.load(w.at("%z", j)))
        w.store(w(f"fadd double {w.load(w.at(centre, i))}, {w.load(step)}"), w.at(point, i))
        w.store(literal(0), w.at("%gradient", i))
    w.store(literal(1, WIDTH), w.at(point, "%size"), f"<{WIDTH} x double>")
    w.do(f"call void {evaluate}(ptr {point}, ptr {results}, ptr {table})")
    w.store(height := w.load(results), "%value")
    with w.loop("%size") as i:
        (entries, start, stop), slope = row(i), w.load(w.at(w.at(results, 1), i))
        with w.loop(stop, start=start) as j:
            add(w.at("%gradient", j), w.load(w.at(entries, j)), slope)
    check = w.local("double", height)
    with w.loop("%size") as i:
        add(check, w.load(w.at("%gradient", i)), literal(1))
    is_odd = w(f"fcmp ueq double {w.intrinsic('fabs', 1, w.load(check))}, {literal(np.inf)}")
    w.do(f"ret i64 {w(f'zext i1 {is_odd} to i64')}")
    return str(w)
