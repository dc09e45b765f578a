"""x errors on a curved mean."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.backend.graphs import interpreted
from tests.simulation import assert_same_posterior, draws, simulate

X_ERR = 0.3
CURVES = {
    "parabola": (lambda x, a, b: a + b * x**2, (1.0, 0.8)),
    "exponential": (lambda x, a, b: a * np.exp(b * x), (2.0, 0.6)),
    "sine": (lambda x, a, b: a * np.sin(b * x), (1.5, 2.0)),
}


def measure(name, n, y_err, corr=0.0):
    function, truth = CURVES[name]
    rng = np.random.default_rng(0)
    true_x, e, f = rng.normal(size=(3, n))
    y = function(true_x, *truth) + y_err * (corr * e + (1 - corr**2) ** 0.5 * f)
    return true_x + X_ERR * e, y


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize(("y_err", "corr", "outliers"), [(0.3, 0.5, True), (0.018, 0, False)])
def test_each_row_matches_dense_quadrature(name, y_err, corr, outliers):
    """The smaller y_err is a twentieth of slope × x_err, or less."""
    (function, truth), (x, y) = CURVES[name], measure(name, 60, y_err, corr)
    side = np.resize([0, 0, 1, 0, -1], 60)
    data = br.Data(x, y, x_err=X_ERR, y_err=y_err, xy_corr=corr, upper=side > 0, lower=side < 0)
    regression = br.Regression(
        br.Curve(function, truth), scatter=False, outliers=outliers, components=1
    )
    model = regression.model(data)
    values = {"a": truth[0], "b": truth[1], "p_b": 0.1, "mu_b": 1.0, "V_b": 4.0}
    values |= {"population_mean": [[0.1]], "population_sd": [[0.9]]}
    graph = pm.logp(model["y"], y, warn_rvs=False)
    (actual,) = interpreted(model.free_RVs, [graph])(*(values[rv.name] for rv in model.free_RVs))

    e = np.linspace(-9, 9, 40001)[:, None]
    true_x = x - X_ERR * e
    weight = stats.norm.pdf(e) * stats.norm.pdf(true_x, 0.1, 0.9)
    likelihood = 0
    for share, height, variance in (
        (1 - 0.1 * outliers, function(true_x, *truth), 0),
        (0.1 * outliers, 1, 4),
    ):
        law = stats.norm(height + corr * y_err * e, np.sqrt(y_err**2 * (1 - corr**2) + variance))
        likelihood += share * np.select([side > 0, side < 0], [law.cdf(y), law.sf(y)], law.pdf(y))
    expected = np.log((weight * likelihood).sum(axis=0) / weight.sum(axis=0))
    np.testing.assert_allclose(actual, expected, atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", CURVES)
def test_the_truth_is_recovered_and_ignoring_the_errors_misses_it(name):
    (function, truth), (x, y) = CURVES[name], measure(name, 300, 0.15)
    regression = br.Regression(br.Curve(function, truth))
    sigmas = []
    for x_err in (X_ERR, None):
        summary = regression.fit(
            br.Data(x, y, x_err=x_err, y_err=0.15), seed=1, draws=400
        ).summary()
        sigmas.append((abs(summary["mean"][:2] - np.array(truth)) / summary["sd"][:2]).max())
    assert sigmas[0] < 3.5
    assert sigmas[1] > sigmas[0]


@pytest.mark.slow
def test_nodes_agree_with_the_exact_projection_on_a_line():
    data = br.Data(**simulate(80, x_err=0.4, limits=0.2))
    flat = {"intercept": pm.Flat.dist()}
    line = br.Regression(priors=flat | {"slope": pm.Flat.dist()}).fit(data, seed=1)
    curved = br.Regression(br.Polynomial(1), priors=flat | {"coefficient": pm.Flat.dist()}).fit(
        data, seed=1
    )
    assert_same_posterior(draws(line, "slope"), draws(curved, "coefficient"))
    assert_same_posterior(draws(line, "scatter"), draws(curved, "scatter"))
    assert curved.waic().elpd == pytest.approx(line.waic().elpd, abs=0.5)
    assert curved.score()["chi2"] == pytest.approx(line.score()["chi2"], rel=0.02)
    first, second = (fit.predict([-2, 1], new_object=True, x_err=0.5) for fit in (line, curved))
    np.testing.assert_allclose(first, second, atol=0.12)
    means = (fit.idata.posterior_predictive["y"].mean(["chain", "draw"]) for fit in (line, curved))
    np.testing.assert_allclose(*means, atol=0.12)


def test_errors_that_reach_out_of_the_domain():
    x = np.linspace(1, 10, 30)
    regression = br.Regression(br.PowerLaw())
    model = regression.model(br.Data(x, x**0.5, x_err=0.2, y_err=0.1))
    graph = pm.logp(model["y"], x**0.5, warn_rvs=False)
    values = [np.full(rv.type.shape, 0.5 if rv.name == "index" else 1.0) for rv in model.free_RVs]
    assert np.isfinite(interpreted(model.free_RVs, [graph])(*values)[0]).all()
    with pytest.raises(ValueError, match=r"x_err in row 1.*not defined"):
        regression.model(br.Data(x, x**0.5, x_err=0.5, y_err=0.1))
