"""The distance modulus of supernovae against redshift, in a flat Lambda-CDM universe.

    mu(z) = offset + 5 log10[(1 + z) ∫ dz' / √(omega_m (1 + z')³ + 1 - omega_m)]

The integral runs from 0 to z (Hogg 1999, arXiv:astro-ph/9905116). The offset holds the Hubble
constant and the absolute magnitude, which these data cannot tell apart. The likelihood is Gaussian,
with `y_err` or `y_cov`; set scatter=True if those leave out the intrinsic dispersion.
"""

import numpy as np
import pymc as pm

import bayesreg as br

NODES, WEIGHTS = np.polynomial.legendre.leggauss(6)


def modulus(z, omega_m=0.3, offset=43.0):
    rates = [np.sqrt(omega_m * (1 + z * (1 + t) / 2) ** 3 + 1 - omega_m) for t in NODES]
    integral = z / 2 * sum(weight / rate for weight, rate in zip(WEIGHTS, rates, strict=True))
    return offset + 5 * np.log10((1 + z) * integral)


regression = br.Regression(
    br.Curve(modulus, bounds={"omega_m": (0, 1)}),
    scatter=False,
    priors={"omega_m": pm.Uniform.dist(0, 1), "offset": pm.Flat.dist()},
    adapt=False,
)
