"""Coordinates in which a sampler sees the default priors' parameters."""

import math

import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesreg.backend.algebra import Array


def _arrays(inputs: tuple[Array, ...]) -> list[Array]:
    """A distribution's parameters, without its size and its random generator."""
    return [x for x in inputs if isinstance(x, pt.TensorVariable) and x.dtype == "float64"]


class Standardised(Transform):
    """(value - location) / scale, which frees any sampler from the user's units.

    Subclasses whiten that by `terms`, the inputs that `Reparametrisation.locate` supplies.
    """

    name = "standardised"
    ndim_supp = 0

    def forward(self, value: Array, *inputs: Array) -> Array:
        *terms, location, scale = _arrays(inputs)
        return self._to_free((value - location) / scale, *terms).reshape(value.type.shape)

    def backward(self, value: Array, *inputs: Array) -> Array:
        *terms, location, scale = _arrays(inputs)
        return location + scale * self._from_free(value, *terms).reshape(value.type.shape)

    def log_jac_det(self, value: Array, *inputs: Array) -> Array:
        *terms, _, scale = _arrays(inputs)
        size = math.prod(value.type.shape)
        return pt.log(scale) + pt.log(self._scalings(*terms)).sum() / size + pt.zeros_like(value)

    def _to_free(self, standard: Array, *terms: Array) -> Array:
        return standard

    def _from_free(self, free: Array, *terms: Array) -> Array:
        return free

    def _scalings(self, *terms: Array) -> Array:
        """Factors whose product is the determinant of `_from_free`."""
        return 1.0


class Shifted(Standardised):
    """centre + width × free, for the terms (centre, width)."""

    def _to_free(self, standard: Array, *terms: Array) -> Array:
        return (standard - terms[0]) / terms[1]

    def _from_free(self, free: Array, *terms: Array) -> Array:
        return terms[0] + terms[1] * free

    def _scalings(self, *terms: Array) -> Array:
        return terms[1]


class Rotated(Shifted):
    """axes @ (centre + width × free), for orthonormal axes as the third term."""

    def _to_free(self, standard: Array, *terms: Array) -> Array:
        return super()._to_free(pt.atleast_1d(standard) @ terms[2], *terms)

    def _from_free(self, free: Array, *terms: Array) -> Array:
        return terms[2] @ super()._from_free(free, *terms)


class Updated(Standardised):
    """Whitens z ~ N(0, I) given target = Bz + N(0, I), for B = root × spread.

    With LLᵀ = I + BBᵀ, z = Bᵀ(LLᵀ)⁻¹ target + M free, for M = I - BᵀL⁻ᵀ(L + I)⁻¹B: the square-root
    Kalman update. Multiplying out gives MMᵀ = I - Bᵀ(LLᵀ)⁻¹B = (I + BᵀB)⁻¹, so |det M| = 1 / det L.
    """

    def _to_free(self, standard: Array, *terms: Array) -> Array:
        _, factor, root, spread, *_ = terms
        offset = standard - self._from_free(pt.zeros_like(standard), *terms)
        solved = _solve(factor.T + _eye(factor), root @ (spread * offset), lower=False)
        return offset + spread * (solved @ root)

    def _from_free(self, free: Array, *terms: Array) -> Array:
        target, factor, root, spread, *_ = terms
        solved = _solve(factor, target) - _solve(factor + _eye(factor), root @ (spread * free))
        return free + spread * (_solve(factor.T, solved, lower=False) @ root)

    def _scalings(self, *terms: Array) -> Array:
        return 1 / pt.diagonal(terms[1])


def _solve(triangle: Array, vector: Array, lower: bool = True) -> Array:
    return pt.linalg.solve_triangular(triangle, vector, lower=lower)


def _eye(like: Array) -> Array:
    return pt.eye(like.shape[0])


class SoftLog(Transform):
    """ln(1 + (scatter / errors)²) = rate × ln(1 + exp(free)), for the knee (errors, rate).

    The data measure ln(errors² + scatter²), so the posterior is nearly Gaussian in the left side,
    f ≥ 0. `free` goes as ln scatter where the scatter is undetectable or outweighs the errors, and
    as scatter² in between. The Jacobian is errors × rate × sigmoid(free) × exp(f) / 2√(exp(f) - 1).
    A transform can read only its distribution's inputs, so the knee must be the first of them.
    """

    name = "softlog"
    ndim_supp = 0

    def forward(self, value: Array, size: Array, knee: Array, *others: Array) -> Array:
        soft = pt.log1p((value / knee[0]) ** 2) / knee[1]
        return soft + pt.log(-pt.expm1(-soft))

    def backward(self, value: Array, size: Array, knee: Array, *others: Array) -> Array:
        return knee[0] * pt.sqrt(pt.expm1(knee[1] * pt.softplus(value)))

    def log_jac_det(self, value: Array, size: Array, knee: Array, *others: Array) -> Array:
        left = knee[1] * pt.softplus(value)
        log_slope = pt.log(knee[0] * knee[1] / 2) - pt.softplus(-value)
        return log_slope + 0.5 * (left - pt.log(-pt.expm1(-left)))
