"""Shrinkage whose strength is inferred, and the coordinates in which it is sampled."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import bayesreg as br
from bayesreg.data.scales import Scales
from tests.simulation import assert_moments, draws

X = np.linspace(0, 10, 100)
SMOOTH = br.Data(X, np.random.default_rng(0).normal(np.sin(X), 0.2), y_err=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("shrinkage", [br.Ridge(), br.Lasso(), br.Horseshoe()], ids=repr)
def test_a_hundred_bases_on_a_hundred_rows_track_the_curve(shrinkage):
    fit = br.Regression(br.RadialBasis(100, 0.8, shrinkage=shrinkage)).fit(SMOOTH, seed=1)
    table = fit.predict(X)
    assert np.sqrt(np.mean((table["mean"] - np.sin(X)) ** 2)) < 0.1
    assert np.all(abs(table["mean"] - np.sin(X)) < 4 * table["sd"])


@pytest.mark.slow
def test_the_horseshoe_finds_five_predictors_among_two_hundred():
    rng = np.random.default_rng(0)
    x, truth = rng.normal(size=(100, 200)), np.pad([3, -2, 1.5, 1, -1], (0, 195))
    data = br.Data(x, rng.normal(x @ truth))
    slopes = draws(br.Regression(br.Line(shrinkage=br.Horseshoe())).fit(data, seed=1), "slope")
    low, high = np.quantile(slopes, [0.025, 0.975], axis=(0, 1))
    assert np.flatnonzero(low * high > 0).tolist() == [0, 1, 2, 3, 4]
    assert np.all(abs(slopes.mean(axis=(0, 1)) - truth)[:5] < 4 * slopes.std(axis=(0, 1))[:5])


@pytest.mark.parametrize("kind", [br.Ridge, br.Lasso, br.Horseshoe])
def test_the_posterior_is_that_of_the_prior_weighed_by_the_likelihood(kind):
    """The data are weak, so that draws of the prior, made here with SciPy, cover the posterior."""
    rng = np.random.default_rng(0)
    x, centres = np.linspace(0, 3, 8), np.array([0.5, 1.2, 2.5])
    data = br.Data(x, rng.normal(2 * np.sin(x)), y_err=1.0)
    mean = br.RadialBasis(centres, 0.8, intercept=False, shrinkage=kind())
    fit = br.Regression(mean, scatter=False).fit(data, seed=1)

    size, scales = 10**6, Scales.of(data)
    scale, standard = abs(rng.standard_t(3, (size, 1))), rng.normal(size=(size, 3))
    if kind is br.Lasso:
        standard = rng.laplace(size=(size, 3))
    if kind is br.Horseshoe:
        free = rng.standard_cauchy((size, 1)) / 3 * rng.standard_cauchy((size, 3))
        scale = (1 / free**2 + rng.gamma(2, 1 / 8, (size, 1))) ** -0.5
    weights = np.hypot(scales.y_reach, scales.y_centre) * scale * standard
    design = np.exp(-0.5 * ((x - centres[:, None]) / 0.8) ** 2)
    shares = softmax(stats.norm.logpdf(data.y, weights @ design).sum(axis=1))
    expected = shares @ weights
    sd = np.sqrt(shares @ (weights - expected) ** 2)
    assert_moments(draws(fit, "radial"), expected, sd, slack=4 * sd * np.linalg.norm(shares))
