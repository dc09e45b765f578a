"""Coordinates in which a sampler sees the default priors' parameters."""

import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesreg.algebra import Array


def _location_and_scale(inputs: tuple[Array, ...]) -> list[Array]:
    return [each for each in inputs if isinstance(each, pt.TensorVariable)][-2:]


class Standardised(Transform):
    """(value - location) / scale, which frees any sampler from the user's units."""

    name = "standardised"
    ndim_supp = 0

    def forward(self, value: Array, *inputs: Array) -> Array:
        location, scale = _location_and_scale(inputs)
        return (value - location) / scale

    def backward(self, value: Array, *inputs: Array) -> Array:
        location, scale = _location_and_scale(inputs)
        return location + scale * value

    def log_jac_det(self, value: Array, *inputs: Array) -> Array:
        return pt.log(_location_and_scale(inputs)[1]) + pt.zeros_like(value)


class SoftLog(Transform):
    """A logarithm below the knee, and four times a logarithm above it.

    Where the data allow no scatter above the knee, the log-density falls as scatter⁴. In
    ln(scatter) that is a cliff at which NUTS diverges; stretched fourfold, it is a slope.
    A transform can read only its distribution's inputs, so the knee must be the first of them.
    """

    name = "softlog"
    ndim_supp = 0

    def forward(self, value: Array, size: Array, knee: Array, *others: Array) -> Array:
        return pt.log(pt.expm1(4 * pt.log1p(value / (4 * knee))))

    def backward(self, value: Array, size: Array, knee: Array, *others: Array) -> Array:
        return 4 * knee * pt.expm1(0.25 * pt.log1p(pt.exp(value)))

    def log_jac_det(self, value: Array, size: Array, knee: Array, *others: Array) -> Array:
        return pt.log(knee) + value - 0.75 * pt.log1p(pt.exp(value))
