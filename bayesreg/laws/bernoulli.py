"""The law of one answer of yes or no, with a Gaussian logit integrated out.

A logistic variable is a normal one whose width is twice a Kolmogorov variable (Andrews & Mallows
1974, J. R. Stat. Soc. B 36, 99). So for a logit η ~ N(m, v), P(yes) = E Φ(m / √(v + width²)). A sum
over a few widths gives that for any v, where nodes in η would have to resolve a step.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import kolmogi, ndtr

from bayesreg.backend.algebra import Array, Probability, total_along, where
from bayesreg.laws.counts import Binomial
from bayesreg.laws.discrete import Counted
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.quadrature import WeightedNodes, ahead_of


@dataclass(frozen=True)
class Bernoulli(Binomial):
    """Every row is a single trial."""

    def nodes(self, rule: WeightedNodes) -> WeightedNodes:
        """The squares of the widths, at the quantiles of the rule's nodes."""
        widths = 2 * kolmogi(ndtr(-rule[0][:, :1]))
        return np.broadcast_to(widths**2, rule[0].shape), rule[1]

    def law(self, height: Gaussian, nodes: WeightedNodes | None) -> Counted:
        return YesOrNo(height, self, nodes)


@dataclass(frozen=True)
class YesOrNo(Counted):
    def density(self, y: Array) -> Probability:
        """Far below 0 the sum would need very wide nodes. There it uses
        P(m) = exp(m + v / 2) P(-m - v), which follows from expit(η) = exp(η) expit(-η)."""
        if not self.rule:
            return super().density(y)
        mean, variance = (2 * y - 1) * self.height.mean, self.height.variance
        is_far = (gap := mean + variance / 2) < 0
        mean = where(is_far, -mean - variance, mean)
        squares, log_weights = ahead_of(self.rule, mean)
        terms = Gaussian(mean, variance + squares).tail(0.0, -1.0).times(Probability(log_weights))
        return total_along(terms).times(Probability(where(is_far, gap, 0.0)))

    def _tail(self, k: Array, side: Array) -> Probability:
        return self.density(k + (1 - side) / 2)
