"""Where each recorded y lies in its predictive law, as a unit normal value: its normal score.

Under a right model the scores are independent unit normals, whatever the errors, the scatter and
the selection (Dunn & Smyth 1996, J. Comput. Graph. Stat. 5, 236). A limit gives only an interval
for its score, and counts by its moments there (Gourieroux et al. 1987, J. Econometrics 34, 5).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from bayesreg.backend.arrays import Floats
from bayesreg.model.draws import Draws
from bayesreg.model.predictive import log_tail
from bayesreg.model.rows import Rows, detection

_FARTHEST = 1e6  # Stands for an open end, and for a score whose tail underflows.


class Moments(NamedTuple):
    """Those of a unit normal z, given what was recorded."""

    mean: Floats
    variance: Floats
    square: Floats
    variance_of_square: Floats


class ScoreRange(NamedTuple):
    """The ends of the interval that holds each score. They are equal for a detection."""

    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, rows: Rows, log_tail: Callable[[Rows, float], Floats]) -> Self:
        """`log_tail` gives that of rows on a side. The smaller tail is the more precise."""

        def score(y: Floats) -> Floats:
            below, above = (log_tail(replace(rows, y=y), side) for side in (1.0, -1.0))
            size = ndtri_exp(np.minimum(below, above)).clip(-_FARTHEST)
            return np.where(below < above, size, -size)

        if ends := rows.ends or (rows.response.ends(rows.y) if rows.outcome is detection else ()):
            return cls(*map(score, ends))
        at_y = score(rows.y)
        return cls(np.where(rows.side > 0, -np.inf, at_y), np.where(rows.side < 0, np.inf, at_y))

    @property
    def distance(self) -> Floats:
        """From 0 to the nearest score that is allowed, with its sign."""
        return np.clip(0.0, self.lower, self.upper)

    def moments(self) -> Moments:
        mean, square = self.lower.copy(), self.lower**2
        variance, variance_of_square = np.zeros((2, *mean.shape))
        if (wide := self.upper > self.lower).any():
            first, second, fourth = _truncated_moments(self.lower[wide], self.upper[wide])
            mean[wide], square[wide] = first, second
            variance[wide] = (second - first**2).clip(0, 1)
            variance_of_square[wide] = (fourth - second**2).clip(0, 4)
        return Moments(mean, variance, square, variance_of_square)

    def drawn(self, rng: np.random.Generator) -> Floats:
        """With each limit's score drawn from its interval, so that all are unit normals."""
        scores, wide = self.lower.copy(), self.upper > self.lower
        sign, low, high = _mirrored(self.lower[wide], self.upper[wide])
        share = rng.random(len(sign))
        below = np.logaddexp(log_ndtr(low) + np.log1p(-share), log_ndtr(high) + np.log(share))
        scores[wide] = sign * ndtri_exp(below)
        return scores


def _mirrored(lower: Floats, upper: Floats) -> tuple[Floats, Floats, Floats]:
    """A sign, and the intervals times it, which lie towards the lower tail, where Φ is precise."""
    lower, upper = lower.clip(-2 * _FARTHEST), upper.clip(max=2 * _FARTHEST)
    flip = lower + upper > 0
    return np.where(flip, -1.0, 1.0), np.where(flip, -upper, lower), np.where(flip, -lower, upper)


def _truncated_moments(lower: Floats, upper: Floats) -> tuple[Floats, Floats, Floats]:
    """E z, E z² and E z⁴ on (a, b), from E zᵏ = (k - 1) E zᵏ⁻² - [zᵏ⁻¹ φ(z)] / (Φ(b) - Φ(a))."""
    sign, a, b = _mirrored(lower, upper)
    log_below = log_ndtr(b)
    log_mass = log_below + np.log(-np.expm1(log_ndtr(a) - log_below))
    at_a, at_b = (np.exp(-0.5 * z**2 - log_mass) / np.sqrt(2 * np.pi) for z in (a, b))
    second = 1 + a * at_a - b * at_b
    return sign * (at_a - at_b), second, 3 * second + a * a * a * at_a - b * b * b * at_b


def score_range(draws: Draws, rows: Rows) -> ScoreRange:
    """For a block of rows, at each draw."""
    return ScoreRange.of(rows, partial(log_tail, draws))
