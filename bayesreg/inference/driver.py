"""Sample a `Problem` on the tuned path, compiling each form of model once."""

from collections.abc import Hashable
from functools import partial
from threading import Lock

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import CompiledModel, Density
from bayesreg.backend.progress import Progress
from bayesreg.backend.sample import Sample
from bayesreg.inference.blame import blame
from bayesreg.inference.coreset import confirmed, coreset
from bayesreg.inference.modes import Mode, NoFiniteStartError, find_modes
from bayesreg.inference.refinement import revised, with_fewest_nodes
from bayesreg.inference.run import sample, weighty
from bayesreg.model.draws import Draws
from bayesreg.model.model import Inputs, Problem
from bayesreg.model.to_pymc import assemble, flatten

_MOST_REVISIONS = 2
_HARMLESS, _CLEAR = 0.3, 1.5

_compiled: dict[Hashable, CompiledModel] = {}
_compiling = Lock()


def density_of(problem: Problem, progress: Progress, hide: int | None = None) -> Density:
    """The posterior density; without the y of row `hide`, but with its x and the same priors."""
    return _density(problem, problem.inputs(hide), progress)


def _density(problem: Problem, grouped: Inputs, progress: Progress) -> Density:
    inputs = flatten(grouped)
    key = problem.form, tuple(inputs)
    with _compiling:
        if key not in _compiled:
            model = assemble(problem, reusable=True)
            white = [prior.name for prior in problem.priors if prior.is_white]
            _compiled[key] = CompiledModel(model, white, progress.compiling)
    return _compiled[key].given(inputs)


def solve(
    problem: Problem, *, chains: int, draws: int, rng: np.random.Generator, progress: Progress
) -> tuple[Problem, Sample]:
    """Sample it, and again if the draws show its nodes or its bases too coarse."""
    problem = _with_fewest_components(problem, progress)
    for left in range(_MOST_REVISIONS, -1, -1):
        if not problem.nodes and any(problem.ample_nodes(problem.data)):
            density = density_of(problem, progress)
            mode = modes_of(problem, density)[0]
            z = rng.standard_normal((1, 20, density.size)) * (np.arange(20) > 0)[:, None]
            problem = with_fewest_nodes(
                Draws(problem, density.constrain(mode.whitening.to_points(z)))
            )
        result = sample_posterior(problem, chains=chains, draws=draws, rng=rng, progress=progress)
        if not (finer := left and revised(Draws(problem, result.values))):
            break
        problem = finer
    return problem, result


def _with_fewest_components(problem: Problem, progress: Progress) -> Problem:
    """Where part of the population is hidden, spare components are slow to sample. Do without
    those that hardly move the mode, or that Laplace's estimate of the evidence is against."""
    population, specification = problem.likelihood.population, problem.specification
    if specification.components or not (
        population and population.size > 1 and problem.data.hides_x
    ):
        return problem

    def at_mode(rival: Problem) -> tuple[Floats, Floats, float]:
        density = density_of(rival, progress)
        mode = modes_of(rival, density)[0]
        values = density.constrain(
            mode.whitening.to_points(np.eye(density.size + 1, density.size, -1))
        )
        top, *around = np.column_stack([values[name] for name in problem.monitored])
        evidence = mode.log_mass + density.size * np.log(2 * np.pi) / 2
        return top, np.linalg.norm(around - top, axis=0), evidence

    best, sd, evidence = at_mode(problem)
    for size in range(1, population.size):
        rival = Problem.of(specification, problem.data, components=size)
        top, _, own = at_mode(rival)
        if own > evidence + _CLEAR or np.all(abs(top - best) < _HARMLESS * sd):
            return rival
    return problem


def sample_posterior(
    problem: Problem,
    *,
    hide: int | None = None,
    chains: int,
    draws: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Sample:
    """From a few weighted rows where those prove to serve, and otherwise from all."""
    inputs = problem.inputs(hide)
    exact = _density(problem, inputs, progress)
    modes = weighty(modes_of(problem, exact))
    run = partial(
        sample,
        modes=modes,
        monitored=problem.monitored,
        chains=chains,
        draws=draws,
        target_accept=_first_target_accept(problem),
        rng=rng,
        progress=progress,
    )
    fewer = len(modes) == 1 and coreset(problem, inputs, exact, modes[0].whitening, rng)
    return (fewer and confirmed(run(fewer), exact, fewer)) or run(exact)


def modes_of(problem: Problem, density: Density) -> list[Mode]:
    starts = starts_of(problem, density)
    try:
        return find_modes(density, starts)
    except NoFiniteStartError:
        blame(Draws(problem, density.constrain(starts[0][None, None])))


def starts_of(problem: Problem, density: Density) -> list[Floats]:
    return [
        density.unconstrain(
            {k: each for prior in problem.priors for k, each in prior.free_values(start).items()}
        )
        for start in problem.starts
    ]


def _first_target_accept(problem: Problem) -> float:
    """Start with short steps where long ones are known to diverge."""
    if problem.walls(problem.data).any():
        return 0.99
    population = problem.likelihood.population
    has_hidden_mixture = problem.data.is_selected and population and population.size > 1
    return 0.9 if problem.likelihood.outliers or has_hidden_mixture else 0.8
