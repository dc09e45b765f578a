"""PyMC's covariance functions and their spectra, for PyTensor variables and for arrays."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesreg.backend.algebra import Array, Values, either
from bayesreg.backend.arrays import Floats
from bayesreg.backend.graphs import on_arrays

Kernel = Literal["squared_exponential", "matern32", "matern52", "periodic"]

_STATIONARY = {
    "squared_exponential": pm.gp.cov.ExpQuad,
    "matern32": pm.gp.cov.Matern32,
    "matern52": pm.gp.cov.Matern52,
}
# A weight's prior is never narrower than this share of the amplitude, so that it has a logarithm.
_LEAST = 1e-10


def covariance(kernel: Kernel, length: Array, dimensions: int, columns: Any = None) -> Any:
    """PyMC's kernel of unit amplitude, for x in periods if it is periodic.

    PyMC's periodic length is π times ours, which means the same as it does for the others.
    """
    if kernel == "periodic":
        return pm.gp.cov.Periodic(dimensions, 1.0, ls=np.pi * length, active_dims=columns)
    return _STATIONARY[kernel](dimensions, ls=length, active_dims=columns)


def correlation(kernel: Kernel, gaps: Floats, length: Any) -> Floats:
    """Between places `gaps` apart, with the predictor on the first axis."""
    gaps = np.sin(np.pi * gaps) / np.pi if kernel == "periodic" else gaps
    return _of_squares(kernel)(((gaps / length) ** 2).sum(axis=0))


@cache
def _of_squares(kernel: Kernel) -> Callable[..., Any]:
    return on_arrays(partial(covariance(kernel, 1.0, 1).full_from_distance, squared=True))


@cache
def spectrum(kernel: Kernel) -> Callable[[Array, Array], Array]:
    """From frequencies (basis function, predictor) and lengths to the spectral density."""

    def density(frequencies: Array, length: Array) -> Array:
        if kernel == "periodic":
            orders = frequencies[:, 0] / (2 * np.pi)
            return covariance(kernel, length.sum(), 1).power_spectral_density_approx(orders)
        dimensions = length.type.shape[0]
        return covariance(kernel, length, dimensions).power_spectral_density(frequencies)

    return either(density, on_arrays(density))


@cache
def weight_spread(kernel: Kernel) -> Callable[..., Array]:
    """The recipe for the prior spreads of a basis's weights, in units of `y_unit`."""

    def recipe(numbers: Values, amplitude: Array, length: Array) -> Array:
        length = either(pt.atleast_1d, np.atleast_1d)(length / numbers["x_unit"])
        density = spectrum(kernel)(numbers["frequencies"], length)
        return amplitude / numbers["y_unit"] * (density + _LEAST**2) ** 0.5

    return recipe
