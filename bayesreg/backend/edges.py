"""Tell a trajectory that fell off an edge of the density from one that diverged.

A divergence warns of a region, such as a funnel, that the sampler cannot enter. Beyond an edge,
where the density drops to nothing in one jump, there is no mass for it to miss.
"""

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import WhitenedDensity

# Chosen by trial: no smooth log-density falls by this much over 2⁻³⁰ of a leapfrog step.
_EDGE_LOG_DROP = 100.0
_BISECTIONS = 30


def is_edge(density: WhitenedDensity, inside: Floats, beyond: Floats) -> bool:
    """Whether the log-density, on the step between these points, stays level and then jumps."""
    top = density(inside)[0]
    for _ in range(_BISECTIONS):
        middle = (inside + beyond) / 2
        if density(middle)[0] > top - _EDGE_LOG_DROP / 2:
            inside = middle
        else:
            beyond = middle
    (height, slope), below = density(inside), density(beyond)[0]
    is_level = height > top - _EDGE_LOG_DROP / 4 and np.isfinite(slope).all()
    return bool(is_level and below < height - _EDGE_LOG_DROP)
