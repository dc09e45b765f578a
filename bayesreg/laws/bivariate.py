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

import numpy as np
import pytensor.tensor as pt

from bayesreg.backend.algebra import (
    Array,
    Probability,
    either,
    erfcx,
    exp,
    maximum,
    minimum,
    prepend_axis,
    total,
    where,
)
from bayesreg.backend.elementwise import elementwise

LEAST_INDEPENDENT = 1e-14
"""The floor under 1 - rho²."""
# The window ends where ln φ has fallen by 4.7² / 2 = 11. That and the 16 nodes: chosen by trial.
_HALF_WIDTH = 4.7
_RULE = np.polynomial.legendre.leggauss(16)
_ROOT_HALF = 0.5**0.5


def _cdf_factor(z: Array) -> Array:
    """Φ(z) exp(min(z, 0)² / 2)."""
    scaled = 0.5 * erfcx(abs(z) * _ROOT_HALF)
    return where(z < 0, scaled, 1 - scaled * exp(-0.5 * z * z))


def _symbolic(first: Array, second: Array, rho: Array) -> Array:
    h, k, rho = minimum(first, second), maximum(first, second), pt.as_tensor(rho, dtype="float64")
    r = maximum(1 - rho * rho, LEAST_INDEPENDENT) ** 0.5
    z0, below, of_h = (k - rho * h) / r, minimum(h, 0.0), _cdf_factor(h)
    is_wedge, is_weak = rho < -_ROOT_HALF, abs(rho) <= _ROOT_HALF
    edge = where(is_weak, h, where(is_wedge, z0, -z0))
    a, b = k / where(is_weak, r, rho), where(is_weak, -rho, r) / where(is_weak, r, abs(rho))
    centre = where(is_wedge, 0.0, -minimum(a, 0.0) * b / (1 + b * b))
    peak = minimum(edge, centre)
    gap = centre - peak
    low = -(_HALF_WIDTH**2) / ((gap * gap + _HALF_WIDTH**2) ** 0.5 + gap)
    half = 0.5 * (minimum(edge - peak, _HALF_WIDTH) - low)
    level = where(is_wedge, below, minimum(a + b * peak, 0.0))

    nodes, weights = (prepend_axis(column, half) for column in _RULE)
    step = low + half * (1 + nodes)
    z, log_phi = a + b * (peak + step), -step * (peak + 0.5 * step)
    small = 0.5 * erfcx(abs(z) * _ROOT_HALF) * exp(log_phi + 0.5 * (level - z) * (level + z))
    plain = exp(minimum(log_phi + where(is_wedge, 0.0, 0.5 * level * level), 700.0))
    inner = where(z < 0, small, plain - small)
    integral = (weights * where(is_wedge, of_h * plain - inner, inner)).sum(axis=0)
    integral = maximum(integral * half / math.sqrt(2 * math.pi), 1e-300)
    exponent = -0.5 * (peak * peak + level * level)
    corner = where(rho > _ROOT_HALF, -0.5 * (below**2 + minimum(z0, 0.0) ** 2), -np.inf)
    return total(
        [Probability(exponent, integral), Probability(corner, of_h * _cdf_factor(z0))]
    ).log()


log_cdf = either(_symbolic, elementwise(_symbolic))
"""ln P(u < h, v < k), from h, k and the correlation of standard normal u and v."""
