"""A whole `Fit` from made-up draws, for tests that need no posterior. Nothing is compiled."""

import numpy as np
from pytensor.graph import graph_replace

import bayesreg as br
from bayesreg.backend.graphs import interpreted
from bayesreg.backend.sample import Diagnostics, Sample
from bayesreg.inference.planning import plan_model
from bayesreg.model.posterior import Posterior
from bayesreg.model.to_pymc import to_pymc


def made_up_fit(regression, data, shape=(2, 25)):
    """Its draws lie near the plan's first start."""
    model, rng = plan_model(regression, data), np.random.default_rng(0)
    built, start = to_pymc(model), model.plan.starts[0]
    free = {k: v for prior in model.priors for k, v in prior.free_values(start).items()}
    given = {variable: variable.type() for variable in built.free_RVs}
    named = [*built.free_RVs, *built.deterministics]
    evaluate = interpreted(list(given.values()), graph_replace(named, given, strict=False))
    draws = [
        evaluate(*(_near(free[variable.name], rng) for variable in given))
        for _ in np.ndindex(shape)
    ]
    values = {
        variable.name: np.reshape(column, (*shape, *np.shape(column[0])))
        for variable, column in zip(named, zip(*draws, strict=True), strict=True)
    }
    statistics = {"diverging": np.zeros(shape, bool), "at_edge": np.zeros(shape, bool)}
    diagnostics = Diagnostics.of(values, statistics["diverging"])
    sample = Sample(values, statistics, diagnostics, np.zeros(shape, int), 1)
    return br.Fit(Posterior(model, values, sample, 1))


def _near(value, rng):
    return np.asarray(value * np.exp(0.01 * rng.normal(size=np.shape(value))))
