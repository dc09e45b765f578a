"""Leave one row out exactly, where importance sampling cannot."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import Density, Whitening
from bayesreg.backend.progress import Progress
from bayesreg.inference.evidence import bridge, log_evidence
from bayesreg.inference.reparametrising import reparametrised
from bayesreg.inference.target import Target
from bayesreg.model.draws import Draws
from bayesreg.model.posterior import Posterior

# With this many draws where both posteriors have mass, a bridge's error is 1 / √200 = 0.07.
_LEAST_OVERLAP = 200


type Refit = Callable[[Progress, int], tuple[float, bool]]
"""For a row: ln p(y | the other rows), and whether the refit converged."""


def refit(posterior: Posterior, progress: Progress, row: int) -> tuple[float, bool]:
    model = reparametrised(posterior.model)
    targets = Target(model, progress), Target(model, progress, hide=row)
    return left_out(posterior, row, *targets, posterior.sample.values, lambda values: values)


def left_out(
    posterior: Posterior,
    row: int,
    full: Any,
    reduced: Any,
    values: Mapping[str, Floats],
    own: Callable[[Any], Mapping[str, Floats]],
) -> tuple[float, bool]:
    """The ratio of the evidence of the `full` target, whose draws are `values`, to that of the one
    `reduced` by this row's y. From draws of either, `own` picks the posterior's variables.

    Averaging the row's likelihood over the refit's draws would miss the ratio for the very rows
    that need a refit, since few of those draws fit them; a bridge between the two posteriors does
    not.
    """
    rng = posterior.generator(2, row)
    sample = reduced.sample(*posterior.shape, rng)
    converged = not sample.diagnostics.faults

    only = np.arange(len(posterior.model.data)) == row
    ((_, with_row),) = posterior.log_likelihood(only=only)
    ((_, without_row),) = Draws(posterior.model, own(sample.values)).log_likelihood(only=only)
    direct = bridge(with_row[0], without_row[0])
    if direct.overlap >= _LEAST_OVERLAP:
        return direct.log_ratio, converged
    whole = _log_evidence(full.density, values, rng)
    return whole - _log_evidence(reduced.density, sample.values, rng), converged


def _log_evidence(
    density: Density, values: Mapping[str, Floats], rng: np.random.Generator
) -> float:
    places = np.ndindex(next(iter(values.values())).shape[:2])
    points = np.array([density.unconstrain({k: v[at] for k, v in values.items()}) for at in places])
    return log_evidence(density, points, Whitening(points[0], np.diag(points.std(axis=0))), rng)
