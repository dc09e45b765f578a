"""The stretch that holds the one peak of a Gaussian times a likelihood, however lopsided."""

from collections.abc import Callable
from typing import NamedTuple

from bayesreg.backend.algebra import Array, exp, log, maximum, minimum, stop_gradient, where
from bayesreg.laws.gaussian import Gaussian

_NEWTON_STEPS, _LONGEST_STEP, _END_STEPS = 4, 2.0, 2  # Chosen by trial.


class Expansion(NamedTuple):
    """A logarithm at one place."""

    value: Array
    slope: Array
    curvature: Array
    """About minus the second derivative, and never negative."""


def span(
    log_likelihood: Callable[[Array], Expansion],
    alone: Gaussian,
    mean: Array,
    sd: Array,
    reach: Array,
) -> tuple[Array, Array]:
    """For a height of mean + sd × t, the t on each side at which the product has fallen as far as
    a Gaussian has at `reach`. `alone` is roughly where the likelihood puts the height."""
    mean, sd = stop_gradient(mean), stop_gradient(sd)

    def at(t: Array) -> Expansion:
        value, slope, curvature = log_likelihood(mean + sd * t)
        return Expansion(value - 0.5 * t**2, sd * slope - t, 1 + sd**2 * curvature)

    peak, most = sd * (alone.mean - mean) / (alone.variance + sd**2), _LONGEST_STEP / sd
    # That guess takes the likelihood to be Gaussian in the height. Where it levels off, as it does
    # below a count of 0, the peak is much nearer: no further out than the slope at t = 0.
    pull = at(0 * peak).slope
    nearer = minimum(maximum(peak, minimum(pull, 0.0)), maximum(pull, 0.0))
    peak = where(at(nearer).value > at(peak).value, nearer, peak)
    for _ in range(_NEWTON_STEPS):
        _, slope, curvature = at(peak)
        peak = peak + minimum(maximum(slope / curvature, -most), most)
    (top, _, curvature), ends = at(peak), []
    for side in (-1.0, 1.0):
        distance = reach / curvature**0.5
        for _ in range(_END_STEPS):  # Newton's, on the logarithms of the fall and the distance.
            value, slope, _ = at(peak + side * distance)
            fall = maximum(top - value, 1e-3)
            power = maximum(-side * slope * distance / fall, 1.0)
            distance = minimum(distance * exp(log(0.5 * reach**2 / fall) / power), 1.5 * reach)
        ends.append(stop_gradient(peak + side * distance))
    return ends[0], ends[1]
