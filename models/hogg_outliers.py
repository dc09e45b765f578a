"""A line, and a broad background from which a share p_b of the rows comes.

    L = Π [(1 - p_b) N(y | intercept + slope x, y_err²) + p_b N(y | mu_b, V_b + y_err²)]

From Hogg, Bovy & Lang 2010, arXiv:1008.4686, section 3. The priors are uniform in p_b, in mu_b, in
the logarithm of the background's width and in the line's angle. Needs `y_err`.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import bayesreg as br

# These suit that paper's table. Set them to cover your own y.
LOWEST, HIGHEST = 0.0, 1000.0
NARROWEST, WIDEST = 10.0, 1000.0

regression = br.Regression(
    br.Line(),
    scatter=False,
    outliers=True,
    priors={
        "intercept": pm.Uniform.dist(-10 * HIGHEST, 10 * HIGHEST),
        "slope": pt.tan(pm.Uniform.dist(-np.pi / 2, np.pi / 2)),
        "p_b": pm.Uniform.dist(0, 1),
        "mu_b": pm.Uniform.dist(LOWEST, HIGHEST),
        "V_b": pt.exp(2 * pm.Uniform.dist(np.log(NARROWEST), np.log(WIDEST))),
    },
    adapt=False,
)
