"""Two power laws that meet at a break, with log-normal scatter about them.

    median y = amplitude (x / x_break)^index, with index_low below the break and index_high above
    y ~ N(median y × 10^(scatter × a standard normal), y_err²)

This is the sharp limit of the form in Beuermann et al. 1999, A&A 352, L26. y is fitted as it was
measured, so faint and negative values count. The break is uniform in its logarithm.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import bayesreg as br

# Set these for your own data: where the break may lie, and rough values to start from.
EARLIEST, LATEST = 1.0, 100.0
START = {"amplitude": 1.0, "x_break": 10.0, "index_low": -1.0, "index_high": -2.0}


def broken(x, amplitude, x_break, index_low, index_high):
    return amplitude * (x / x_break) ** np.where(x < x_break, index_low, index_high)


regression = br.Regression(
    br.Curve(broken, START, bounds={"amplitude": (0, None), "x_break": (EARLIEST, LATEST)}),
    scatter="log",
    priors={"x_break": pt.exp(pm.Uniform.dist(np.log(EARLIEST), np.log(LATEST)))},
    adapt=False,
)
