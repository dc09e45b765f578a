"""Find the modes of a density, and the coordinates in which each looks like a unit Gaussian."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.optimize

from bayesreg.sampling.density import Density, Frame, Vector, View

# Curvature is measured over this share of a standard deviation, not at a point, so that it
# stays meaningful on a plateau or beside a wall.
_PROBE = 0.3
_FLAT = 1e-4
_STEEP = 1e2
_ROUNDS = 8


class NoFiniteStartError(ValueError):
    """The density or its gradient is not finite at any starting point."""


class Mode(NamedTuple):
    frame: Frame
    height: float

    @property
    def log_mass(self) -> float:
        """Laplace's estimate, up to a constant."""
        return self.height + self.frame.log_volume


def find_modes(
    density: Density, starts: Iterable[Vector], known: Sequence[Mode] = ()
) -> list[Mode]:
    """The `known` modes and any others uphill of `starts`, the most massive first."""
    modes = list(known)
    for start in starts:
        if mode := _climb(density, start, modes):
            modes.append(mode)
    if not modes:
        raise NoFiniteStartError("The density or its gradient is not finite at any starting point.")
    return sorted(modes, key=lambda mode: -mode.log_mass)


def _climb(density: Density, start: Vector, known: Sequence[Mode]) -> Mode | None:
    """Whiten and ascend in turn. None if that leads to a known mode, or cannot begin."""
    white = density.model.white
    frame = Frame(start, np.diag(np.where(white, 1, 0.01 * np.where(start == 0, 1, abs(start)))))
    same = np.sqrt(1 + white.sum() / 4)
    height = View(density, frame)(0.0)[0]
    if height == -np.inf:
        return None
    for _ in range(_ROUNDS):
        frame = _whiten(density, frame)
        view = View(density, frame)

        def loss(z: Vector, view: View = view, base: float = height) -> tuple[float, Vector]:
            value, gradient = view(z)
            return (base - value, -gradient) if value > -np.inf else (1e10, np.zeros_like(z))

        result = scipy.optimize.minimize(
            loss,
            np.zeros(density.size),
            jac=True,
            method="L-BFGS-B",
            options={"gtol": 0.01, "ftol": 1e-7, "maxiter": 60},
        )
        if result.fun < 0:
            frame, height = Frame(frame.to_points(result.x), frame.basis), height - result.fun
        if any(np.linalg.norm(mode.frame.from_points(frame.centre)) < same for mode in known):
            return None
        if result.fun > -0.01:
            return Mode(frame, height)
    return Mode(_whiten(density, frame), height)


def _whiten(density: Density, frame: Frame) -> Frame:
    """Rescale and rotate the basis until the curvature at the centre is about 1 every way.

    The first basis may be wrong by any power of ten, and nearly degenerate. Each pass mends
    what finite differences can resolve, and the next pass sees the rest.
    """
    own = np.flatnonzero(~density.model.white)
    passes = 0
    for _ in range(60 * bool(len(own))):
        view, basis = View(density, frame), frame.basis.copy()
        probes = _PROBE * np.eye(density.size)[own]
        with np.errstate(all="ignore"):
            hessian = np.array([(view(-z)[1] - view(z)[1])[own] for z in probes]) / (2 * _PROBE)
        steepness = np.where(np.isfinite(hessian).all(axis=1), abs(np.diagonal(hessian)), np.inf)
        if steepness.max() > _STEEP:
            basis[:, own] /= np.sqrt(steepness.clip(1, 1e6))
            frame = Frame(frame.centre, basis)
            continue
        curvatures, axes = np.linalg.eigh(hessian + hessian.T)
        curvatures = np.maximum(abs(curvatures) / 2, _FLAT)
        basis[:, own] = basis[:, own] @ axes / np.sqrt(curvatures)
        frame = Frame(frame.centre, basis)
        passes += curvatures.min() > _FLAT
        if passes == 3 or np.all(abs(np.log(curvatures)) < 1):
            break
    return frame
