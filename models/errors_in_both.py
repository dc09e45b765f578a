"""A line that treats x and y alike, by each row's distance along its unit normal vector.

With n = (-slope, 1) / √(1 + slope²), the row z = (x, y) and its error covariance Σ,

    Δ = n · z - intercept / √(1 + slope²),   L = Π N(Δ | 0, nᵀΣn)

From Robotham & Obreschkow 2015, PASA 32, e033, with the line's angle uniform. The answer depends on
the units of x and y. For the bare chi-square, Σ Δ² / nᵀΣn, use `br.classical.York`. To predict y
from x, use the default, `br.Regression()`. Needs `x_err` and `y_err`.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import bayesreg as br

regression = br.Regression(
    br.Line(),
    scatter=False,
    true_x="perpendicular",
    priors={"intercept": pm.Flat.dist(), "slope": pt.tan(pm.Uniform.dist(-np.pi / 2, np.pi / 2))},
    adapt=False,
)
