"""Assemble a `Problem` into a PyMC model."""

from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayesreg.backend.algebra import Array
from bayesreg.backend.graphs import double_precision
from bayesreg.model.model import Problem
from bayesreg.model.observing import observe, observe_correlated, observe_processes, x_factor
from bayesreg.priors.defaults import Default
from bayesreg.priors.prior import Prior

# The density of x is part of this variable's. As a second observed variable it would stop
# `az.loo`, and as a potential it would make PyMC warn, wrongly, that predictive draws are biased.
_CARRIES_X = "population_mean"


class _DoubleModel(pm.Model):
    """For a user of floatX=float32, under which PyMC cannot sample a model in double precision.
    Its `with` block lifts that setting."""

    def __enter__(self) -> Self:
        double_precision.__enter__()
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        double_precision.__exit__()


def flatten(groups: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Grouped inputs under their names in the model, which no parameter can have."""
    return {f"{group}.{name}": value for group in groups for name, value in groups[group].items()}


def coordinates(problem: Problem) -> dict[str, Any]:
    """The labels along each axis. Rows keep their own where ArviZ can select by them."""
    index = problem.data.index
    usable = index.is_unique and not isinstance(index, pd.MultiIndex)
    coords: dict[str, Any] = {"row": index.to_numpy() if usable else np.arange(len(index))}
    for prior in problem.priors:
        coords |= {dim: list(labels) for dim, labels in prior.coords.items()}
    return coords


@double_precision
def assemble(problem: Problem, *, reusable: bool = False) -> pm.Model:
    """The model: the priors, and one observed variable `y` whose density is p(y | x).

    If `reusable`, every number in it is a `pm.Data`, so that its graph depends only on
    `problem.form`. Otherwise they are constants, which `pm.sample` compiles much sooner.
    """
    likelihood = problem.likelihood
    kind = pm.Model if double_precision.chosen == "float64" else _DoubleModel
    # model=None keeps it apart from any model that the caller has open.
    with kind(coords=coordinates(problem), model=None) as model:
        inputs = {
            group: {
                name: _input(group, name, array) if reusable else pt.constant(array)
                for name, array in arrays.items()
            }
            for group, arrays in problem.inputs().items()
        }
        values, rows = dict(inputs["constant"]), inputs["data"]
        y = rows.pop("y")
        for prior in _in_order(problem.priors):
            numbers = inputs[f"prior_{prior.name}"]
            if isinstance(prior, Default) and prior.name == _CARRIES_X:
                factor = x_factor(likelihood, values, rows, inputs["rows"], _CARRIES_X)
                values[prior.name] = prior.build(numbers, values, factor)
            else:
                values[prior.name] = prior.build(numbers, values)
        carrier = next((prior for prior in problem.priors if prior.name == _CARRIES_X), None)
        if carrier and not isinstance(carrier, Default):  # A user's own prior is left as it is.
            factor = x_factor(likelihood, values, rows, inputs["rows"], _CARRIES_X)
            pm.Potential("density_of_x", factor.logp(values[_CARRIES_X], *factor.inputs))
        if problem.is_coupled:
            jointly = observe_correlated if problem.correlated else observe_processes
            jointly(likelihood, values, rows, y, None if reusable else "row")
        else:
            observe(likelihood, values, rows, inputs["rows"], y)
    return model


def _in_order(priors: list[Prior]) -> list[Prior]:
    by_name = {prior.name: prior for prior in priors}
    order = TopologicalSorter({prior.name: prior.reads for prior in priors}).static_order()
    return [by_name[name] for name in sorted(order, key=lambda name: name == _CARRIES_X)]


def _input(group: str, name: str, array: Any) -> Array:
    shape = array.shape
    if group in ("data", "rows"):  # The numbers of rows and of nodes are free.
        free = 2 if name.startswith(("node_", "scatter_", "y_axes")) and array.ndim > 1 else 1
        shape = (*shape[:-free], *[None] * free)
    elif name.startswith("chart_seen_"):
        shape = (None, *shape[1:])
    return pm.Data(f"{group}.{name}", np.array(array), shape=shape)
