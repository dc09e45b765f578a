"""Sample a `Problem` on the tuned path, compiling each form of model once."""

from collections.abc import Hashable
from threading import Lock

import numpy as np

from bayesreg.model.assembly import assemble, flatten
from bayesreg.model.problem import Problem
from bayesreg.priors.prior import Fixed
from bayesreg.sampling.density import CompiledModel, Density
from bayesreg.sampling.progress import Progress
from bayesreg.sampling.run import Sample, sample

_compiled: dict[Hashable, CompiledModel] = {}
_compiling = Lock()


def density_of(problem: Problem, progress: Progress, hide: int | None = None) -> Density:
    """The posterior density; without the y of row `hide`, but with its x and the same priors."""
    inputs = flatten(problem.inputs(hide))
    key = problem.form, tuple(inputs)
    with _compiling:
        if key not in _compiled:
            _compiled[key] = CompiledModel(assemble(problem, reusable=True), progress.compiling)
    return _compiled[key].given(inputs)


def sample_posterior(
    problem: Problem,
    density: Density,
    *,
    chains: int,
    draws: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Sample:
    starts = [
        density.unconstrain(
            {
                name: value
                for prior in problem.priors
                for name, value in prior.free_values(start).items()
            }
        )
        for start in problem.starts
    ]
    return sample(
        density,
        starts,
        [prior.name for prior in problem.quoted if not isinstance(prior, Fixed)],
        chains=chains,
        draws=draws,
        target_accept=_first_target_accept(problem),
        rng=rng,
        progress=progress,
    )


def _first_target_accept(problem: Problem) -> float:
    """Start with short steps where long ones are known to diverge."""
    if problem.walls(problem.data).any():
        return 0.99
    is_shrunk = any(term.shrinkage for term in problem.relation.linear)
    return 0.9 if problem.likelihood.outliers or is_shrunk else 0.8
