"""The logarithm of the bivariate normal CDF, with a small relative error at any distance.

SciPy's has only a small absolute error, and no gradient or compiled form. Write v = rho u + r w,
for r = √(1 - rho²) and w independent of u, and let z0 = (k - rho h) / r. Then P(u < h, v < k) is

    |rho| ≤ √½, given u:  ∫ φ(t) Φ(k / r - rho t / r) dt up to h;
    rho > √½, given -w:   Φ(h) Φ(z0) + ∫ φ(t) Φ(k / rho + r t / rho) dt up to -z0;
    rho < -√½, given w:   ∫ φ(t) [Φ(h) - Φ(k / rho - r t / rho)] dt up to z0 (the "wedge").

All hold φ(t) Φ(a + bt) with |b| ≤ 1, which is smooth however strong the correlation. Gauss-Legendre
nodes surround its peak, and the Gaussian exponents there are factored out against underflow.
"""

import math
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key
from pytensor.tensor.elemwise import Elemwise

from bayesreg.backend import vector_math
from bayesreg.backend.algebra import Array, either
from bayesreg.backend.cache_entries import protect_cache
from bayesreg.backend.vector_math import erfcx, exp, kernel

protect_cache()

LEAST_INDEPENDENT = 1e-14
"""The floor under 1 - rho²."""
# The window ends where ln φ has fallen by 4.7² / 2 = 11. That and the 16 nodes: chosen by trial.
_HALF_WIDTH = 4.7
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_ROOT_HALF = 0.5**0.5


@kernel
def _cdf_factor(z: float) -> float:
    """Φ(z) exp(min(z, 0)² / 2)."""
    scaled = 0.5 * erfcx(abs(z) * _ROOT_HALF)
    return scaled if z < 0 else 1 - scaled * exp(-0.5 * z * z)


@numba.njit(fastmath={"contract", "reassoc"}, error_model="numpy")
def _log_cdf(first: float, second: float, rho: float) -> float:
    h, k = min(first, second), max(first, second)
    r = math.sqrt(max(1 - rho * rho, LEAST_INDEPENDENT))
    z0, below = (k - rho * h) / r, min(h, 0.0)
    is_wedge = rho < -_ROOT_HALF
    if abs(rho) <= _ROOT_HALF:
        edge, a, b = h, k / r, -rho / r
    else:  # Over the part of the second variable that the first does not explain.
        edge, a, b = z0 if is_wedge else -z0, k / rho, r / abs(rho)
    centre = 0.0 if is_wedge else -min(a, 0.0) * b / (1 + b * b)
    peak = min(edge, centre)
    gap = centre - peak
    low = -(_HALF_WIDTH**2) / (math.sqrt(gap * gap + _HALF_WIDTH**2) + gap)
    half = 0.5 * (min(edge - peak, _HALF_WIDTH) - low)
    level = below if is_wedge else min(a + b * peak, 0.0)
    whole, sign = (_cdf_factor(h), -1.0) if is_wedge else (0.0, 1.0)

    total = 0.0
    for j in range(len(_NODES)):
        step = low + half * (1 + _NODES[j])
        z, log_phi = a + b * (peak + step), -step * (peak + 0.5 * step)
        small = 0.5 * erfcx(abs(z) * _ROOT_HALF) * exp(log_phi + 0.5 * (level - z) * (level + z))
        plain = exp(min(log_phi + (0.0 if is_wedge else 0.5 * level * level), 700.0))
        inner = small if z < 0 else plain - small
        total += _WEIGHTS[j] * (whole * plain + sign * inner)
    total = max(total * half / math.sqrt(2 * math.pi), 1e-300)
    result = math.log(total) - 0.5 * (peak * peak + level * level)
    if rho <= _ROOT_HALF:
        return result
    corner = math.log(_cdf_factor(h) * _cdf_factor(z0)) - 0.5 * (below**2 + min(z0, 0.0) ** 2)
    return np.logaddexp(result, corner)


class _LogCdf(ps.ScalarOp):
    """No gradient passes through it: `orthant` attaches the closed form."""

    __props__ = ("source",)
    nin = 3

    def __init__(self, source: str) -> None:
        self.source, self.name = source, "bivariate_log_cdf"

    def resolve_dtypes(self, input_dtypes: Any) -> Any:
        return (np.dtype("float64"),) * 3, (np.dtype("float64"),)

    def impl(self, h: float, k: float, rho: float) -> float:
        return _log_cdf(float(h), float(k), float(rho))

    def pullback(self, inputs: Any, outputs: Any, gradients: Any) -> list[Any]:
        return [disconnected_type() for _ in inputs]

    def supports_c_code(self, inputs: Any, outputs: Any) -> bool:
        """Fused with its neighbours, its loop over nodes would keep theirs over rows scalar."""
        return False


@register_funcify_and_cache_key(_LogCdf)
def _lower(op: _LogCdf, node: Apply, **kwargs: Any) -> tuple[Any, str]:
    return _log_cdf, op.source


_SOURCE = b"".join(Path(file).read_bytes() for file in (__file__, vector_math.__file__))
_symbolic = Elemwise(_LogCdf(sha256(_SOURCE).hexdigest()))


@cache
def _compiled() -> Callable[..., Any]:
    inputs = [pt.dvector() for _ in range(3)]
    return pytensor.function(inputs, _symbolic(*inputs), mode="NUMBA").vm.jit_fn


def _numeric(*arguments: Array) -> Array:
    arrays = np.broadcast_arrays(*arguments)
    flat = [np.array(array, float).ravel() for array in arrays]
    return _compiled()(*flat)[0].reshape(arrays[0].shape)


log_cdf = either(_symbolic, _numeric)
"""ln P(u < h, v < k), from h, k and the correlation of standard normal u and v."""
