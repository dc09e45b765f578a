"""A line with intrinsic scatter, through detections and upper limits.

With S² = y_err² + scatter² and Δ = y - intercept - slope x,

    L = Π over detections of N(Δ | 0, S²) × Π over limits of Φ(Δ / S)

This is the censored regression of Tobin 1958, Econometrica 26, 24, with flat priors. Those need at
least four detections. Mark the limits with `upper`.
"""

import pymc as pm

import bayesreg as br

priors = {"intercept": pm.Flat.dist(), "slope": pm.Flat.dist(), "scatter": pm.HalfFlat.dist()}
regression = br.Regression(br.Line(), priors=priors, adapt=False)
