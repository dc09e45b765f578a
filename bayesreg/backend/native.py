"""Compile a log-density and its gradient into one C function, cached on disk.

The function takes whitened coordinates z, for the point centre + basis @ z. It finds the
centre, the basis and the data through one table of addresses and shapes, so that it serves
every data set, and runs without Python's lock.
"""

import ctypes
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from numba import types
from numba.extending import intrinsic, overload
from numpy.typing import NDArray
from pytensor.graph import Variable
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.scalar import get_scalar_type

from bayesreg.backend.arrays import Floats
from bayesreg.backend.cache_entries import protect_cache
from bayesreg.backend.graphs import fingerprint
from bayesreg.backend.logp_graph import SplitLogp, rebuild

protect_cache()

_DOUBLES = types.CPointer(types.float64)
_LOGP = types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr)
_COPY = types.int64(types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.voidptr)
_CALL_LOGP = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)

# Any positive status makes the sampler treat the step as a divergence.
_LOGP_SOURCE = """
def logp(size, z, gradient, value, address):
    table = carray(address, {length}, np.int64)
    centre = carray(pointer(table[0]), {size}, np.float64)
    basis = carray(pointer(table[2]), ({size}, {size}), np.float64)
    spans = carray(pointer(table[5]), ({size}, 2), np.uint64)
    point = np.empty({size})
    for i in range({size}):
        step = 0.0
        for j in range(spans[i, 0], spans[i, 1]):
            step += basis[i, j] * z[j]
        point[i] = centre[i] + step
    arguments = (point, {arguments})
    try:
        height, slope = density(arguments)
    except Exception:
        return 1
    value[0] = check = height[()]
    for j in range({size}):
        gradient[j] = 0.0
    for i in range({size}):
        for j in range(spans[i, 0], spans[i, 1]):
            gradient[j] += basis[i, j] * slope[i]
    for j in range({size}):
        check += gradient[j]
    return 0 if np.isfinite(check) else 2
"""
_COPY_SOURCE = """
def copy(size, same_size, z, draw, address):
    for i in range(size):
        draw[i] = z[i]
    return 0
"""


@intrinsic
def _pointer(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


class Kernel:
    """The compiled log-density of `split`, in the flattened `value_vars`."""

    def __init__(
        self, split: SplitLogp, value_vars: Sequence[Variable], on_compile: Callable[[], None]
    ) -> None:
        self.size = sum(int(np.prod(value.type.shape)) for value in value_vars)
        arguments, length = [], 8
        for slot in split.slots:
            shape = "".join(f"table[{length + 1 + axis}], " for axis in range(slot.ndim))
            array = f"carray(pointer(table[{length}]), ({shape or '1,'}), np.{slot.dtype})"
            arguments.append(array if slot.ndim else f"{array}[0]")
            length += 1 + slot.ndim
        source = _LOGP_SOURCE.format(size=self.size, length=length, arguments=", ".join(arguments))

        # Numba looks at `density` only if its cache has no function under this key, so a warm
        # start skips differentiating and rewriting the graph as well as compiling it.
        def density(arguments: Any) -> Any:
            raise NotImplementedError("Exists only in compiled code.")

        @cache
        def compiled() -> Any:
            on_compile()
            return _compile(split, value_vars, self.size)

        # Numba passes these options down; without inlining, the loops over rows stay scalar.
        @overload(density, jit_options={"forceinline": True, "error_model": "numpy"})
        def _(arguments: Any) -> Any:
            inner = compiled()

            def call(arguments: Any) -> Any:
                return inner(*arguments)

            return call

        key = fingerprint([*value_vars, *split.slots], [split.logp])
        self._function = _c_function(source, "logp", _LOGP, key, density=density)
        self.address: int = self._function.address
        self.call = _CALL_LOGP(self.address)


def spans(basis: Floats) -> NDArray[np.uint64]:
    """The part of each row that is not 0, so that a nearly diagonal basis costs little."""
    used = basis != 0
    ends = used.argmax(axis=1), len(basis) - used[:, ::-1].argmax(axis=1)
    return np.column_stack(ends).astype(np.uint64)


def address_table(arrays: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """For a `Kernel`: centre, basis, its spans, then the slots. Keep the arrays alive beside it."""
    assert all(array.flags.c_contiguous for array in arrays)
    entries = [entry for array in arrays for entry in (array.ctypes.data, *array.shape)]
    return np.array(entries, dtype=np.int64)


@cache
def copy_function() -> Any:
    """The C function by which the sampler stores a draw."""
    return _c_function(_COPY_SOURCE, "copy", _COPY, "")


def _c_function(source: str, name: str, signature: Any, key: str, **names: Any) -> Any:
    here = Path(__file__)
    code = here.read_bytes() + here.with_name("vector_math.py").read_bytes()
    versions = pytensor.__version__, np.__version__, pytensor.config.numba__fastmath
    function = compile_numba_function_src(
        source.replace("np.bool)", "np.bool_)"),
        name,
        {"__name__": __name__, "np": np, "carray": numba.carray, "pointer": _pointer, **names},
        cache_key=sha256(code + repr((source, key, versions)).encode()).hexdigest(),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        return numba.cfunc(
            signature, cache=pytensor.config.numba__cache, fastmath={"reassoc", "contract"}
        )(function)


def _compile(split: SplitLogp, value_vars: Sequence[Variable], size: int) -> Any:
    # Imported here because it loads PyTensor's whole Numba backend, which a warm start can skip.
    from bayesreg.backend.vector_math import vectorisable

    logp = rebuild([split.logp], {}, vectorisable)[0]
    gradient = pt.concatenate([part.ravel() for part in pt.grad(logp, list(value_vars))])

    point = pt.tensor("point", shape=(size,))
    replace, start = {}, 0
    for value in value_vars:
        stop = start + int(np.prod(value.type.shape))
        replace[value] = point[start:stop].reshape(value.type.shape) if value.ndim else point[start]
        start = stop
    inputs = [slot if slot.ndim else get_scalar_type(slot.dtype)() for slot in split.slots]
    for slot, given in zip(split.slots, inputs, strict=True):
        replace[slot] = pt.as_tensor(given)
    function = pytensor.function(
        [point, *inputs], rebuild([logp, gradient], replace), mode="NUMBA", on_unused_input="ignore"
    )
    return function.vm.jit_fn
