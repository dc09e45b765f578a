"""An edge in measured x that is sharper than the errors allow, and so is a cut.

Two accounts of the outermost rows are compared by their likelihoods: a smooth density that stops at
the last row; and the likeliest of all populations, blurred by the rows' errors (the nonparametric
maximum likelihood of Laird 1978, JASA 73, 805).
"""

import numpy as np
from scipy.special import exprel, ndtr
from scipy.stats import norm

from bayesreg.adaptation.dependence import varies
from bayesreg.adaptation.gradual_edges import best_mixture, gradual_edge
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions

# All chosen by trial. The rows that are compared lie within this many errors of the last.
_REACH, _FEWEST_AT_EDGE, _MOST_AT_EDGE = 3, 8, 100
_FEWEST_ROWS, _PLACES, _STEPS = 30, 40, 60
_MOST_SIGMAS, _MOST_POWER, _MORE_FOR_MULTIPLE = 10.0, 0.7, 1.0  # Of a cut on signal to noise.
_NEXT_VALUES = 25  # Those whose ties show how many rounding alone would give.
_SLOPES = np.linspace(-4, 4, 33)  # Of the smooth density's logarithm, across those rows.
# The edges together must show up to this much more where x varies by few times its errors'
# variance, since a false cut would then mislead badly. Beside one cut, a second is likely.
_MORE, _NARROW_TO_WIDE, _LESS_FOR_SECOND = 4.5, (1.5, 2.5), 1.0


def find_cuts(data: Data, *, has_rule: bool = False) -> Decisions:
    """The `lowest` and `highest` x that the one uncertain predictor could have had. Errors that
    follow a rule are not Gaussian, and can give a sharp edge of themselves."""
    if data.uncertain.sum() != 1 or len(data) < _FEWEST_ROWS:
        return {}
    if data.has_x_limits or np.any(data.skew("x")):
        return {}
    x, errors = (c.reshape(len(data), -1)[:, data.uncertain][:, 0] for c in (data.x, data.x_err))
    needed = _needed(len(x))
    sides = {"lowest": (1, data.x_selected_above), "highest": (-1, data.x_selected_below)}
    edges = {
        end: _best_edge(end, sign * x, errors, has_rule=has_rule)
        for end, (sign, given) in sides.items()
        if given is None
    }
    edges = {end: edge for end, edge in edges.items() if edge[0] > needed - _LESS_FOR_SECOND}
    surplus = sum(max(ratio - needed, 0) for ratio, _ in edges.values())
    breadth = 0 if has_rule else x.var() / np.mean(errors**2)
    if surplus <= np.interp(breadth, _NARROW_TO_WIDE, (_MORE, 0)):
        return {}
    return {name: value for _, found in edges.values() for name, value in found.items()}


def _best_edge(end: str, x: Floats, errors: Floats, *, has_rule: bool) -> tuple[float, Decisions]:
    """The log-likelihood ratio and the decisions of a cut at the least of these x, which are
    mirrored for the highest end. It may be sharp, at a multiple of the errors, or gradual."""
    # A pile at the least x holds rows that were moved there, as by a floor at 0. None were lost.
    values, first, ties = np.unique(x, return_index=True, return_counts=True)
    if len(ties) < 2 or ties[0] > 2 + 2 * ties[1:_NEXT_VALUES].max():
        return 0.0, {}
    # Ties that rounding cannot explain repeat one measurement, which counts once.
    steps = np.diff(values)
    if np.median(ties) > 1 and np.median(steps) > 1.5 * steps.min():
        x, errors = values, errors[first]
        if len(x) < _FEWEST_ROWS:
            return 0.0, {}
    sign, (ratio, place) = 1 if end == "lowest" else -1, _lower_edge(x, errors)
    if has_rule:
        return ratio, {end: sign * place}
    of_multiple, multiple = _multiple_edge(x, errors) if sign > 0 else (0.0, 0.0)
    if multiple and of_multiple > max(ratio, 0) + _MORE_FOR_MULTIPLE:
        return of_multiple, {"multiple": multiple}
    if gradual := gradual_edge(x, errors, is_suspected=ratio > 0):
        return max(gradual.ratio, ratio), {end: sign * gradual.place, f"{end}_width": gradual.width}
    return ratio, {end: sign * place}


def is_cut_at_errors(x: Floats, errors: Floats) -> bool:
    """Whether the rows had to pass a multiple of their errors, which then follow x by selection."""
    return len(x) >= _FEWEST_ROWS and _multiple_edge(x, errors)[0] > _needed(len(x))


def _needed(rows: int) -> float:
    """With no cut, the log-likelihood ratio passes 2 at a tenth of a uniform population's edges,
    and 4 at a fiftieth. Among few rows, that is the price of finding most cuts."""
    return max(1.5 * np.log10(rows) - 0.75, 2)


def _multiple_edge(x: Floats, errors: Floats) -> tuple[float, float]:
    """`_lower_edge` in signal to noise, or zeros. Errors that are nearly a share of x have an edge
    there of themselves."""
    if not (x.min() > 0 and errors.all() and all(map(varies, (x, errors, x / errors)))):
        return 0.0, 0.0
    if not 1 <= np.min(x / errors) <= _MOST_SIGMAS:
        return 0.0, 0.0
    is_share = np.polyfit(np.log(x), np.log(errors), 1)[0] > _MOST_POWER
    return (0.0, 0.0) if is_share else _lower_edge(x / errors, np.ones(len(x)))


def _lower_edge(x: Floats, errors: Floats) -> tuple[float, float]:
    """The log-likelihood ratio in favour of a cut, and where that would lie."""
    values, ties = np.unique(x, return_counts=True)
    error = np.median(errors[np.argpartition(x, _FEWEST_AT_EDGE)[:_FEWEST_AT_EDGE]])
    near = np.sum(x < values[0] + _REACH * error)
    count = np.clip(near, _FEWEST_AT_EDGE, min(len(x) // 2, _MOST_AT_EDGE))
    beyond = values[np.searchsorted(ties.cumsum(), count).clip(max=len(values) - 2) + 1]
    # x may be rounded, so each value stands for a bin.
    rows, half_step = x < beyond, np.diff(values).min() / 2
    span = beyond - values[0]
    depth = (x[rows] - values[0] + half_step) / span
    smooth = _SLOPES * depth.sum() - len(depth) * np.log(exprel(_SLOPES))
    # The least x lies one spacing inside the cut, on average.
    spacing = span * exprel(_SLOPES[smooth.argmax()]) / len(depth)
    return smooth.max() - _blurred(depth, errors[rows] / span), values[0] - max(spacing, half_step)


def _blurred(x: Floats, errors: Floats) -> float:
    """The log-likelihood of rows that are seen from 0 to 1, under the best population on a grid."""
    places = np.linspace(0, 1 + 2 * np.median(errors), _PLACES)[:, None]
    widths = np.hypot(errors, places[1])  # No row falls between two places.
    densities = norm.pdf(x, places, widths) / ndtr((1 - places) / widths).clip(1e-300)
    return best_mixture(densities, np.ones(len(x)), _STEPS)
