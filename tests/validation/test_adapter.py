import pickle

import numpy as np
import pymc as pm
import pytest
import sklearn
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesreg as br
from bayesreg import classical
from bayesreg.classical import LeastSquares

RNG = np.random.default_rng(3)
X, Y_ERR, COUNTS = RNG.uniform(1, 5, (40, 1)), RNG.uniform(0.2, 1, 40), RNG.integers(4, size=40)
Y = RNG.normal(2 + 1.5 * X[:, 0], Y_ERR)
NEW = np.array([[1.5], [4.2]])


def saturating(x, top, knee):
    return top * np.tanh(x / knee)


MEANS = [
    br.Polynomial(2),
    br.Polynomial(3, shrinkage=br.Ridge(0.1)),
    br.Polynomial(3, shrinkage=br.Lasso(0.1)),
    br.Spline(4),
    br.RadialBasis(4),
    br.Fourier(2, period=9.0),
    br.Features(np.sqrt),
    br.PowerLaw(),
    br.Curve(saturating, start=[10, 3]),
]
ESTIMATORS = [getattr(classical, name)() for name in classical.__all__ if name != "Estimate"]


@pytest.mark.parametrize(
    "estimator", [*ESTIMATORS, *map(LeastSquares, MEANS)], ids=lambda each: type(each).__name__
)
def test_every_estimate_pickles(estimator):
    regressor = br.Regressor(estimator).fit(X, Y, y_err=Y_ERR)
    before, after = regressor.result_, pickle.loads(pickle.dumps(regressor)).result_
    np.testing.assert_array_equal(after.predict(NEW), before.predict(NEW))
    if before.leverage:
        np.testing.assert_array_equal(after.leverage(), before.leverage())


@pytest.mark.parametrize("priors", [{}, {"slope": pm.Normal.dist(1, 2)}], ids=["default", "given"])
def test_a_bayesian_regressor_takes_weights_and_pickles(priors):
    regression = br.Regression(priors=priors)
    regressor = br.Regressor(regression).fit(X, Y, sample_weight=COUNTS, y_err=Y_ERR)
    direct = regression.fit(br.Data(X, Y, y_err=Y_ERR, repeats=COUNTS), seed=0)
    regressor.result_.summary()
    copy = pickle.loads(pickle.dumps(regressor))
    np.testing.assert_array_equal(copy.predict(NEW), direct.predict(NEW)["mean"])


@pytest.mark.parametrize("errors", [{}, {"y_err": Y_ERR, "x_err": Y_ERR[::-1] / 3}], ids=len)
@pytest.mark.parametrize(
    "estimator",
    [
        LeastSquares(br.Polynomial(2)),
        LeastSquares(br.PowerLaw()),
        classical.YOnX(),
        classical.XOnY(),
        classical.NadarayaWatson(0.5),
        classical.KernelRidge(1.0, 0.3),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_whole_weight_repeats_its_row(estimator, errors):
    rows = np.repeat(np.arange(40), COUNTS)
    weighted = br.Regressor(estimator).fit(X, Y, sample_weight=COUNTS, **errors)
    repeated = estimator.fit(br.Data(X, Y, **errors).take(rows))
    np.testing.assert_allclose(weighted.predict(NEW), repeated.predict(NEW)["mean"], rtol=1e-6)


def test_york_weighs_both_errors_and_still_needs_them():
    errors = {"y_err": Y_ERR, "x_err": Y_ERR[::-1] / 3, "xy_corr": 0.3}
    york, rows = classical.York(), np.repeat(np.arange(40), COUNTS)
    weighted = br.Regressor(york).fit(X, Y, sample_weight=COUNTS, **errors).result_
    np.testing.assert_allclose(
        weighted.summary(), york.fit(br.Data(X, Y, **errors).take(rows)).summary()
    )
    with pytest.raises(ValueError, match="York needs an error"):
        br.Regressor(york).fit(X, Y, sample_weight=COUNTS)


def test_weights_without_error_bars_are_relative():
    weights = 100 / Y_ERR
    ours = br.Regressor(LeastSquares()).fit(X, Y, sample_weight=weights).result_
    theirs = sm.WLS(Y, sm.add_constant(X), weights).fit()
    np.testing.assert_allclose(ours.summary(), np.c_[theirs.params, theirs.bse])
    ridge = br.Regressor(LeastSquares(br.Line(shrinkage=br.Ridge(500.0)))).fit(X, Y, weights)
    np.testing.assert_allclose(ridge.predict(NEW), Ridge(500.0).fit(X, Y, weights).predict(NEW))


@pytest.mark.parametrize("name", ["Huber", "SigmaClip", "LeastTrimmedSquares", "TheilSen"])
def test_robust_estimators_take_only_a_mask(name):
    regressor, kept = br.Regressor(getattr(classical, name)()), COUNTS > 0
    with pytest.raises(ValueError, match="only weights of 0 and 1"):
        regressor.fit(X, Y, sample_weight=COUNTS)
    masked = regressor.fit(X, Y, sample_weight=1.0 * kept).predict(NEW)
    np.testing.assert_allclose(masked, regressor.fit(X[kept], Y[kept]).predict(NEW))


def test_errors_and_weights_are_routed():
    with sklearn.config_context(enable_metadata_routing=True):
        oracle = LinearRegression().set_fit_request(sample_weight=True)
        oracle.set_score_request(sample_weight=False)
        expected = cross_val_score(oracle, X, Y, params={"sample_weight": COUNTS / Y_ERR**2})

        regressor = br.Regressor(LeastSquares(br.Polynomial(1)))
        regressor.set_fit_request(sample_weight=True, y_err=True)
        regressor.set_score_request(sample_weight=False)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), regressor)
        routed = {"y_err": Y_ERR, "sample_weight": COUNTS}
        np.testing.assert_allclose(cross_val_score(pipeline, X, Y, params=routed), expected)
        search = GridSearchCV(pipeline, {"regressor__estimator__mean__degree": [0, 1]})
        assert search.fit(X, Y, **routed).best_score_ == pytest.approx(expected.mean())

        unasked = cross_val_score(br.Regressor(LeastSquares()), X, Y, params={"y_err": Y_ERR})
        expected = cross_val_score(oracle, X, Y, params={"sample_weight": Y_ERR**-2})
        np.testing.assert_allclose(unasked, expected)
