"""The normal scores of some rows at some draws, and tests for a pattern in them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.backend.threads import in_parallel
from bayesreg.data.data import Data
from bayesreg.model.draws import Draws
from bayesreg.model.posterior import Posterior
from bayesreg.model.rows import Rows
from bayesreg.results.checking.scores import Moments, score_range

# A pattern counts as fitted by the model, and is not tested, if the fit takes up over this share of
# its variance.
_FITTED = 0.5


class ChiSquare(NamedTuple):
    chi2: float
    dof: float
    inflation: float = 1.0
    """Its variance over that of a χ² law, which limits can raise above 1."""

    @property
    def reduced(self) -> float:
        return self.chi2 / self.dof if self.dof >= 0.5 else np.nan

    @property
    def p(self) -> float:
        """The chance of a larger one; NaN where the fit leaves no degree of freedom."""
        if self.dof < 0.5:
            return np.nan
        return float(chdtrc(self.dof / self.inflation, self.chi2 / self.inflation))


def counted(data: Data) -> Mask:
    return np.ones(len(data), bool) if data.multiplicity is None else data.multiplicity > 0


@dataclass(frozen=True, eq=False)
class Residuals:
    draws: Draws
    index: Positions
    moments: Moments
    """Each of shape (row, draw)."""
    width: Floats
    """Each row's expected spread about the relation."""
    fitted: Floats
    offsets: Floats
    """y less the relation, over that spread, at each draw."""

    @classmethod
    def of(cls, posterior: Posterior, most_rows: int, numbers: int, fewest_draws: int) -> Self:
        """At draws from the main mode: as many as give about so many `numbers`, and up to 400."""
        data, observation = posterior.model.data, posterior.model.observation
        used = counted(data)
        index = np.flatnonzero(used)
        if len(index) > most_rows:
            index = np.sort(posterior.generator(5).choice(index, most_rows, replace=False))
            used = np.zeros(len(data), bool)
            used[index] = True
        regions = posterior.sample.regions.ravel()
        main = np.flatnonzero(regions == np.bincount(regions).argmax())
        count = min(max(numbers // len(index), fewest_draws), 400, len(main))
        draws = posterior.at(main[(2 * np.arange(count) + 1) * len(main) // (2 * count)])

        table, place = np.empty((5, len(index), count)), np.cumsum(used) - 1
        width, fitted = np.empty((2, len(index)))

        def fill(block: tuple[Positions, Rows]) -> None:
            at, rows = block
            heights = observation.relation(draws.values, rows)
            spreads = np.sqrt(observation.offset_variance(draws.values, rows))
            table[:4, place[at]] = score_range(draws, rows).moments()
            table[4, place[at]] = (rows.y - heights) / spreads
            width[place[at]], fitted[place[at]] = spreads.mean(axis=-1), heights.mean(axis=-1)

        list(in_parallel(fill, draws.blocks(only=used)))
        return cls(draws, index, Moments(*table[:4]), width, fitted, table[4])

    @property
    def data(self) -> Data:
        """All the rows, of which these are the ones at `index`."""
        return self.draws.model.data

    @cached_property
    def counts(self) -> Floats:
        counts = self.data.multiplicity
        return np.ones(len(self.index)) if counts is None else counts[self.index]

    @cached_property
    def information(self) -> Floats:
        """The variance of a row's expected score: 1 for a detection, and less for a limit."""
        return 1 - self.moments.variance.mean(axis=-1)

    @cached_property
    def chi_square(self) -> ChiSquare:
        """The sum of the squares of the rows' mean scores. Each row has one degree of freedom, or a
        limit its information, less the variance of its score over the draws, which is its leverage.
        For a linear mean with Gaussian errors these are the least χ², and rows less parameters."""
        moments, counts, information = self.moments, self.counts, self.information
        dof = counts @ (information - moments.mean.var(axis=-1)).clip(0)
        variance = counts @ (2 - moments.variance_of_square.mean(axis=-1))
        inflation = max(1.0, float(variance / (2 * counts @ information or 1.0)))
        return ChiSquare(float(counts @ moments.mean.mean(axis=-1) ** 2), float(dof), inflation)

    @property
    def quoted_chi_square(self) -> ChiSquare:
        """The same, in its textbook form where there is one. It needs all the rows.

        With a covariance C, each score is of a row given the rest, C⁻¹r times its spread. Its
        product with the row's offset then sums to rᵀC⁻¹r.
        """
        found, model, scores = self.chi_square, self.draws.model, self.moments.mean
        rows = float(self.counts @ self.information)
        if model.coupling and not model.relation.coupling:
            chi2 = float(scores.mean(axis=-1) @ self.offsets.mean(axis=-1))
            found = ChiSquare(chi2, rows - (np.sum(scores * self.offsets) / self.draws.size - chi2))
        # With only a few plain parameters the leverages sum to their number, but for the noise.
        is_plain = not (
            model.observation.scatter.parameters
            or model.observation.background.parameters
            or model.relation.coupling
            or model.plan.shared
            or any(term.is_basis for term in model.relation.linear)
        )
        count = sum(np.sum(np.ptp(self.draws.values[name], -1) > 0) for name in model.monitored)
        taken = count * (1 - 1 / self.draws.size)
        return (
            found._replace(dof=rows - taken)
            if is_plain and rows - found.dof > 0.75 * taken
            else found
        )

    def along(
        self, directions: Floats, values: Floats, variance: Floats, stands_out: float = 4.0
    ) -> tuple[ChiSquare, float]:
        """A score test of whether `values` (row, draw), each of this `variance`, follow any sum of
        the columns of `directions`. It also gives their plain sum of squares along those.

        At the true parameters, sums along orthonormal directions have a unit covariance. By the law
        of total variance, their posterior means have that less their posterior covariance. So the
        test allows for whatever was fitted, without knowing what that was. A pattern that was
        fitted is tested only if it still `stands_out` by so many standard deviations.
        """
        repeats = 1.0 if self.data.repeats is None else self.data.repeats[self.index]
        weighted = directions * (self.counts * np.sqrt(variance / repeats))[:, None]
        lengths = np.linalg.norm(weighted, axis=0) + 1e-300
        _, sizes, axes = np.linalg.svd(weighted / lengths, full_matrices=False)
        if not (rank := np.sum(sizes > 1e-6)):
            return ChiSquare(0.0, 0), 0.0
        basis = (directions / lengths) @ axes[:rank].T / sizes[:rank]
        sums = (basis.T * self.counts) @ values
        spread = sums - (mean := sums.mean(axis=-1))[:, None]
        taken, patterns = np.linalg.eigh(spread @ spread.T / sums.shape[-1])
        squares, is_free = (patterns.T @ mean) ** 2, taken < _FITTED
        tested = is_free | (squares > stands_out**2)
        chi2 = np.sum((squares / np.where(is_free, 1 - taken, 1.0))[tested])
        return ChiSquare(float(chi2), int(tested.sum())), float(squares[tested].sum())
