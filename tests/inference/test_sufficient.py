import numpy as np
import pytest

import bayesreg as br
from bayesreg.backend.density import WhitenedDensity
from bayesreg.backend.progress import Progress
from bayesreg.inference.planning import plan_model
from bayesreg.inference.sufficient import sufficient
from bayesreg.inference.target import Target
from tests.simulation import assert_moments, draws, weighted_least_squares


def rows(n=6000, predictors=30):
    rng = np.random.default_rng(3)
    x, y_err = rng.normal(5, 2, (n, predictors)), rng.uniform(0.2, 0.9, n)
    return x, rng.normal(3 + x.sum(axis=1), np.hypot(0.4, y_err)), y_err


def reduced(regression, data):
    target = Target(plan_model(regression, data), Progress(False))
    whitening = target.modes[0].whitening
    return target, whitening, sufficient(target.model, target.inputs, target.density, whitening)


def test_a_few_rows_give_the_density_of_all_with_unequal_errors_and_scatter():
    x, y, y_err = rows()
    target, whitening, few = reduced(br.Regression(), br.Data(x, y, y_err=y_err))
    few = few.density(target.density)
    assert few.cost < target.density.cost / 5
    exact, quick = (WhitenedDensity(density, whitening) for density in (target.density, few))
    points = np.random.default_rng(0).standard_normal((50, few.size))
    assert np.std([exact(z)[0] - quick(z)[0] for z in points]) < 0.005


def test_many_predictors_give_the_posterior_of_weighted_least_squares():
    x, y, y_err = rows()
    y_err = np.hypot(0.4, y_err)
    fit = br.Regression(scatter=False).fit(br.Data(x, y, y_err=y_err), seed=1)
    mean, covariance = weighted_least_squares(x, y, y_err)
    assert_moments(draws(fit, "slope"), mean[1:], np.sqrt(np.diag(covariance))[1:])


@pytest.mark.parametrize(
    ("settings", "columns"),
    [({"outliers": True}, {}), ({"tails": "student"}, {}), ({}, {"x_err": 0.1})],
)
def test_other_noise_has_no_such_statistics(settings, columns):
    x, y, y_err = rows(600, 1)
    assert reduced(br.Regression(**settings), br.Data(x, y, y_err=y_err, **columns))[2] is None
