import numpy as np
import pytest

import bayesreg as br
from bayesreg.inference.planning import plan_model
from bayesreg.true_x.deconvolution import NoisyPoints, best_mixtures
from tests.simulation import simulate


def components(rows):
    return plan_model(br.Regression(), br.Data(**rows)).observation.true_x.size


@pytest.mark.parametrize(
    ("population", "x_err", "allowed"),
    [
        ("gaussian", 0.5, {1}),
        ("two-humped", 0.5, {2}),
        ("exponential", 0.5, {3, 4}),
        ("uniform", 0.01, {1}),
    ],
)
def test_the_data_decide_the_number_of_components(population, x_err, allowed):
    assert components(simulate(5000, population=population, x_err=x_err)) in allowed


@pytest.mark.parametrize("n", [30, 20_000])
def test_a_wild_x_gets_a_component_of_its_own(n):
    rows = simulate(n, x_err=0.5)
    rows["x"][7] = -999
    model = plan_model(br.Regression(outliers=True), br.Data(**rows))
    assert model.plan.starts[0]["population_sd"][0, 0] < 2


def test_deconvolution_takes_the_errors_out():
    rng = np.random.default_rng(0)
    true, errors = np.array([[1.0, 0.6], [0.6, 0.8]]), np.array([[0.5, -0.2], [-0.2, 0.3]])
    x = rng.multivariate_normal([0.3, -0.2], true + errors, 900)
    sample = NoisyPoints(x.T, [[0.5], [-0.2, 0.3]], np.ones(900))
    (mixture,) = best_mixtures(sample, 1, 3)
    np.testing.assert_allclose(mixture.means[0], x.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(mixture.covariances[0], np.cov(x.T) - errors, atol=0.03)


def test_a_weak_bend_on_two_humps_keeps_both_components():
    """One Gaussian puts true x where the humps have none, and so halves the bend."""
    rng = np.random.default_rng(0)
    true_x = rng.normal(rng.choice([-1.0, 1.0], 1000), 0.3)
    data = br.Data(rng.normal(true_x, 0.5), rng.normal(true_x**2, 5), x_err=0.5, y_err=5)
    regression = br.Regression(br.Polynomial(2), scatter=False)
    found = regression.fit(data, seed=1, chains=2, draws=500)
    assert "from 2 Gaussians" in found.summary().title
