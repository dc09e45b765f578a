"""Ratios of normalising constants, by bridge sampling (Meng & Wong 1996, Stat. Sinica 6, 831)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.optimize
from scipy.special import expit

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.backend.density import Density, WhitenedDensity, Whitening

_MOST_POINTS = 2000  # From either density: an error near 0.03 if they overlap well.


class Bridge(NamedTuple):
    log_ratio: float
    overlap: float
    """About how many draws lie where both densities have mass; the error is 1 / √overlap."""


def bridge(on_first: Floats, on_second: Floats) -> Bridge:
    """ln(Z₁ / Z₂), from ln(p₁ / p₂) at draws of each unnormalised density."""
    odds = np.concatenate([on_first, on_second]) + np.log(len(on_first) / len(on_second))
    finite = odds[np.isfinite(odds)]
    # The ratio at which as many draws are credited to the first density as came from it.
    log_ratio = scipy.optimize.brentq(
        lambda guess: expit(odds - guess).sum() - len(on_first),
        finite.min() - 50,
        finite.max() + 50,
    )
    return Bridge(log_ratio, float(np.sum(expit(odds - log_ratio) * expit(log_ratio - odds))))


def log_evidence(
    density: Density,
    points: Floats,
    rough: Whitening,
    rng: np.random.Generator,
    within: Callable[[Floats], Mask] | None = None,
) -> float:
    """ln of the integral of `density`, over the region `within`, from its draws there."""
    # Fitting the Gaussian to the draws that it is compared with would bias the estimate.
    half = len(points) // 2
    whitening = Whitening.around(points[:half], rough)
    whitened = WhitenedDensity(density, whitening)

    def log_ratio(z: Floats) -> Floats:
        return np.array([whitened(point)[0] for point in z]) + 0.5 * (z**2).sum(axis=1)

    proposed = rng.standard_normal((_MOST_POINTS, density.size))
    on_proposed = log_ratio(proposed)
    if within:
        on_proposed[~within(whitening.to_points(proposed))] = -np.inf
    on_points = log_ratio(whitening.from_points(points[half :: -(-half // _MOST_POINTS)]))
    gaussian = whitening.log_volume + 0.5 * density.size * np.log(2 * np.pi)
    return bridge(on_points, on_proposed).log_ratio + gaussian
