"""Sample a `Model` on the tuned path, and revise its plan where the posterior shows the need."""

import numpy as np

from bayesreg.backend.progress import Progress
from bayesreg.backend.sample import Sample
from bayesreg.inference.at_mode import FOR_SAMPLING, adapted_at_mode
from bayesreg.inference.recentring import needs_recentring, recentred
from bayesreg.inference.refinement import (
    revised,
    with_fewest_nodes,
    with_nodes_for_results,
    with_rough_nodes,
)
from bayesreg.inference.sandwich import calibrated
from bayesreg.inference.target import Target
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model

_MOST_REVISIONS, _DRAWS_FOR_NODES = 2, 20


def solve(
    model: Model, *, chains: int, draws: int, rng: np.random.Generator, progress: Progress
) -> tuple[Model, Sample]:
    """Sample it, and again if the draws show its nodes or its bases too coarse."""
    target = adapted_at_mode(Target(with_rough_nodes(model), progress), FOR_SAMPLING)
    for left in range(_MOST_REVISIONS, -1, -1):
        is_new = left == _MOST_REVISIONS or not target.model.plan.nodes
        if is_new and needs_recentring(target.model):
            target = Target(recentred(target.at_mode), progress)
        if is_new and any(target.model.ample_nodes):
            z = rng.standard_normal((1, _DRAWS_FOR_NODES, target.density.size))
            z[:, 0] = 0
            target = Target(with_fewest_nodes(Draws(target.model, target.around_mode(z))), progress)
        result = target.sample(chains, draws, rng)
        progress.stage("Checking the draws")
        if not (finer := left and revised(Draws(target.model, result.values))):
            break
        target = Target(finer, progress)
    model = with_nodes_for_results(Draws(target.model, result.values))
    return model, calibrated(target.model, target.density, result)
