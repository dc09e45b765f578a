"""The posterior as an ArviZ tree."""

from collections.abc import Iterable
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import arviz as az
import numpy as np
import xarray as xr

from bayesreg.backend.arrays import Floats, Positions
from bayesreg.backend.lazy import on_demand
from bayesreg.laws.conditional import random_noise
from bayesreg.model.draws import MOST_POINTWISE
from bayesreg.model.posterior import Posterior
from bayesreg.model.to_pymc import coordinates


def to_tree(posterior: Posterior, *, predictive: bool = True) -> xr.DataTree:
    model, sample, data = posterior.model, posterior.sample, posterior.model.recorded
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
    tree = az.from_dict(groups, coords=coordinates(model), dims=dims, sample_dims=["chain", "draw"])
    tree["posterior"].attrs.update(
        inference_library="bayesreg", inference_library_version=version("bayesreg")
    )
    if len(data) * posterior.size <= MOST_POINTWISE:  # 160 MB for each of these groups.
        labels = {name: tree["posterior"][name] for name in ("chain", "draw")}
        labels["row"] = tree["observed_data"]["row"]
        large = {"log_likelihood": _log_likelihood, "posterior_predictive": _replicates}
        for name, find in list(large.items())[: 1 + predictive]:
            y = on_demand([*labels], (*posterior.shape, len(data)), cache(partial(find, posterior)))
            tree[name] = xr.Dataset({"y": y}, labels, tree["sample_stats"].attrs)
    return tree


def _log_likelihood(posterior: Posterior) -> Floats:
    return _by_draw(posterior, posterior.log_likelihood())


def _replicates(posterior: Posterior) -> Floats:
    rng = posterior.generator(1)
    blocks = (
        (index, term.law.draw(random_noise(rng, (len(index), posterior.size))))
        for index, term in posterior.log_terms()
    )
    return _by_draw(posterior, blocks)


def _by_draw(posterior: Posterior, blocks: Iterable[tuple[Positions, Floats]]) -> Floats:
    table = np.empty((len(posterior.model.data), posterior.size))
    for index, block in blocks:
        table[index] = block
    return table.T.reshape(*posterior.shape, -1)
