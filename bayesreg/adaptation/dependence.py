"""Quick tests of whether one recorded column depends on another."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from bayesreg.backend.arrays import Floats, Mask, Positions

FEWEST_ROWS = 10
"""Fewer show no dependence that chance would not."""
_ROWS_TRIED, _ENOUGH_ROWS = 2000, 20_000
_KNOTS = 6  # Enough to follow a curve with two bends.
# A function of a column that was then rounded to a tenth of its spread is about this rough.
_ROUNDED = 2e-3
_NEIGHBOURS, _SMOOTHER = 6, 0.4  # Chosen by trial.


def varies(values: Floats) -> bool:
    """By more than rounding."""
    return len(values) >= FEWEST_ROWS and bool(np.ptp(values) > 1e-9 * abs(values).max())


def enough_rows(count: int) -> Mask:
    """Evenly spaced ones, as many as a test needs."""
    return np.arange(count) % -(-count // _ENOUGH_ROWS) == 0


def normal_scores(values: Floats) -> Floats:
    """Gaussian values of the same ranks, which no wild value can move."""
    return ndtri((rankdata(values) - 0.5) / len(values))


def correlation_z(a: Floats, b: Floats) -> float:
    """Their correlation, in standard errors that allow for unequal variances (White 1980)."""
    products = (a - a.mean()) * (b - b.mean())
    return float(products.sum() / (np.linalg.norm(products) or 1.0))


def roughness(values: Floats, along: Floats) -> float:
    """Half the von Neumann ratio of their ranks in that order: 1 for no dependence, and near 0 for
    a function."""
    ranks = rankdata(values)[np.argsort(along, kind="stable")]
    return float(np.mean(np.diff(ranks) ** 2) / (2 * ranks.var()))


def is_function(values: Floats, of: Floats) -> bool:
    """Also after rounding, since steps have a roughness of 3 / rows at most."""
    step = 1 + len(values) // _ROWS_TRIED
    values, of = values[::step], of[::step]
    most = np.clip(3 / len(values), _ROUNDED, 0.1)
    return varies(values) and varies(of) and roughness(values, of) < most


def is_share(sizes: Floats, y: Floats, heights: Floats) -> bool:
    """Whether they are a share of the measured y, and not of its height or of nothing. The share
    may change smoothly, or differ between a few instruments. Sizes of 0 are left out."""
    rows = np.flatnonzero((sizes != 0) & (y != 0) & (heights != 0))
    rows = rows[np.argsort(heights[rows], kind="stable")]
    if len(rows) < FEWEST_ROWS:
        return False

    def step(of: Floats) -> float:
        """The typical one to the likest of the next few rows."""
        logarithms = np.log(abs(sizes[rows] / of[rows]))
        others = [np.roll(logarithms, k) for k in range(1, _NEIGHBOURS + 1)]
        return float(np.median(abs(logarithms - others).min(axis=0)))

    return step(y) < _SMOOTHER * min(step(heights), step(np.ones(len(y))))


def knots_of(along: Floats, rows_per_knot: int = 30) -> Floats:
    return np.unique(
        np.quantile(along, np.linspace(0, 1, min(_KNOTS, 2 + len(along) // rows_per_knot)))
    )


def hats(along: Floats, knots: Floats) -> Floats:
    """The design matrix of a broken line, which is level beyond its knots."""
    return np.column_stack([np.interp(along, knots, unit) for unit in np.eye(len(knots))])


def smoothed(values: Floats, along: Floats) -> tuple[Floats, Floats]:
    """The knots of their least-squares broken line, and its heights there."""
    knots = knots_of(along)
    return knots, np.linalg.lstsq(hats(along, knots), values)[0]


def left_over(values: Floats, along: Floats) -> Floats:
    """What that line does not explain."""
    return values - np.interp(along, *smoothed(values, along))


def log_rank_z(values: Floats, is_seen: Mask, covariate: Floats, groups: Positions) -> float:
    """Cox's score test that a quantity depends on the `covariate`, within `groups`. Where it is not
    seen, it is known only to lie below its entry in `values`."""
    keys = groups * len(values) + rankdata(values, "dense") - 1
    order = np.argsort(keys, kind="stable")
    scores, keys = normal_scores(covariate)[order], keys[order]
    # The rows that could have been seen at a value are those of its group at or below it.
    first = np.searchsorted(keys, groups[order] * len(values))
    after = np.searchsorted(keys, keys, side="right")
    sums = (np.cumsum(np.append(0, scores**power)) for power in (1, 2))
    mean, square = ((total[after] - total[first]) / (after - first) for total in sums)
    seen = is_seen[order]
    return float((scores - mean)[seen].sum() / (np.sqrt(abs(square - mean**2)[seen].sum()) or 1.0))
