"""A population whose mean bends, or whose spread changes, along an exact predictor.

Errors pull each row's true x towards the population's mean at that row, by a share that depends on
its spread there. Where the relation is not straight, it would take up a misfit in either: a bend as
a flatter slope, and a change of spread as an interaction. Each is piecewise linear here, as a sum
of ramps between quantiles of the predictor.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from bayesreg.backend.algebra import Array, Values, add_up, maximum, minimum
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.scales import spread
from bayesreg.priors.defaults import Default
from bayesreg.priors.prior import Decisions, Prior

BEND, WIDENING = "population_bend", "population_widening"
# By judgement, untuned: the counts of ramps to try for each; the fewest rows for one; the gain in
# 2 ln L that each must bring, and that all must bring beyond that; and the flattening by errors
# that matters, in standard errors of the slope.
_SEGMENTS = {BEND: (2, 3, 5, 9), WIDENING: (1, 2, 4)}
_ROWS_PER_RAMP, _PENALTY, _MARGIN, _HARMLESS = 15, 3.0, 2.0, 0.5
_WILD = 5.0  # Residuals are clipped at so many spreads.


@dataclass(frozen=True)
class Ramps:
    """The columns of one of those two parameters, whose axes are (uncertain, ramp). The constant
    of its name and "_ramps" holds each ramp's low and high end, and its mean."""

    name: str
    along: tuple[int, ...]
    """Each ramp's predictor."""

    @classmethod
    def of(cls, decisions: Decisions, name: str) -> Self:
        return cls(name, tuple(decisions.get("ramps", {}).get(name, ())))

    def at(self, values: Values, x: Array, i: int) -> Array:
        """Their weighted sum, for the population's i-th predictor."""
        numbers = [values[f"{self.name}_ramps"][k] for k in range(len(self.along))]
        ramps = [_ramp(x[j], n[0], n[1]) - n[2] for j, n in zip(self.along, numbers, strict=True)]
        return add_up([values[self.name][i, k] * ramp for k, ramp in enumerate(ramps)])

    def priors(self, uncertain: Sequence[str]) -> list[Prior]:
        """The plan has their arguments."""
        coords: dict[str, Any] = {"uncertain": tuple(uncertain)}
        coords[f"{self.name}_ramp"] = tuple(range(len(self.along)))
        return [Default(self.name, "Normal", {}, coords=coords, is_quoted=False)] * bool(self.along)


def _ramp(x: Array, low: Array, high: Array) -> Array:
    return (minimum(maximum(x, low), high) - low) / (high - low)


def describe_ramps(data: Data, decisions: Decisions) -> list[str]:
    texts = {BEND: "the mean of true x bends", WIDENING: "the spread of true x changes"}
    return [
        f"{text} along {' and '.join({data.x_names[j]: None for j in along})}"
        for name, text in texts.items()
        if (along := Ramps.of(decisions, name).along)
    ]


class Found(NamedTuple):
    along: list[int]
    numbers: Floats
    """(ramp, 3)"""
    weights: Floats
    """(uncertain, ramp)"""
    sums: Floats
    """(row, uncertain)"""


type _Likelihood = Callable[[Floats], tuple[float, Floats]]
"""From the ramps at the rows, to 2 ln L and the weights (ramp, uncertain)."""


def find_bend(
    data: Data, bent: Sequence[int], rows: Mask, x: Floats, noise: Floats, linear: Floats
) -> Found | None:
    """Along the exact predictors in which the relation is `bent`. `x` and the variance of its
    `noise` are (row, uncertain), and `linear` has the columns that its mean follows anyway."""
    x, plain = _tamed(x[rows]), np.column_stack([np.ones(rows.sum()), linear[rows]])

    def fit(ramps: Floats) -> tuple[float, Floats]:
        weights = np.linalg.lstsq(design := np.hstack([ramps, plain]), x)[0]
        left = np.var(x - design @ weights, axis=0) + 1e-300
        matters = np.median(noise[rows], axis=0) * len(x) ** 0.5 > _HARMLESS * left
        gains = len(x) * np.log(np.maximum(np.var(x, axis=0) / left, 1e-300))
        return float(gains @ matters), weights[: ramps.shape[1]]

    return _best(data, bent, rows, BEND, fit)


def find_widening(
    data: Data, bent: Sequence[int], rows: Mask, x: Floats, noise: Floats
) -> Found | None:
    """The same for ln spread, by Fisher scoring of a Gaussian's variance, with unit priors."""
    squares, noise = _tamed(x[rows]).T ** 2, noise[rows].T
    whole = np.maximum(squares.mean(axis=1) - noise.mean(axis=1), squares.mean(axis=1) / 9)
    matters = (np.median(noise, axis=1) * rows.sum() ** 0.5 > _HARMLESS * whole) & (whole > 0)

    def fit(ramps: Floats) -> tuple[float, Floats]:
        design = np.column_stack([ramps, np.ones(len(ramps))])
        weights, twice = np.zeros((design.shape[1], len(whole))), 0.0
        for i in np.flatnonzero(matters):
            for _ in range(10):
                variance = whole[i] * np.exp(2 * design @ weights[:, i]) + noise[i]
                share = 1 - noise[i] / variance
                score = (share * (squares[i] / variance - 1)) @ design - weights[:, i]
                information = 2 * (design.T * share**2) @ design + np.eye(len(weights))
                weights[:, i] += np.linalg.solve(information, score).clip(-1, 1)
            twice -= np.sum(np.log(variance) + squares[i] / variance)
        return twice, weights[:-1]

    return _best(data, bent, rows, WIDENING, fit) if matters.any() else None


def _tamed(x: Floats) -> Floats:
    x = x - np.median(x, axis=0)
    reach = _WILD * np.array([spread(column) for column in x.T])
    return x.clip(-reach, reach)


def _best(data: Data, bent: Sequence[int], rows: Mask, name: str, fit: _Likelihood) -> Found | None:
    """The predictors are taken in turn, each with as many ramps as repay their number."""

    def columns(ramps: list[Any]) -> Floats:
        found = [_ramp(data.predictors[:, j], low, high) for j, low, high in ramps]
        return np.reshape(found, (len(ramps), len(data))).T

    def score(ramps: list[Any]) -> float:
        penalty = _PENALTY * len(ramps) + _MARGIN * len({ramp[0] for ramp in ramps})
        return fit(columns(ramps)[rows])[0] - penalty

    chosen: list[Any] = []
    for j in bent:
        trials = [chosen]
        for count in (n for n in _SEGMENTS[name] if n * _ROWS_PER_RAMP <= rows.sum()):
            shares = np.linspace(0, 1, count + 1)
            knots = np.unique(np.quantile(data.predictors[rows, j], shares, method="nearest"))
            # A straight trend is in the mean already, and stands for one ramp.
            trials.append(
                chosen + [(j, *ends) for ends in pairwise(knots)][1 if name == BEND else 0 :]
            )
        chosen = max(trials, key=score)
    if not chosen:
        return None
    table = columns(chosen)
    weights, means = fit(table[rows])[1], table[rows].mean(axis=0)
    numbers = np.column_stack([[ramp[1:] for ramp in chosen], means])
    return Found([ramp[0] for ramp in chosen], numbers, weights.T, (table - means) @ weights)
