"""Pilot estimates: quick linear fits that start the search for the posterior's modes."""

from typing import NamedTuple

import numpy as np

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.scales import spread
from bayesreg.estimation.design import Design
from bayesreg.estimation.trimmed import concentrate
from bayesreg.means.ridge import ridge_evidence

# Chosen by trial: the random starts, the rows that they see, the fits kept, and a basis's ridge.
_TRIALS, _MOST_ROWS, _MOST_KEPT, _BASIS_PENALTY = 120, 400, 6, 0.1
_INLIER_SIGMAS = 3.0  # The usual 3σ rule.
RESOLUTION = 1e-10
"""A y with no error bar is known to this share of y's spread, so that rows that lie exactly on
the relation still have a proper posterior."""


class Pilot(NamedTuple):
    weights: Floats
    scatter: float
    variance: Floats
    """Of each row about the line, scatter included."""
    inliers: Mask


def pilot_lines(design: Design, variance: Floats, detected: Mask, robust: bool) -> list[Pilot]:
    """Least squares; if `robust`, preceded by distinct trimmed fits, the best first."""
    used = detected if detected.sum() > design.columns.shape[1] else np.ones_like(detected)
    pilots: list[Pilot] = []
    if robust and design.columns.shape[1]:
        best = _trimmed_pilots(design, variance, used, used, _MOST_KEPT)
        # A tight clump can hold every trimmed fit, so search the rows that the best one misses.
        miss = abs(design.target - design.columns @ best[0].weights)
        rest = used & (miss > np.median(miss[used]))
        enough = rest.sum() > design.columns.shape[1] + 1
        pilots = best + (_trimmed_pilots(design, variance, used, rest, 2) if enough else [])
    return [*pilots, least_squares(design, variance, used)]


def steep_lines(design: Design, pilot: Pilot, y_spread: float) -> list[Pilot]:
    """A steep line each way, for where a sampler cannot pass through the vertical between them."""
    varies = np.ptp(design.columns, axis=0) > 0
    direction = np.where(varies, pilot.weights + 1e-9 * y_spread, 0.0)
    if not direction.any():
        return []
    steep = 3 * y_spread * direction / np.linalg.norm(direction)
    return [
        pilot._replace(weights=np.where(varies, sign * steep, pilot.weights), scatter=3 * y_spread)
        for sign in (1, -1)
    ]


def _trimmed_pilots(
    design: Design, variance: Floats, used: Mask, searched: Mask, most: int
) -> list[Pilot]:
    pilots = []
    for weights in _trimmed(design, variance, searched)[:most]:
        residual = design.target - design.columns @ weights
        width = np.sqrt(np.maximum(variance, spread(residual[searched]) ** 2))
        inliers = used & (abs(residual) < _INLIER_SIGMAS * width)
        pilots.append(least_squares(design, variance, inliers)._replace(weights=weights))
    return pilots


def least_squares(design: Design, variance: Floats, used: Mask) -> Pilot:
    """Weighted least squares, reweighted once for a moment estimate of the scatter."""
    columns, target, errors = design.columns[used], design.target[used], variance[used]
    root = np.ones(len(target))
    penalty = np.eye(columns.shape[1])[design.is_basis]
    for _ in range(2):
        matrix, wanted = columns * root[:, None], target * root
        scale = noise = 1.0
        if len(penalty):
            parts = matrix[:, ~design.is_basis], matrix[:, design.is_basis]
            scale, noise = ridge_evidence(*parts, wanted).best()
        matrix = np.vstack([matrix, penalty * noise / scale])
        weights = np.linalg.lstsq(matrix, np.pad(wanted, (0, len(penalty))))[0]
        # A basis fits some of the noise, so its residuals understate that.
        squares = (noise / root) ** 2 if len(penalty) else (target - columns @ weights) ** 2
        excess = max(float(np.mean(squares - errors)), 0.0)
        root = np.sqrt((errors.min() + excess) / (errors + excess))
    return Pilot(weights, excess**0.5, variance + excess, used)


def _trimmed(design: Design, variance: Floats, searched: Mask) -> list[Floats]:
    """The distinct local minima of trimmed squares, from random subsets, the best first."""
    rng = np.random.default_rng(0)
    width = design.columns.shape[1]
    sample = rng.permutation(np.flatnonzero(searched))[: max(_MOST_ROWS, 4 * width)]
    columns, target, variance = design.columns[sample], design.target[sample], variance[sample]
    count = len(target)
    precision = np.median(variance) / (variance + np.median(variance))
    trials = _TRIALS if width <= 20 else _TRIALS // 10
    # Half the trials keep a third of the rows, to find a line that holds fewer than half.
    kept = np.resize([count // 2, count // 3], trials)[:, None] + width // 2 + 1

    distance = rng.random((trials, count))
    distance[0] = abs(columns).max(axis=1)
    chosen = distance.argsort(axis=1).argsort(axis=1) < width
    chosen[0] = distance[0] <= np.quantile(distance[0], 0.8)
    ridge = 1e-12 + _BASIS_PENALTY**2 * design.is_basis
    weights, squares, _ = concentrate(columns, target, chosen, kept, 4, precision, ridge)

    # Two trials count as one where they agree, on most rows, to within the tighter one's width.
    typical = np.quantile(squares, 0.5, axis=1, method="higher")
    distinct: list[int] = []
    for trial in np.argsort(typical, kind="stable"):
        gaps = ((weights[distinct] - weights[trial]) @ columns.T) ** 2 * precision
        if not distinct or np.all(np.quantile(gaps, 0.75, axis=1) > 4 * typical[distinct]):
            distinct.append(trial)
        if len(distinct) == _MOST_KEPT:
            break
    return list(weights[distinct])
