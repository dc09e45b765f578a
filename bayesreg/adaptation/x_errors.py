"""Errors in x that vary along x: worked out from the measured x, or following the true one.

The two need opposite remedies. An error that follows true x says where in the population a row
lies, so the population is made to follow it. One that was worked out from the measured x says
nothing more than that x does, but is wrong: the rule belongs at the true value.

The likelihood of true x is then skewed. In its place goes the Gaussian that gives true x the same
mean and variance under the population, as in expectation propagation (Minka 2001, UAI 17, 362).
"""

from collections.abc import Collection

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import softmax

from bayesreg.adaptation import dependence
from bayesreg.adaptation.edges import is_cut_at_errors
from bayesreg.adaptation.signal_to_noise import limits_follow_errors
from bayesreg.adaptation.y_errors import is_skewed_by_logarithm, tabulated
from bayesreg.adaptation.y_rule import OBEYED
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import spreads
from bayesreg.priors.prior import Decisions
from bayesreg.true_x.covariates import SIZES, candidates
from bayesreg.true_x.errors import true_variance

# A dependence is modelled from this many standard errors on. It costs little where there is none,
# and the sweeps in docs/calibration.md show no bias above half an error below it.
_SIGMAS = 2.0
_MOST_COVARIATES, _OUTERMOST = 2, 0.08
_LEAST_OWN = 0.1  # The share of the residuals' variance that is y's own, at least.
# Errors to such a power are straight in x: those of magnitudes, of a share of x, and of counts.
_POWERS = 0.01, 1.0, 2.0
_WILD = 6.0  # Spreads of x.
_STEPS = np.linspace(-9, 9, 73)[:, None]  # In errors; a rule's tail reaches beyond a Gaussian's.
_ROWS_AT_ONCE = 10_000


def find_x_rules(data: Data, residuals: Floats) -> dict[str, Decisions]:
    """By predictor's name. `residuals` are those of y about a pilot fit."""
    if data.x_cov is not None or data.x_err_low is not None or data.x_unmeasured.any():
        return {}
    rules: dict[str, Decisions] = {}
    for j in np.flatnonzero(data.uncertain):
        used = (errors := data.x_err.reshape(len(data), -1)[:, j]) > 0
        x, errors = data.predictors[used, j], errors[used]
        population = {"position": j, "centre": x.mean(), "variance": true_variance(x, errors)}
        if data.x_names[j] in data.linear_errors and is_skewed_by_logarithm(errors):
            is_ruled = dependence.is_function(errors, x) or not dependence.varies(errors)
            follows = is_ruled and dependence.is_function(errors * 10 ** (x - x.max()), x)
            rule: Decisions = {"before_logarithm": tabulated(x, errors)} if follows else {}
            rules[data.x_names[j]] = {**rule, **population}
        elif base := _base_of_counts(x, errors):
            rule = {"before_logarithm": tabulated(x, errors), "base": base}
            rules[data.x_names[j]] = {**rule, **population}
        elif dependence.is_function(errors, x):
            rules[data.x_names[j]] = {**tabulated(x, errors), **population, "is_exact": True}
        elif (
            dependence.varies(errors)
            and _follows_measured_x(x, errors, data.y[used], residuals[used])
            and not is_cut_at_errors(x, errors)
        ):
            rule = tabulated(x, _typical(x, errors))
            rules[data.x_names[j]] = {**rule, **population, "is_exact": False}
    return rules


def _base_of_counts(x: Floats, errors: Floats) -> float:
    """That of x = log N with the errors of √N, as for a cluster's richness; otherwise 0."""
    for base in (np.e, 10.0) if dependence.varies(errors) else ():
        if np.median(abs(np.log(errors * np.log(base)) + x * np.log(base) / 2)) < OBEYED:
            return base
    return 0.0


def _typical(x: Floats, errors: Floats) -> Floats:
    """The error at each x. The outermost rows got there by having large ones, and are left out.
    The rule is carried out to them on the scale on which it is straightest."""
    low, high = np.quantile(x, [_OUTERMOST, 1 - _OUTERMOST])
    inner = (low <= x) & (x <= high)
    knots, heights = dependence.smoothed(np.log(errors[inner]), x[inner])

    def through(values: Floats, power: float) -> Floats:
        line = make_interp_spline(knots, values, k=1)
        return line(x).clip(errors.min() ** power, errors.max() ** power) ** (1 / power)

    def straight(power: float) -> Floats:
        values = np.exp(power * heights)
        return through(np.polynomial.Polynomial.fit(knots, values, 1, w=1 / values)(knots), power)

    def deviance(typical: Floats) -> float:
        return inner.sum() * np.log(np.mean(np.log(errors / typical)[inner] ** 2))

    lines = {power: straight(power) for power in _POWERS}
    power = min(lines, key=lambda power: deviance(lines[power]))
    broken, penalty = through(np.exp(power * heights), power), np.log(len(x)) * (len(knots) - 2)
    return broken if deviance(broken) + penalty < deviance(lines[power]) else lines[power]


