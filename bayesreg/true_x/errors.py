"""What was recorded of each row's x: Gaussian errors, two-sided ones, or a limit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from bayesreg.backend.algebra import Array, add_up
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.split_normal import SplitNormal

type Triangle = Sequence[Sequence[Array]]
"""The lower triangle of a matrix, row by row. Each entry holds all rows of the data, so that
the matrix algebra is written out in scalars and fuses into one loop."""


def check_limits_in_x(data: Data) -> None:
    if data.x_side is not None and (skew := data.skew("x")) is not None:
        RowLabels(data.index).refuse(
            (data.x_side * skew.reshape(len(data), -1)).any(axis=1),
            "Limits in x cannot have two-sided x errors of their own, as in {row}. Give such a "
            "limit one side, equal sides or none.",
        )


def true_variance(x: Floats, errors: Floats) -> float:
    """That of true x, by moments. Errors may outweigh it eight times at most."""
    return max(x.var() - np.mean(errors**2), x.var() / 9)


class Projection(NamedTuple):
    """With n = (-slope, 1) and error covariance Σ, a row's offset from a line has the variance
    nᵀΣn, and the covariance Σn with the errors in x (Hogg, Bovy & Lang 2010, section 7)."""

    variance: Array
    """nᵀΣn, less y's own variance."""
    coupling: dict[int, Array]
    """Σn, by predictor, where it is not 0."""


@dataclass(frozen=True)
class XErrors:
    """Arrays have the row on a last axis. An entry that would be 0 in every row is left out."""

    covariance: dict[tuple[int, int], Array] = field(default_factory=dict)
    """Between predictors j ≤ k. For a two-sided error, the square of the two sides' mean."""
    with_y: dict[int, Array] = field(default_factory=dict)
    side: Array | None = None
    """1 for an upper limit in x, -1 for a lower one. It and `skew` are of the one predictor."""
    skew: Array | None = None
    """A two-sided error's upper side less its lower, over their sum."""
    covariates: Array | None = None
    """Those that the population follows, on a first axis."""

    @classmethod
    def of(cls, data: Data) -> Self:
        entries, y = data.error_covariance(), len(data.x_names)
        side, skew = (
            c.reshape(len(data), -1).sum(axis=1) if c is not None and c.any() else None
            for c in (data.x_side, data.skew("x"))
        )
        with_y = {j: entry for (j, k), entry in entries.items() if j < k == y}
        return cls({at: entry for at, entry in entries.items() if y not in at}, with_y, side, skew)

    @property
    def uncertain(self) -> list[int]:
        return [j for j, k in self.covariance if j == k]

    @property
    def variance(self) -> Array:
        """That of the one uncertain predictor."""
        (j,) = self.uncertain
        return self.covariance[j, j]

    @property
    def truncations(self) -> int:
        """How many truncated Gaussians it may add to y."""
        return (self.side is not None) + (self.skew is not None)

    @property
    def is_limit(self) -> Mask | bool:
        return False if self.side is None else self.side != 0

    def simplest_for(self, rows: Mask) -> Self:
        """The cheapest form that is right for these rows."""
        columns = self.side, self.skew
        side, skew = (c if c is not None and c[rows].any() else None for c in columns)
        return replace(self, side=side, skew=skew)

    def triangle(self, predictors: Sequence[int]) -> Triangle:
        entries = self.covariance
        return [[entries.get((k, j), 0.0) for k in predictors if k <= j] for j in predictors]

    def project(self, slopes: Mapping[int, Array]) -> Projection:
        """On a line with these slopes; one that is left out is 0."""
        sloped = [j for j in self.uncertain if j in slopes]
        coupling = {}
        for j in self.uncertain:
            pairs = {k: at for k in sloped if (at := (min(j, k), max(j, k))) in self.covariance}
            terms = [-slopes[k] * self.covariance[at] for k, at in pairs.items()]
            if terms := terms + ([self.with_y[j]] if j in self.with_y else []):
                coupling[j] = add_up(terms)
        shared = [-slopes[j] * self.with_y[j] for j in sloped if j in self.with_y]
        return Projection(add_up([*shared, *(-slopes[j] * coupling[j] for j in sloped)]), coupling)

    def log_likelihood(self, shift: Floats, whitened: Floats) -> Floats:
        """Of a true x that lies `shift` above the quoted one, up to a constant in each row.
        `whitened`, with the predictor on its second axis, is that shift in Gaussian errors."""
        if self.side is not None:
            error = Gaussian(shift[0], np.maximum(self.variance, 1e-12 * shift[0] ** 2))
            return error.tail(0.0, self.side).log()
        if self.skew is not None:
            above, below = SplitNormal.of(1.0, self.skew[:, None]).error
            whitened = whitened / np.where(whitened > 0, above, below)
        return -0.5 * (whitened**2).sum(axis=1)
