"""The posterior as an ArviZ tree."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import arviz as az
import numpy as np
import xarray as xr

from bayesreg.model.draws import MOST_POINTWISE
from bayesreg.model.posterior import Posterior
from bayesreg.model.to_pymc import coordinates


def to_tree(posterior: Posterior, *, predictive: bool = True) -> xr.DataTree:
    problem, sample, data = posterior.problem, posterior.sample, posterior.problem.data
    dims = {"y": ["row"], "x": ["row", "predictor"][: data.x.ndim]}
    for prior in problem.priors:
        dims[prior.name] = list(prior.coords)
        dims.setdefault(f"{prior.name}_base", list(prior.coords))
    quoted = [prior.name for prior in problem.quoted if prior.name in sample.values]
    groups: dict[str, dict[str, Any]] = {
        "posterior": {name: sample.values[name].copy() for name in (*quoted, *sample.values)},
        "sample_stats": {name: value.copy() for name, value in sample.statistics.items()},
        "observed_data": {"y": data.y},
        "constant_data": {"x": data.x},
    }
    if len(data) * posterior.size <= MOST_POINTWISE:  # 160 MB for each of these groups.
        groups["log_likelihood"] = _by_row(posterior, posterior.log_likelihood())
        if predictive:
            groups["posterior_predictive"] = _by_row(posterior, _predicted(posterior))
    tree = az.from_dict(
        groups, coords=coordinates(problem), dims=dims, sample_dims=["chain", "draw"]
    )
    tree["posterior"].attrs.update(
        inference_library="bayesreg", inference_library_version=version("bayesreg")
    )
    return tree


def _predicted(posterior: Posterior) -> Iterator[tuple[Any, Any]]:
    rng = posterior.generator(1)
    for index, _, rows in posterior.blocks(posterior.problem.data, held_out=True):
        law = posterior.problem.likelihood.law(posterior.values, rows)
        shape = len(index), posterior.size
        yield index, law.draw(rng.random(shape), rng.standard_normal(shape))


def _by_row(posterior: Posterior, blocks: Iterator[tuple[Any, Any]]) -> dict[str, Any]:
    whole = np.empty((len(posterior.problem.data), posterior.size))
    for index, block in blocks:
        whole[index] = block
    return {"y": whole.T.reshape(*posterior.shape, -1)}
