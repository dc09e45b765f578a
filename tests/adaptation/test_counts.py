"""The defaults on counts whose errors in x, or whose exposures, depend on x."""

import numpy as np
import pytest

import bayesreg as br
from tests.simulation import sigmas_from


@pytest.mark.slow
@pytest.mark.parametrize("adapt", [True, False])
def test_exposures_that_follow_true_x(adapt):
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    exposure = 5 * np.exp(rng.normal(-0.8 * x, 0.4))
    counts = rng.poisson(exposure * np.exp(rng.normal(0.5 + x, 0.3)))
    data = br.Data(rng.normal(x, 0.5), counts, x_err=0.5, exposure=exposure)
    fit = br.Regression(adapt=adapt).fit(data, seed=1)
    assert (sigmas_from(fit, "intercept", 0.5) < 3.5) == adapt


@pytest.mark.slow
@pytest.mark.parametrize("adapt", [True, False])
def test_errors_that_are_a_share_of_the_measured_x(adapt):
    rng = np.random.default_rng(1)
    x = rng.uniform(1, 10, 3000)
    counts, x = rng.poisson(np.exp(1 + 0.4 * x)), x * rng.normal(1, 0.15, 3000)
    regression = br.Regression(response="counts", components=3, adapt=adapt)
    fit = regression.fit(br.Data(x, counts, x_err=0.15 * x), seed=1, chains=2, draws=500)
    assert (sigmas_from(fit, "slope", 0.4) < 3.5) == adapt
