"""Estimates for limits in y that take a few values, from an ordered probit in the measured x."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from bayesreg.adaptation.dependence import enough_rows
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.priors.prior import Decisions
from bayesreg.true_x.depths import intervals

_RIDGE = 0.01  # It keeps the estimates finite where x separates the surveys.


def link_depths(side: float, data: Data, scales: Scales) -> Decisions:
    """The decisions of a `LinkedBound`, whose latent bound has a width of 1."""
    y, is_limit, used = side * data.y, ~data.detected, enough_rows(len(data))
    depths = np.unique(y[is_limit])
    # Beside a single depth there is a deeper survey, which has left no limit.
    depths = np.unique([y.min(), *depths]) if len(depths) == 1 else depths
    first, last = intervals(y[used], is_limit[used], depths)
    x, count = scales.standard_x(data)[used], len(data.x_names)

    def cuts(parameters: Floats) -> Floats:
        return np.cumsum([parameters[count], *np.exp(parameters[count + 1 :])])

    def loss(parameters: Floats) -> float:
        ends, mean = np.r_[-np.inf, cuts(parameters), np.inf], x @ parameters[:count]
        chances = ndtr(ends[last] - mean) - ndtr(ends[first] - mean)
        return float(_RIDGE * parameters @ parameters - np.log(chances + 1e-12).sum()) / len(x)

    best = minimize(loss, np.zeros(count + len(depths) - 1), method="L-BFGS-B").x
    found = {"kind": "y", "side": float(side), "position": data.uncertain.argmax(), "share": None}
    found |= {"level": 0.0, "slope": side * best[:count] / scales.x_spread, "sd": 1.0}
    return found | {
        "unit": np.linalg.norm([1, *best[:count]]),
        "depths": depths,
        "cuts": cuts(best),
    }
