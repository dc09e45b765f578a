"""The law of a row's y given all else that was recorded of it, and its tails."""

from dataclasses import replace

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.laws.law import Law
from bayesreg.model.draws import Draws
from bayesreg.model.rows import Rows, limit
from bayesreg.true_x.bounds import LinkedBound


def predictive_law(draws: Draws, rows: Rows) -> Law:
    """Of y before selection. A threshold that follows true x says more of that than x alone."""
    observation = draws.model.observation
    if _has_telling_threshold(rows):
        return observation.law_with_bound(draws.values, rows)
    return observation.law(draws.values, rows)


def _has_telling_threshold(rows: Rows) -> bool:
    return isinstance(rows.bound, LinkedBound) and rows.bound.is_threshold


def log_tail(draws: Draws, rows: Rows, side: float) -> Floats:
    """ln P(a value below the rows' y), or above it for side = -1, as (row, draw)."""
    rows = replace(rows, outcome=limit, side=side, weight=1.0)
    with np.errstate(divide="ignore"):
        if _has_telling_threshold(rows):
            law = predictive_law(draws, rows)
            tail = law.log_joint(rows.recorded) - law.log_joint(rows.selected)
        else:
            tail = draws.model.observation.log_term(draws.values, rows).of_y
    return np.minimum(tail, 0.0)
