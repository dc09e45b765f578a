"""A line through rows whose Gaussian errors in y explain all their spread.

    ln L = -½ Σ [(y - intercept - slope x)² / y_err² + ln(2π y_err²)]

With flat priors the posterior is that of weighted least squares (Hogg, Bovy & Lang 2010,
arXiv:1008.4686, section 1). Needs `y_err`.
"""

import pymc as pm

import bayesreg as br

regression = br.Regression(
    br.Line(),
    scatter=False,
    priors={"intercept": pm.Flat.dist(), "slope": pm.Flat.dist()},
    adapt=False,
)
