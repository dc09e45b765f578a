"""Coordinates for the positive variables of a user's model.

PyMC samples their logarithms. Where a value near 0 is allowed, as for a scatter, that has a long
lower tail and a wall above, which no one step size suits. So the coordinate here is the logarithm
below a knee, and linear above it.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import LogTransform, Transform

from bayesreg.backend.algebra import Array
from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import Density, WhitenedDensity
from bayesreg.inference.modes import Mode

_NO_KNEE = 230.0  # The logarithm of one that no value reaches.
# A variable gets a knee if, this many standard deviations from the mode, the density has fallen so
# many times as far above as below. A Gaussian's ratio is 1, and a half-normal's logarithm's is 7.
_REACH, _LOPSIDED = 2.0, 2.0

type Knees = dict[str, Floats]
"""Their logarithms, by the names of the `pm.Data` that hold them."""


class Softplus(Transform):
    """value = knee × ln(1 + exp(free) / knee)"""

    name = "softplus"
    ndim_supp = 0

    def __init__(self, log_knee: Array) -> None:
        self.log_knee = log_knee

    def forward(self, value: Array, *inputs: Array) -> Array:
        ratio = value / pt.exp(self.log_knee)
        return self.log_knee + ratio + pt.log(-pt.expm1(-ratio))

    def backward(self, value: Array, *inputs: Array) -> Array:
        return pt.exp(self.log_knee) * pt.softplus(value - self.log_knee)

    def log_jac_det(self, value: Array, *inputs: Array) -> Array:
        return self.log_knee - pt.softplus(self.log_knee - value)


def add_knees(model: pm.Model) -> Knees:
    """Change the model's logarithms to `Softplus`. It gives knees that leave them the same."""
    knees: Knees = {}
    for rv in model.free_RVs:
        shape = model.rvs_to_values[rv].type.shape
        if isinstance(model.rvs_to_transforms[rv], LogTransform) and None not in shape:
            knees[name := _name(rv)] = np.full(shape, _NO_KNEE)
            held = pm.Data(name, knees[name], shape=shape, model=model)
            model.rvs_to_transforms[rv] = Softplus(held)
    return knees


def place_knees(model: pm.Model, knees: Knees, density: Density, mode: Mode) -> Knees | None:
    """Each at its variable's standard deviation, from a mode without them. None if none helps."""
    whitened, placed, start = WhitenedDensity(density, mode.whitening), {}, 0
    for value in model.value_vars:
        span = range(start, start := start + int(np.prod(value.type.shape)))
        if (name := _name(model.values_to_rvs[value])) not in knees:
            continue
        placed[name] = knees[name].copy()
        for i, at in enumerate(span):
            sd = np.linalg.norm(row := mode.whitening.basis[at])
            below, above = (mode.height - whitened(z * row / sd)[0] for z in (-_REACH, _REACH))
            if above > _LOPSIDED * below:
                placed[name].flat[i] = mode.whitening.centre[at] + np.log(sd)
    return placed if any((knee < _NO_KNEE).any() for knee in placed.values()) else None


def _name(rv: Array) -> str:
    return f".knee {rv.name.replace('::', ' ')}"
