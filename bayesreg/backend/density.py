"""A PyMC model compiled for any data of its form, and its log-density for given data."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike, NDArray
from pytensor.graph import vectorize_graph

from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.backend.compiler.function import BoundFunction, CompiledFunction
from bayesreg.backend.graphs import double_precision, interpreted
from bayesreg.backend.native import WhitenedFunction

_MOST_FACTORED = 256  # No transform holds a larger matrix for each point.


@dataclass(frozen=True, eq=False)
class Whitening:
    """Coordinates z for the point centre + basis @ z.

    The basis may leave out coordinates that are `white` already. Those come last in z.
    """

    centre: Floats
    basis: Floats
    white: Mask | None = None

    @cached_property
    def order(self) -> Positions:
        """For each z, the coordinate of the point that it stands beside."""
        return np.argsort(
            np.zeros(len(self.centre)) if self.white is None else self.white, kind="stable"
        )

    def to_points(self, z: Floats) -> Floats:
        count = len(self.basis)
        if count == len(self.centre):
            return self.centre + z @ self.basis.T
        points = z[..., np.argsort(self.order)]
        points[..., self.order[:count]] = z[..., :count] @ self.basis.T
        points += self.centre
        return points

    def from_points(self, points: Floats) -> Floats:
        size = np.linalg.norm(self.basis, axis=1)  # The coordinates' units may differ hugely.
        z, count = (points - self.centre)[..., self.order], len(self.basis)
        z[..., :count] = (z[..., :count] / size) @ np.linalg.pinv(self.basis / size[:, None]).T
        return z

    @property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.basis)[1])

    @classmethod
    def around(cls, points: Floats, rough: Whitening) -> Whitening:
        """The whitening in which `points` are white, worked out in a `rough` one for precision."""
        z = rough.from_points(points)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(z.T)))
        widths = np.sqrt(np.maximum(variances, 1e-8 * variances.max() + 1e-12))
        return cls(
            rough.to_points(z.mean(axis=0)),
            replace(rough, centre=0 * rough.centre).to_points(axes.T).T * widths,
        )


class CompiledModel:
    """Holds the model's graph but none of its data. Its variables must have static shapes.

    Those named in `white` are about unit Gaussians as they stand, and are never whitened.
    """

    @double_precision
    def __init__(self, model: pm.Model, white: Collection[str] = ()) -> None:
        # Those with other names are a user's own, and keep their values.
        data = [variable for variable in model.data_vars if variable.name.split("::")[-1][0] == "."]
        if vague := [value.name for value in model.value_vars if None in value.type.shape]:
            raise ValueError(f"The size of {vague[0]!r} must be known. Give it shape= too.")
        self._data_names = [variable.name for variable in data]
        self.function = CompiledFunction(_log_density(model), model.value_vars, data)

        self._shapes = [value.type.shape for value in model.value_vars]
        self._sizes = [int(np.prod(shape)) for shape in self._shapes]
        is_white = [model.values_to_rvs[value].name in white for value in model.value_vars]
        self.white = np.repeat(is_white, self._sizes)
        named = [*model.free_RVs, *model.deterministics]
        self._names = [variable.name for variable in named]
        draws = {value: pt.tensor(shape=(None, *value.type.shape)) for value in model.value_vars}
        values = vectorize_graph(model.replace_rvs_by_values(named), draws)
        self._constrain = interpreted([*draws.values(), *data], values)

        free = list(model.free_RVs)
        self._free_names = [rv.name for rv in free]
        transforms = model.rvs_to_transforms
        forward = [
            transforms[rv].forward(rv, *rv.owner.inputs) if transforms[rv] else rv for rv in free
        ]
        self._unconstrain = interpreted([*free, *data], forward)
        self._dtypes = [variable.dtype for variable in data]
        for variable in data:  # Its graph outlives the first data set.
            variable.set_value(
                np.empty([size or 0 for size in variable.type.shape], variable.dtype)
            )

    def given(self, data: Mapping[str, ArrayLike]) -> Density:
        """The posterior for these values of the model's `pm.Data`."""
        inputs = list(map(np.asarray, map(data.get, self._data_names), self._dtypes, strict=True))
        return Density(self, inputs, BoundFunction(self.function, inputs))


def _log_density(model: pm.Model) -> Any:
    """`model.logp()`, from the same terms. That rewrites some of them and not others, after which
    what they share, such as a Cholesky factor, would be worked out twice."""
    terms = list(model.potentials)
    for rv in model.basic_RVs:
        value = model.rvs_to_values[rv]
        if transform := model.rvs_to_transforms[rv]:
            terms.append(transform.log_jac_det(value, *rv.owner.inputs))
            value = transform.backward(value, *rv.owner.inputs)
        terms.append(pm.logp(rv, value, warn_rvs=False))
    return model.replace_rvs_by_values([pt.add(0.0, *map(pt.sum, terms))])[0]


@dataclass(frozen=True, eq=False)
class Density:
    """A posterior over points: the model's unconstrained variables, laid end to end."""

    model: CompiledModel
    inputs: list[NDArray[Any]]
    function: BoundFunction

    @property
    def size(self) -> int:
        return len(self.model.white)

    @property
    def cost(self) -> int:
        """A measure of the work in one gradient that does not depend on the machine."""
        dense = int(np.sum(~self.model.white))
        return 1000 + self.function.numbers + self.size + dense**2

    def constrain(self, points: Floats) -> dict[str, Floats]:
        """The model's variables at `points`, whose leading axes they keep."""
        shapes, ends = self.model._shapes, np.cumsum(self.model._sizes)
        flat, batches = points.reshape(-1, self.size), []
        # A transform may hold a matrix for each point.
        for batch in np.array_split(
            flat, min(len(flat), 1 + flat.size * min(self.size, _MOST_FACTORED) // 10**7)
        ):
            pieces = zip(np.split(batch, ends[:-1], axis=1), shapes, strict=True)
            shaped = [piece.reshape(-1, *shape) for piece, shape in pieces]
            with np.errstate(all="ignore"):
                batches.append(self.model._constrain(*shaped, *self.inputs))
        values = map(np.concatenate, zip(*batches, strict=True))
        return {
            name: value.reshape(*points.shape[:-1], *value.shape[1:])
            for name, value in zip(self.model._names, values, strict=True)
        }

    def unconstrain(self, values: Mapping[str, ArrayLike]) -> Floats:
        """The point at which the free variables have these values."""
        free = [np.asarray(values[name], float) for name in self.model._free_names]
        with np.errstate(all="ignore"):
            pieces = self.model._unconstrain(*free, *self.inputs)
        point = np.concatenate([np.ravel(piece) for piece in pieces])
        return np.where(np.isfinite(point), point, 0.0)


class WhitenedDensity:
    """A `Density` in the coordinates of a `Whitening`."""

    def __init__(self, density: Density, whitening: Whitening) -> None:
        self.function = WhitenedFunction(
            density.function, whitening.centre, whitening.basis, whitening.order
        )
        self.size = density.size
        self._z, self._gradient, self._value = np.empty((3, density.size))
        buffers = self._z, self._gradient, self._value, self.function.table
        self._arguments = density.size, *(buffer.ctypes.data for buffer in buffers)

    def __call__(self, z: ArrayLike) -> tuple[float, Floats]:
        """The log-density and its gradient; -inf and NaN where they are not finite."""
        self._z[:] = z
        if self.function.call(*self._arguments):
            return -np.inf, np.full(len(self._z), np.nan)
        return float(self._value[0]), self._gradient.copy()
