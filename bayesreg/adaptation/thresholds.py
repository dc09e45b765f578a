"""Whether limits and thresholds of selection follow x, as a flux limit follows distance.

With errors in x, one that follows true x says where in the population its row lies.
"""

from collections.abc import Sequence

import numpy as np

from bayesreg.adaptation import dependence
from bayesreg.adaptation.signal_to_noise import limits_follow_errors
from bayesreg.adaptation.survey_depths import link_depths
from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales, locating, spread
from bayesreg.priors.prior import Decisions
from bayesreg.true_x.bounds import LEAST_SD

_ROWS_AT_ONCE, _MOST_BLOCKS = 500, 40  # Kendall's test compares all pairs within a block.
_FOR_DEPTHS = 2.0  # Standard errors at least, as their law is slower to sample.
_FEWEST_VALUES = 10  # Fewer are no draws from a Gaussian, but the depths of a few surveys.
# Given x, the population describes the rows seen and not their parent. In trials that biased the
# slope by this share of the squared ratio of x's error to its spread.
_BIAS_GIVEN_X = 0.2
HARMLESS, NEGLIGIBLE = 0.3, 0.05
"""Such biases in standard errors. Thresholds that follow true x make it several times as large."""


def _sigmas(data: Data) -> float:
    """A dependence is modelled from this many standard errors on. That costs little where there is
    none, except that among many rows it matters whether the bounds are Gaussian."""
    return float(np.clip(1.5 * np.log10(len(data)) - 2, 1, 4))


def bias_given_x(data: Data, scales: Scales, slopes: Floats, variance: Floats) -> float:
    """In standard errors, that of taking selection at each row's measured x."""
    errors = data.x_err.reshape(len(data), -1).T
    bias = _BIAS_GIVEN_X * (abs(slopes) * errors**2 / scales.x_spread[:, None]).sum(axis=0)
    return np.inf if data.x_unmeasured.any() else float(np.linalg.norm(bias / variance**0.5))


def thresholds_follow_x(data: Data, strata: Sequence[Positions]) -> bool:
    """Within the groups of each of the `strata`. The population knows already how groups differ."""
    return all(_follow_within(data, groups) for groups in strata)


def _follow_within(data: Data, groups: Positions) -> bool:
    used = np.flatnonzero(locating(data))
    used = np.random.default_rng(0).permutation(used)[: _ROWS_AT_ONCE * _MOST_BLOCKS]
    used = used[np.argsort(groups[used], kind="stable")]
    low, high = (
        np.full(len(data), side * np.inf) if ends is None else ends
        for side, ends in ((-1, data.selected_above), (1, data.selected_below))
    )
    varying = [ends for ends in (low, high) if np.any(ends != ends[0])]
    columns = data.predictors[:, data.uncertain].T
    scores = np.zeros((2, len(varying), len(columns)))
    for rows in np.array_split(used, -(-len(used) // _ROWS_AT_ONCE)) if varying else ():
        # Two rows that pass each other's thresholds could as well have had them the other way
        # round (Efron & Petrosian 1992, ApJ 399, 345).
        passes = (data.y[rows, None] >= low[rows]) & (data.y[rows, None] <= high[rows])
        passes &= groups[rows, None] == groups[rows]
        for i, j in np.ndindex(scores.shape[1:]):
            scores[:, i, j] += _kendall(passes & passes.T, varying[i][rows], columns[j][rows])
    return bool(np.any(abs(scores[0]) > _sigmas(data) * scores[1] ** 0.5 + 1e-9))


def _kendall(comparable: Mask, a: Floats, b: Floats) -> tuple[float, float]:
    """Kendall's score over the comparable pairs, and its variance."""
    first, second = (np.greater.outer(values, values).astype(np.int8) for values in (a, b))
    by_row = (comparable * (first - first.T) * (second - second.T)).sum(axis=1, dtype=float)
    return by_row.sum(), 4 * len(a) * by_row.var()


def link_thresholds(data: Data, scales: Scales) -> Decisions:
    """For thresholds that follow x. Empty if they are not one finite column."""
    sides = {"selected_above": -1, "selected_below": 1}
    given = {name: ends for name in sides if (ends := getattr(data, name)) is not None}
    if len(given) > 1 or data.uncertain.sum() > 1:
        return {}
    ((name, ends),) = given.items()
    if not np.isfinite(ends).all():
        return {}
    return _line("threshold", sides[name], data, scales, ends, np.ones(len(data), bool))


def link_limits(data: Data, scales: Scales, strata: Sequence[Positions]) -> Decisions:
    """For limits in x, or else in y, that are all on one side and follow x."""
    if data.uncertain.sum() > 1 or np.any(data.skew("x")):
        return {}
    x = data.predictors[:, data.uncertain][:, 0]
    if data.x_side is not None and data.has_x_limits:
        # Such a limit is the x that is recorded, so y stands in for true x.
        kind, values, side, covariate = "x", x, np.sum(data.x_side, axis=1), data.y
    else:
        kind, values, side, covariate = "y", data.y, 1.0 * data.upper - data.lower, x
    is_limit, signs = side != 0, np.unique(side[side != 0])
    if len(signs) != 1 or is_limit.sum() < _FEWEST_VALUES:
        return {}
    has_depths = len(np.unique(values[is_limit])) < _FEWEST_VALUES
    is_told = dependence.is_function(values[is_limit], x[is_limit]) or limits_follow_errors(data)
    if (kind == "y" and is_told) or (kind == "x" and has_depths):
        return {}
    needed = max(_sigmas(data), _FOR_DEPTHS * has_depths)
    tests = (dependence.log_rank_z(signs[0] * values, is_limit, covariate, each) for each in strata)
    if min(map(abs, tests)) < needed:
        return {}
    if has_depths:
        return link_depths(signs[0], data, scales)
    line = _line(kind, signs[0], data, scales, values, is_limit)
    return {**line, "bend": 0.0} if kind == "y" else line


def _line(
    kind: str, side: float, data: Data, scales: Scales, values: Floats, seen: Mask
) -> Decisions:
    """The decisions of a `LinkedBound`, with estimates from least squares on the rows `seen`."""
    values, x, spreads = values[seen], scales.standard_x(data)[seen], scales.x_spread
    # Thresholds often follow the noise, which may follow x too. That must not count twice.
    of_errors: Decisions = {}
    if kind == "threshold" and dependence.varies(data.y_err):
        of_errors = {"error_centre": data.y_err.mean(), "error_spread": data.y_err.std()}
        x = np.column_stack([x, (data.y_err - data.y_err.mean()) / data.y_err.std()])
        spreads = np.append(spreads, data.y_err.std())
    design, unit = np.column_stack([np.ones(len(x)), x]), values.std()
    weights = np.linalg.lstsq(design, values)[0]
    width = spread(values - design @ weights)
    (position,) = np.flatnonzero(data.uncertain)
    share = 0.0 if dependence.is_function(values, x[:, position]) else None
    if data.has_x_limits:  # With no measured x to follow, it follows the true one.
        share, weights, width = 1.0, np.append(values.mean(), 0 * weights[1:]), unit
    found = {"kind": kind, "side": float(side), "position": position, "share": share, "unit": unit}
    found |= {"level": weights[0], "slope": weights[1:] / spreads, **of_errors}
    return found | {"sd": max(width, LEAST_SD * unit)}
