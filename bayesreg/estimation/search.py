"""Search a range of a curve's non-linear parameters for the solutions that fit.

Trial points are spaced by how fast the curve's shape changes, as a periodogram's frequencies are.
So a decay rate needs a few dozen, and a period gets thousands.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.estimation.nonlinear import CurveFit, Solutions

# All chosen by trial. Trial points for each radian through which the curve's shape turns:
_DENSITY = 2.0
_FEWEST_TRIALS, _FEWEST_ROWS, _MOST_ROWS = 32, 100, 2000
_BLOCK = 2**15  # Trials times rows that stay in the processor's cache.
_ROUNDS, _MOST_KEPT = 4, 12
MARGIN = 12.0
"""A solution this far below the best in ln likelihood is negligible: exp(-12) is 6e-6."""


class Search(NamedTuple):
    solutions: Solutions
    too_wide: list[int]
    """The parameters whose ranges held more shapes than could be tried."""


def search(fit: CurveFit, start: Floats, nodes: Sequence[Floats], budget: float) -> Search:
    """`nodes` are, for each parameter, increasing values that span its range; a single value holds
    it there. `budget` is the most trials times rows."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(fit))
    budget /= 1 + fit.is_linear.sum() ** 2 / 50
    fewest = _FEWEST_ROWS + 3 * len(start)
    searched = [j for j, values in enumerate(nodes) if len(values) > 1]
    arcs = _arc_lengths(fit.take(order[:fewest]), start, nodes, searched, rng)
    lengths = np.array([arc[-1] for arc in arcs])
    needed = _DENSITY * np.prod(1 + lengths)
    rows = int(min(np.clip(budget / needed / 4, fewest, max(fewest, _MOST_ROWS)), len(fit)))
    count = int(max(min(needed, budget / rows), _FEWEST_TRIALS))
    some, found = fit.take(order[:rows]), None

    # Where the trials are too few to fill the space, later rounds move the best point along one or
    # two parameters at a time: that finds several peaks in turn.
    for turn in range(1 if needed <= count else _ROUNDS):
        trials = np.tile(found.parameters[0] if found else start, (count, 1))
        moved = rng.choice(searched, (2, count), p=(1 + lengths) / np.sum(1 + lengths))
        for j, arc in zip(searched, arcs, strict=True):
            places = (rng.permutation(count) + rng.random(count)) / count
            values = np.interp(places * arc[-1], arc, nodes[j])
            trials[:, j] = np.where((moved == j).any(axis=0) | (turn == 0), values, trials[:, j])
        blocks = np.array_split(trials, 1 + count * rows // _BLOCK)
        scores = np.hstack([some.scan(block).log_likelihood for block in blocks if len(block)])
        best = np.argsort(-scores)[: int(np.clip(count**0.5, 12, 100))]
        latest, before = some.refine(trials[best], 25), found
        found = latest.joined(found) if found else latest
        found = found.take(np.argsort(-found.log_likelihood))
        if before and found.log_likelihood[0] < before.log_likelihood[0] + 1:
            break

    assert found
    points = contenders(some, found)
    while True:
        rows = min(20 * rows, len(fit))
        some = fit.take(np.sort(order[:rows]))
        found = some.refine(points)
        if rows == len(fit):
            return Search(found, [searched[j] for j in np.flatnonzero(lengths > count / _DENSITY)])
        points = contenders(some, found)


def contenders(fit: CurveFit, found: Solutions) -> Floats:
    """The parameters of the distinct solutions that could prove best on more rows."""
    found = found.take(np.argsort(-found.log_likelihood))
    found = found.take(found.log_likelihood >= found.log_likelihood[0] - 2 * MARGIN)
    slopes = fit.linearise(found.parameters[:1], np.ones_like(fit.is_linear))[1][0]
    per_sd = np.sqrt((slopes * fit.link_slope(fit.rows["y"])) ** 2 @ found.precision[0])
    is_same = (abs(found.parameters - found.parameters[:, None]) * per_sd).max(axis=-1) < 1
    return found.parameters[~np.tril(is_same, -1).any(axis=1)][: 2 * _MOST_KEPT]


def turning_rates(fit: CurveFit, points: Floats) -> Floats:
    """Radians through which the curves' shape turns, for each unit of each parameter.

    The shape is h / |h|, for the vector h of heights less their mean. With g = ∂h/∂parameter, it
    turns at |g⊥| / |h|, where g⊥ is the part of g orthogonal to h.
    """
    points = points * (np.arange(points.shape[1]) < len(fit.names))
    heights, slopes = fit.linearise(points, np.arange(points.shape[1]) < len(fit.names))
    heights = heights - fit.rows["offset"]
    heights, slopes = (array - array.mean(axis=-1, keepdims=True) for array in (heights, slopes))
    size = abs(heights).max(axis=-1, keepdims=True)
    heights, slopes = heights / size, slopes / size[..., None]
    squared = (heights**2).sum(axis=-1, keepdims=True)
    across = (slopes**2).sum(axis=-1) - (slopes @ heights[..., None])[..., 0] ** 2 / squared
    return np.nan_to_num(np.sqrt(across / squared), posinf=0.0)


def _arc_lengths(
    fit: CurveFit,
    start: Floats,
    nodes: Sequence[Floats],
    searched: list[int],
    rng: np.random.Generator,
) -> list[Floats]:
    """For each searched parameter, the angle through which the shape has turned at each node, with
    the other parameters at their start and at two other places."""
    arcs = []
    start = np.where(fit.is_linear & (start == 0), 1.0, start)
    for j in searched:
        points = np.tile(start, (3, len(nodes[j]), 1))
        for k in searched:
            points[1:, :, k] = rng.choice(nodes[k], (2, len(nodes[j])))
        points[..., j] = nodes[j]
        rates = turning_rates(fit, points.reshape(-1, len(start)))[:, j].reshape(3, -1)
        rates = np.maximum(rates[0], np.median(rates, axis=0))
        # Every interval gets some trials, also where the shape stands still.
        steps = np.sqrt(rates[1:] * rates[:-1]) * np.diff(nodes[j]) + 1 / len(rates)
        arcs.append(np.r_[0, np.cumsum(steps)])
    return arcs
