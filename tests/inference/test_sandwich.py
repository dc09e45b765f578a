import numpy as np
import pytest
import statsmodels.api as sm

import bayesreg as br

RNG = np.random.default_rng(3)
X = RNG.normal(size=2000)
Y = RNG.normal(1 + 2 * X, 0.5)
WEIGHTS = np.exp(RNG.normal(0.5 * abs(X), 0.5))


def summary(**columns):
    return br.Regression(adapt=False).fit(br.Data(X, Y, **columns), seed=1).summary()


def test_intervals_are_those_of_the_sandwich_estimator():
    peer = sm.WLS(Y, sm.add_constant(X), WEIGHTS).fit(cov_type="HC3")
    found = summary(weights=WEIGHTS).loc[["intercept", "slope"]]
    assert np.all(abs(found["mean"] - peer.params) < 0.1 * peer.bse)
    np.testing.assert_allclose(found["sd"], peer.bse, rtol=0.08)
    # The weights grow with leverage, so the effective number of rows alone would not do.
    counts = br.Data(X, Y, weights=WEIGHTS).multiplicity
    assert summary(repeats=counts)["sd"]["slope"] < 0.85 * peer.bse[1]


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_their_scale_does_not_matter(scale):
    first, second = summary(weights=WEIGHTS), summary(weights=scale * WEIGHTS)
    assert np.all(abs(first["mean"] - second["mean"]) < 0.1 * first["sd"])
    np.testing.assert_allclose(first["sd"], second["sd"], rtol=0.08)


def test_equal_weights_are_none():
    np.testing.assert_allclose(summary(weights=7.0)["sd"], summary()["sd"], rtol=0.08)
