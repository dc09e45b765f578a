"""The penalty and the noise that the data favour for a flexible basis: empirical Bayes."""

from typing import NamedTuple

import numpy as np

from bayesreg.backend.arrays import Floats


class Evidence(NamedTuple):
    """On a grid of weight scales (first axis) and of noise levels."""

    log_density: Floats
    scale: Floats
    noise: Floats

    def best(self) -> tuple[float, float]:
        at = np.unravel_index(self.log_density.argmax(), self.log_density.shape)
        return float(self.scale[at]), float(self.noise[at])


def ridge_evidence(free: Floats, shrunk: Floats, target: Floats) -> Evidence:
    """For target ~ N(free @ any + shrunk @ N(0, scale²), noise²), per unit of their logarithms.

    The priors are flat in the noise, and in the scale up to the size of the target.
    """
    table = np.column_stack([shrunk, target])
    others = np.linalg.qr(free)[0]
    root = np.linalg.qr(table - others @ (others.T @ table), mode="r")
    left, sizes, _ = np.linalg.svd(root[:, :-1], full_matrices=False)
    count = max(len(target) - others.shape[1], 1)
    along = left.T @ root[:, -1]
    beside = np.sum((root[:, -1] - left @ along) ** 2)
    size = float(np.linalg.norm(root[:, -1]) / count**0.5) or 1.0

    # At each ratio of scale to noise, the likeliest noise is known; the grid is spread about it.
    ratio = np.logspace(-2, 8, 81)[:, None] / (sizes.max() or 1.0)
    inflation = 1 + (ratio * sizes) ** 2
    squares = (along**2 / inflation).sum(axis=1, keepdims=True) + beside + (1e-9 * size) ** 2
    noise = np.sqrt(squares / count) * np.exp(np.linspace(-2, 2, 9) / count**0.5)
    scale = ratio * noise
    log_density = (
        np.log(noise * scale)
        - count * np.log(noise)
        - 0.5 * (squares / noise**2 + np.log(inflation).sum(axis=1, keepdims=True))
        - 2 * np.log1p((scale / size) ** 2)
    )
    return Evidence(log_density, scale, noise)
