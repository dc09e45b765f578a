"""Fit Gaussian mixtures to the true x behind noisy x, by expectation-maximisation.

This is extreme deconvolution (Bovy, Hogg & Roweis 2011, Ann. Appl. Stat. 5, 1657). It gives
the number of the population's components and where they lie; the sampler then varies them.
"""

from typing import NamedTuple

import numpy as np

from bayesreg.backend.algebra import Array, Probability
from bayesreg.backend.arrays import Floats, Positions
from bayesreg.laws.gaussian import Gaussian
from bayesreg.true_x.components import Component, component
from bayesreg.true_x.errors import Triangle

_MOST_ROWS = 1000  # This and the rest were chosen by trial.
_EXTREME_ROWS = 50
_MOST_STEPS = 100
_FAR = 5.0  # In spreads of x.
# The scatter of one imagined row in each component, which stops it collapsing on a point.
_CUSHION = 0.01


class Mixture(NamedTuple):
    """Leading axes, if any, hold rival mixtures that are fitted side by side."""

    shares: Floats
    """(..., component)"""
    means: Floats
    """(..., component, predictor)"""
    covariances: Floats
    """(..., component, predictor, predictor)"""


class NoisyPoints(NamedTuple):
    """Rows of x, in units of its spread, with their error covariances."""

    x: Floats
    """(predictor, row)"""
    errors: Triangle
    counts: Floats
    """How many rows each stands for."""

    def explain(self, mixture: Mixture) -> tuple[Component, Floats, Array]:
        """All components at once, each row's membership of them, and its log-density."""
        width = len(self.x)
        seen = component(
            np.log(mixture.shares)[..., None],
            [self.x[j] - mixture.means[..., j, None] for j in range(width)],
            [[mixture.covariances[..., j, k, None] for k in range(j + 1)] for j in range(width)],
            self.errors,
        )
        top = Probability(seen.weight.exponent.max(axis=-2, keepdims=True))
        terms = seen.weight.share_of(top)
        whole = terms.sum(axis=-2, keepdims=True)
        return seen, terms / whole, (top.exponent + np.log(whole))[..., 0, :]


def best_mixtures(sample: NoisyPoints, fewest: int, most: int) -> list[Mixture]:
    """The best mixture of 1, 2, ... components: from `fewest` on, while BIC still improves."""
    width, count = sample.x.shape
    few = _thin(sample)
    penalty = 0.5 * np.log(count) * (1 + width + width * (width + 1) / 2)
    mixtures: list[Mixture] = []
    score = -np.inf
    for size in range(1, min(most, count) + 1):
        labels = _splits(few, mixtures[-1]) if mixtures else np.zeros((1, len(few.counts)), int)
        mixture = _maximise(few, labels, size)
        previous, score = score, sample.explain(mixture)[2] @ sample.counts - size * penalty
        if size > fewest and score <= previous:
            break
        mixtures.append(mixture)
    return mixtures


def _along_main_axis(x: Floats) -> Floats:
    clipped = x.clip(-_FAR, _FAR)
    axis = np.linalg.eigh(np.atleast_2d(np.cov(clipped, bias=True)))[1][:, -1]
    return axis @ x


def _thin(sample: NoisyPoints) -> NoisyPoints:
    """The most extreme rows, which may need a component, and an even spread of the others."""
    count = sample.x.shape[1]
    if count <= _MOST_ROWS:
        return sample
    order = np.argpartition(-abs(sample.x).max(axis=0), _EXTREME_ROWS)
    extreme, rest = order[:_EXTREME_ROWS], order[_EXTREME_ROWS:]
    rest = rest[np.argsort(_along_main_axis(sample.x[:, rest]))]
    spaced = _MOST_ROWS - _EXTREME_ROWS
    step = len(rest) / spaced
    kept = np.concatenate([extreme, rest[((np.arange(spaced) + 0.5) * step).astype(int)]])
    errors = [[np.broadcast_to(entry, count)[kept] for entry in row] for row in sample.errors]
    counts = sample.counts[kept] * np.repeat([1.0, step], [_EXTREME_ROWS, spaced])
    return NoisyPoints(sample.x[:, kept], errors, counts)


def _splits(sample: NoisyPoints, previous: Mixture) -> Positions:
    """Three ways to deal the rows into one more component than `previous` has."""
    new = len(previous.shares)
    _, membership, _ = sample.explain(previous)
    labels = membership.argmax(axis=0)
    ranks = _along_main_axis(sample.x).argsort().argsort()
    in_bands = ranks * (new + 1) // len(ranks)

    largest = labels == np.bincount(labels, sample.counts).argmax()
    position = _along_main_axis(sample.x[:, largest])
    halved = labels.copy()
    halved[np.flatnonzero(largest)[position > np.median(position)]] = new

    centre = np.median(sample.x[:, largest], axis=1, keepdims=True)
    distance = abs(sample.x - centre).max(axis=0)
    far = largest & (distance > _FAR)
    if not far.any():
        far = largest & (distance >= np.quantile(distance[largest], 0.9))
    return np.array([in_bands, halved, np.where(far, new, labels)])


def _maximise(sample: NoisyPoints, labels: Positions, size: int) -> Mixture:
    """The likeliest of the mixtures reached from each row of `labels`."""
    width = len(sample.x)
    membership = labels[:, None, :] == np.arange(size)[:, None]
    mixture = _moments(membership * sample.counts, sample.x[None, None], 0.0)
    score = -np.inf
    for _ in range(_MOST_STEPS):
        seen, membership, log_density = sample.explain(mixture)
        previous, score = score, log_density @ sample.counts
        if np.max(score - previous) < 0.02 * sample.counts.max():
            break
        # Each row's true x, given its measured x and the component.
        matrix = mixture.covariances
        columns = [[matrix[..., j, k, None] for k in range(width)] for j in range(width)]
        true_x = [
            seen.condition(Gaussian(mixture.means[..., j, None], 0.0), columns[j]).mean
            for j in range(width)
        ]
        weights = membership * sample.counts
        white = np.stack([np.stack(seen.whiten(column), axis=-2) for column in columns], axis=-3)
        explained = np.einsum("...jin,...kin->...jk", white * weights[..., None, None, :], white)
        unexplained = mixture.covariances * weights.sum(axis=-1)[..., None, None] - explained
        mixture = _moments(weights, np.stack(true_x, axis=-2), unexplained)
    best = np.argmax(score)
    order = np.argsort(-mixture.shares[best])
    return Mixture(*(field[best][order] for field in mixture))


def _moments(weights: Floats, x: Floats, unexplained: Array) -> Mixture:
    totals = weights.sum(axis=-1) + 1e-9
    means = (x @ weights[..., None])[..., 0] / totals[..., None]
    deviations = x - means[..., None]
    scatter = (deviations * weights[..., None, :]) @ deviations.mT + unexplained
    members = np.maximum(totals, 1)[..., None, None]
    covariances = (scatter + _CUSHION * np.eye(x.shape[-2])) / members
    return Mixture(totals / totals.sum(axis=-1, keepdims=True), means, covariances)
