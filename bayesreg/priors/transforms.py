"""Coordinates in which a sampler sees the default priors' parameters."""

from collections.abc import Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesreg.algebra import Array


class Standardised(Transform):
    """(value - location) / scale, which frees any sampler from the user's units."""

    name = "standardised"
    ndim_supp = 0

    def forward(self, value: Array, *inputs: Array) -> Array:
        *_, location, scale = inputs
        return (value - location) / scale

    def backward(self, value: Array, *inputs: Array) -> Array:
        *_, location, scale = inputs
        return location + scale * value

    def log_jac_det(self, value: Array, *inputs: Array) -> Array:
        return pt.log(inputs[-1]) + pt.zeros_like(value)


class SoftLog(Transform):
    """A logarithm below the knee, and four times a logarithm above it.

    Where the data allow no scatter above the knee, the log-density falls as scatter⁴. In
    ln(scatter) that is a cliff at which NUTS diverges; stretched fourfold, it is a slope.
    """

    name = "softlog"
    ndim_supp = 0

    def forward(self, value: Array, size: Array, knee: Array, *others: Array) -> Array:
        return pt.log(pt.expm1(4 * pt.log1p(value / (4 * knee))))

    def backward(self, value: Array, size: Array, knee: Array, *others: Array) -> Array:
        return 4 * knee * pt.expm1(0.25 * pt.log1p(pt.exp(value)))

    def log_jac_det(self, value: Array, size: Array, knee: Array, *others: Array) -> Array:
        return pt.log(knee) + value - 0.75 * pt.log1p(pt.exp(value))


def with_knee(name: str, family: Any, arguments: Mapping[str, Array], knee: Array) -> Array:
    """Add `name` ~ `family`(**`arguments`) to the current model, sampled through `SoftLog`.

    A transform can read only its distribution's inputs, so the knee is made one of them.
    """

    def dist(knee: Array, *values: Array) -> Array:
        return family.dist(**dict(zip(arguments, values, strict=False)))

    return pm.CustomDist(
        name,
        knee,
        *arguments.values(),
        dist=dist,
        logp=lambda value, *inputs: pm.logp(dist(*inputs), value),
        class_name=family.__name__,
        default_transform=SoftLog(),
    )
