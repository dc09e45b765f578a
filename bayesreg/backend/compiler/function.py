"""A compiled function of some parameters, and that function bound to one data set."""

import ctypes
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from pytensor.graph import Variable

from bayesreg.backend.arrays import Floats
from bayesreg.backend.compiler.emitting import WIDTH, Emitter
from bayesreg.backend.compiler.expressions import Expression, Known, Length
from bayesreg.backend.compiler.gradient import gradient
from bayesreg.backend.compiler.llvm import MachineCode
from bayesreg.backend.compiler.lowering import Lowering
from bayesreg.backend.compiler.routines import in_single_precision

_LONG = 1500  # Expressions. Chosen by trial.
_EVALUATE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_int64))


class CompiledFunction:
    """It gives the one `output`, and then `with_gradient`, its derivatives, all end to end."""

    def __init__(
        self,
        output: Variable,
        parameters: Sequence[Variable],
        data: Sequence[Variable],
        *,
        with_gradient: bool = True,
    ) -> None:
        lowering, self.data = Lowering(), [Known() for _ in data]
        lowering.values |= zip(data, self.data, strict=True)
        if not parameters:  # All of the work is then on the data, and none is to be set aside.
            for variable, known in zip(data, self.data, strict=True):
                lowering.argument(variable, known)
        self.parameters = [lowering.parameter(variable, i) for i, variable in enumerate(parameters)]
        outputs = lowering.lower([output])
        if with_gradient:
            outputs += gradient(lowering, outputs[0], self.parameters)
        # Several registers at a time let their chains of operations overlap. A long function has
        # enough to overlap in fewer, and compiles sooner so.
        order = list(lowering.build.built.values())
        self.lanes = WIDTH if len(order) < _LONG else WIDTH // 2
        emitter = Emitter(outputs, order, self.lanes)
        self.entries, self._code = list(emitter.entries), MachineCode(emitter.text)
        self.address = self._code.address("evaluate")


class BoundFunction:
    """`table` holds all that the code reads, and is valid as long as this is."""

    def __init__(self, function: CompiledFunction, data: Sequence[Any]) -> None:
        self.function, self._found = function, dict(zip(function.data, data, strict=True))
        self._kept: list[Any] = []
        self._workspace, self.numbers = 0, 0
        """The doubles of its workspace, and of the data that it reads."""
        with np.errstate(all="ignore"):
            entries = [
                getattr(self, f"_{kind}")(*details) for kind, *details in function.entries[1:]
            ]
        self.table = np.array([8 * self._workspace, *entries], np.int64)
        if not any(kind == "callback" for kind, *_ in function.entries):
            self._found.clear()

    def __call__(self, point: Floats, size: int) -> Floats:
        """Its results, which are `size` numbers."""
        point, results = padded(point), np.empty(size)
        _EVALUATE(self.function.address)(
            point.ctypes.data, results.ctypes.data, self.table.ctypes.data
        )
        return results

    # One method for each kind of entry.

    def _count(self, *lengths: Length) -> int:
        return math.prod(int(length.root.size.given(self._found)) for length in lengths)

    def _start(self, position: int) -> int:
        return sum(self._count(*node.axes.values()) for node in self.function.parameters[:position])

    def _offset(self, node: Expression, lengths: Sequence[Length], lanes: int) -> int:
        start = self._workspace
        self._workspace += (self._count(*lengths) * lanes // WIDTH + 2) * WIDTH
        return start

    def _value(self, node: Expression) -> Floats:
        return np.asarray(
            node.detail.given(self._found) if node.operation == "slot" else node.detail, float
        )

    def _number(self, node: Expression) -> int:
        return self._value(node).view(np.int64).item()

    def _array(self, node: Expression, is_tiled: bool) -> int:
        array = self._value(node)
        if is_tiled:
            array = array.reshape(self._count(*list(node.axes.values())[1:]), -1)
            lanes = self.function.lanes
            whole, rest = divmod(array.shape[1], lanes)
            tiles = np.ones((whole + 1, len(array), lanes))
            tiles[:whole] = (
                array[:, : whole * lanes].reshape(len(array), whole, lanes).swapaxes(0, 1)
            )
            tiles[whole, :, :rest] = array[:, whole * lanes :]
        self._kept.append(tiles if is_tiled else padded(array))
        self.numbers += array.size
        return self._kept[-1].ctypes.data

    def _singles(self, node: Expression) -> int:
        matrix = self._value(node).reshape(-1, self._count(node.axes[0]))
        self._kept.append(singles := in_single_precision(matrix))
        return 0 if singles is None else singles.ctypes.data

    def _callback(self, function: Any) -> int:
        found = self._found

        def call(listed: Any) -> None:
            pairs = [listed[2 * i : 2 * i + 2] for i in range(len(function.sizes) + 1)]
            result, *arrays = (
                np.frombuffer((ctypes.c_double * n).from_address(at)) for at, n in pairs
            )
            result[:] = np.nan  # Should it raise, the sampler sees a point outside the support.
            with np.errstate(all="ignore"), suppress(ValueError, ArithmeticError):
                result[:] = np.ravel(function(arrays, found))

        self._kept.append(_CALLBACK(call))
        return ctypes.cast(self._kept[-1], ctypes.c_void_p).value or 0


def padded(array: Any) -> Floats:
    """Flat, and with room for the last vector to read past its end."""
    result = np.ones(np.size(array) + WIDTH)
    result[:-WIDTH].reshape(np.shape(array))[...] = array
    return result
