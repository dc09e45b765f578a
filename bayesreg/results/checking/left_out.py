"""Each row as the others predict it, by importance sampling, and the tests that follow."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import stats
from scipy.special import log_softmax, ndtr

from bayesreg.backend.arrays import Floats, Positions
from bayesreg.model.draws import Draws
from bayesreg.model.posterior import Posterior
from bayesreg.model.predictive import log_tail
from bayesreg.model.rows import Rows
from bayesreg.results.checking.patterns import Finding
from bayesreg.results.checking.residuals import counted
from bayesreg.results.checking.scores import ScoreRange
from bayesreg.results.criteria import log_mean_exp
from bayesreg.results.priors import headline_draws

_NUMBERS, _FEWEST_DRAWS = 150_000, 10  # Rows times draws; many rows each move the fit little.
_IMPUTATIONS = 8
_MOST_SHAPIRO = 5000  # The most for which SciPy's p is accurate.


def _weighted_tail(draws: Draws, log_weight: Floats, rows: Rows, side: float) -> Floats:
    terms = log_tail(draws, rows, side).clip(-1e12) + log_weight
    return log_mean_exp(terms)[:, None] + np.log(draws.size)


@dataclass(frozen=True, eq=False)
class LeftOut:
    index: Positions
    """The rows that count, which the rest describe."""
    range: ScoreRange
    """Φ of these is the leave-one-out PIT."""
    leverage: Floats
    shifts: Floats
    """(row, parameter): how far leaving it out moves the mean, in standard deviations."""
    names: list[str]
    samples: Floats
    """(imputation, row): scores that are unit normals under a right model. Limits have theirs drawn
    afresh in each."""

    @classmethod
    def of(cls, posterior: Posterior) -> Self:
        """Raw weights make a far row look less surprising than it is, and never more."""
        data, observation = posterior.model.data, posterior.model.observation
        draws = posterior.thinned(max(_NUMBERS // len(data), _FEWEST_DRAWS))
        named = headline_draws(posterior, draws)
        standard = np.reshape([stats.zscore(d) for d in named.values()], (-1, draws.size)).T
        used = counted(data)
        lower, upper, leverage = np.zeros((3, len(data)))
        shifts = np.zeros((len(data), len(named)))
        for index, term in draws.log_terms(only=used):
            rows, log_weight = term.rows, log_softmax(-term.of_y, axis=-1)
            found = ScoreRange.of(rows, partial(_weighted_tail, draws, log_weight))
            lower[index], upper[index] = np.squeeze(found, -1)
            shifts[index] = np.exp(log_weight) @ standard
            variance = np.mean(observation.offset_variance(draws.values, rows), axis=-1)
            leverage[index] = observation.relation(draws.values, rows).var(axis=-1) / variance
        found, rng = ScoreRange(lower[used], upper[used]), posterior.generator(6)
        imputations = _IMPUTATIONS if np.any(found.upper > found.lower) else 1
        samples = np.array([found.drawn(rng) for _ in range(imputations)])
        if (counts := data.multiplicity) is not None:  # Thinned so that each row counts once.
            samples = samples[:, rng.random(used.sum()) * counts.max() < counts[used]]
        arrays = leverage[used], shifts[used]
        return cls(
            np.flatnonzero(used), found, *arrays, list(named), rng.permutation(samples, axis=1)
        )

    @property
    def sample(self) -> Floats:
        return self.samples[0]

    @property
    def row_p(self) -> Floats:
        """The chance of a row as far out, on either side."""
        return 2 * ndtr(-abs(self.range.distance))

    @property
    def influence(self) -> Floats:
        return abs(self.shifts).max(axis=1, initial=0)

    def uniformity(self) -> Finding:
        """Shapiro & Wilk's test. It ignores the scores' mean and size, which were fitted."""
        sample = self.sample[:_MOST_SHAPIRO]
        if len(sample) < 8 or np.ptp(sample) < 1e-9:
            return Finding()
        return Finding(*stats.shapiro(sample))

    def heavy_tails(self) -> Finding:
        """The excess kurtosis, by the test of Anscombe & Glynn 1983, Biometrika 70, 227."""
        if len(self.sample) < 20 or np.ptp(self.sample) < 1e-9:
            return Finding()
        z = stats.kurtosistest(self.samples, axis=1).statistic
        # Each has a variance of 1, of which their mean loses the part that is due to imputing. The
        # floor keeps a noisy estimate of that part from raising false alarms.
        p = ndtr(-z.mean() / max(1 - z.var(), 0.5) ** 0.5)
        return Finding(stats.kurtosis(self.samples, axis=1).mean(), p)
