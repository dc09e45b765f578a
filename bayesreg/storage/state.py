"""What a `Problem` settled on, kept so that a later version's defaults cannot alter a saved fit."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from bayesreg.data.data import Data
from bayesreg.means.gp.process import Size
from bayesreg.model.floors import Floors
from bayesreg.model.model import Problem
from bayesreg.model.specification import Specification
from bayesreg.priors.defaults import Default
from bayesreg.true_x.quadrature import Nodes


def _lists(arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.asarray(each).tolist() for name, each in arrays.items()}


def _arrays(lists: Mapping[str, Any]) -> dict[str, Any]:
    return {name: np.array(each, float)[()] for name, each in lists.items()}


def state_of(problem: Problem) -> dict[str, Any]:
    population = problem.likelihood.population
    return {
        "components": population and population.size,
        "sizes": [term.size for term in problem.relation.bases],
        "nodes": problem.nodes,
        "guide": _lists(problem.guide),
        "floors": _lists(asdict(problem.floors)),
        "constants": _lists(problem.constants),
        "defaults": {
            prior.name: {
                "family": prior.family,
                "arguments": _lists(prior.arguments),
                "is_stretched": bool(prior.stretch),
            }
            for prior in problem.priors
            if isinstance(prior, Default)
        },
    }


def restore(specification: Specification, data: Data, state: Mapping[str, Any]) -> Problem:
    sizes = [Size(*map(tuple, size)) for size in state["sizes"]]
    problem = Problem.of(specification, data, sizes, state["components"])
    priors = [
        replace(
            prior,
            family=own["family"],
            arguments=_arrays(own["arguments"]),
            stretch=prior.stretch if own.get("is_stretched", not prior.is_settable) else None,
        )
        if isinstance(prior, Default) and (own := state["defaults"].get(prior.name))
        else prior
        for prior in problem.priors
    ]
    return replace(
        problem,
        priors=priors,
        nodes=state["nodes"] and Nodes(*state["nodes"]),
        guide=_arrays(state["guide"]),
        floors=Floors(**_arrays(state["floors"])),
        constants=_arrays(state["constants"]),
    )
