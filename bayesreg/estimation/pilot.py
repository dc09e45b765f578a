"""Quick lines through the data, from which the search for the posterior's modes sets out."""

from typing import NamedTuple

import numpy as np

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.scales import spread
from bayesreg.estimation.design import Design
from bayesreg.means.ridge import ridge_evidence

_TRIALS = 120
_MOST_ROWS = 400
_MOST_KEPT = 6
_INLIER_SIGMAS = 3.0
_BASIS_PENALTY = 0.1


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
    design: Design,
    variance: Floats,
    used: Mask,
    searched: Mask,
    most: int,
) -> list[Pilot]:
    pilots = []
    for weights in _trimmed(design, variance, searched)[:most]:
        residual = design.target - design.columns @ weights
        width = np.sqrt(np.maximum(variance, spread(residual[searched]) ** 2))
        inliers = used & (abs(residual) < _INLIER_SIGMAS * width)
        pilots.append(least_squares(design, variance, inliers)._replace(weights=weights))
    return pilots


def least_squares(design: Design, variance: Floats, used: Mask) -> Pilot:
    columns, target, own = design.columns[used], design.target[used], variance[used]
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
        excess = max(float(np.mean(squares - own)), 0.0)
        root = np.sqrt((own.min() + excess) / (own + excess))
    return Pilot(weights, excess**0.5, variance + excess, used)


def _trimmed(design: Design, variance: Floats, searched: Mask) -> list[Floats]:
    """Lines that fit different parts of the data closely.

    Each starts through a few random rows and is refitted to the rows nearest to it (the
    concentration steps of Rousseeuw & Van Driessen 2006), so leverage points cannot hold it.
    """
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
    for _ in range(4):
        weighted = (chosen * precision)[:, None, :] * columns.T
        gram = weighted @ columns + np.diag(1e-12 + _BASIS_PENALTY**2 * design.is_basis)
        weights = (np.linalg.pinv(gram, hermitian=True) @ (weighted @ target)[..., None])[..., 0]
        distance = (target - weights @ columns.T) ** 2 * precision
        cut = np.take_along_axis(np.sort(distance, axis=1), np.minimum(kept, count) - 1, axis=1)
        chosen = distance <= cut

    # Two trials count as one where they agree, on most rows, to within the tighter one's width.
    typical = np.quantile(distance, 0.5, axis=1, method="higher")
    distinct: list[int] = []
    for trial in np.argsort(typical, kind="stable"):
        gaps = ((weights[distinct] - weights[trial]) @ columns.T) ** 2 * precision
        if np.all(np.quantile(gaps, 0.75, axis=1) > 4 * typical[distinct]) if distinct else True:
            distinct.append(trial)
        if len(distinct) == _MOST_KEPT:
            break
    return list(weights[distinct])
