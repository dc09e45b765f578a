"""An edge in measured x that is gradual, as from falling completeness, but sharper than the errors.

The counts near it are a smooth density times Φ((x - place) / width). As for a sharp edge, that is
compared with the likeliest of all populations, blurred by the errors.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr, log_softmax, softmax, xlogy

from bayesreg.backend.arrays import Floats

# All chosen by trial. The rows that are compared lie within this many errors of the outermost.
_REACH, _OUTERMOST = 4.0, 0.005
_STEEP = 1.6  # In errors, the most that x may rise from that share of the rows to ten times it.
_ALIKE = 0.4  # The least that the smaller errors may be, over those of the outermost rows.
_FEWEST_ROWS, _BINS, _STEPS = 50, 40, 300
_OVER_POPULATION, _OVER_SHARP = 2.0, 1.0  # The log-likelihood ratios that it needs.
_WIDTHS = 0.02, 1.0  # In errors.


class GradualEdge(NamedTuple):
    ratio: float
    """The log-likelihood ratio in its favour."""
    place: float
    width: float


def gradual_edge(x: Floats, errors: Floats, *, is_suspected: bool) -> GradualEdge | None:
    """At the least x, if the rows show one. Unless it `is_suspected`, a quick test comes first."""
    start, inner = np.quantile(x, [_OUTERMOST, 10 * _OUTERMOST])
    unit = np.median(errors[x <= inner])
    if not inner - start < _STEEP * unit:
        return None
    z = (x - start) / unit
    rows = (z > -_REACH) & (z < min(_REACH, np.quantile(z, 0.9)))
    # x that is coarsely rounded would leave bins empty.
    if len(np.unique(z[rows])) < _FEWEST_ROWS:
        return None
    step = np.ptp(z[rows]) / _BINS
    counts, ends = np.histogram(z[rows], z[rows].min() + step * np.arange(-_BINS // 2, _BINS + 1))
    at, width = ends[1:] - step / 2, np.quantile(errors[rows], 0.2) / unit
    if width < _ALIKE:  # The outermost rows are then just those with the largest errors.
        return None
    places = np.arange(at[0], at[-1] + 2, width / 2)[:, None]
    kernels = softmax(-0.5 * (at - places) ** 2 / (width**2 + step**2 / 12), axis=1) + 1e-300
    blurred = best_mixture(kernels, counts.astype(float), _STEPS)
    # Chance alone gives half a unit for each bin to the counts themselves.
    misfit = xlogy(counts, counts / counts.sum()).sum() - blurred - np.sum(counts > 0) / 2
    if misfit < _OVER_POPULATION and not is_suspected:
        return None

    def loss(parameters: Floats) -> float:
        slope, bend, place, blur = parameters
        return -counts @ log_softmax(slope * at + bend * at**2 + log_ndtr((at - place) / blur))

    sharp, best = (
        minimize(loss, [0, 0, place, widths[1] / 2], bounds=[(-3, 3), (-0.25, 0), (-2, 2), widths])
        for place, widths in ((ends[_BINS // 2], (_WIDTHS[0],) * 2), (0.5, _WIDTHS))
    )
    if -blurred - best.fun < _OVER_POPULATION or sharp.fun - best.fun < _OVER_SHARP:
        return None
    return GradualEdge(-blurred - best.fun, start + unit * best.x[2], unit * best.x[3])


def best_mixture(densities: Floats, counts: Floats, steps: int) -> float:
    """The log-likelihood of the best mixture of these (component, value) densities."""
    shares = np.full(len(densities), 1 / len(densities))
    for _ in range(steps):  # Expectation-maximisation.
        shares *= densities @ (counts / (shares @ densities)) / counts.sum()
    return float(counts @ np.log(shares @ densities))
