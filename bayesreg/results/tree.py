"""The posterior as an ArviZ tree."""

from importlib.metadata import version
from typing import Any

import arviz as az
import numpy as np
import xarray as xr

from bayesreg.model.assembly import coordinates
from bayesreg.results.posterior import Posterior

MOST_POINTWISE = 20_000_000
"""Rows times draws, above which the tree leaves out its two groups of that size (160 MB each)."""


def to_tree(posterior: Posterior) -> xr.DataTree:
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
    if len(data) * posterior.size <= MOST_POINTWISE:
        log_likelihood, predicted = np.empty((2, len(data), posterior.size))
        rng = posterior.generator(1)
        for index, outcome, rows in posterior.blocks(data, held_out=True):
            law = problem.likelihood.law(posterior.values, rows)
            log_likelihood[index] = rows.get("weight", 1.0) * law.log_likelihood(outcome, rows)
            shape = len(index), posterior.size
            predicted[index] = law.draw(rng.random(shape), rng.standard_normal(shape))
        groups["log_likelihood"] = {"y": log_likelihood.T.reshape(*posterior.shape, -1)}
        groups["posterior_predictive"] = {"y": predicted.T.reshape(*posterior.shape, -1)}
    tree = az.from_dict(
        groups, coords=coordinates(problem), dims=dims, sample_dims=["chain", "draw"]
    )
    tree["posterior"].attrs.update(
        inference_library="bayesreg", inference_library_version=version("bayesreg")
    )
    return tree
