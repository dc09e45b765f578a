"""The tuned sampler, for any continuous PyMC model."""

import warnings
from typing import Any

import arviz as az
import numpy as np
import pymc as pm
import xarray as xr
from pymc.backends.arviz import find_observations
from pymc.model.transform.optimization import freeze_dims_and_data

from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import CompiledModel, Density, WhitenedDensity, Whitening
from bayesreg.backend.graphs import double_precision
from bayesreg.backend.initial import initial_values, prior_draws
from bayesreg.backend.progress import Progress
from bayesreg.backend.threads import one_thread
from bayesreg.fit import ConvergenceWarning
from bayesreg.inference import run
from bayesreg.inference.modes import Mode, find_modes
from bayesreg.inference.softplus import add_knees, place_knees

# Chosen by trial: the searches for modes, from the priors and as many from near the start;
# the most coordinates to search in; and how far the density around a mode may depart from a
# Gaussian's, for each coordinate.
_STARTS, _MOST_SEARCHED, _MOST_DEPARTURE = 12, 300, 2.0
_PROBES = 20


def sample(
    model: pm.Model | None = None,
    *,
    seed: int | None = None,
    draws: int = 1000,
    chains: int = 4,
    progress: bool | None = None,
) -> xr.DataTree:
    """Sample a PyMC model, by default the current one, as `Regression.fit` samples its own.

    It searches for modes, holds each at its weight, and runs again with more care while the
    diagnostics fail. A `ConvergenceWarning` says when they still do. The result is an ArviZ tree.
    """
    seed, model = run.checked_run(seed, draws, chains), pm.modelcontext(model)
    if not model.free_RVs:
        raise ValueError("The model has no free variables to sample.")
    rng = np.random.default_rng(seed)
    with double_precision, one_thread(), Progress(progress) as bar:
        bar.stage("Compiling")
        start = initial_values(model, {})
        knees = add_knees(copy := _with_known_sizes(model))
        density = CompiledModel(copy).given(knees)
        bar.stage("Finding the modes")
        modes = _modes(model, density, start, rng)
        if not density.model.white.any() and (
            placed := place_knees(copy, knees, density, modes[0])
        ):
            peaks = [density.constrain(mode.whitening.centre[None]) for mode in modes]
            density = density.model.given(placed)
            starts = (density.unconstrain({k: v[0] for k, v in peak.items()}) for peak in peaks)
            modes = find_modes(density, starts)
        options: dict[str, Any] = {"chains": int(chains), "draws": int(draws), "target_accept": 0.8}
        result = run.sample(density, modes, list(start), rng=rng, progress=bar, **options)
    if faults := result.diagnostics.faults:
        message = f"The sampler has not converged after {result.attempts} attempts: "
        warnings.warn(f"{message}{'; '.join(faults)}.", ConvergenceWarning, stacklevel=2)
    groups = {"posterior": result.values, "sample_stats": result.statistics}
    groups |= {"observed_data": seen} if (seen := find_observations(model)) else {}
    coords = {name: list(labels) for name, labels in model.coords.items() if labels is not None}
    dims = {k: list(axes) for k, axes in model.named_vars_to_dims.items() if None not in axes}
    tree = az.from_dict(groups, coords=coords, dims=dims, sample_dims=["chain", "draw"])
    tree["posterior"].attrs.update(inference_library="bayesreg", seed=seed)
    return tree


def _with_known_sizes(model: pm.Model) -> pm.Model:
    """A copy. PyMC cannot copy a model that has initial values, which are not needed here."""
    given = dict(model.rvs_to_initial_values)
    model.rvs_to_initial_values.update(dict.fromkeys(given))
    try:
        return freeze_dims_and_data(model)
    finally:
        model.rvs_to_initial_values.update(given)


def _modes(
    model: pm.Model, density: Density, initial: dict[str, Floats], rng: np.random.Generator
) -> list[Mode]:
    """A hierarchical model may have its highest density down a funnel, far from its mass. It then
    starts where PyMC would, and the sampler finds each coordinate's scale as it tunes."""
    start = density.unconstrain(initial)
    if density.size <= _MOST_SEARCHED:
        steps = np.geomspace(0.5, 4, _STARTS // 2)[:, None] * rng.normal(
            size=(_STARTS // 2, density.size)
        )
        drawn = map(density.unconstrain, prior_draws(model, initial, _STARTS, rng))
        starts = [start, *(start + steps), *(start - steps), *drawn]
        modes = run.weighty(find_modes(density, starts))
        z, whitened = (
            rng.normal(size=(_PROBES, density.size)),
            WhitenedDensity(density, modes[0].whitening),
        )
        misses = [modes[0].height - whitened(point)[0] - point @ point / 2 for point in z]
        if abs(np.median(misses)) < _MOST_DEPARTURE * density.size / 4:
            return modes
    density.model.white = np.ones(density.size, bool)
    return [Mode(Whitening(start, np.empty((0, 0)), density.model.white), 0.0)]
