"""Sufficient statistics, as a few made-up rows, for Gaussian noise about a mean that is linear.

Rows that share a variance enter the likelihood only through their count, and the mean and the
covariance of their columns and y. So m + 1 rows at the corners of a simplex, with those moments,
serve for any number of rows with m such columns.

Where variances differ, let u = 1 / (error² + scatter²) at the mode. A row is shared between the two
nearest u on a grid, in the shares λ that interpolate its own, and with the weights λ u / uₖ. That
keeps the log-density exact in the mean's weights, and to first order in scatter².
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import helmert

from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import Density, Whitening
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.model.rows import detection
from bayesreg.model.to_pymc import Inputs

# The grid's step in ln u. The error of the log-density at one standard deviation of the scatter is
# of the order of its square.
_STEP = 0.15
_LEAST_GAIN = 2


def sufficient(model: Model, inputs: Inputs, exact: Density, mode: Whitening) -> Inputs | None:
    """`inputs` with fewer rows; None if the model is of another kind, or they would be as many."""
    (_, rows), *others = inputs.blocks
    observation, names = model.observation, [f"basis_{t.name}" for t in model.relation.linear]
    is_plain = not (
        others
        or rows.levers
        or rows.effects
        or model.coupling
        or model.data.uncertain.any()
        or observation.background.parameters
    )
    is_linear = len(names) == len(model.relation.terms) and {"x", *names} == set(rows.table)
    if not (is_plain and is_linear and rows.outcome is detection and observation.is_gaussian(rows)):
        return None
    values = Draws(model, exact.constrain(mode.centre[None, None])).values
    of_scatter = np.squeeze(observation.scatter.gaussian_variance(values))
    u = 1 / (rows.response.variance + of_scatter)
    grid = np.geomspace(u.min(), u.max(), 1 + int(np.ceil(np.log(u.max() / u.min()) / _STEP)))
    table = np.vstack([*(rows.table[name] for name in names), rows.y])
    if _LEAST_GAIN * len(grid) * (len(table) + 1) > len(u):
        return None

    place, parts = np.interp(u, grid, np.arange(len(grid))), []
    for k, level in enumerate(grid):
        weights = rows.weight * (1 - abs(place - k)).clip(0) * u / level
        if (near := weights > 0).any():
            parts.append((_simplex(table[:, near], weights[near]), weights.sum(), 1 / level))
    corners, counts, variances = zip(*parts, strict=True)
    size = len(table) + 1
    *columns, (y,) = np.split(np.hstack(corners), np.cumsum([len(rows.table[n]) for n in names]))
    few = rows.take(np.zeros(len(y), int))
    few = replace(
        few,
        table={**few.table, **dict(zip(names, columns, strict=True))},
        y=y,
        response=replace(few.response, variance=(np.repeat(variances, size) - of_scatter).clip(0)),
        weight=np.repeat(counts, size) / size,
    )
    return replace(inputs, y=y, blocks=[(np.arange(len(y)), few)])


def _simplex(table: Floats, weights: Floats) -> Floats:
    """Equally weighted points with the mean and covariance of the `table`, whose rows are on its
    last axis."""
    shares, count = weights / weights.sum(), len(table) + 1
    mean = table @ shares
    root = np.linalg.qr((table.T - mean) * np.sqrt(shares)[:, None], mode="r")
    return mean[:, None] + count**0.5 * root.T @ helmert(count)[: len(root)]
