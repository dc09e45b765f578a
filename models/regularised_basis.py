"""A smooth curve of unknown shape: many Gaussian bumps, whose weights are pulled towards 0.

    y ~ N(intercept + Σ radial[k] exp(-(x - c[k])² / 2w²), y_err² + scatter²)
    radial[k] ~ N(0, τ²)

This is ridge regression (Hoerl & Kennard 1970, Technometrics 12, 55) with its strength τ inferred.
For few bumps that matter, put `br.Lasso()` or `br.Horseshoe()` in place of `br.Ridge()`.
"""

import bayesreg as br

regression = br.Regression(br.RadialBasis(30, shrinkage=br.Ridge()), adapt=False)
