"""Least trimmed squares (Rousseeuw & Van Driessen 2006, Data Min. Knowl. Discov. 12, 29)."""

from typing import Any

import numpy as np

from bayesreg.backend.arrays import Floats, Mask


def concentrate(
    columns: Floats,
    target: Floats,
    subsets: Mask,
    size: Any,
    steps: int,
    precision: Any = 1.0,
    ridge: Floats | None = None,
) -> tuple[Floats, Floats, Mask]:
    """Concentration steps: fit each subset, then replace it by the `size` rows nearest that fit.

    `subsets` is (trial, row), and `size` is one number or (trial, 1). Returns, for each trial, the
    last coefficients, every row's squared residual times its `precision`, and the next subset.
    """
    last = np.broadcast_to(np.minimum(size, len(target)) - 1, (len(subsets), 1))
    for _ in range(steps):
        weighted = (subsets * precision)[:, None, :] * columns.T
        gram, moments = weighted @ columns, weighted @ target
        if ridge is None:  # A leverage point can leave a column tiny in the subsets that omit it.
            scale = np.sqrt(np.diagonal(gram, axis1=1, axis2=2)).clip(1e-150)
        else:
            gram, scale = gram + np.diag(ridge), np.ones_like(moments)
        inverse = np.linalg.pinv(gram / scale[:, None] / scale[..., None], hermitian=True)
        coefficients = (inverse @ (moments / scale)[..., None])[..., 0] / scale
        squares = (target - coefficients @ columns.T) ** 2 * precision
        subsets = squares <= np.take_along_axis(np.sort(squares, axis=1), last, axis=1)
    return coefficients, squares, subsets
