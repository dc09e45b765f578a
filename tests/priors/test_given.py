import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.inference import target
from tests.simulation import assert_moments, draws

X, Y = np.array([1.0, 2, 3]), np.array([0.9, 1.1, 2.8])


def on_a_grid(log_prior, unit=1.0):
    """The mean and sd of the slope of a line through the origin, with errors of 1.5."""
    slope = np.linspace(-8, 10, 200_001)
    with np.errstate(divide="ignore"):
        weight = np.exp(
            log_prior(slope) - 0.5 * (((Y - slope[:, None] * X) / 1.5) ** 2).sum(axis=1)
        )
    mean = np.average(slope, weights=weight)
    return mean * unit, np.average((slope - mean) ** 2, weights=weight) ** 0.5 * unit


def fit_slope(prior, unit=1.0):
    regression = br.Regression(br.Line(intercept=False), scatter=False, priors={"slope": prior})
    return regression.fit(br.Data(X, Y * unit, y_err=1.5 * unit), seed=1)


@pytest.mark.parametrize(
    ("prior", "oracle", "text"),
    [
        (pm.Normal.dist(2, 0.3), stats.norm(2, 0.3), "Normal(2, 0.3)"),
        (pm.Uniform.dist(1.2, 3), stats.uniform(1.2, 1.8), "Uniform(1.2, 3)"),
        (pm.Gamma.dist(3, 6), stats.gamma(3, scale=1 / 6), "Gamma("),
        (pt.tan(pm.Uniform.dist(-np.pi / 2, np.pi / 2)), stats.cauchy(), "Uniform(-1.571, 1.571)"),
        (pt.exp(pm.Uniform.dist(-2, 1)), stats.loguniform(np.exp(-2), np.e), "Uniform(-2, 1)"),
        (pm.Truncated.dist(pm.Laplace.dist(0, 1), lower=0), stats.expon(), "Truncated"),
    ],
    ids=["normal", "uniform", "gamma", "angle", "log-uniform", "truncated"],
)
def test_a_prior_gives_the_posterior_of_a_grid(prior, oracle, text):
    fit = fit_slope(prior)
    assert_moments(draws(fit, "slope"), *on_a_grid(oracle.logpdf))
    assert text in fit.summary().loc["slope", "prior"]
    assert prior.name is None


def test_other_constants_in_any_unit_reuse_the_compiled_model():
    fit_slope(pm.Normal.dist(0.1, 0.7))
    compiled = len(target._compiled)
    for unit in (1e-44, 1e44):
        fit = fit_slope(pm.Normal.dist(-0.3 * unit, 0.2 * unit), unit)
        assert_moments(draws(fit, "slope"), *on_a_grid(stats.norm(-0.3, 0.2).logpdf, unit))
    assert len(target._compiled) == compiled


def test_transforms_that_differ_in_a_constant_are_told_apart():
    for shift in (0.0, 2.0):
        fit = fit_slope(shift + 0.25 * pm.Normal.dist())
        assert_moments(draws(fit, "slope"), *on_a_grid(stats.norm(shift, 0.25).logpdf))


def test_a_prior_on_an_intercept_far_from_the_data():
    rng = np.random.default_rng(0)
    x = 2_459_000 + rng.normal(size=40)
    y = rng.normal(2 * (x - 2_459_000), 0.5)
    priors = {"intercept": pm.Flat.dist(), "slope": pm.Flat.dist()}
    fit = br.Regression(scatter=False, priors=priors).fit(br.Data(x, y, y_err=0.5), seed=1)
    centred = x - x.mean()
    assert_moments(
        draws(fit, "slope"), centred @ y / (centred @ centred), 0.5 / np.linalg.norm(centred)
    )


def test_a_number_fixes_a_parameter():
    fit = br.Regression(priors={"slope": 1, "scatter": 0.4}).fit(br.Data(X, Y, y_err=0.3), seed=1)
    # The default prior on the intercept is six times as wide as this, and costs 0.004.
    assert_moments(draws(fit, "intercept"), np.mean(Y - X), 0.5 / 3**0.5, slack=0.005)
    assert set(fit.idata.posterior) == {"intercept"}
    assert fit.summary().loc["slope", "prior"] == "fixed at 1"
    assert np.diff(fit.predict([0, 5])["mean"]) == pytest.approx(5)


def test_a_prior_for_each_slope():
    x = np.column_stack([X, X**2])
    prior = pm.Normal.dist([1, -1], [0.001, 0.002])
    regression = br.Regression(br.Line(intercept=False), scatter=False, priors={"slope": prior})
    fit = regression.fit(br.Data(x, Y, y_err=100), seed=1)
    assert_moments(draws(fit, "slope"), np.array([1, -1]), np.array([0.001, 0.002]))


@pytest.mark.parametrize(
    ("name", "prior", "message"),
    [
        ("slope", "wide", "must be a PyMC distribution"),
        ("slope", stats.norm(), "must be a PyMC distribution"),
        ("slope", (0, 10), r"numbers of shape \(\)"),
        ("slope", np.nan, "fixed strictly between"),
        ("slope", pm.Normal.dist(shape=3), "must have shape"),
        ("slope", pm.Normal.dist(0, -1), "invalid parameters"),
        ("slope", pm.Poisson.dist(1), "one continuous"),
        ("slope", pm.Normal.dist() * pm.Normal.dist(), "exactly one"),
        ("slope", pm.Normal.dist(0, pm.HalfNormal.dist()), "among its parameters"),
        ("scatter", pm.Normal.dist(1, 1), "between 0.0 and inf"),
        ("scatter", -1, "fixed strictly between"),
        ("p_b", pm.Uniform.dist(0, 2), "between 0.0 and 1.0"),
    ],
)
def test_bad_priors(name, prior, message):
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        br.Regression(outliers=True, priors={name: prior}).model(br.Data(X, Y))


def test_labelled_values_fix_slopes_by_name():
    data = br.Data({"a": X, "b": X**2}, Y)
    fit = br.Regression(priors={"slope": pd.Series({"b": -1.0, "a": 2.0})}).fit(data, seed=1)
    assert fit.summary().loc[["slope[a]", "slope[b]"], "median"].tolist() == [2, -1]
    with pytest.raises(ValueError, match="pivot goes by position"):
        br.Line(pivot=pd.Series({"b": 10, "a": 0}))


def test_the_population_takes_priors_and_fixed_values():
    """A known population leaves y | x a line, with the slope shrunk by W / (W + x_err²)."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=50)
    data = br.Data(rng.normal(x, 1), rng.normal(2 * x, 1), x_err=1, y_err=1)
    known = {
        "population_mean": 0,
        "population_sd": 1,
        "intercept": 0,
        "slope": pm.Normal.dist(0, 5),
    }
    fit = br.Regression(scatter=False, components=1, priors=known).fit(data, seed=1)
    slope = np.linspace(-1, 6, 2000)[:, None]
    density = stats.norm.pdf(data.y, slope * data.x / 2, np.sqrt(1 + slope**2 / 2)).prod(axis=1)
    weights = density * stats.norm.pdf(slope[:, 0], 0, 5)
    mean = np.average(slope[:, 0], weights=weights)
    assert_moments(draws(fit, "slope"), mean, np.cov(slope[:, 0], aweights=weights) ** 0.5)
    with pytest.raises(ValueError, match="components="):
        br.Regression(priors=known)
    with pytest.raises(ValueError, match="population_odds"):
        br.Regression(components=1, priors={"population_odds": 0}).model(data)
