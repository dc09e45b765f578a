"""`pm.Interpolated` with a density that compiles. PyMC's own calls SciPy at every step."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.continuous import InterpolatedRV
from pymc.logprob.abstract import _logprob

from bayesreg.backend.algebra import Array
from bayesreg.backend.graphs import interpreted


class TabulatedRV(InterpolatedRV):
    """Its parameters are a rising grid, and the normalised density and the CDF on it."""


def tabulated(rng: Array, size: Array, *table: Array) -> Array:
    """From a `pm.Interpolated`'s inputs. Zeros at the table's ends are trimmed, so that the
    sampler's coordinate spans only the values that are possible."""
    grid, density, cdf = (np.ravel(column).astype(float) for column in interpreted([], table)())
    first, last = np.flatnonzero(density > 0)[[0, -1]]
    kept = slice(max(first - 1, 0), last + 2)
    node = TabulatedRV(dtype="float64").make_node(rng, size, grid[kept], density[kept], cdf[kept])
    return node.outputs[1]


@_logprob.register(TabulatedRV)
def _log_density(op: TabulatedRV, values: list[Array], *inputs: Array, **_: Any) -> Array:
    """The density is linear between the grid's points, and 0 beyond its ends."""
    (value,), grid, density = values, inputs[2].ravel(), inputs[3].ravel()
    left = (value[..., None] >= grid[1:-1]).sum(axis=-1)
    share = (value - grid[left]) / (grid[left + 1] - grid[left])
    height = (1 - share) * density[left] + share * density[left + 1]
    return pt.switch((value >= grid[0]) & (value <= grid[-1]), pt.log(height), -np.inf)
