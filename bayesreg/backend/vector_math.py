"""exp, log, erfcx and 1/√x in a form that the compiler can run on several rows at once.

One call into the C library makes a whole loop scalar, and about four times slower. These are
plain arithmetic, good to a few units in the last place, and their gradients reuse their values.
"""

import math
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.scalar as ps
import scipy.special
from llvmlite import ir
from numba.extending import intrinsic
from pytensor.graph import Apply, Variable
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key
from pytensor.tensor.elemwise import Elemwise

# No reassociation: it would fold away the constants that do the rounding below.
kernel = numba.njit(
    fastmath={"contract"},
    forceinline=True,
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


@intrinsic
def _bits(context: Any, x: Any) -> Any:
    signature = numba.int64(numba.float64)
    return signature, lambda _, builder, __, args: builder.bitcast(args[0], ir.IntType(64))


@intrinsic
def _from_bits(context: Any, x: Any) -> Any:
    signature = numba.float64(numba.int64)
    return signature, lambda _, builder, __, args: builder.bitcast(args[0], ir.DoubleType())


def _polynomial(coefficients: Any) -> Callable[[float], float]:
    """Horner's rule, written out, on the even and odd powers side by side to halve its latency."""

    def nested(terms: list[float]) -> str:
        return (
            repr(terms[0]) if len(terms) == 1 else f"({terms[0]!r} + x * x * {nested(terms[1:])})"
        )

    terms = [float(term) for term in coefficients]
    return kernel(eval(f"lambda x: {nested(terms[::2])} + x * {nested(terms[1::2])}"))


def _erfcx_over_t(s: Any) -> Any:
    t = (s + 1) / 2
    return scipy.special.erfcx(4 / t - 4) / t


_exp_series = _polynomial([1 / math.factorial(k) for k in range(13)])
_atanh_series = _polynomial([2 / (2 * k + 1) for k in range(10)])
_erfcx_series = _polynomial(
    np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(_erfcx_over_t, 21))
)

_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in the low bits.
_LN2 = math.log(2)
_LN2_HIGH = 2977044471 / 2.0**32  # Short enough that an exponent times it is exact.
_LN2_LOW = 1.9082149292705877e-10
_ROOT_HALF = int(np.float64(0.5**0.5).view(np.int64))
_TINY = float(np.finfo(float).tiny)


@kernel
def _nan_if_negative(x: float) -> float:
    """Else 0. A branch to NaN would be merged into the running sum and stop it vectorising."""
    return 0.0 * math.sqrt(x)


@kernel
def exp(x: float) -> float:
    """2ᵏ exp(r), for x = k ln 2 + r. At the two bounds, 2ᵏ has the bits of 0 and of infinity."""
    x = -709.2 if x < -709.2 else x
    x = 710.0 if x > 710.0 else x
    rounded = x * (1 / _LN2) + _ROUNDER
    k = rounded - _ROUNDER
    power = _from_bits((_bits(rounded) + 1023) << 52)
    return power * _exp_series(x - k * _LN2_HIGH - k * _LN2_LOW)


@kernel
def log(x: float) -> float:
    """k ln 2 + 2 atanh((m - 1) / (m + 1)), for x = 2ᵏ m with m near 1. NaN at 0 and infinity."""
    shifted = _bits(x) + ((1023 << 52) - _ROOT_HALF)
    k = _from_bits(((shifted >> 52) & 0x7FF) | (1075 << 52)) - (2.0**52 + 1023)
    m = _from_bits((shifted & ((1 << 52) - 1)) + _ROOT_HALF)
    s = (m - 1) / (m + 1)
    return k * _LN2 + s * _atanh_series(s * s) + _nan_if_negative(x - _TINY)


@kernel
def erfcx(x: float) -> float:
    """For x ≥ 0, where erfcx(x) / t is smooth in t = 4 / (4 + x)."""
    t = 4 / (4 + x)
    return t * _erfcx_series(2 * t - 1) + _nan_if_negative(x)


@kernel
def rsqrt(x: float) -> float:
    return 1 / math.sqrt(x)


_FUNCTIONS: dict[str, tuple[Any, Any, Any]] = {
    # The kernel, the reference, and the derivative from the argument x and the value f.
    "exp": (exp, np.exp, lambda x, f: f),
    "log": (log, np.log, lambda x, f: 1 / x),
    "erfcx": (erfcx, scipy.special.erfcx, lambda x, f: 2 * x * f - 2 / math.sqrt(math.pi)),
    "rsqrt": (rsqrt, lambda x: x**-0.5, lambda x, f: -0.5 * f * f * f),
}


class _VectorOp(ps.UnaryScalarOp):
    __props__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def resolve_dtypes(self, input_dtypes: Any) -> Any:
        return (np.dtype("float64"),), (np.dtype("float64"),)

    def impl(self, x: float) -> float:
        return _FUNCTIONS[self.name][1](x)

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Variable]:
        return [gradients[0] * _FUNCTIONS[self.name][2](inputs[0], self(inputs[0]))]

    def supports_c_code(self, inputs: Any, outputs: Any) -> bool:
        """PyTensor asks this before fusing an operation, whatever the backend."""
        return True


@register_funcify_and_cache_key(_VectorOp)
def _lower(op: _VectorOp, node: Apply, **kwargs: Any) -> tuple[Any, str]:
    return _FUNCTIONS[op.name][0], sha256(
        Path(__file__).read_bytes() + op.name.encode()
    ).hexdigest()


def vectorisable(variable: Variable) -> Variable:
    """`variable`, computed by one of these functions if it is a long array that one can give."""

    def scalar_op(of: Variable) -> type | None:
        is_elemwise = of.owner is not None and isinstance(of.owner.op, Elemwise)
        return type(of.owner.op.scalar_op) if is_elemwise else None

    names = {ps.Exp: "exp", ps.Log: "log", ps.Erfcx: "erfcx", ps.Reciprocal: "rsqrt"}
    name = names.get(scalar_op(variable))
    if name is None or None not in variable.type.shape or variable.dtype != "float64":
        return variable
    argument = variable.owner.inputs[0]
    if name == "rsqrt":
        if scalar_op(argument) is not ps.Sqrt:
            return variable
        argument = argument.owner.inputs[0]
    return Elemwise(_VectorOp(name))(argument)
