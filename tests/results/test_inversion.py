import numpy as np
import pytest

import bayesreg as br
from tests.simulation import draws, simulate


def test_intervals_on_a_line_cover_the_true_x():
    fit = br.Regression().fit(br.Data(**simulate(1000)), seed=1)
    new = simulate(600, seed=1)
    table = fit.invert(new["y"], y_err=new["y_err"])
    covered = (table["lower"] < new["x"]) & (new["x"] < table["upper"])
    assert abs(covered.mean() - 0.68) < 4 * np.sqrt(0.68 * 0.32 * (1 / 600 + 1 / 1000))
    assert (table["share"] == 1).all()


def test_a_line_is_followed_far_beyond_the_data(plain):
    row = plain.invert(1e5, level=0.9).iloc[0]
    roots = (1e5 - draws(plain, "intercept")) / draws(plain, "slope")
    expected = np.quantile(roots, [0.5, 0.05, 0.95])
    np.testing.assert_allclose(row[["median", "lower", "upper"]].astype(float), expected, rtol=1e-8)
    assert row["extrapolated"]


def test_a_parabola_has_two_solutions_or_none():
    x = np.linspace(-1, 3, 50)
    data = br.Data(x, np.random.default_rng(0).normal(x**2, 0.01), y_err=0.01)
    table = (
        br.Regression(br.Polynomial(2), scatter=False).fit(data, seed=1).invert([4, -1], y_err=0.4)
    )
    assert list(table.index) == [0, 0, 1]
    np.testing.assert_allclose(table["median"], [2, -2, np.nan], atol=0.02)
    np.testing.assert_allclose((table["upper"] - table["lower"])[:2], 2 * 0.4 / 4, rtol=0.05)
    assert table["extrapolated"].tolist() == [False, True, True]
    assert table["share"].tolist() == [1, 1, 0]


def test_several_predictors_are_refused():
    x = np.random.default_rng(0).normal(size=(30, 3))
    with pytest.raises(ValueError, match="one predictor"):
        br.Regression().fit(br.Data(x[:, :2], x[:, 2]), seed=1).invert(0)


def test_a_factor_on_the_errors_applies_to_the_new_measurement_too():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1600)
    y = rng.normal(1 + 2 * x, 0.9)
    regression = br.Regression(scatter=False, error_scale=True)
    table = regression.fit(br.Data(x[600:], y[600:], y_err=0.3), seed=1).invert(y[:600], y_err=0.3)
    covered = (table["lower"] < x[:600]) & (x[:600] < table["upper"])
    assert abs(covered.mean() - 0.68) < 4 * np.sqrt(0.68 * 0.32 * (1 / 600 + 1 / 1000))


def test_a_curve_is_solved_where_x_spans_many_decades():
    def hill(x, top, half):
        return top * x / (half + x)

    x = np.repeat([0, *np.logspace(-10, -4, 7)], 4)
    data = br.Data(x, np.random.default_rng(0).normal(hill(x, 100, 1e-8), 2), y_err=2)
    fit = br.Regression(br.Curve(hill, [100, 1e-8]), scatter=False).fit(data, seed=1)
    y = np.array([20.0, 50, 90])
    roots = draws(fit, "half").reshape(-1, 1) * y / (draws(fit, "top").reshape(-1, 1) - y)
    np.testing.assert_allclose(fit.invert(y)["median"], np.median(roots, axis=0), rtol=1e-3)


def test_the_pivot_of_an_inverse_is_a_probability_for_yes_or_no():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    fit = br.Regression().fit(br.Data(x, rng.logistic(1 + 2 * x) > 0), seed=1)
    for pivot in (None, 0.5, 0.8):
        found = fit.inverse(pivot=pivot).summary().loc["inverse_intercept", "median"]
        assert found == pytest.approx(fit.invert(pivot or 0.5)["median"].item(), abs=1e-6)
    with pytest.raises(ValueError, match="that the mean can take"):
        fit.inverse(pivot=1.5)
