"""A user's own terms in the PyMC model, on the tuned path."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.printing import str_for_dist

from bayesreg.backend.graphs import interpreted
from bayesreg.backend.initial import initial_values, prior_draws
from bayesreg.backend.trees import map_arrays
from bayesreg.model.model import Model
from bayesreg.model.to_pymc import build_priors, coordinates
from bayesreg.priors.prior import Decisions, Prior

# From the priors. The half that vary the relation miss one of two equal modes once in 2⁸ times.
_STARTS = 16


@dataclass(frozen=True, eq=False)
class Extension:
    function: Callable[[pm.Model], Any]
    added: Decisions
    start: Decisions
    other_starts: list[Decisions]
    """Its terms may make modes of which no pilot fit knows, or rule out the pilot's values."""
    flat: Mapping[str, Any]
    """The priors that stand in for those that it sets."""
    compiled: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, function: Any, model: Model) -> Extension:
        """It is tried on the priors alone, to see what it adds."""
        if not callable(function):
            raise ValueError(f"extend must be a function of the PyMC model, not {function!r}.")
        tree = model.constants, {prior.name: prior.numbers for prior in model.priors}
        with pm.Model(coords=coordinates(model), model=None) as trial:
            build_priors(model.priors, *map_arrays(lambda _, array: pt.constant(array), tree))
            ours = set(trial.named_vars)
            try:
                priors = _as_priors(function(trial))
            except KeyError as error:
                raise ValueError(
                    f"extend asks the model for {error}, but its parameters are {sorted(ours)}."
                ) from error
        settable = {p.title: p for p in model.priors if p.is_settable and p.name in ours}
        if strays := [name for name in priors if name not in settable]:
            raise ValueError(
                f"extend sets {strays[0]!r}, but these take a prior: {list(settable)}."
            )
        added = [v for v in (*trial.free_RVs, *trial.deterministics) if v.name not in ours]
        known = {k: v for p in model.priors for k, v in p.free_values(model.plan.starts[0]).items()}
        every = initial_values(trial, known)
        start = {name: value for name, value in every.items() if name not in ours}
        shapes = interpreted(trial.free_RVs, added)(*every.values())
        parameters = {
            variable.name: {
                "coords": _axes(trial, variable.name, value.shape),
                "text": _text(trial, variable),
            }
            for variable, value in zip(added, shapes, strict=True)
        }
        texts = {name: str_for_dist(prior).split(" ~ ")[-1] for name, prior in priors.items()}
        flat = {name: _flat(settable[name]) for name in priors}
        # Each start draws what was added, and every second one the relation's parameters too.
        varied = [{*start}, {*start, *(p.name for p in settable.values() if p.is_quoted)}]
        others: list[Decisions] = [
            {name: draw[name] for name in draw.keys() & varied[i % 2]}
            for i, draw in enumerate(prior_draws(trial, every, _STARTS, np.random.default_rng(0)))
        ]
        return cls(function, {"parameters": parameters, "texts": texts}, start, others, flat)

    def apply(self, built: pm.Model, values: Mapping[str, Any]) -> None:
        """Inside the model's `with` block. `values` are its parameters by title."""
        for name, prior in _as_priors(self.function(built)).items():
            pm.Potential(f"prior_of_{name}", pm.logp(prior, values[name], warn_rvs=False))


def _as_priors(returned: Any) -> Mapping[str, Any]:
    return returned if isinstance(returned, Mapping) else {}


def _flat(prior: Prior) -> Any:
    low, high = prior.bounds
    return (
        pm.Uniform.dist(low, high)
        if high < np.inf
        else (pm.HalfFlat if low == 0 else pm.Flat).dist()
    )


def _axes(model: pm.Model, name: str, shape: tuple[int, ...]) -> dict[str, Any]:
    dims = model.named_vars_to_dims.get(name) or [None] * len(shape)
    found = {}
    for i, (dim, size) in enumerate(zip(dims, shape, strict=True)):
        labels = model.coords.get(dim) or range(size)
        found[dim or f"{name}_dim_{i}"] = tuple(np.array(labels).tolist())
    return found


def _text(model: pm.Model, variable: Any) -> str:
    is_free = variable in model.free_RVs
    return str_for_dist(variable).split(" ~ ")[-1] if is_free else "from other parameters"
