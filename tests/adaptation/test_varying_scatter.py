import numpy as np
import pytest
from scipy.stats import norm

import bayesreg as br
from tests.simulation import sigmas_from

RNG = np.random.default_rng(2)
X, Z = RNG.normal(size=(2, 900))
GROUP, SIZES = np.arange(900) % 3, np.array([0.2, 0.5, 1.0])


def test_a_trend_along_one_of_two_predictors_gives_each_row_its_own_gaussian():
    y = RNG.normal(X + Z, np.hypot(0.5 * np.exp(-0.5 * (Z - np.median(Z))), 0.1))
    data = br.Data({"x": X, "z": Z}, y, y_err=0.1)
    fit = br.Regression(scatter=br.Scatter(trend="z")).fit(data, seed=1)
    assert max(sigmas_from(fit, "scatter_trend", -0.5), sigmas_from(fit, "scatter", 0.5)) < 4
    v = {name: draws[..., 0] for name, draws in fit.draws().items()}
    width = np.hypot(v["scatter"] * np.exp(v["scatter_trend"] * (Z - np.median(Z))), 0.1)
    expected = norm.logpdf(y, v["intercept"] + data.x @ v["slope"], width)
    np.testing.assert_allclose(fit.idata.log_likelihood.y[0, 0], expected)


def test_a_trend_along_true_x():
    y = RNG.normal(2 * X, 0.8 * np.exp(0.4 * X))
    data = br.Data(RNG.normal(X, 0.3), y, x_err=0.3)
    fit = br.Regression(scatter=br.Scatter(trend=True)).fit(data, seed=1)
    assert max(sigmas_from(fit, "scatter_trend", 0.4), sigmas_from(fit, "slope", 2)) < 4
    near, far = fit.predict([-1.0, 1.0], new_object=True)["sd"]
    assert far / near == pytest.approx(np.exp(0.8), rel=0.2)
    widths = fit.invert([-2.0, 2.0]).eval("upper - lower")
    assert widths.iloc[1] > 1.5 * widths.iloc[0]


def test_each_group_has_its_own_scatter_and_keeps_it_when_saved(tmp_path):
    data = br.Data(X, RNG.normal(X, SIZES[GROUP]), group=GROUP)
    fit = br.Regression(scatter=br.Scatter(by_group=True)).fit(data, seed=1)
    draws = fit.draws()
    sizes = draws["scatter"] * np.exp(draws["group_scatter"])
    assert np.all(abs(sizes.mean(axis=1) - SIZES) < 4 * sizes.std(axis=1))
    fit.save(tmp_path / "fit.nc")
    found = br.load(tmp_path / "fit.nc").predict([0.0] * 3, new_object=True, group=[0, 1, 2])
    np.testing.assert_allclose(found["sd"], SIZES, rtol=0.2)
    assert "not used" not in str(fit)


@pytest.mark.parametrize(
    ("scatter", "message"),
    [({"trend": "z"}, r"trend must be among \['x'\]"), ({"by_group": True}, "needs each row's")],
)
def test_what_the_data_lack_is_named(scatter, message):
    with pytest.raises(ValueError, match=message):
        br.Regression(scatter=br.Scatter(**scatter)).fit(br.Data(X, Z))
