"""The posterior as an ArviZ tree."""

from importlib.metadata import version
from typing import Any

import arviz as az
import numpy as np
import xarray as xr

from bayesreg.laws.conditional import random_noise
from bayesreg.model.draws import MOST_POINTWISE
from bayesreg.model.posterior import Posterior
from bayesreg.model.to_pymc import coordinates


def to_tree(posterior: Posterior, *, predictive: bool = True) -> xr.DataTree:
    model, sample, data = posterior.model, posterior.sample, posterior.model.data
    dims = {"y": ["row"], "x": ["row", "predictor"][: data.x.ndim]}
    for prior in model.priors:
        dims[prior.name] = list(prior.coords)
        dims.setdefault(f"{prior.name}_base", list(prior.coords))
    quoted = [prior.name for prior in model.quoted if prior.name in sample.values]
    groups: dict[str, dict[str, Any]] = {
        "posterior": {name: sample.values[name].copy() for name in (*quoted, *sample.values)},
        "sample_stats": {name: value.copy() for name, value in sample.statistics.items()},
        "observed_data": {"y": data.y},
        "constant_data": {"x": data.x},
    }
    if len(data) * posterior.size <= MOST_POINTWISE:  # 160 MB for each of these groups.
        groups |= _pointwise_groups(posterior, predictive)
    tree = az.from_dict(groups, coords=coordinates(model), dims=dims, sample_dims=["chain", "draw"])
    tree["posterior"].attrs.update(
        inference_library="bayesreg", inference_library_version=version("bayesreg")
    )
    return tree


def _pointwise_groups(posterior: Posterior, predictive: bool) -> dict[str, dict[str, Any]]:
    """Both from one pass, in which each row's law is formed once."""
    names = ("log_likelihood", "posterior_predictive")[: 1 + predictive]
    rng = posterior.generator(1)
    tables = np.empty((len(names), len(posterior.model.data), posterior.size))
    for index, term in posterior.log_terms():
        tables[0, index] = term.of_y
        if predictive:
            tables[1, index] = term.law.draw(random_noise(rng, (len(index), posterior.size)))
    pairs = zip(names, tables, strict=True)
    return {name: {"y": table.T.reshape(*posterior.shape, -1)} for name, table in pairs}
