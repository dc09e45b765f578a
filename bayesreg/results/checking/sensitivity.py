"""How much the priors shape the result, by raising them to a power (Kallioinen et al. 2024,
Statistics and Computing 34, 57).

Regress ln prior on a parameter's normal score t, as g t - f t² / 2. Then g is how far the priors
pull it, in standard deviations, and f is the share of its precision that they give. If its true
value came from a Gaussian prior, g has the variance f (1 - f).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from bayesreg.backend.arrays import Floats
from bayesreg.model.posterior import Posterior
from bayesreg.priors.defaults import Default
from bayesreg.priors.given import Given
from bayesreg.results.checking.patterns import Finding, strongest
from bayesreg.results.priors import headline_draws, log_priors

_LEAST_VARIANCE = 0.05  # Of g, against the Monte Carlo error in f.
_LARGE_PULL, _LARGE_SHARE = 1.0, 0.5
# A posterior that is highest at a bound has its mean within 1.33 standard deviations of it.
_NEAR = 1.5


class Sensitivity(NamedTuple):
    conflict: Finding
    """Between the user's priors and the data; with none, the defaults' largest pull, and no p."""
    dominated: list[str]
    """The parameters that default priors set or pull far."""
    pressed: list[str]
    """Those that lie against an end of the user's prior."""


def sensitivity(posterior: Posterior) -> Sensitivity:
    named = headline_draws(posterior)
    sums = {is_given: np.zeros(posterior.size) for is_given in (True, False)}
    for prior, values in log_priors(posterior):
        sums[isinstance(prior, Given)] += values.reshape(posterior.size, -1).sum(axis=1)
        if isinstance(prior, Default) and prior.hierarchy:
            # An amplitude's prior is on the height within the data, wherever its pivot is.
            sums[False] += np.log(abs(prior.spread_at(posterior.values)))
    pulls, conflicts, dominated = [], [], []
    for name, draws in named.items():
        pull, share = _response(draws, sums[False])
        dominated += [name] * bool(abs(pull) > _LARGE_PULL or share > _LARGE_SHARE)
        pulls.append(Finding(pull, np.nan, name))
        if np.ptp(sums[True]) > 1e-9:
            pull, share = _response(draws, sums[True])
            p = 2 * ndtr(-abs(pull) / max(share * (1 - share), _LEAST_VARIANCE) ** 0.5)
            conflicts.append(Finding(pull, p, name))
    largest = max(pulls, key=lambda finding: abs(finding.statistic), default=Finding())
    conflict = strongest(conflicts) if conflicts else largest
    return Sensitivity(conflict, dominated, list(_pressed(posterior, named)))


def _response(draws: Floats, log_prior: Floats) -> tuple[float, float]:
    t = ndtri((rankdata(draws) - 0.5) / len(draws))
    _, pull, curvature = np.polynomial.polynomial.polyfit(t, log_prior, 2)
    return pull, -2 * curvature


def _pressed(posterior: Posterior, named: dict[str, Floats]) -> Iterator[str]:
    """An end that the likelihood or the user's own bounds set, as at a scatter of 0, is no news."""
    for label, prior, _ in posterior.elements():
        if isinstance(prior, Given) and label in named:
            ends = [
                end
                for end in prior.support
                if not np.isclose(end, [*prior.bounds, *prior.cut], rtol=1e-6, atol=1e-30).any()
            ]
            if any(abs(named[label].mean() - end) < _NEAR * named[label].std() for end in ends):
                yield label
