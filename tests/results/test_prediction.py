import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesreg as br
from tests.simulation import draws, simulate, weighted_least_squares


@pytest.mark.parametrize(("level", "y_err"), [(0.68, None), (0.95, None), (0.68, 30.0)])
def test_predictions_match_the_closed_form(plain, hogg, level, y_err):
    mean, covariance = weighted_least_squares(hogg.x, hogg.y, hogg.y_err)
    design = np.array([[1, 0], [1, 170], [1, 900]])
    sd = np.sqrt(np.diag(design @ covariance @ design.T) + (y_err or 0) ** 2)
    table = plain.predict(design[:, 1], level=level, new_object=bool(y_err), y_err=y_err)
    lower, upper = stats.norm(design @ mean, sd).interval(level)
    # Four errors of a 2.5% quantile from 3,000 effective draws.
    for name, value in {"mean": design @ mean, "sd": sd, "lower": lower, "upper": upper}.items():
        assert np.all(abs(table[name] - value) < 0.2 * sd), name


def test_intervals_for_new_objects_with_noisy_x_cover_them():
    settings = {"population": "two-humped", "x_err": 0.5}
    fit = br.Regression().fit(br.Data(**simulate(2000, **settings)), seed=1)
    new = simulate(2000, seed=1, **settings)
    table = fit.predict(new["x"], new_object=True, x_err=new["x_err"], y_err=new["y_err"])
    covered = (table["lower"] < new["y"]) & (new["y"] < table["upper"])
    assert abs(covered.mean() - 0.68) < 4 * np.sqrt(2 * 0.68 * 0.32 / 2000)
    # Predicting from the relation at the measured x would leave a trend of -0.4.
    assert abs(np.polyfit(new["x"], new["y"] - table["mean"], 1)[0]) < 0.12


def test_predictors_are_matched_by_name():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"])
    fit = br.Regression().fit(br.Data(x, rng.normal(x.a - 3 * x.b, 0.01)), seed=1)
    frame = pd.DataFrame({"name": ["p"], "b": [1.0], "a": [2.0]}, index=["star"])
    for new in (frame, {"b": 1, "a": 2}, frame.iloc[0], [2, 1], [[2, 1]]):
        assert fit.predict(new)["mean"].item() == pytest.approx(-1, abs=0.02)
    assert list(fit.predict(frame).index) == ["star"]
    for new in (frame[["b"]], frame.rename(columns={"a": "c"})[["b", "c"]], [[1, 2, 3]]):
        with pytest.raises(ValueError, match=r"predictors that were fitted, \['a', 'b'\]"):
            fit.predict(new)
    with pytest.raises(ValueError, match=r"fitted, \['a'\]"):
        br.Regression().fit(br.Data(x.a, x.b), seed=1).predict(frame[["b"]])
    with pytest.raises(ValueError, match="in that order"):
        fit.score(br.Data(x[["b", "a"]], x.a))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"level": 95}, "level"), ({"y_err": 1}, "new_object=True"), ({"x": [1, np.nan]}, "row 2")],
)
def test_bad_requests(plain, keywords, message):
    with pytest.raises(ValueError, match=message):
        plain.predict(**{"x": [1, 2]} | keywords)


def test_residuals_and_score(plain, hogg):
    slope, intercept = draws(plain, "slope").ravel(), draws(plain, "intercept").ravel()
    residual = hogg.y - intercept.mean() - slope.mean() * hogg.x
    np.testing.assert_allclose(plain.residuals(), residual)
    np.testing.assert_allclose(plain.residuals(standardised=True), residual / hogg.y_err)
    assert plain.score()["chi2"] == pytest.approx(np.sum((residual / hogg.y_err) ** 2))

    score = plain.score(br.Data([100, 200], [330, 420], y_err=20, upper=[0, 1]))
    density = stats.norm.pdf(330, intercept + 100 * slope, 20).mean()
    below = stats.norm.cdf(420, intercept + 200 * slope, 20).mean()
    assert score["log_predictive_density"] == pytest.approx(np.log(density * below))
    assert score["rmse"] == pytest.approx(abs(330 - intercept.mean() - 100 * slope.mean()))


def test_per_row_results_keep_the_labels_and_limits_have_no_residual():
    table = pd.DataFrame(simulate(30, limits=0.2), index=[f"star {i}" for i in range(30)])
    data = br.read(table, x="x", y="y", y_err="y_err", upper="upper")
    fit = br.Regression(outliers=True).fit(data, seed=1)
    assert fit.residuals().isna().equals(table["upper"].rename("residual"))
    assert fit.outlier_probability().index.equals(table.index)
    assert list(fit.idata.log_likelihood["row"]) == list(table.index)


def test_outlier_probability_needs_outliers(plain):
    with pytest.raises(ValueError, match="outliers=True"):
        plain.outlier_probability()


@pytest.mark.parametrize("group", [None, "2", "unseen"])
def test_an_error_in_x_adds_its_variance_under_groups(grouped, group):
    exact, blurred = (
        grouped.predict([0.5, 3.0], new_object=True, x_err=x_err, group=group)
        for x_err in (None, 0.4)
    )
    slope = grouped.draws()["slope"]
    np.testing.assert_allclose(blurred["mean"], exact["mean"], atol=0.02)
    expected = np.sqrt(exact["sd"] ** 2 + np.mean(slope**2) * 0.4**2)
    np.testing.assert_allclose(blurred["sd"], expected, rtol=0.04)


@pytest.fixture(scope="module")
def grouped():
    rng = np.random.default_rng(5)
    x, group = rng.uniform(0, 4, 80), np.arange(80) % 8
    y = rng.normal(2.5 * x + rng.normal(0, 0.7, 8)[group], 0.4)
    return br.Regression(br.Line() + br.Groups()).fit(br.Data(x, y, group=group), seed=1)


def test_an_exact_process_predicts_objects_with_errors_in_x_as_a_basis_does():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, 60)
    data = br.Data(x, rng.normal(np.sin(2 * x), 0.15), y_err=0.1)
    exact, basis = (br.Regression(br.GP(exact=e)).fit(data, seed=1) for e in (True, False))
    found = [fit.predict([1.6, 2.4], new_object=True, x_err=0.3) for fit in (exact, basis)]
    np.testing.assert_allclose(*(table[["mean", "sd"]] for table in found), atol=0.04)
    new = br.Data([1.6, 2.4], [0.2, -0.8], x_err=0.3, y_err=0.1)
    np.testing.assert_allclose(exact.score(new), basis.score(new), atol=0.1)
