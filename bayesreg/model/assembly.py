"""Assemble a `Problem` into a PyMC model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayesreg.algebra import Array
from bayesreg.likelihood.law import detection, hidden, limit
from bayesreg.likelihood.likelihood import Likelihood
from bayesreg.likelihood.rows import take
from bayesreg.model.problem import Arrays, Problem

_OUTCOMES = {"detected": detection, "limit": limit, "hidden": hidden}


def flatten(groups: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Grouped inputs under the names that they have in the model."""
    return {f"{group}_{name}": value for group in groups for name, value in groups[group].items()}


def coordinates(problem: Problem) -> dict[str, Any]:
    """The labels along each axis. Rows keep their own where ArviZ can select by them."""
    index = problem.data.index
    usable = index.is_unique and not isinstance(index, pd.MultiIndex)
    coords: dict[str, Any] = {"row": index.to_numpy() if usable else np.arange(len(index))}
    for prior in problem.priors:
        coords |= {dim: list(labels) for dim, labels in prior.coords.items()}
    return coords


def assemble(problem: Problem) -> pm.Model:
    """The model: the priors, one observed variable `y`, and the density of x as a potential.

    Every number in it is a `pm.Data`, so its graph depends only on `problem.form`.
    """
    with pm.Model(coords=coordinates(problem)) as model:
        inputs = {group: _register(group, arrays) for group, arrays in problem.inputs().items()}
        values = dict(inputs["constant"])
        for prior in problem.priors:
            values[prior.name] = prior.build(inputs[f"prior_{prior.name}"], values)
        rows = inputs["data"]
        y = rows.pop("y")
        _observe(problem.likelihood, {"values": values, "rows": rows, "kinds": inputs["rows"]}, y)
        if problem.likelihood.population:
            pm.Potential("x_density", problem.likelihood.law(values, rows).evidence.log())
    return model


def _register(group: str, arrays: Arrays) -> dict[str, Array]:
    def static_shape(array: Any) -> tuple[int | None, ...]:
        return (*array.shape[:-1], None) if group in ("data", "rows") else array.shape

    return {
        name: pm.Data(f"{group}_{name}", np.array(array), shape=static_shape(array))
        for name, array in arrays.items()
    }


def _observe(likelihood: Likelihood, groups: dict[str, dict[str, Array]], y: Array) -> None:
    """PyMC hands a distribution its inputs as a flat list; these functions regroup them."""

    def regroup(flat: tuple[Array, ...]) -> list[dict[str, Array]]:
        remaining = iter(flat)
        return [{name: next(remaining) for name in group} for group in groups.values()]

    def logp(value: Array, *flat: Array) -> Array:
        values, rows, kinds = regroup(flat)
        # Each kind of row has a loop of its own, so that only the limits pay for a CDF.
        joint = pt.zeros_like(value)
        for kind, index in kinds.items():
            some = take(rows | {"y": value}, index)
            joint = joint[index].inc(likelihood.law(values, some).log_joint(_OUTCOMES[kind], some))
        return joint - likelihood.law(values, rows).evidence.log()

    def draw(*flat: Array) -> Array:
        values, rows, _ = regroup(flat)
        size = rows["x"].shape[-1:]
        noise = pm.Uniform.dist(size=size), pm.Normal.dist(size=size)
        return likelihood.law(values, rows).draw(*noise)

    flat = flatten(groups).values()
    pm.CustomDist("y", *flat, dist=draw, logp=logp, observed=y, dims="row")
