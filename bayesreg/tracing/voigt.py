"""The Voigt profile, which PyTensor lacks."""

import math

import numpy as np

from bayesreg.backend.algebra import Array, where

_TERMS = 32  # Of Weideman's series; see `_complex_voigt` for its accuracy.
_L = (_TERMS / math.sqrt(2)) ** 0.5


def _weideman_coefficients() -> list[float]:
    """The cosine series of (L² + t²) exp(-t²) in the angle of t = L tan(angle / 2), last first."""
    angles = np.pi * np.arange(1 - 2 * _TERMS, 2 * _TERMS) / (2 * _TERMS)
    t = _L * np.tan(angles / 2)
    waves = np.cos(np.outer(np.arange(_TERMS, 0, -1), angles))
    return (waves @ ((_L**2 + t**2) * np.exp(-(t**2))) / (4 * _TERMS)).tolist()


def _times(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    """Complex numbers are pairs, as PyTensor's gradients are real."""
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


def _complex_voigt(x: Array, sigma: Array, gamma: Array) -> tuple[Array, Array]:
    """w(z) / (σ √(2π)) at z = (x + i gamma) / (σ √2), for Faddeeva's function w.

    Weideman 1994, SIAM J. Numer. Anal. 31, 1497: w = 2 p(Z) / (L - iz)² + 1 / (√π (L - iz)), for a
    polynomial p in Z = (L + iz) / (L - iz). It is good to 1e-13 of the peak, and holds at σ = 0.
    """
    s = math.sqrt(2) * sigma
    size = (_L * s + gamma) ** 2 + x**2
    inverse = (_L * s + gamma) / size, x / size
    z = _times((_L * s - gamma, x), inverse)
    # Knuth's recurrence for a real polynomial at a complex point (TAOCP 2, section 4.6.4).
    a, b, *others = _weideman_coefficients()
    twice, squared = 2 * z[0], z[0] ** 2 + z[1] ** 2
    for coefficient in others:
        a, b = b + twice * a, coefficient - squared * a
    real, imaginary = _times((2 * s * (a * z[0] + b), 2 * s * a * z[1]), inverse)
    root_pi = math.sqrt(math.pi)
    return _times((real / root_pi + 1 / math.pi, imaginary / root_pi), inverse)


def voigt(x: Array, sigma: Array, gamma: Array) -> Array:
    """SciPy's `voigt_profile`. It is undefined for a negative width."""
    return where((sigma < 0) | (gamma < 0), np.nan, _complex_voigt(x, sigma, gamma)[0])


def voigt_partials(value: Array, x: Array, sigma: Array, gamma: Array) -> tuple[Array, ...]:
    """From w'(z) = 2i / √π - 2z w(z); and for σ, from the profile's scaling with its arguments."""
    real, imaginary = _times((x, gamma), _complex_voigt(x, sigma, gamma))
    along_x, along_gamma = -real / sigma**2, (imaginary - 1 / math.pi) / sigma**2
    return along_x, -(value + x * along_x + gamma * along_gamma) / sigma, along_gamma
