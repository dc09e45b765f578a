"""Check a cheaper density, from fewer rows or nodes, against the exact one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import Density, WhitenedDensity, Whitening
from bayesreg.backend.sample import Sample

# The standard deviation of the error in the log-density, which bounds the shift of any posterior
# mean in its own standard deviations; and the most that it may be at any draw that is checked.
_TYPICAL, _WORST = 0.01, 0.1
_CHECKED, _EXTREME = 32, 6
# The share of the posterior in its far tails; and a margin on those limits. Chosen by trial.
_FAR, _MARGIN = 0.005, 0.5


type Probes = Callable[[int, int], Floats]
"""Gives so many typical points of a posterior, and then so many from its far tails."""


def about_mode(whitening: Whitening, rng: np.random.Generator, typical: int, far: int) -> Floats:
    """The `Probes` of the Laplace approximation."""
    z = rng.standard_normal((typical + far, size := len(whitening.centre)))
    radii = np.sqrt(chdtri(size, rng.uniform(0, _FAR, (far, 1))))
    z[typical:] *= radii / np.linalg.norm(z[typical:], axis=1, keepdims=True)
    return whitening.to_points(z)


def among_draws(sample: Sample, rng: np.random.Generator, typical: int, far: int) -> Floats:
    """The `Probes` of an earlier run."""
    order = np.argsort(sample.statistics["lp"], axis=None)
    tails = order[: max(far, int(_FAR * len(order)))]
    picks = [*rng.choice(order, typical), *rng.choice(tails, far, replace=False)]
    return sample.points.reshape(len(order), -1)[picks]


def agrees(exact: Density, other: Density, whitening: Whitening, rng: np.random.Generator) -> bool:
    """Whether it does so about the mode, and so is worth sampling."""
    return _is_small(density_gap(exact, other, about_mode(whitening, rng, _CHECKED // 2, 0)))


def agrees_well(exact: Density, other: Density, probes: Probes) -> bool:
    """Whether it does so into the tails, and with a margin."""
    gap = density_gap(exact, other, probes(_CHECKED // 2, 4 * _EXTREME))
    return _is_small(gap / _MARGIN, _CHECKED // 2)


def confirmed(sample: Sample, exact: Density, density: Density) -> Sample | None:
    """A `sample` of the cheaper `density`, if that agrees with the exact one at its draws."""
    if sample.diagnostics.faults or sample.regions.any():
        return None
    order = np.argsort(sample.statistics["lp"], axis=None)
    spaced = order[(2 * np.arange(_CHECKED) + 1) * len(order) // (2 * _CHECKED)]
    picks = [*spaced, *order[:_EXTREME], order[-1]]
    gap = density_gap(exact, density, sample.points.reshape(len(order), -1)[picks])
    if not _is_small(gap, _CHECKED):
        return None
    offset, statistics = np.median(gap), sample.statistics
    shifted = {"lp": statistics["lp"] + offset, "energy": statistics["energy"] - offset}
    return replace(sample, statistics=statistics | shifted)


def _is_small(gap: Floats, typical: int | None = None) -> bool:
    return bool(np.isfinite(gap).all() and gap[:typical].std() < _TYPICAL and np.ptp(gap) < _WORST)


def density_gap(exact: Density, other: Density, points: Floats) -> Floats:
    plain = Whitening(np.zeros(exact.size), np.eye(exact.size))
    first, second = WhitenedDensity(exact, plain), WhitenedDensity(other, plain)
    return np.array([first(point)[0] - second(point)[0] for point in points])
