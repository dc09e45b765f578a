"""Compile a formula for arrays of draws, where NumPy would be ten times slower over its nodes."""

from collections.abc import Callable
from functools import cache
from threading import Lock

import numpy as np
import pytensor.tensor as pt

from bayesreg.backend.algebra import Array
from bayesreg.backend.compiler.function import BoundFunction, CompiledFunction
from bayesreg.backend.graphs import double_precision

_compiling = Lock()  # Blocks of rows are worked out in threads.


def elementwise(formula: Callable[..., Array]) -> Callable[..., Array]:
    """`formula` takes PyTensor vectors and gives one. The result takes arrays that broadcast."""

    @cache
    @double_precision
    def compiled(count: int) -> CompiledFunction:
        inputs = [pt.dvector() for _ in range(count)]
        return CompiledFunction(formula(*inputs), [], inputs, with_gradient=False)

    def on_arrays(*arguments: Array) -> Array:
        arrays = np.broadcast_arrays(*arguments)
        with _compiling:
            code = compiled(len(arrays))
        function = BoundFunction(code, [np.ravel(array) for array in arrays])
        return function(np.empty(0), arrays[0].size).reshape(arrays[0].shape)

    return on_arrays
