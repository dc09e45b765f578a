"""Several models as one posterior, with some parameters in common."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import pymc as pm

from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import CompiledModel, Density
from bayesreg.backend.progress import Progress
from bayesreg.backend.sample import Diagnostics, Sample
from bayesreg.backend.trees import arrays_of, map_arrays, structure
from bayesreg.inference import run
from bayesreg.inference.modes import Mode, find_modes
from bayesreg.inference.refinement import revised, with_fewest_nodes, with_nodes_for_results
from bayesreg.inference.refits import left_out
from bayesreg.inference.reparametrising import reparametrised
from bayesreg.inference.sharing import as_part
from bayesreg.inference.target import first_target_accept
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.model.posterior import Posterior
from bayesreg.model.to_pymc import Inputs, add_likelihood, placeholder
from bayesreg.priors.prior import Prior

_DRAWS_FOR_NODES, _MOST_REVISIONS = 20, 2
_compiled: dict[Hashable, CompiledModel] = {}


@dataclass(frozen=True, eq=False)
class Joint:
    """In its PyMC model, each part is a nested one, whose variables are "part::name"."""

    models: Mapping[str, Model]
    owners: Mapping[str, str]
    progress: Progress
    hide: Mapping[str, int] = field(default_factory=dict)
    """By part, a row whose y is left out."""

    def home(self, part: str, prior: Prior) -> tuple[str, Prior]:
        """The part and the prior from which that one's value comes."""
        owner = self.owners.get(prior.title, part)
        return owner, next(p for p in self.models[owner].priors if p.title == prior.title)

    @cached_property
    def _own(self) -> list[tuple[str, Prior]]:
        pairs = ((part, prior) for part, model in self.models.items() for prior in model.priors)
        return [pair for pair in pairs if self.home(*pair)[0] == pair[0]]

    @cached_property
    def density(self) -> Density:
        inputs = {
            part: Inputs.of(model, self.hide.get(part)) for part, model in self.models.items()
        }
        forms = ((part, self.models[part].form, structure(own)) for part, own in inputs.items())
        if (key := (*forms, *self.owners.items())) not in _compiled:
            self.progress.stage("Compiling")
            white = [f"{part}::{prior.name}" for part, prior in self._own if prior.is_white]
            _compiled[key] = CompiledModel(self._built(inputs), white)
        arrays = {part: arrays_of(own).items() for part, own in inputs.items()}
        return _compiled[key].given({f"{k}::{path}": a for k in arrays for path, a in arrays[k]})

    def _built(self, inputs: Mapping[str, Inputs]) -> pm.Model:
        with pm.Model(model=None) as whole:
            nested, held = {part: pm.Model(part) for part in inputs}, {}
            built: dict[tuple[str, Prior], Any] = {}
            for part, own in inputs.items():
                with nested[part]:
                    held[part] = map_arrays(placeholder, own)

            def values(part: str) -> dict[str, Any]:
                homes = {prior.name: self.home(part, prior) for prior in self.models[part].priors}
                found = {name: built[home] for name, home in homes.items() if home in built}
                return held[part].constants | found

            needs = {
                (part, prior): [
                    self.home(part, p) for p in self.models[part].priors if p.name in prior.reads
                ]
                for part, prior in self._own
            }
            for part, prior in TopologicalSorter(needs).static_order():
                with nested[part]:
                    apart = prior.with_axes_of(part)
                    whole.add_coords({axis: list(labels) for axis, labels in apart.coords.items()})
                    built[part, prior] = apart.build(held[part].priors[prior.name], values(part))
            for part, model in self.models.items():
                with nested[part]:
                    add_likelihood(model, values(part), held[part])
        return whole

    @cached_property
    def modes(self) -> list[Mode]:
        density, starts = self.density, []
        self.progress.stage("Finding the modes")
        # Each part's starts in turn, beside the others' best, so that any may set what is shared.
        for leader, model in self.models.items():
            for start in model.plan.starts:
                named: dict[str, Any] = {}
                for part, prior in self._own:
                    own = {**self.models[part].plan.starts[0]}
                    own |= (
                        start
                        if part == leader
                        else {k: start[k] for k in self.owners if k in start}
                    )
                    named |= {f"{part}::{k}": v for k, v in prior.free_values(own).items()}
                starts.append(density.unconstrain(named))
        return run.weighty(find_modes(density, starts))

    def sample(self, chains: int, draws: int, rng: np.random.Generator) -> Sample:
        return run.sample(
            self.density,
            self.modes,
            [f"{k}::{p.name}" for k, p in self._own if p.name in self.models[k].monitored],
            chains=chains,
            draws=draws,
            target_accept=max(map(first_target_accept, self.models.values())),
            rng=rng,
            progress=self.progress,
        )

    def variables(self, part: str, values: Mapping[str, Floats]) -> dict[str, Floats]:
        """A part's own, under its own names."""
        found = {
            k.removeprefix(f"{part}::"): v for k, v in values.items() if k.startswith(f"{part}::")
        }
        for prior in self.models[part].priors:
            owner, source = self.home(part, prior)
            if owner != part:
                found |= {
                    name.replace(f"{owner}::{source.name}", prior.name): draws
                    for name, draws in values.items()
                    if name in (f"{owner}::{source.name}", f"{owner}::{source.name}_base")
                }
        return found


def solve_jointly(
    joint: Joint, chains: int, draws: int, rng: np.random.Generator
) -> dict[str, tuple[Model, Sample]]:
    """Each part's model and its share of the draws. They all have the whole run's divergences."""
    for left in range(_MOST_REVISIONS, -1, -1):
        if any(not model.plan.nodes and any(model.ample_nodes) for model in joint.models.values()):
            z = rng.standard_normal((1, _DRAWS_FOR_NODES, joint.density.size))
            z[:, 0] = 0
            near = joint.density.constrain(joint.modes[0].whitening.to_points(z))
            models = {
                k: with_fewest_nodes(Draws(m, joint.variables(k, near)))
                for k, m in joint.models.items()
            }
            joint = replace(joint, models=models)
        result = joint.sample(chains, draws, rng)
        values = {part: joint.variables(part, result.values) for part in joint.models}
        finer = {k: left and revised(Draws(model, values[k])) for k, model in joint.models.items()}
        if not any(finer.values()):
            break
        joint = replace(joint, models={k: finer[k] or model for k, model in joint.models.items()})
    found = {}
    for part, model in joint.models.items():
        own = {name: values[part][name] for name in model.monitored}
        diagnostics = Diagnostics.of(own, result.statistics["diverging"])
        model = with_nodes_for_results(Draws(model, values[part]))
        model = as_part(model, joint.models, joint.owners)
        found[part] = (
            model,
            replace(result, values=values[part], diagnostics=diagnostics, points=None),
        )
    return found


def refit_jointly(
    parts: Mapping[str, Posterior],
    owners: Mapping[str, str],
    part: str,
    progress: Progress,
    row: int,
) -> tuple[float, bool]:
    """As `refit`, for a row of one `part`."""
    full = Joint({k: reparametrised(own.model) for k, own in parts.items()}, owners, progress)
    values = {f"{k}::{name}": v for k in parts for name, v in parts[k].sample.values.items()}
    reduced = replace(full, hide={part: row})
    return left_out(parts[part], row, full, reduced, values, partial(full.variables, part))
