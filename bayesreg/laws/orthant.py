"""Orthant probabilities: that up to three correlated standard normals lie below their edges."""

import math

from pytensor.graph import Variable

from bayesreg.backend.algebra import (
    Array,
    Probability,
    exp,
    maximum,
    minimum,
    stop_gradient,
    total_along,
    where,
)
from bayesreg.laws.bivariate import LEAST_INDEPENDENT, log_cdf
from bayesreg.laws.gaussian import STANDARD
from bayesreg.laws.quadrature import half_line


def one(edge: Array) -> Probability:
    return STANDARD.tail(edge, 1.0)


def two(h: Array, k: Array, rho: Array) -> Probability:
    value = stop_gradient(log_cdf(h, k, rho))
    if not isinstance(value, Variable):
        return Probability(value)
    r = maximum(1 - rho**2, LEAST_INDEPENDENT) ** 0.5
    given_h, given_k = (k - rho * h) / r, (h - rho * k) / r
    derivatives = (
        STANDARD.density(h).times(one(given_h)),
        STANDARD.density(k).times(one(given_k)),
        Probability(-0.5 * (h**2 + given_h**2), 1 / (2 * math.pi * r)),
    )
    # These are ∂P/∂h, ∂P/∂k and ∂P/∂rho. Every added term is 0, but has the gradient ∂P / P.
    result = value
    for argument, (exponent, factor) in zip((h, k, rho), derivatives, strict=True):
        if isinstance(argument, Variable):
            slope = stop_gradient(factor * exp(minimum(exponent - value, 50.0)))
            result = result + slope * (argument - stop_gradient(argument))
    return Probability(result)


def three(edges: tuple[Array, Array], rhos: tuple[Array, Array], last: Array) -> Probability:
    """For two independent values, which have the correlations `rhos` with the last.

    It integrates over the one of them on which the last depends less, for a smooth integrand.
    """
    swap = abs(rhos[0]) > abs(rhos[1])
    outer, other = where(swap, edges[1], edges[0]), where(swap, edges[0], edges[1])
    weak, strong = where(swap, rhos[1], rhos[0]), where(swap, rhos[0], rhos[1])
    # The likeliest point, with the other value free or else at its edge.
    free = minimum(last, 0.0)
    pinned = minimum(last - strong * other, 0.0) / maximum(1 - strong**2, 1e-12)
    centre = stop_gradient(weak * where(strong * free < other, free, pinned))
    t, weight = half_line(outer - centre)
    t, rest = t + centre, (1 - weak**2) ** 0.5
    inner = two(other + 0 * t, (last - weak * t) / rest, strong / rest + 0 * t)
    return total_along(weight.times(STANDARD.density(t)).times(inner))
