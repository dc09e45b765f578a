"""Reading and evaluating PyTensor graphs."""

from collections.abc import Callable, Sequence
from contextlib import ContextDecorator
from functools import cache
from hashlib import sha256
from threading import Lock
from typing import Any
from uuid import uuid4

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.graph import Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.scalar import ScalarOp


class _DoublePrecision(ContextDecorator):
    """Graphs are built under this, whatever `floatX` the user has chosen for other work.

    That is one setting for all threads, so the first to enter changes it and the last restores it.
    """

    def __init__(self) -> None:
        self._lock, self._users, self.chosen = Lock(), 0, ""

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self.chosen, pytensor.config.floatX = pytensor.config.floatX, "float64"
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                pytensor.config.floatX = self.chosen


double_precision = _DoublePrecision()


def interpreted(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Callable[..., Any]:
    """A function that runs the graph on NumPy, for work too small to repay compiling."""
    function = pytensor.function(
        inputs, outputs, mode=Mode("py", None), on_unused_input="ignore", accept_inplace=True
    )
    lock = Lock()

    def call(*arguments: Any) -> Any:
        # Arrays that came through Dask may lie at any address, which PyTensor refuses.
        aligned = [np.require(array, requirements="A") for array in arguments]
        with lock:  # A PyTensor function keeps its arguments in storage that all calls share.
            return function(*aligned)

    return call


def on_arrays(build: Callable[..., Variable]) -> Callable[..., Any]:
    """A function of PyTensor variables, for arrays. Only a vector's length is static."""

    @cache
    @double_precision
    def compiled(*shapes: tuple[int | None, ...]) -> Callable[..., Any]:
        inputs = [pt.tensor(shape=shape) for shape in shapes]
        return interpreted(inputs, [build(*inputs)])

    def call(*arrays: Any) -> Any:
        shapes = [array.shape if array.ndim == 1 else (None,) * array.ndim for array in arrays]
        return compiled(*shapes)(*arrays)[0]

    return call


def fingerprint(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> str:
    """A digest, the same in every process, that two graphs share only if they compute alike."""
    digest = sha256(repr([str(variable.type) for variable in inputs]).encode())
    numbers = {variable: str(i) for i, variable in enumerate(inputs)}

    def identify(variable: Variable) -> str:
        if isinstance(variable, Constant):
            data = np.asarray(variable.data)
            content = repr(variable.data) if data.dtype == object else data.tobytes().hex()
            return f"{variable.type}:{content}"
        return numbers.get(variable) or str(variable.type)

    for node in toposort(outputs, blockers=inputs):
        digest.update(repr((_identify_op(node.op), list(map(identify, node.inputs)))).encode())
        for output in node.outputs:
            numbers[output] = str(len(numbers))
    digest.update(repr(list(map(identify, outputs))).encode())
    return digest.hexdigest()


def _identify_op(op: Any) -> str:
    kind = f"{type(op).__module__}.{type(op).__qualname__}"
    if hasattr(op, "fgraph"):
        return f"{kind}({fingerprint(op.fgraph.inputs, op.fgraph.outputs)})"
    if hasattr(op, "__props__"):
        settings = [getattr(op, name) for name in op.__props__]
        return f"{kind}{[_identify_op(s) if isinstance(s, ScalarOp) else s for s in settings]}"
    if isinstance(op, ScalarOp) and kind.startswith("pytensor."):
        return f"{kind}({op})"
    # Nothing says what sets this operation apart from others of its class: match none.
    return uuid4().hex
