"""With x errors, p(x) is a potential. PyMC's and ArviZ's tools must not take it for a prior."""

import warnings

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.backend.progress import Progress
from bayesreg.inference.planning import plan_model
from bayesreg.inference.target import Target
from tests.simulation import draws, simulate

DATA = br.Data(**simulate(100, x_err=0.5))
REGRESSION = br.Regression(components=1)


@pytest.fixture(scope="module")
def fit():
    return REGRESSION.fit(DATA, seed=1)


def stated_prior():
    """That of population_mean."""
    (prior,) = (p for p in plan_model(REGRESSION, DATA).priors if p.name == "population_mean")
    assert prior.family == "Normal"
    return stats.norm(prior.numbers["mu"].item(), prior.numbers["sigma"].item())


def with_log_prior(fit):
    model = fit.regression.model(DATA)
    return pm.stats.compute_log_prior(fit.idata.copy(), model=model, progressbar=False)


def assert_y_is_drawn_given_x(parameters, y):
    """Standardised by the closed form at each draw of the parameters, y is a unit Gaussian."""
    intercept, slope, scatter, mean, sd = (
        parameters[name].to_numpy().reshape(-1, 1)
        for name in ("intercept", "slope", "scatter", "population_mean", "population_sd")
    )
    x_variance = DATA.x_err.ravel() ** 2
    trust = sd**2 / (sd**2 + x_variance)
    centre = intercept + slope * (mean + trust * (DATA.x - mean))
    variance = slope**2 * trust * x_variance + scatter**2 + DATA.y_err**2
    z = (y.to_numpy().reshape(-1, len(DATA)) - centre) / np.sqrt(variance)
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-3


def test_prior_predictive_draws_follow_the_stated_prior_with_no_warning():
    with warnings.catch_warnings(action="error"):
        drawn = pm.sample_prior_predictive(2000, model=REGRESSION.model(DATA), random_seed=1)
    means = drawn.prior["population_mean"].to_numpy().ravel()
    assert stats.kstest(means, stated_prior().cdf).pvalue > 1e-3
    assert_y_is_drawn_given_x(drawn.prior, drawn.prior_predictive["y"])


def test_posterior_predictive_draws_are_given_x_with_no_warning(fit):
    with warnings.catch_warnings(action="error"):
        drawn = pm.sample_posterior_predictive(
            fit.idata, model=REGRESSION.model(DATA), random_seed=1, progressbar=False
        )
    assert_y_is_drawn_given_x(fit.idata.posterior, drawn.posterior_predictive["y"])


def test_a_users_own_potential_is_still_warned_of(fit):
    with REGRESSION.model(DATA) as model:
        pm.Potential("mine", -(model["slope"] ** 2))
        with pytest.warns(UserWarning, match="Potentials .* ignored during prior predictive"):
            pm.sample_prior_predictive(10, random_seed=1)
        with pytest.warns(UserWarning, match="Potentials .* ignored during posterior predictive"):
            pm.sample_posterior_predictive(fit.idata, random_seed=1, progressbar=False)


def test_the_log_prior_is_the_stated_one(fit):
    log_prior = with_log_prior(fit).log_prior
    assert set(log_prior) == {"intercept", "slope", "scatter", "population_mean", "population_sd"}
    expected = stated_prior().logpdf(draws(fit, "population_mean"))
    np.testing.assert_allclose(log_prior["population_mean"], expected, rtol=0, atol=1e-9)


# ArviZ itself still uses that name of xarray's.
@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated:FutureWarning")
def test_prior_sensitivity_flags_a_tight_prior_and_not_the_density_of_x(fit):
    """ArviZ calls a prior informative above 0.05."""
    names = ["slope", "population_mean", "population_sd"]
    default = az.psense(with_log_prior(fit), var_names=names)
    assert all(default[name].item() < 0.05 for name in names)
    tight = br.Regression(components=1, priors={"slope": pm.Normal.dist(1.5, 0.1)})
    assert az.psense(with_log_prior(tight.fit(DATA, seed=1)), var_names=names)["slope"] > 0.05


@pytest.mark.slow
def test_smc_gives_the_posterior_and_the_evidence_of_x_and_y(fit):
    model = REGRESSION.model(DATA)
    found = pm.sample_smc(2000, model=model, chains=4, cores=1, random_seed=1, progressbar=False)
    for name in fit.idata.posterior:
        theirs, ours = found.posterior[name].to_numpy(), draws(fit, name)
        assert abs(theirs.mean() - ours.mean()) < 0.15 * ours.std(), name
        assert theirs.std() == pytest.approx(ours.std(), rel=0.15), name

    # Without the density of x, the evidence would be higher by over 100.
    target = Target(plan_model(REGRESSION, DATA), Progress(False))
    laplace = target.modes[0].log_mass + target.density.size * np.log(2 * np.pi) / 2
    stages = np.hstack(found.sample_stats["log_marginal_likelihood"].to_numpy().ravel())
    evidences = stages[~np.isnan(stages.astype(float))]
    assert len(evidences) == 4
    assert evidences.mean() == pytest.approx(laplace, abs=0.5)
