"""A user's own PyMC terms on the tuned path."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesreg as br
from tests.simulation import (
    assert_moments,
    assert_same_posterior,
    draws,
    mcse,
    simulate,
    weighted_least_squares,
)

FLAT = {"intercept": pm.Flat.dist(), "slope": pm.Flat.dist()}


def constrained(model):
    """A parameter that only an outside measurement ties to the slope."""
    bias = pm.Normal("bias", 0, 0.05)
    pm.Normal("outside", model["slope"] + bias, 0.05, observed=1.7)
    pm.Deterministic("ratio", model["slope"] / model["intercept"])


@pytest.mark.parametrize("rows", [40, 20_000])
def test_an_outside_constraint_gives_the_exact_gaussian(rows):
    given = simulate(rows, scatter=0)
    data = br.Data(given["x"], given["y"], y_err=given["y_err"])
    fit = br.Regression(scatter=False, priors=FLAT).fit(data, extend=constrained, seed=1)
    mean, covariance = weighted_least_squares(data.x, data.y, data.y_err)
    precision, tie = np.diag([0, 0, 400.0]), np.array([0, 1, 1])
    precision[:2, :2] = np.linalg.inv(covariance)
    pull = precision @ [*mean, 0] + 400 * 1.7 * tie
    covariance = np.linalg.inv(precision + 400 * np.outer(tie, tie))
    values = np.stack([draws(fit, name) for name in ("intercept", "slope", "bias")], axis=-1)
    assert_moments(values, covariance @ pull, np.diag(covariance) ** 0.5)


def hierarchical(model):
    centre = pm.Normal("centre", 1, 0.3)
    return {"slope": pm.Normal.dist(centre, 0.2)}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_posterior_is_that_of_pm_sample():
    data = br.Data(**simulate(30, x_err=0.3, limits=0.2))
    regression = br.Regression(priors=FLAT)
    with regression.model(data) as model:
        constrained(model)
        oracle = pm.sample(2000, chains=2, target_accept=0.95, random_seed=1, progressbar=False)
    fit = regression.fit(data, extend=constrained, seed=1)
    for name in ("intercept", "slope", "scatter", "bias"):
        assert_same_posterior(draws(fit, name), oracle.posterior[name].to_numpy())


def test_a_prior_may_depend_on_an_added_parameter():
    """With the centre integrated out, that prior is one Gaussian."""
    data, settings = br.Data(**simulate(12)), {"intercept": pm.Normal.dist(0, 5)}
    fit = br.Regression(priors=settings).fit(data, extend=hierarchical, seed=1)
    marginal = br.Regression(priors=settings | {"slope": pm.Normal.dist(1, np.hypot(0.3, 0.2))})
    assert_same_posterior(draws(fit, "slope"), draws(marginal.fit(data, seed=2), "slope"))
    assert "centre" in fit.summary().loc["slope", "prior"]


def test_the_result_is_a_whole_fit(tmp_path):
    data = br.Data(**simulate(60, x_err=0.3, outliers=0.1))
    fit = br.Regression(outliers=True).fit(data, extend=constrained, seed=1)
    assert {"bias", "ratio", "p_b"} < set(fit.summary().index)
    assert fit.plot().has_data()
    assert fit.plot_corner().axes
    assert len(fit.check())
    assert np.isfinite(fit.loo().elpd)
    assert "further terms" in fit.methods()
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert repr(loaded) == repr(fit)
    pd.testing.assert_frame_equal(loaded.predict([0, 1]), fit.predict([0, 1]))
    np.testing.assert_equal(loaded.draws()["bias"], fit.draws()["bias"])


def test_a_function_is_read_anew_at_each_fit():
    def pinned(model):
        pm.Potential("pin", -0.5 * ((model["slope"] - pm.Data("at", where)) / 1e-3) ** 2)

    data = br.Data(**simulate(20))
    for where in (1.9, 2.1):
        fit = br.Regression().fit(data, extend=pinned, seed=1)
        assert draws(fit, "slope").mean() == pytest.approx(where, abs=1e-3)


@pytest.mark.parametrize(
    ("extend", "cause"),
    [
        (3, "must be a function"),
        (lambda model: model["gradient"], r"'gradient'.*'slope'"),
        (lambda model: {"gradient": pm.Normal.dist()}, r"'gradient'.*'slope'"),
        (lambda model: pm.Bernoulli("flag", 0.5), "'flag' is discrete"),
    ],
)
def test_a_bad_extension_is_refused_by_cause(extend, cause):
    with pytest.raises(ValueError, match=cause):
        br.Regression().fit(br.Data(**simulate(20)), extend=extend)


def test_the_modes_of_an_added_parameter_are_found():
    def inclined(model):
        angle = pm.Uniform("angle", 0, np.pi)
        pm.Normal("projected", model["slope"] * pm.math.sin(angle), 0.02, observed=1.0)

    fit = br.Regression().fit(br.Data(**simulate(100)), extend=inclined, seed=1)
    is_obtuse = 1.0 * (draws(fit, "angle") > np.pi / 2)
    assert abs(is_obtuse.mean() - 0.5) < 4 * mcse(is_obtuse)


def test_the_modes_that_a_term_gives_the_slope_are_found():
    def squared(model):
        pm.Normal("square", model["slope"] ** 2, 0.02, observed=1.0)

    x, y = np.array([-1.0, -1, 1, 1]), np.array([1.0, -1, 1, -1])  # Even in the slope.
    fit = br.Regression(scatter=False).fit(br.Data(x, y, y_err=2), extend=squared, seed=1)
    is_rising = 1.0 * (draws(fit, "slope") > 0)
    assert abs(is_rising.mean() - 0.5) < 4 * mcse(is_rising)


def test_a_hard_limit_that_leaves_no_start_gets_advice_that_works():
    def steep(model):
        pm.Potential("steep", pm.math.switch(model["slope"] > 2.05, 0, -np.inf))

    x = np.linspace(-1, 1, 21)
    y = 2 * x + 0.3 * (-1) ** np.arange(21)  # Even in x, so least squares has a slope of 2.
    data, sd = br.Data(x, y, y_err=0.3), 0.3 / np.linalg.norm(x)
    with pytest.raises(ValueError, match=r"extend.*truncated prior"):
        br.Regression(scatter=False, priors=FLAT).fit(data, extend=steep)
    priors = {"slope": pm.TruncatedNormal.dist(2, 100, lower=2.05)}
    fit = br.Regression(scatter=False, priors=priors).fit(data, seed=1)
    exact = stats.truncnorm(0.05 / sd, np.inf, 2, sd)
    assert_moments(draws(fit, "slope"), exact.mean(), exact.std())


def test_sample_takes_a_spread_that_may_be_zero():
    y, grid = np.random.default_rng(0).normal(0, 1.03, 200), np.linspace(0, 2, 2001)
    with pm.Model() as model:
        pm.Normal("y", 0, (1 + pm.HalfNormal("spread", 5) ** 2) ** 0.5, observed=y)
    found = br.sample(model, seed=1).posterior["spread"].to_numpy()
    log_weights = stats.norm.logpdf(y[:, None], 0, np.hypot(1, grid)).sum(axis=0) - grid**2 / 50
    weights = np.exp(log_weights - log_weights.max())
    mean = np.average(grid, weights=weights)
    assert_moments(found, mean, np.average((grid - mean) ** 2, weights=weights) ** 0.5)


def test_sample_gives_a_conjugate_posterior_with_its_labels():
    y = np.random.default_rng(0).poisson([3, 30], (25, 2))
    with pm.Model(coords={"site": ["north", "south"]}):
        rate = pm.Gamma("rate", 2, 0.1, dims="site")
        pm.Deterministic("wait", 1 / rate, dims="site")
        pm.Poisson("y", rate, observed=pm.Data("counts", y))
        tree = br.sample(seed=1)
    exact = stats.gamma(2 + y.sum(axis=0), scale=1 / 25.1)
    assert_moments(tree.posterior["rate"].to_numpy(), exact.mean(), exact.std())
    assert tree.posterior["wait"].site.to_numpy().tolist() == ["north", "south"]
    np.testing.assert_array_equal(tree.observed_data["y"], y)


def test_sample_weighs_modes_that_no_chain_crosses():
    with pm.Model() as model:
        pm.NormalMixture("a", w=[0.25, 0.75], mu=[-2, 3], sigma=[0.05, 0.1])
    is_high = 1.0 * (br.sample(model, seed=1).posterior["a"].to_numpy() > 0)
    assert abs(is_high.mean() - 0.75) < 4 * mcse(is_high)


def test_sample_takes_a_hierarchical_model():
    """The eight schools of Rubin 1981, against a sum over a grid."""
    y, error = (
        np.array([28, 8, -3, 7, -1, 1, 18, 12.0]),
        np.array([15, 10, 16, 11, 9, 11, 10, 18.0]),
    )
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 5)
        pm.Normal("y", mu + tau * pm.Normal("z", shape=8), error, observed=y)
    found = br.sample(model, seed=1).posterior["tau"].to_numpy()
    grid = np.linspace(0.01, 30, 1500)
    laws = (stats.multivariate_normal(0 * y, 25 + np.diag(error**2 + t**2)) for t in grid)
    weights = np.array([law.pdf(y) for law in laws]) * stats.norm.pdf(grid, 0, 5)
    mean = np.average(grid, weights=weights)
    assert_moments(found, mean, np.average((grid - mean) ** 2, weights=weights) ** 0.5)


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_a_search_that_ends_down_a_funnel_is_no_error():
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("t", 5)
        errors, y = [15, 10, 16, 11, 9, 11, 10, 18], [28, 8, -3, 7, -1, 1, 18, 12]
        pm.Normal("y", pm.Normal("theta", mu, tau, shape=8), errors, observed=y)
    found = br.sample(model, seed=1, chains=2, draws=500).posterior["mu"]
    assert found.mean() == pytest.approx(4.4, abs=1)


def test_sample_takes_transforms_and_matrices():
    with pm.Model() as model:
        pm.Dirichlet("share", [2.0, 3, 5])
        pm.MvNormal("pair", [1, 2], [[1, 0.9], [0.9, 1]])
        pm.TruncatedNormal("cut", 0, 1, lower=0, initval=0.5)
    posterior = br.sample(model, seed=1).posterior
    shares = stats.dirichlet([2, 3, 5])
    assert_moments(posterior["share"].to_numpy(), shares.mean(), shares.var() ** 0.5)
    assert_moments(posterior["pair"].to_numpy(), [1, 2], [1, 1])
    assert_moments(posterior["cut"].to_numpy(), stats.halfnorm.mean(), stats.halfnorm.std())
