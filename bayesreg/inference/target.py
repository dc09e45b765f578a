"""A model's posterior, compiled and ready to sample."""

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
from bayesreg.inference.agreement import about_mode, among_draws, confirmed
from bayesreg.inference.blame import blame
from bayesreg.inference.coreset import coreset
from bayesreg.inference.modes import Mode, NoFiniteStartError, find_modes
from bayesreg.inference.node_reduction import fewer_nodes
from bayesreg.inference.run import sample, weighty
from bayesreg.inference.sufficient import sufficient
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.model.to_pymc import Inputs, to_pymc

_MANY_WEIGHTS = 500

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
        return self._density_of(self.inputs)

    def _density_of(self, inputs: Inputs) -> Density:
        """Each form of model is compiled once."""
        if not self.model.is_whole:
            raise ValueError("This needs the terms that the fit was extended with, or joined to.")
        # A user's function may build something else the next time, so its code serves one fit.
        extension, key = self.model.specification.extension, (self.model.form, structure(inputs))
        compiled = extension.compiled if extension else _compiled
        with _compiling:
            if key not in compiled:
                self.progress.stage("Compiling")
                white = [prior.name for prior in self.model.priors if prior.is_white]
                compiled[key] = CompiledModel(to_pymc(self.model, inputs), white)
        return compiled[key].given(arrays_of(inputs))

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
        if others:
            return run(exact)
        arguments = self.model, self.inputs, exact, mode.whitening
        rows = sufficient(*arguments) or coreset(*arguments, rng)
        reduced = partial(fewer_nodes, self.model, rows or self.inputs, self._density_of)
        if not (cheaper := reduced(partial(about_mode, mode.whitening, rng)) or rows):
            return run(exact)
        first = run(quick := self._density_of(cheaper))
        if found := confirmed(first, exact, quick):
            return found
        # Sound draws show tails that the mode did not.
        is_sound = not (first.diagnostics.faults or first.regions.any())
        if is_sound and (cheaper := reduced(partial(among_draws, first, rng))):
            found = confirmed(run(quick := self._density_of(cheaper)), exact, quick)
        return found or run(exact)


def first_target_accept(model: Model) -> float:
    """Start with short steps where long ones are known to diverge."""
    if model.hard_limits.any():
        return 0.99
    has_hidden_mixture = model.data.is_selected and model.plan.true_x.get("size", 1) > 1
    # Among hundreds of latent weights, steps are short enough already.
    is_large = sum(np.prod(prior.shape) for prior in model.priors if prior.is_white) > _MANY_WEIGHTS
    has_outliers = model.observation.background.parameters and not is_large
    return 0.9 if has_outliers or has_hidden_mixture else 0.8
