"""Functions that the compiled code calls in C's library, in SciPy, and in BLAS and LAPACK."""

import ctypes
import ctypes.util
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from scipy import LowLevelCallable
from scipy.linalg import cython_blas, cython_lapack
from scipy.special import cython_special

# NumPy's names, and C's.
_IN_C = {name: name for name in ("tan", "sinh", "cosh", "tanh", "expm1", "exp2")}
_IN_C |= {
    f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
}
_IN_C |= {"power": "pow"}
SCIPY = "scipy_"
"""The prefix of SciPy's special functions, which take an integer 0 after their arguments."""

_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def external_symbol(op: Any) -> str | None:
    """The symbol of a function of doubles that gives this scalar operation, if there is one."""
    name, count, _ = getattr(op, "nfunc_spec", None) or ("", 0, 0)
    if name.startswith("scipy.special."):
        return _special(name.removeprefix("scipy.special."), count)
    return _IN_C.get(name)


@cache
def _special(name: str, count: int) -> str | None:
    wanted = f"double ({'double, ' * count}int __pyx_skip_dispatch)"
    for variant in (name, *(f"__pyx_fuse_{i}{name}" for i in range(3))):
        if variant in cython_special.__pyx_capi__ and _register(
            cython_special, variant, SCIPY + name, wanted
        ):
            return SCIPY + name
    return None


@cache
def linear_algebra(name: str) -> str:
    """The symbol of a routine in BLAS or LAPACK."""
    _register(
        cython_blas if name in cython_blas.__pyx_capi__ else cython_lapack, name, SCIPY + name
    )
    return SCIPY + name


def _register(module: Any, name: str, symbol: str, signature: str | None = None) -> bool:
    function = LowLevelCallable.from_cython(module, name)
    if signature in (None, function.signature):
        llvm.add_symbol(symbol, _address(function.function, function.signature.encode()))
        return True
    return False
