"""Errors that follow y only in part: ln error = rate × g(y) + a function of height + the rest.

g is their typical logarithm at each y. The rate is 1 where they are a rule in the measured y times
a factor such as for exposure, and 0 where they follow only x. The right one leaves the rest
uncorrelated with the rows' residuals.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bayesreg.adaptation import dependence
from bayesreg.adaptation.error_curve import log_curve, span
from bayesreg.adaptation.signal_to_noise import limits_follow_errors, thresholds_are_multiples
from bayesreg.adaptation.y_rule import has_usual_error
from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.data.data import Data
from bayesreg.data.scales import spread
from bayesreg.priors.prior import Decisions

SIGMAS = 2.5
"""A correlation counts from this many standard errors on. All of these were chosen by trial."""
_FEWEST_ROWS, _ROWS_PER_KNOT, _ROWS_PER_CLASS = 30, 300, 10
_UNUSUAL = 4.0  # In spreads of ln error.
_MOST_RATE = 2.0


class RateTest(NamedTuple):
    """The rest's covariance with the residuals, and that in standard errors."""

    covariance: float
    z: float
    power: float
    """The z that a rate higher by 1 would add, if nothing else were fitted."""


class Following(NamedTuple):
    """Rows whose errors may follow y, and the curve that they would follow."""

    data: Data
    heights: Floats
    rows: Mask
    """A few rows with errors unlike the rest follow no rule, and keep those that are quoted."""
    rule: Decisions
    """Short of its rates."""
    classes: Positions
    """Instruments differ in their errors, and a term for each would hide that from the residuals.
    So rows are compared within these."""

    @classmethod
    def of(
        cls, data: Data, heights: Floats, rows: Mask, chances: Floats | None = None
    ) -> Self | None:
        """None if these rows are too few, or their errors too much alike. `chances` are those that
        the rows had of being among them."""
        if rows.sum() < _FEWEST_ROWS:
            return None
        y, errors = data.y[rows], data.y_err[rows]
        rest, classes = dependence.left_over(np.log(errors), heights[rows]), _classes(data)
        width = _UNUSUAL * spread(rest - np.median(rest))
        is_usual = abs(rest - np.median(rest)) <= width
        if not (dependence.varies(errors[is_usual]) and rest[is_usual].std() > 1e-6):
            return None
        y, errors, at = y[is_usual], errors[is_usual], heights[rows][is_usual]
        weights = np.ones(len(y)) if chances is None else _undoing(chances[rows][is_usual], at)
        is_cut = limits_follow_errors(data) or thresholds_are_multiples(data)
        alike = errors * np.exp(-_by_class(rest, classes[rows])[is_usual])
        rule = log_curve(y, alike, at, weights, span(data, heights), is_physical=is_cut)
        rule = {**rule, "typical": dependence.smoothed(np.log(errors), at), "width": width}
        return cls(data, heights, rows & has_usual_error(data, rule, heights), rule, classes)

    def correlation(self, scores: Floats, rate: float) -> RateTest:
        """That of the rest with the rows' standardised residuals, if this were the rate."""
        rest, change, scores = self._columns(scores, rate)
        scores = scores * self._directions()
        products = rest * scores
        sums = np.array([products.sum(), change @ scores]) / (np.linalg.norm(products) or 1.0)
        return RateTest(products.mean(), *sums)

    def at_rate(self, rate: float) -> Decisions:
        rates = np.clip([rate], -_MOST_RATE, _MOST_RATE)
        rule = {**self.rule, "along": np.zeros(1), "rates": rates, "factors": np.ones(1)}
        return rule | {"is_whole": rate == 1}

    def by_height(self, scores: Floats) -> Decisions:
        """How much of a residual is error changes with the height, and so may the rate."""
        (rest, change, scores), at = self._columns(scores, 0), self.heights[self.rows]
        along = dependence.knots_of(at, _ROWS_PER_KNOT)
        hats = dependence.hats(at, along).T
        pulls = hats * scores
        levers = pulls @ (hats * dependence.left_over(change, at)).T
        rates = np.linalg.lstsq(levers, pulls @ rest)[0].clip(-_MOST_RATE, _MOST_RATE)
        # These keep the errors' mean variance, and so the scatter.
        factors = (hats @ np.exp(2 * rest)) / (hats @ np.exp(2 * (rest - rates @ hats * change)))
        return {**self.rule, "along": along, "rates": rates, "factors": factors**0.5}

    def _directions(self) -> Floats:
        """-1 for the rows at which the curve runs against its main way, as a fraction's errors do
        beyond a half. Their correlation would cancel that of the rest."""
        knots, logarithms = self.rule["knots"], self.rule["logarithms"]
        places = np.searchsorted(knots, self.heights[self.rows]).clip(1, len(knots) - 1)
        rises = logarithms[places] - logarithms[places - 1]
        return np.where(rises * (rises.sum() or 1.0) < 0, -1.0, 1.0)

    def _columns(self, scores: Floats, rate: float) -> tuple[Floats, ...]:
        """The rest; g(y) - g(height); and the scores. The first and last are given the height."""
        rows = self.rows
        at, curve = self.heights[rows], (self.rule["knots"], self.rule["logarithms"])
        change = np.interp(self.data.y[rows], *curve) - np.interp(at, *curve)
        rest = np.log(self.data.y_err[rows]) - rate * change
        rest, scores = (dependence.left_over(column, at) for column in (rest, scores[rows]))
        rest, scores = (column - _by_class(column, self.classes[rows]) for column in (rest, scores))
        return rest, change, scores


def _classes(data: Data) -> Positions:
    """One for each group and category, if those are large; or else one for all."""
    columns = [*data.predictors.T[data.indicates.count(None) :], data.group]
    classes = np.zeros(len(data), int)
    for column in (column for column in columns if column is not None):
        classes = pd.factorize(classes * len(data) + pd.factorize(column)[0])[0]
    return classes * (len(data) >= _ROWS_PER_CLASS * (classes.max() + 1))


def _by_class(values: Floats, classes: Positions) -> Floats:
    """Their mean in each row's class, less that of all."""
    return (np.bincount(classes, values) / np.bincount(classes).clip(1))[classes] - values.mean()


def _undoing(chances: Floats, heights: Floats) -> Floats:
    """Weights that undo selection at each height. Heights that lost most count least."""
    logarithms = np.log(chances.clip(1e-3))
    typical = np.interp(heights, *dependence.smoothed(logarithms, heights))
    return np.exp(2 * typical - logarithms)
