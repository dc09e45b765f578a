"""Assemble a `Problem` into a PyMC model."""

from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayesreg.algebra import Array, add_up
from bayesreg.likelihood.law import detection, hidden, limit
from bayesreg.likelihood.likelihood import Likelihood
from bayesreg.likelihood.rows import covariance_name, take
from bayesreg.means.kernels import covariance
from bayesreg.model.problem import Problem
from bayesreg.priors.defaults import Default, Factor
from bayesreg.priors.prior import Prior

_OUTCOMES = {"detected": detection, "limit": limit, "hidden": hidden}
# The density of x is part of this variable's. As a second observed variable it would stop
# `az.loo`, and as a potential it would make PyMC warn, wrongly, that predictive draws are biased.
_CARRIES_X = "population_mean"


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


def assemble(problem: Problem, *, reusable: bool = False) -> pm.Model:
    """The model: the priors, and one observed variable `y` whose density is p(y | x).

    If `reusable`, every number in it is a `pm.Data`, so that its graph depends only on
    `problem.form`. Otherwise they are constants, which `pm.sample` compiles much sooner.
    """
    likelihood = problem.likelihood
    # model=None keeps it apart from any model that the caller has open.
    with pm.Model(coords=coordinates(problem), model=None) as model:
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
                values[prior.name] = prior.build(numbers, values, _x(likelihood, values, rows))
            else:
                values[prior.name] = prior.build(numbers, values)
        if likelihood.mean.processes:
            _observe_jointly(likelihood, values, rows, y, None if reusable else "row")
        else:
            _observe(likelihood, _Flat(values, rows, inputs["rows"]), y)
    return model


def _in_order(priors: list[Prior]) -> list[Prior]:
    by_name = {prior.name: prior for prior in priors}
    order = TopologicalSorter({prior.name: prior.reads for prior in priors}).static_order()
    return [by_name[name] for name in sorted(order, key=lambda name: name == _CARRIES_X)]


def _input(group: str, name: str, array: Any) -> Array:
    shape = array.shape
    if group in ("data", "rows"):  # The numbers of rows and of nodes are free.
        free = 2 if name.startswith(("node_", "scatter_")) and array.ndim > 1 else 1
        shape = (*shape[:-free], *[None] * free)
    elif name.startswith("chart_seen_"):
        shape = (None, *shape[1:])
    return pm.Data(f"{group}_{name}", np.array(array), shape=shape)


class _Flat:
    """PyMC hands a distribution its inputs as one list; this puts them back in their dicts."""

    def __init__(self, *groups: Mapping[str, Array]) -> None:
        self._names = [list(group) for group in groups]
        self.inputs = [value for group in groups for value in group.values()]

    def regroup(self, inputs: tuple[Array, ...]) -> list[dict[str, Array]]:
        remaining = iter(inputs)
        return [{name: next(remaining) for name in names} for names in self._names]


def _x(likelihood: Likelihood, values: Mapping[str, Array], rows: Mapping[str, Array]) -> Factor:
    """The density of the measured x."""
    flat = _Flat({k: v for k, v in values.items() if k.startswith("population_")}, rows)

    def logp(value: Array, *inputs: Array) -> Array:
        values, rows = flat.regroup(inputs)
        return likelihood.evidence(values | {_CARRIES_X: value}, rows).log()

    return Factor(logp, flat.inputs)


def _observe(likelihood: Likelihood, flat: _Flat, y: Array) -> None:
    def logp(value: Array, *inputs: Array) -> Array:
        values, rows, kinds = flat.regroup(inputs)
        # Each kind of row has a loop of its own, so that only the limits pay for a CDF.
        joint = pt.zeros_like(value)
        for kind, index in kinds.items():
            if index.type.shape != (0,):
                some = take(rows | {"y": value}, index)
                part = likelihood.law(values, some).log_joint(_OUTCOMES[kind], some)
                joint = joint[index].inc(part)
        return joint - likelihood.evidence(values, rows).log()

    def draw(*inputs: Array) -> Array:
        values, rows, _ = flat.regroup(inputs)
        size = rows["x"].shape[-1:]
        noise = pm.Uniform.dist(size=size), pm.Normal.dist(size=size)
        return likelihood.law(values, rows).draw(*noise)

    pm.CustomDist("y", *flat.inputs, dist=draw, logp=logp, observed=y, dims="row")


def _observe_jointly(
    likelihood: Likelihood,
    values: Mapping[str, Array],
    rows: Mapping[str, Array],
    y: Array,
    dims: str | None,
) -> None:
    """The rows under exact processes, each of which reads its own columns of one table."""
    processes = likelihood.mean.processes
    places = pt.concatenate([rows[f"place_{term.prefix}"] for term in processes]).T
    ends = np.cumsum([len(term.predictors) for term in processes])
    kernels = []
    for term, end in zip(processes, ends, strict=True):
        length = values[f"{term.prefix}length"] / values[f"{term.prefix}length_unit"]
        columns = range(end - len(term.predictors), end)
        kernel = covariance(term.kernel, length, ends[-1], columns)
        kernels.append(values[f"{term.prefix}amplitude"] ** 2 * kernel)
    errors = rows[covariance_name(likelihood.predictors, likelihood.predictors)]
    noise = pt.sqrt(errors + likelihood.uncoupled_variance(values))
    process = pm.gp.Marginal(
        mean_func=lambda _: likelihood.relation(values, rows), cov_func=add_up(kernels)
    )
    process.marginal_likelihood("y", places, y, sigma=noise, jitter=0.0, dims=dims)
