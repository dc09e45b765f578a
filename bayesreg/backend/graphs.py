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
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import Apply, Constant, Variable
from pytensor.graph.traversal import toposort
from pytensor.scalar import ScalarOp, Softplus
from pytensor.tensor import TensorType


class _DoublePrecision(ContextDecorator):
    """Graphs are built under this, whatever `floatX` the user has chosen for other work.

    Nor does each variable record a stack trace then, which is a quarter of the time to build it.
    These are settings for all threads, so the first to enter changes them and the last restores
    them.
    """

    def __init__(self) -> None:
        self._lock, self._users, self.chosen, self._frames = Lock(), 0, "", 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self.chosen, pytensor.config.floatX = pytensor.config.floatX, "float64"
                self._frames, pytensor.config.traceback__limit = pytensor.config.traceback__limit, 0
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                pytensor.config.floatX, pytensor.config.traceback__limit = self.chosen, self._frames


double_precision = _DoublePrecision()


def perform(node: Apply, inputs: Sequence[Any]) -> list[Any]:
    """One operation's results, on NumPy."""
    if isinstance(node.op, OpFromGraph):  # Its own `perform` would compile it.
        return interpreted(node.op.inner_inputs, node.op.inner_outputs)(*inputs)
    if isinstance(getattr(node.op, "scalar_op", None), Softplus):  # Its own is a Python loop.
        return [np.asarray(np.logaddexp(0.0, inputs[0]))]
    if not hasattr(node.tag, "is_prepared"):
        node.op.prepare_node(node, None, None, "py")
        node.tag.is_prepared = True
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, inputs, storage)
    return [result for (result,) in storage]


def interpreted(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Callable[..., Any]:
    """A function that runs the graph on NumPy as it stands, for work too small to repay
    compiling."""
    nodes = list(toposort(outputs, blockers=inputs))
    last_use = {given: node for node in nodes for given in node.inputs if given not in outputs}

    def call(*arguments: Any) -> list[Any]:
        values = {
            given: np.asarray(value, given.dtype) if isinstance(given.type, TensorType) else value
            for given, value in zip(inputs, arguments, strict=True)
        }

        def value(variable: Any) -> Any:
            if variable in values:
                return values[variable]
            return variable.data if isinstance(variable, Constant) else variable.get_value()

        for node in nodes:
            values |= zip(node.outputs, perform(node, list(map(value, node.inputs))), strict=True)
            for given in node.inputs:
                if last_use.get(given) is node:
                    values.pop(given, None)
        return list(map(value, outputs))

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
