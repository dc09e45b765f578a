"""Coordinates in which a block of weights is a unit Gaussian, whatever its prior's scale.

The centred parametrisation has a funnel where the prior dominates, and the non-centred one where
the data do. Write the weights as spread × z, with z ~ N(0, I), and approximate the likelihood by
target = B z + N(0, I), for B = root × spread. Conditioning the Gaussian gives

    z | target ~ N((I + BᵀB)⁻¹ Bᵀ target, (I + BᵀB)⁻¹),

and the sampler sees z whitened by that mean and covariance. This is only a change of variables,
with its Jacobian: a poor approximation costs time, and cannot change the posterior.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
import scipy.sparse
from pymc.logprob.transforms import Transform

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats
from bayesreg.priors.transforms import Rotated, Shifted, Updated

type Located = tuple[Transform, list[Array]]
"""A transform, and its inputs."""

UNSEEN = 0.1
"""Smaller singular values of `root` add under 1% to a unit prior's precision, and are dropped."""
_MOST_NEIGHBOURS = 16  # Of another block's weights, that each one follows; a bound on the cost.


@dataclass(frozen=True, eq=False)
class Reparametrisation(ABC):
    """The approximate likelihood is χ² = |target - root @ u - Σ cross[name] @ name|² / noise,
    for u = (weights - the prior's location) / the prior's scale."""

    root: Floats
    target: Floats
    cross: Mapping[str, Floats]
    noise: tuple[float, float] | None
    """a and b in a + b scatter²; or None, for a noise of 1."""

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.cross, *(["scatter"] if self.noise else []))

    @property
    def form(self) -> Hashable:
        return type(self), self.reads

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        """Those named reparametrisation_seen_* have a first axis whose length depends on the
        data."""
        left, specific = self._prepare()
        numbers = {"seen_target": left.T @ self.target} | specific
        numbers |= {f"seen_of_{name}": left.T @ matrix for name, matrix in self.cross.items()}
        numbers |= {"noise": np.array(self.noise)} if self.noise else {}
        return {f"reparametrisation_{name}": array for name, array in numbers.items()}

    def locate(self, numbers: Values, earlier: Values, spread: Array, offset: Array) -> Located:
        """The transform and its inputs, where the prior has this `spread` in u, and any `offset`
        from its usual location."""
        arrays = {name.removeprefix("reparametrisation_"): array for name, array in numbers.items()}
        target = arrays["seen_target"]
        for name in self.cross:
            matrix, values = arrays[f"seen_of_{name}"], pt.flatten(pt.atleast_1d(earlier[name]))
            if (places := arrays.get(f"seen_places_{name}")) is None:
                target = target - matrix @ values
            else:
                target = target - (matrix.T * values[places.T]).sum(axis=0)
        arrays["sizes"], target = self._adjusted(arrays, earlier, target)
        if offset is not None:
            target = target - self._seen(arrays, offset)
        per_noise = self._variance(arrays, earlier) ** -0.5
        return self._locate(arrays, per_noise * target, per_noise * spread)

    def _variance(self, numbers: Values, earlier: Values) -> Array:
        """That of the noise."""
        if not self.noise:
            return 1.0
        return numbers["noise"][0] + numbers["noise"][1] * earlier["scatter"] ** 2

    def _adjusted(self, numbers: Values, earlier: Values, target: Array) -> tuple[Array, Array]:
        """The sizes of `root`, and the target, where the `earlier` parameters change them."""
        return numbers.get("sizes"), target

    def _seen(self, numbers: Values, u: Array) -> Array:
        """root @ u, on the axes of the target."""
        raise NotImplementedError

    def _prepare(self) -> tuple[Floats, dict[str, Floats]]:
        """The axes on which the target is projected, and the numbers that `_locate` reads."""
        raise NotImplementedError

    @abstractmethod
    def _locate(self, numbers: Values, target: Array, spread: Array) -> Located:
        """`target` and `spread` are already divided by √noise."""


class Principal(Reparametrisation):
    """For weights that share one spread, so that one SVD of `root` diagonalises BᵀB for good."""

    def _prepare(self) -> tuple[Floats, dict[str, Floats]]:
        left, sizes, axes = np.linalg.svd(self.root)
        return left, {"sizes": sizes, "axes": axes.T}

    def _locate(self, numbers: Values, target: Array, spread: Array) -> Located:
        return Rotated(), [*_diagonal_posterior(target, spread * numbers["sizes"]), numbers["axes"]]

    def _seen(self, numbers: Values, u: Array) -> Array:
        return numbers["sizes"] * (u @ numbers["axes"])


