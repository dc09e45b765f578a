"""Sample a `Model` on the tuned path, and revise its plan where the posterior shows the need."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from threading import Lock

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import CompiledModel, Density
from bayesreg.backend.progress import Progress
from bayesreg.backend.sample import Sample
from bayesreg.backend.trees import arrays_of, structure
from bayesreg.inference.agreement import confirmed
from bayesreg.inference.blame import blame
from bayesreg.inference.bound_shape import find_mixture, may_take_mixture
from bayesreg.inference.coreset import coreset
from bayesreg.inference.modes import Mode, NoFiniteStartError, find_modes
from bayesreg.inference.planning import with_bound, with_components, with_variation
from bayesreg.inference.pruning import pruned
from bayesreg.inference.recentring import needs_recentring, recentred
from bayesreg.inference.refinement import (
    revised,
    with_fewest_nodes,
    with_nodes_for_results,
    with_rough_nodes,
)
from bayesreg.inference.run import sample, weighty
from bayesreg.inference.sandwich import calibrated
from bayesreg.inference.scatter_trend import find_trend, may_take_trend
from bayesreg.inference.sufficient import sufficient
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.model.to_pymc import Inputs, to_pymc

_MOST_REVISIONS = 2
_MOST_STEPS = 200  # From a mode, to gauge its widths: along each axis, or else at random.
# Spare components go if that moves no parameter by the first number of standard deviations and
# narrows none by the second share, or if it raises the log evidence by the third (odds of 4.5).
# A 95% interval that is narrowed by that share still covers 90%.
_HARMLESS, _NARROWER, _CLEAR = 0.3, 0.15, 1.5
_SHORT_STEP = 0.01  # For a finite difference, in standard deviations.
_DRAWS_FOR_NODES, _MANY_WEIGHTS = 20, 500

_compiled: dict[Hashable, CompiledModel] = {}
_compiling = Lock()


@dataclass(frozen=True, eq=False)
class Target:
    """A model's posterior, ready to sample; without the y of row `hide`, but with its x."""

    model: Model
    progress: Progress
    hide: int | None = None

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of(self.model, self.hide)

    @cached_property
    def density(self) -> Density:
        """Each form of model is compiled once."""
        if not self.model.is_whole:
            raise ValueError("This needs the terms that the fit was extended with, or joined to.")
        # A user's function may build something else the next time, so its code serves one fit.
        extension, key = (
            self.model.specification.extension,
            (self.model.form, structure(self.inputs)),
        )
        compiled = extension.compiled if extension else _compiled
        with _compiling:
            if key not in compiled:
                self.progress.stage("Compiling")
                white = [prior.name for prior in self.model.priors if prior.is_white]
                compiled[key] = CompiledModel(to_pymc(self.model, self.inputs), white)
        return compiled[key].given(arrays_of(self.inputs))

    @cached_property
    def starts(self) -> list[Floats]:
        starts, extension = self.model.plan.starts, self.model.specification.extension
        others = [{**starts[0], **other} for other in extension.other_starts] if extension else []
        return [
            self.density.unconstrain(
                {k: v for prior in self.model.priors for k, v in prior.free_values(start).items()}
            )
            for start in (*starts, *others)
        ]

    @cached_property
    def modes(self) -> list[Mode]:
        density = self.density
        self.progress.stage("Finding the modes")
        try:
            return weighty(find_modes(density, self.starts))
        except NoFiniteStartError:
            blame(Draws(self.model, self.density.constrain(self.starts[0][None, None])))

    @property
    def log_evidence(self) -> float:
        """Laplace's estimate, from the main mode."""
        return self.modes[0].log_mass + self.density.size * np.log(2 * np.pi) / 2

    @property
    def at_mode(self) -> Draws:
        return Draws(self.model, self.around_mode(np.zeros((1, 1, self.density.size))))

    def around_mode(self, z: Floats) -> dict[str, Floats]:
        """The variables at these whitened offsets from the main mode."""
        return self.density.constrain(self.modes[0].whitening.to_points(z))

    def sample(self, chains: int, draws: int, rng: np.random.Generator) -> Sample:
        """From fewer rows or nodes where they prove to serve, and otherwise from all."""
        run = partial(
            sample,
            modes=self.modes,
            monitored=self.model.monitored,
            chains=chains,
            draws=draws,
            target_accept=first_target_accept(self.model),
            rng=rng,
            progress=self.progress,
        )
        exact, (mode, *others) = self.density, self.modes
        arguments = self.model, self.inputs, exact, mode.whitening
        fewer = not others and (
            sufficient(*arguments) or coreset(*arguments, rng) or pruned(*arguments, rng)
        )
        return (fewer and confirmed(run(fewer), exact, fewer)) or run(exact)


def solve(
    model: Model, *, chains: int, draws: int, rng: np.random.Generator, progress: Progress
) -> tuple[Model, Sample]:
    """Sample it, and again if the draws show its nodes or its bases too coarse."""
    target = adapted_at_mode(_with_fewest_components(Target(with_rough_nodes(model), progress)))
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


def adapted_at_mode(target: Target) -> Target:
    """With a trend in a plain scatter, and a second component in the limits or thresholds, where
    the data demand them."""
    if may_take_trend(target.model) and (variation := find_trend(target.at_mode)):
        target = Target(with_variation(target.model, variation), target.progress)
    if may_take_mixture(target.model):
        size = target.density.size
        steps = _SHORT_STEP * np.eye(min(size, _MOST_STEPS) + 1, size, -1)
        if bound := find_mixture(Draws(target.model, target.around_mode(steps[None]))):
            rival = Target(with_bound(target.model, bound), target.progress)
            return max(target, rival, key=lambda each: each.log_evidence)
    return target


def _with_fewest_components(target: Target) -> Target:
    """Spare components are slow to sample where part of the population is hidden, or x or a
    count's height is summed over nodes. Do without those that hardly change the answer, or that
    Laplace's estimate of the evidence is against."""
    model, size = target.model, target.model.plan.true_x.get("size", 1)
    if model.specification.components or size == 1 or not model.plan.true_x["has_spare"]:
        return target

    def at_mode(rival: Target) -> tuple[Floats, Floats]:
        count = rival.density.size
        steps = (
            np.eye(count + 1, count, -1)
            if count <= _MOST_STEPS
            else np.random.default_rng(0).normal(0, _MOST_STEPS**-0.5, (_MOST_STEPS + 1, count))
        )
        steps[0] = 0
        values = rival.around_mode(steps)
        top, *around = np.column_stack([values[name] for name in model.monitored])
        return top, np.linalg.norm(around - top, axis=0)

    best, sd = at_mode(target)
    for fewer in range(1, size):
        rival = Target(with_rough_nodes(with_components(model, fewer)), target.progress)
        top, width = at_mode(rival)
        is_alike = (abs(top - best) < _HARMLESS * sd) & (width > (1 - _NARROWER) * sd)
        if rival.log_evidence > target.log_evidence + _CLEAR or is_alike.all():
            return rival
    return target


def first_target_accept(model: Model) -> float:
    """Start with short steps where long ones are known to diverge."""
    if model.hard_limits.any():
        return 0.99
    has_hidden_mixture = model.data.is_selected and model.plan.true_x.get("size", 1) > 1
    # Among hundreds of latent weights, steps are short enough already.
    is_large = sum(np.prod(prior.shape) for prior in model.priors if prior.is_white) > _MANY_WEIGHTS
    has_outliers = model.observation.background.parameters and not is_large
    return 0.9 if has_outliers or has_hidden_mixture else 0.8
