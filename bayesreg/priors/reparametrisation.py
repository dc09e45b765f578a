"""Coordinates in which a block of weights is a unit Gaussian, whatever its prior's scale.

Weights that the data fix and weights that the prior fixes each make a funnel with that scale, in
one of the two usual parametrisations. Here they are measured from their conditional mean, in their
conditional spread, under a Gaussian stand-in for the likelihood. That only changes variables:
a poor stand-in costs time, and cannot change the posterior.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesreg.backend.algebra import Array
from bayesreg.backend.arrays import Floats
from bayesreg.priors.transforms import Rotated, Shifted, Updated

UNSEEN = 0.1
"""A direction along which `root` is smaller than this is left to the prior."""


@dataclass(frozen=True, eq=False)
class Reparametrisation(ABC):
    """The stand-in is χ² = |target - root @ u - Σ cross[name] @ name|² / noise, for u the weights'
    distances from their prior's location, in its scale."""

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
        """Those named chart_seen_* have a first axis whose length depends on the data."""
        left, specific = self._prepare()
        numbers = {"seen_target": left.T @ self.target} | specific
        numbers |= {f"seen_of_{name}": left.T @ matrix for name, matrix in self.cross.items()}
        numbers |= {"noise": np.array(self.noise)} if self.noise else {}
        return {f"chart_{name}": array for name, array in numbers.items()}

    def locate(
        self, numbers: Mapping[str, Array], earlier: Mapping[str, Array], spread: Array
    ) -> tuple[Transform, list[Array]]:
        """The transform and its inputs, where the prior has this `spread` in u."""
        arrays = {name.removeprefix("chart_"): array for name, array in numbers.items()}
        per_noise = 1.0
        if self.noise:
            per_noise = (arrays["noise"][0] + arrays["noise"][1] * earlier["scatter"] ** 2) ** -0.5
        target = arrays["seen_target"]
        for name in self.cross:
            target = target - arrays[f"seen_of_{name}"] @ pt.atleast_1d(earlier[name])
        return self._locate(arrays, per_noise * target, per_noise * spread)

    @abstractmethod
    def _prepare(self) -> tuple[Floats, dict[str, Floats]]:
        """The axes along which the chart sees the target, and the numbers that `_locate` reads."""

    @abstractmethod
    def _locate(
        self, numbers: Mapping[str, Array], target: Array, spread: Array
    ) -> tuple[Transform, list[Array]]:
        """`target` and `spread` are over the noise."""


class Principal(Reparametrisation):
    """For weights that share one spread, whose principal axes therefore never move."""

    def _prepare(self) -> tuple[Floats, dict[str, Floats]]:
        left, sizes, axes = np.linalg.svd(self.root)
        return left, {"sizes": sizes, "axes": axes.T}

    def _locate(
        self, numbers: Mapping[str, Array], target: Array, spread: Array
    ) -> tuple[Transform, list[Array]]:
        return Rotated(), [*_one_by_one(target, spread * numbers["sizes"]), numbers["axes"]]


class Factored(Reparametrisation):
    """For weights with spreads of their own. At every step it factors a matrix with a row for each
    direction that the data see."""

    def _prepare(self) -> tuple[Floats, dict[str, Floats]]:
        left, sizes, axes = np.linalg.svd(self.root)
        rank = max(2, np.sum(sizes > UNSEEN))
        return left[:, :rank], {"seen_root": sizes[:rank, None] * axes[:rank]}

    def _locate(
        self, numbers: Mapping[str, Array], target: Array, spread: Array
    ) -> tuple[Transform, list[Array]]:
        root = numbers["seen_root"]
        factor = pt.linalg.cholesky((root * spread**2) @ root.T + pt.eye(root.shape[0]))
        return Updated(), [target, factor, root, spread]


class Separate(Reparametrisation):
    """For weights that are too many to factor, and nearly independent: its root is diagonal."""

    def _prepare(self) -> tuple[Floats, dict[str, Floats]]:
        return np.eye(len(self.root)), {"sizes": np.diagonal(self.root)}

    def _locate(
        self, numbers: Mapping[str, Array], target: Array, spread: Array
    ) -> tuple[Transform, list[Array]]:
        return Shifted(), _one_by_one(target, spread * numbers["sizes"])


def _one_by_one(target: Array, signal: Array) -> list[Array]:
    """The conditional means and widths along axes that are independent."""
    variance = 1 / (1 + signal**2)
    return [variance * signal * target, pt.sqrt(variance)]