def _follows_measured_x(x: Floats, errors: Floats, y: Floats, residuals: Floats) -> bool:
    """If errors followed true x, then at one measured x they would say on which side true x lay,
    and so would the residual in y. This asks whether that correlation is clearly missing."""
    logarithms = np.log(errors)
    trend = np.cov(x, logarithms)[0, 1]
    if abs(dependence.correlation_z(x, logarithms)) < 2 * _SIGMAS:
        return False
    variance = true_variance(x, errors)
    slope = np.cov(x, y)[0, 1] / variance
    rest = dependence.left_over(logarithms, x)
    given_x = 1 / (1 / variance + np.exp(-2 * (logarithms - rest)))
    residuals, from_x = dependence.left_over(residuals, x), slope**2 * given_x
    # Rows count by their precision in y, or those with the largest errors would drown the rest.
    spread = np.mean(residuals**2)
    weights = 1 / (from_x + max(spread - from_x.mean(), _LEAST_OWN * spread))
    expected = np.mean(weights * given_x) * slope * trend / variance
    products = weights * rest * residuals
    lacking = (expected - products.mean()) * np.sign(expected)
    return bool(lacking > max(abs(expected) / 2, _SIGMAS * products.std() / len(x) ** 0.5))


def at_true_x(data: Data, rules: Decisions, *, is_fitted: bool) -> Data:
    """With x and its errors replaced, for each predictor that has a rule. The errors of other rows
    than the fitted ones follow only its shape."""
    x, errors = data.predictors.copy(), data.x_err.reshape(len(data), -1).copy()
    for rule in rules.values():
        j, rule = rule["position"], rule if is_fitted else {**rule, "is_exact": False}
        rows = np.flatnonzero(errors[:, j])
        for some in np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE):
            x[some, j], errors[some, j] = _matched(x[some, j], errors[some, j], rule)
    return data.replaced(x=x.reshape(data.x.shape), x_err=errors.reshape(data.x.shape))


def _matched(x: Floats, errors: Floats, rule: Decisions) -> tuple[Floats, Floats]:
    shifts = _STEPS * errors
    if "knots" in rule:
        there, here = (np.interp(at, rule["knots"], rule["errors"]) for at in (x + shifts, x))
        there = there if rule["is_exact"] else there * errors / here
        log_likelihood = -0.5 * (shifts / there) ** 2 - np.log(there)
    else:  # x is a logarithm, and its error is Gaussian before that.
        # `growth` is that of the error, from the measured value to the true one.
        growth, unit = 1.0, np.log(rule.get("base", 10))
        if own := rule.get("before_logarithm"):
            there, here = (np.interp(at, own["knots"], own["errors"]) for at in (x + shifts, x))
            growth = there / here * np.exp(unit * shifts.clip(-9, 9))
        misses = np.expm1(unit * shifts.clip(max=9)) / (unit * errors * growth)
        log_likelihood = -0.5 * misses**2 - np.log(growth)
    pull, precision = (rule["centre"] - x) / rule["variance"], 1 / rule["variance"]
    log_prior = shifts * (pull - 0.5 * precision * shifts)
    weights = softmax(log_prior + log_likelihood, axis=0)
    mean = (weights * shifts).sum(axis=0)
    variance = (weights * (shifts - mean) ** 2).sum(axis=0).clip((0.1 * errors) ** 2)
    # What the row adds to the population's own precision; and its mean is kept in any case.
    added = (1 / variance - precision).clip((3 * errors) ** -2)
    return x + (mean * (added + precision) - pull) / added, added**-0.5


def find_covariates(data: Data, has_rule: Collection[str], *, has_bound: bool) -> list[int]:
    """Those of the `candidates` that the population should follow.

    Errors in y matter to it only under selection, where they set the limits, or beside a bound that
    follows x, which tells of true x as they do.
    """
    if data.x_unmeasured.any() or len(data) < 2 * dependence.FEWEST_ROWS:
        return []
    names, x = (*data.x_names, data.y_name, *SIZES), data.predictors[:, data.uncertain].T
    has_y = (data.is_selected and data.detected.all()) or limits_follow_errors(data)
    has_y = has_y or (has_bound and _are_of_one_kind(data))
    wanted = np.r_[data.uncertain, has_y, [True] * len(SIZES)]
    errors, strengths = candidates(data), {}
    # Where true x does not follow the errors, nor do these first two moments of it.
    centres, widths = (column[:, None] for column in spreads(x.T))
    offsets = (x - centres).clip(-_WILD * widths, _WILD * widths)
    offsets -= offsets.mean(axis=1, keepdims=True)
    moments = *offsets, *(offsets**2 - errors[np.flatnonzero(data.uncertain)] ** 2)
    for j in np.flatnonzero(wanted):
        if names[j] in has_rule or not dependence.varies(errors[j]):
            continue
        if not any(dependence.is_function(errors[j], column) for column in x):
            scores = dependence.normal_scores(errors[j])
            tests = (dependence.correlation_z(scores, moment) for moment in moments)
            strengths[int(j)] = max(map(abs, tests))
    strongest = sorted(strengths, key=strengths.__getitem__)[-_MOST_COVARIATES:]
    return sorted(j for j in strongest if strengths[j] > _SIGMAS)


def _are_of_one_kind(data: Data) -> bool:
    """Whether limits have errors like those of detections at the same x. Errors of another kind
    would give away which rows are limits."""
    if not (data.y_err.all() and dependence.varies(data.y_err[~data.detected])):
        return False
    rest = dependence.left_over(np.log(data.y_err), data.predictors[:, data.uncertain][:, 0])
    found, hidden = rest[data.detected], rest[~data.detected]
    return not data.blank_errors.any() and bool(abs(hidden.mean() - found.mean()) < found.std())
