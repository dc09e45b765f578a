"""Tests for a trend, a bend or group offsets in the residuals, a varying scatter, and an edge."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.optimize import minimize_scalar
from scipy.special import fdtrc, ndtri
from scipy.stats import rankdata

from bayesreg.backend.arrays import Floats
from bayesreg.model.predictive import log_tail
from bayesreg.results.checking.residuals import Residuals
from bayesreg.results.decades import spans_decades

_MOST_PREDICTORS, _MOST_GROUPS = 12, 100
_HIGHEST_DEGREE = 9
_BENDS = 2  # The simplest shapes that the mean has not fitted: for a line, x² and x³.
_MOST_SQUARE = 3.5**2  # A score counts up to this, so that one outlier is no varying scatter.


class Finding(NamedTuple):
    """The result of one test. It is all NaN where there was nothing to test."""

    statistic: float = np.nan
    p: float = np.nan
    where: str = ""
    size: float = np.nan
    """How much it matters, in a measure of the test's own."""


def strongest(findings: Sequence[Finding]) -> Finding:
    """The one with the least p, which is multiplied by their number (Bonferroni)."""
    if not (tested := [finding for finding in findings if not np.isnan(finding.p)]):
        return Finding()
    best = min(tested, key=lambda finding: (finding.p, -abs(finding.statistic)))
    return best._replace(p=min(1.0, best.p * len(tested)))


class MeanPatterns:
    """F tests, which hold whether or not the errors are of the right size. Each one's `size` is
    the share of χ² that its pattern explains."""

    def __init__(self, residuals: Residuals) -> None:
        self.residuals = residuals
        # A fitted scatter scales all the scores together, which says nothing of their pattern.
        scores = residuals.moments.mean
        sizes = np.sqrt(residuals.counts @ scores**2) + 1e-300
        self.scores = scores * (sizes.mean() / sizes)
        x = residuals.data.predictors[residuals.index] * residuals.data.has_x
        self.straight = np.column_stack([np.ones(len(x)), x - x.mean(axis=0)])
        self.in_straight = self._sums(self.straight)

    def trend(self) -> Finding:
        """A fitted slope is not doubted. Nor is a line fitted across, which leaves a trend in y."""
        if not self.residuals.draws.model.observation.true_x.has_true_values:
            return Finding()
        return self._finding(
            self._sums(self.straight, stands_out=np.inf),
            ", ".join(self.residuals.data.column_names[:4]),
        )

    def bend(self) -> Finding:
        return strongest([self._bend(name, x) for name, x in _axes(self.residuals)])

    def offsets(self) -> Finding:
        members = _members(self.residuals)
        return self._finding(self._beyond_straight(members), "group")

    def _bend(self, name: str, x: Floats) -> Finding:
        x = np.log(x) if spans_decades(x) else x
        powers = legvander(2 * (x - x.min()) / np.ptp(x) - 1, _HIGHEST_DEGREE).astype(float)
        for degree in range(1 + _BENDS, _HIGHEST_DEGREE + 1):
            sums = self._beyond_straight(powers[:, 1 : degree + 1])
            if sums[1] >= _BENDS:
                break
        return self._finding(sums, name)

    def _sums(self, columns: Floats, **options: float) -> Floats:
        """χ², its degrees of freedom, and the plain sum of squares."""
        residuals = self.residuals
        directions = columns / residuals.width[:, None]
        found, explained = residuals.along(
            directions, self.scores, residuals.information, **options
        )
        return np.array([found.chi2, found.dof, explained])

    def _beyond_straight(self, columns: Floats) -> Floats:
        return (self._sums(np.hstack([self.straight, columns])) - self.in_straight).clip(0)

    def _finding(self, sums: Floats, where: str) -> Finding:
        (chi2, count, explained), whole = sums, self.residuals.chi_square
        total = self.residuals.counts @ self.scores.mean(axis=-1) ** 2
        if not (count and total and (dof := whole.dof - count) >= 1):
            return Finding()
        ratio = (chi2 / count) / (max(total - explained, 1e-3 * total) / dof)
        return Finding(ratio, fdtrc(count, dof, ratio), where, min(explained / total, 1.0))


