"""An error in y that is correlated with one in x, among the objects that pass a cut in x."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr
from scipy.stats import truncnorm

from bayesreg.backend.algebra import Array, Probability
from bayesreg.backend.arrays import Floats
from bayesreg.laws.conditional import Conditional
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.quadrature import Quadrature, ahead_of, rule
from bayesreg.laws.skewed import Skewed
from bayesreg.noise.responses import Convolution, Response
from bayesreg.true_x.cuts import XCut

_NODES = 5  # In x's error. Chosen by trial.


@dataclass(frozen=True, kw_only=True)
class ErrorPastCut(Response):
    """A mixture over the errors in x that pass. `variance` is what those leave of y's."""

    shifts: tuple[Array, Array]
    """The mean of y's error given each of them, and the logarithm of its weight."""

    is_gaussian = False

    def convolve(self, law: Gaussian | Skewed, then: Convolution) -> Conditional:
        plain = law.matched()
        shifts, log_weights = ahead_of(self.shifts, plain.mean + plain.variance)
        return Quadrature(
            Probability(log_weights), then(Gaussian(plain.mean + shifts, plain.variance))
        )


def past_cut(
    cut: XCut, offsets: Floats, x_variance: Floats, with_y: Floats, y_variance: Floats
) -> Response:
    """For true x at these `offsets` from each row's own, as (node, row). `with_y` is the errors'
    covariance."""
    sd = np.sqrt(x_variance + np.max([0 * x_variance, *cut.blurs.values()], axis=0)).clip(1e-100)
    low, high = ((cut.ends.get(side, side * np.inf) - offsets) / sd for side in (-1, 1))
    nodes, log_weights = (column[..., None] for column in rule(_NODES))
    shifts = with_y / sd * truncnorm.ppf(ndtr(nodes), low.clip(-1e3, 30), high.clip(-30, 1e3))
    shifts = np.nan_to_num(shifts)  # So far outside a window, no object passes.
    left = np.maximum(y_variance - (with_y / sd) ** 2, 1e-12 * y_variance)
    return ErrorPastCut(left, shifts=(shifts, log_weights + 0 * shifts))
