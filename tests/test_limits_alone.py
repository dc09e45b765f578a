"""Upper and lower limits with no detection are a probit regression with known thresholds."""

import numpy as np
import pytest
import statsmodels.api as sm

import bayesreg as br


def bracketed(count, seed=4, **more):
    rng = np.random.default_rng(seed)
    x, limit = rng.uniform(1, 5, count), rng.uniform(3, 15, count)
    is_below = rng.normal(3 + 2 * x, 1.5) < limit
    return br.Data(x, limit, upper=is_below, lower=~is_below, **more)


@pytest.fixture(scope="module")
def fit():
    return br.Regression().fit(bracketed(1500), seed=1)


def test_they_agree_with_a_probit_regression(fit):
    """P(lower limit) = Φ((intercept + slope x - limit) / scatter)."""
    data, draws = fit.data, fit.draws()
    probit = sm.Probit(data.lower, np.c_[np.ones(len(data)), data.x, -data.y]).fit(disp=False)
    ours = np.array([draws["intercept"], draws["slope"], np.ones(4000)]) / draws["scatter"]
    assert np.all(abs(ours.mean(axis=1) - probit.params) < 0.2 * probit.bse)
    np.testing.assert_allclose(ours.std(axis=1), probit.bse, rtol=0.1)
    assert fit.loo().elpd == pytest.approx(probit.llf - 3, abs=1)


def test_one_threshold_serves_if_the_scatter_is_fixed():
    rng = np.random.default_rng(2)
    x = rng.normal(size=800)
    is_above = rng.normal(0.3 + 0.8 * x) > 0
    data = br.Data(x, np.zeros(800), upper=~is_above, lower=is_above)
    found = br.Regression(priors={"scatter": 1.0}).fit(data, seed=1).summary()
    probit = sm.Probit(is_above, sm.add_constant(x)).fit(disp=False)
    assert np.all(abs(found["mean"][["intercept", "slope"]] - probit.params) < 0.2 * probit.bse)


def test_their_results_and_figures(fit, tmp_path):
    assert fit.residuals().isna().all()
    assert fit.score()["detections"] == 0
    for draw in (fit.plot, fit.plot_residuals, fit.plot_constraints, fit.plot_partial):
        draw()
    fit.save(tmp_path / "fit.nc")
    assert br.load(tmp_path / "fit.nc").predict([2.0]).equals(fit.predict([2.0]))
    table = br.cross_validate(br.Regression(), bracketed(200), 2, seed=1).table
    assert -200 * np.log(2) < table["log_predictive_density"].item() < 0


@pytest.mark.parametrize(
    "settings", [{"scatter": "log"}, {"outliers": True}, {"mean": br.GP()}], ids=str
)
def test_other_models_find_their_starts(settings):
    assert "y" in br.Regression(**settings).model(bracketed(60)).named_vars