def varying_scatter(residuals: Residuals) -> Finding:
    """Score tests on the squares (Breusch & Pagan 1979, Econometrica 47, 1287), along each
    predictor, towards its ends, along the size of the errors, and between groups."""
    moments, counts, data = residuals.moments, residuals.counts, residuals.data
    if residuals.chi_square.dof < 5:
        return Finding()

    def relative(squares: Floats) -> Floats:
        return squares / (counts @ squares / counts.sum() + 1e-300)

    squares = relative(np.minimum(relative(moments.square), _MOST_SQUARE)) - 1
    variance = (2 - moments.variance_of_square.mean(axis=-1)).clip(0)
    directions = {}
    for name, x in _axes(residuals):
        ranks = (rankdata(x) - 0.5) / len(x)
        directions[f"along {name}"] = ndtri(ranks)[:, None]
        directions[f"between the middle and the ends of {name}"] = abs(ranks - 0.5)[:, None]
    if np.ptp(errors := data.y_err[residuals.index] / residuals.width) > 0.1:
        directions["with the size of the error bars"] = errors[:, None] ** 2
    directions["between groups"] = _members(residuals)
    for j in np.flatnonzero(np.not_equal(data.indicates, None))[:_MOST_PREDICTORS]:  # type: ignore[call-overload]
        directions[f"with {data.x_names[j]}"] = data.predictors[residuals.index, j, None]
    findings = []
    for where, columns in directions.items():
        centred = columns - np.average(columns, axis=0, weights=counts * variance + 1e-300)
        found, _ = residuals.along(centred, squares, variance)
        if found.dof and columns.shape[1] == 1:
            gain = _likelihood_over_score(columns[:, 0], 1 + squares.mean(axis=-1), counts)
            found = found._replace(chi2=found.chi2 * gain)
        findings.append(Finding(found.chi2, found.p, where))
    return strongest(findings)


def _likelihood_over_score(lever: Floats, squares: Floats, counts: Floats) -> float:
    """For a variance ∝ exp(a × lever), the likelihood ratio's χ² over the score's. The two agree
    for a weak trend, but the score understates a strong one. The `squares` have a mean of 1."""
    shares = counts / counts.sum()
    lever = lever - shares @ lever
    lever = lever / np.sqrt(shares @ lever**2)
    if (score := (shares @ (lever * squares)) ** 2 / 2) < 1e-10:
        return 1.0
    best = minimize_scalar(
        lambda a: np.log(shares @ (squares * np.exp(-a * lever))), bounds=(-3, 3)
    )
    return max(-best.fun, 0.0) / float(score)


def edge(residuals: Residuals) -> Finding:
    """Whether the sample ends too soon. The chance that no row lies beyond its last y is exp(-T),
    where T is about the number expected there. An end at which there are limits is not seen."""
    data, draws, findings = residuals.data, residuals.draws, []
    used, counts = np.zeros(len(data), bool), np.zeros(len(data))
    used[residuals.index], counts[residuals.index] = True, residuals.counts
    values = np.unique(data.y[used])
    if len(values) < 5 or draws.model.specification.family.is_discrete:
        return Finding()
    rounding = np.diff(values).min() / 2
    for side, last, limits in (1.0, values[0], data.upper), (-1.0, values[-1], data.lower):
        if limits.any():
            continue
        expected = np.zeros(draws.size)
        for index, rows in draws.blocks(only=used):
            at_edge = replace(rows, y=np.full_like(rows.y, last - side * rounding))
            expected -= counts[index] @ log_tail(draws, at_edge, -side)
        # A fit with no cut bends towards the edge. The ratio of the evidence with and without one
        # is the posterior mean of exp(T), which is this for a Gaussian T.
        log_ratio = expected.mean() + min(expected.var() / 2, expected.mean())
        where = f"{'below' if side > 0 else 'above'} {last:.6g}"
        findings.append(Finding(log_ratio, np.exp(-log_ratio), where, expected.mean()))
    return strongest(findings)


def _axes(residuals: Residuals) -> Iterator[tuple[str, Floats]]:
    """The numeric predictors; and where there are several, the fitted value."""
    data = residuals.data
    numeric = data.x_names[: min(data.indicates.count(None), _MOST_PREDICTORS)] * data.has_x
    axes = list(zip(numeric, data.predictors[residuals.index].T, strict=False))
    axes += [("the fitted value", residuals.fitted)] * (len(numeric) > 1)
    return ((name, x) for name, x in axes if np.ptp(x))


def _members(residuals: Residuals) -> Floats:
    """A column for each of the largest groups. A few rows say too little to be tested."""
    if (groups := residuals.data.group) is None:
        return np.empty((len(residuals.index), 0))
    _, codes, sizes = np.unique(groups[residuals.index], return_inverse=True, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[: min(_MOST_GROUPS, np.sum(sizes >= 5))]
    return (codes.reshape(-1, 1) == largest).astype(float)
