"""What compiled code leaves to NumPy: work on the data alone, and operations that it lacks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.graph import Apply

from bayesreg.backend.compiler.expressions import Known
from bayesreg.backend.graphs import perform


class Callback:
    """One result of a node that only Python can work out."""

    def __init__(
        self, node: Apply, index: int, others: dict[int, Any], sizes: list[list[Known]]
    ) -> None:
        self.node, self.index, self.others, self.sizes = node, index, others, sizes

    def __call__(self, arrays: Sequence[Any], found: dict[Known, Any]) -> Any:
        """From the flat arrays of doubles among its inputs."""
        shaped = (
            array.reshape([size.given(found) for size in shape])
            for array, shape in zip(arrays, self.sizes, strict=True)
        )
        inputs = [
            self.others[j].given(found) if j in self.others else next(shaped).astype(given.dtype)
            for j, given in enumerate(self.node.inputs)
        ]
        return performed(self.node, *inputs)[self.index]


class Nothing:
    """Stands for a constant None, which to a `Known` means "not yet worked out"."""


def performed(node: Apply, *inputs: Any) -> list[Any]:
    return perform(node, [None if given is Nothing else given for given in inputs])


def stacked(*numbers: float) -> list[Any]:
    return [np.array(numbers)]


def size_along(axis: int, array: Any) -> int:
    return np.shape(array)[axis]


def ones_like(dtype: str, *shape: int) -> Any:
    """For a matrix, the identity, which can be factored."""
    return np.eye(*shape, dtype=dtype) if len(shape) == 2 else np.ones(shape, dtype)


def marked(source: int, count: int, *shape: int) -> Any:
    return np.arange(np.prod(shape, dtype=int), dtype=float).reshape(shape) * count + source


def positions_in(output: int, source: int, count: int, moved: Sequence[Any]) -> Any:
    positions, sources = np.divmod(moved[output], count)
    return np.where(sources == source, positions, -1.0)
