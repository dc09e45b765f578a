"""Whether limits or thresholds are far from Gaussian about their line: a score test at the mode.

A little skewness or kurtosis changes a density by its third or fourth derivative in the mean (the
Gram-Charlier series). So those, over the density, are each row's scores.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.adaptation.dependence import enough_rows
from bayesreg.backend.arrays import Floats
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.priors.prior import Decisions
from bayesreg.true_x.bounds import bound_of
from bayesreg.true_x.deconvolution import NoisyPoints, best_mixtures

_FEWEST_ROWS = 100
_WORTH_A_TRIAL = 6.0  # A chi-square with two degrees of freedom passes this one time in 20.
_SHIFTS = 0.3 * np.arange(-2, 3)  # In spreads of the bounds.
_DIFFERENCES = np.array([[-1, 2, 0, -2, 1], [1, -4, 6, -4, 1]]).T


def may_take_mixture(model: Model) -> bool:
    bound = model.plan.bound
    return bool(bound) and "depths" not in bound and len(model.data) >= _FEWEST_ROWS


def find_mixture(near: Draws) -> Decisions:
    """The decisions of a bound with two components, if one is worth trying. The first of `near`
    is the mode, and each of the rest lies a short step from it."""
    model = near.model
    shifted = dict(near.at(np.zeros(len(_SHIFTS), int)).variables)
    shifted["bound_level"] = shifted["bound_level"] + _SHIFTS * model.plan.bound["sd"]
    of_shape, of_others = _ratios(replace(near, variables=shifted), 2), _ratios(near, 0)[:, 1:]
    scores = np.column_stack([np.log(of_others), of_shape @ _DIFFERENCES])
    scores = scores[np.isfinite(scores).all(axis=1)]
    if _chi_square(scores) - _chi_square(scores[:, :-2]) < _WORTH_A_TRIAL:
        return {}
    return _two_components(model)


def _ratios(draws: Draws, reference: int) -> Floats:
    """Each row's density over that at one of the draws, as (row, draw)."""
    used = enough_rows(len(draws.model.data))
    with np.errstate(all="ignore"):
        logs = np.vstack([term.total / term.rows.weight for _, term in draws.log_terms(only=used)])
        return np.exp(logs - logs[:, [reference]])


def _chi_square(scores: Floats) -> float:
    """The score statistic, with the information from the scores' own outer product."""
    scores = scores / (np.linalg.norm(scores, axis=0) + 1e-300)
    return float(scores.sum(axis=0) @ np.linalg.lstsq(scores, np.ones(len(scores)), 1e-4)[0])


def _two_components(model: Model) -> Decisions:
    """They start where the bounds that were seen put them."""
    line, width = model.plan.bound, model.plan.bound["sd"]
    bound: Any = bound_of(model.data, model.plan.scales, line)
    residuals = (bound.value - line["level"] - line["slope"] @ bound.offsets)[bound.is_seen]
    points = NoisyPoints(residuals[None] / width, [[0.0]], np.ones(len(residuals)))
    shares, means, variances = best_mixtures(points, 2, 2)[-1]
    means, widths = width * means[:, 0], width * variances[:, 0, 0] ** 0.5
    first = {"level": line["level"] + means[0], "sd": widths[0], "spread": width}
    later = {"later_shift": means[1:] - means[0], "later_sd": widths[1:]}
    return {**line, **first, **later, "later_log_odds": np.log(shares[1:] / shares[0])}