class Factored(Reparametrisation):
    """For weights with a spread apiece. Every step factors I + BBᵀ, of the rank of `root`."""

    def _prepare(self) -> tuple[Floats, dict[str, Floats]]:
        left, sizes, axes = np.linalg.svd(self.root)
        rank = max(2, np.sum(sizes > UNSEEN))
        return left[:, :rank], {"seen_root": sizes[:rank, None] * axes[:rank]}

    def _locate(self, numbers: Values, target: Array, spread: Array) -> Located:
        root = numbers["seen_root"]
        factor = pt.linalg.cholesky((root * spread**2) @ root.T + pt.eye(root.shape[0]))
        return Updated(), [target, factor, root, spread]


class Separate(Reparametrisation):
    """For weights that are too many to factor, and nearly independent. Its `root` is the vector on
    the diagonal, and its `cross` may hold sparse matrices."""

    @property
    def form(self) -> Hashable:
        return super().form, tuple(map(scipy.sparse.issparse, self.cross.values()))

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        numbers = {"seen_target": self.target, "sizes": self.root}
        for name, matrix in self.cross.items():
            if scipy.sparse.issparse(matrix):
                matrix, numbers[f"seen_places_{name}"] = _largest_entries(matrix)
            numbers[f"seen_of_{name}"] = matrix
        numbers |= {"noise": np.array(self.noise)} if self.noise else {}
        return {f"reparametrisation_{name}": array for name, array in numbers.items()}

    def _locate(self, numbers: Values, target: Array, spread: Array) -> Located:
        return Shifted(), _diagonal_posterior(target, spread * numbers["sizes"])

    def _seen(self, numbers: Values, u: Array) -> Array:
        return numbers["sizes"] * u


@dataclass(frozen=True, eq=False)
class Levered(Separate):
    """For weights that multiply other parameters, as a true x does a slope. Their `root` was taken
    at the weights `reference`, and is `at_zero` + Σ gains[name] @ name."""

    gains: Mapping[str, Floats]
    at_zero: Floats
    reference: Floats

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        numbers = {f"gain_{name}": gain for name, gain in self.gains.items()}
        numbers |= {"at_zero": self.at_zero, "reference": self.reference}
        return super().numbers | {f"reparametrisation_{k}": array for k, array in numbers.items()}

    def _adjusted(self, numbers: Values, earlier: Values, target: Array) -> tuple[Array, Array]:
        sizes = numbers["at_zero"]
        for name in self.gains:
            sizes = sizes + numbers[f"gain_{name}"] @ pt.atleast_1d(earlier[name])
        return sizes, target + numbers["reference"] * (sizes - numbers["sizes"])


@dataclass(frozen=True, eq=False)
class BesideLevered(Levered):
    """For weights that each move the same rows as one levered weight does, as a group's offset and
    its true x. The other is integrated out wherever its lever and its prior are. Its sizes are the
    `root` here, and the weights' own are `own`."""

    own: Floats
    other: Any
    """The levered weights' `HierarchicalScale`."""

    @property
    def reads(self) -> tuple[str, ...]:
        return *super().reads, *self.other.inputs

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        numbers = {"own": self.own, **self.other.constants}
        return super().numbers | {f"reparametrisation_{k}": array for k, array in numbers.items()}

    def _adjusted(self, numbers: Values, earlier: Values, target: Array) -> tuple[Array, Array]:
        sizes, target = super()._adjusted(numbers, earlier, target)
        inputs = [earlier[name] for name in self.other.inputs]
        added = (sizes * self.other.recipe(numbers, *inputs)) ** 2
        kept = (1 + added / self._variance(numbers, earlier)) ** -0.5
        return kept * numbers["own"], kept * (
            target - sizes * self.other.location(numbers, *inputs)
        )


class OnScatter(Separate):
    """For the logarithms of factors on the scatter. The data see each one plus ln scatter."""

    @property
    def reads(self) -> tuple[str, ...]:
        return ("scatter",)

    def _adjusted(self, numbers: Values, earlier: Values, target: Array) -> tuple[Array, Array]:
        return numbers["sizes"], target - numbers["sizes"] * pt.log(earlier["scatter"])


def _largest_entries(matrix: Any) -> tuple[Floats, Any]:
    """Up to a few of each row of a sparse matrix, and their columns."""
    entries = scipy.sparse.coo_array(matrix)
    order = np.lexsort((-abs(entries.data), entries.row))
    rows, columns, data = entries.row[order], entries.col[order], entries.data[order]
    rank = np.arange(len(rows)) - np.searchsorted(rows, rows)
    width = int(np.clip(rank.max(initial=0) + 1, 1, _MOST_NEIGHBOURS))
    values, places = np.zeros((matrix.shape[0], width)), np.zeros((matrix.shape[0], width), int)
    at = rows[kept := rank < width], rank[kept]
    values[at], places[at] = data[kept], columns[kept]
    return values, places


def _diagonal_posterior(target: Array, signal: Array) -> list[Array]:
    """The conditional means and standard deviations, for B = diag(signal)."""
    variance = 1 / (1 + signal**2)
    return [variance * signal * target, pt.sqrt(variance)]
