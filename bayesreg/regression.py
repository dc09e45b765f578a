"""The specification of a regression, and the two things to do with it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pymc as pm

from bayesreg.backend.graphs import double_precision
from bayesreg.backend.progress import Progress
from bayesreg.backend.threads import one_thread
from bayesreg.data.data import Data
from bayesreg.fit import Fit
from bayesreg.inference.at_mode import adapted_at_mode
from bayesreg.inference.driver import solve
from bayesreg.inference.extending import Extension
from bayesreg.inference.planning import plan_model
from bayesreg.inference.run import checked_run
from bayesreg.inference.target import Target
from bayesreg.model.posterior import Posterior
from bayesreg.model.specification import Specification
from bayesreg.model.to_pymc import to_pymc


@dataclass(frozen=True)
class Regression(Specification):
    """What is assumed: true y = mean(true x) + scatter, measured with errors. It holds no data.

    Parameters
    ----------
    mean
        The relation; by default `Line()`.
    response
        "counts" for Poisson counts, or "binary" for yes and no. A linear mean and the scatter then
        act through the log or the logit, and a curve is the rate or the probability itself. By
        default it follows from `exposure`, `trials` or a boolean y, and is otherwise "measured".
    scatter
        Whether true values scatter about it, with a standard deviation `scatter` along y.
        With "log" the scatter is log-normal, in dex, and the mean is the median of true y. With
        `Scatter(...)` it varies along x or by group.
    tails
        With "student" the scatter follows Student's t, with the scale `scatter` and `nu` degrees of
        freedom. The measurement errors stay Gaussian.
    outliers
        Whether a share `p_b` of the rows comes instead from a background N(`mu_b`, `V_b`).
    error_scale
        Whether the error bars, in x and in y, are all wrong by one factor, which is inferred.
    true_x
        Where the true values behind `x_err` lie. "population" infers their distribution, which
        removes the flattening of the slope by noise. "flat" assumes that they could be anywhere,
        and "perpendicular" that they are spread evenly along the line, symmetrically in x and y.
    components
        How many Gaussians make up the population; by default the data decide.
    priors
        By parameter's name, and in the data's units: a PyMC `.dist()`, a transform of one, or a
        number that fixes the parameter. One element goes by the name in the summary: "slope[z]".
    adapt
        Whether to allow for how the catalogue was made, where the data show it: errors, limits or
        thresholds that follow x or y, a cut in x, a trend in the scatter, and outliers in a clump
        or about the relation. The summary says what was done. False keeps the textbook model.
    """

    @double_precision
    def model(self, data: Data) -> pm.Model:
        """The PyMC model of `data`, to sample or extend as any other.

        It is in double precision. Under floatX=float32, work on it inside `with model:`.
        """
        return to_pymc(adapted_at_mode(Target(plan_model(self, data), Progress(False))).model)

    def fit(
        self,
        data: Data,
        *,
        seed: int | None = None,
        draws: int = 1000,
        chains: int = 4,
        progress: bool | None = None,
        extend: Callable[[pm.Model], Any] | None = None,
    ) -> Fit:
        """Sample that model with NUTS, and again with more care if the diagnostics fail.

        The same `seed` gives the same draws. `draws` is the number kept from each chain.
        `progress` is shown, by default, in a terminal or a notebook when there is a wait.
        A `ConvergenceWarning` says when the run could not be mended, and its subclass
        `MisfitWarning` when the model plainly does not fit.

        `extend` is called inside the PyMC model, to add parameters, potentials or observations. It
        may return a dict of priors by name, which can depend on what it added.
        """
        seed = checked_run(seed, draws, chains)
        with double_precision, one_thread(), Progress(progress) as bar:
            bar.stage("Finding starting points")
            model, sample = solve(
                plan_model(self if extend is None else _extended(self, data, extend), data),
                chains=int(chains),
                draws=int(draws),
                rng=np.random.default_rng(seed),
                progress=bar,
            )
        fit = Fit(Posterior(model, sample.values, sample, int(seed)))
        fit._warn()
        return fit


@dataclass(frozen=True, repr=False)
class _Extended(Regression):
    own_terms: Extension | None = None

    @property
    def extension(self) -> Extension | None:
        return self.own_terms


def _extended(regression: Regression, data: Data, function: Any) -> Regression:
    extension = Extension.of(function, plan_model(regression, data))
    settings = {each.name: getattr(regression, each.name) for each in fields(Specification)}
    settings["priors"] = {**(regression.priors or {}), **extension.flat} or None
    return _Extended(**settings, own_terms=extension)
