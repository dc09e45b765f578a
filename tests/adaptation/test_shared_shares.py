"""Shared errors that were worked out from the measured y."""

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.inference.planning import plan_model
from tests.simulation import sigmas_from

RNG = np.random.default_rng(0)
X, IS_FIRST = RNG.uniform(1, 10, 400), RNG.random(400) < 0.5
TRUE_Y = 5 + 10 * X
Y = TRUE_Y * RNG.normal(1, 0.04, 400)
NEAR = np.exp(-abs(X - X[:, None]))
SHARES = RNG.uniform(0.03, 0.08, 400)
FORMS = {
    "a normalisation": lambda y: {"y_err": 0.04 * y, "systematics": 0.05 * y},
    "one for each experiment": lambda y: {
        "y_err": 0.04 * TRUE_Y,
        "systematics": {"a": 0.05 * y * IS_FIRST, "b": 0.1 * y * ~IS_FIRST, "zero": 1 + 0 * y},
    },
    "rounded": lambda y: {"y_err": 0.04 * TRUE_Y, "systematics": (0.05 * y).round(2)},
    "a share plus a floor": lambda y: {"y_err": 0.04 * TRUE_Y, "systematics": 0.05 * y + 2},
    "in quadrature": lambda y: {"y_err": 0.04 * TRUE_Y, "systematics": np.hypot(0.05 * y, 2)},
    "another share in each row": lambda y: {"y_err": 0.04 * TRUE_Y, "systematics": SHARES * y},
    "beside a background": lambda y: {"y_err": 0.04 * TRUE_Y, "y_cov": np.outer(y, y) / 400 + 4},
    "a matrix": lambda y: {"y_cov": np.outer(y, y) * (0.05**2 + 0.04**2 * np.eye(400))},
    "a matrix of full rank": lambda y: {
        "y_err": 0.04 * TRUE_Y,
        "y_cov": np.outer(y, y) * 0.05**2 * NEAR,
    },
}


def line(data, **settings):
    return br.Regression(scatter=False, **settings).fit(data, seed=1)


@pytest.mark.parametrize("name", FORMS)
def test_a_share_of_the_measured_y_gives_the_fit_for_a_share_of_the_true_one(name):
    found = line(br.Data(X, Y, **FORMS[name](Y))).summary().loc["slope"]
    right = line(br.Data(X, Y, **FORMS[name](TRUE_Y)), adapt=False).summary().loc["slope"]
    assert found["median"] == pytest.approx(right["median"], abs=0.2 * right["sd"])
    assert found["sd"] == pytest.approx(right["sd"], rel=0.1)


@pytest.mark.filterwarnings("ignore::bayesreg.MisfitWarning")
def test_without_adapting_it_shrinks_the_slope():
    assert sigmas_from(line(br.Data(X, Y, **FORMS["a matrix"](Y)), adapt=False), "slope", 10) > 10


@pytest.mark.parametrize("name", FORMS)
def test_a_share_of_the_true_y_is_left_alone(name):
    data = br.Data(X, Y, **FORMS[name](TRUE_Y))
    assert plan_model(br.Regression(), data).adaptations == []


def test_it_survives_saving_and_scores_other_rows(tmp_path):
    data = br.Data(X, Y, **FORMS["a normalisation"](Y))
    fit = line(data.take(np.arange(300)))
    fit.save(tmp_path / "fit.nc")
    loaded, other = br.load(tmp_path / "fit.nc"), data.take(np.arange(300, 400))
    pd.testing.assert_series_equal(loaded.score(other), fit.score(other))
    np.testing.assert_equal(loaded.data.systematics, fit.data.systematics)
    assert fit.score(other)["chi2"] == pytest.approx(100, abs=4 * 200**0.5)


def test_a_real_shift_of_an_irregular_shape_is_left_alone():
    shape = 10 * np.random.default_rng(1).normal(size=400)
    data = br.Data(X, Y + 1.5 * shape, y_err=0.04 * TRUE_Y, systematics=shape)
    assert plan_model(br.Regression(), data).adaptations == []


def test_under_log_scatter_a_share_widens_the_amplitude_and_nothing_else():
    rng, x = np.random.default_rng(2), np.geomspace(1, 100, 300)
    y = rng.normal(100 * x**-1.2 * 10 ** rng.normal(0, 0.15, 300), 0.05)
    regression = br.Regression(br.PowerLaw(), scatter="log")
    plain, shared = (
        regression.fit(br.Data(x, y, y_err=0.05, systematics=shifts), seed=1).summary()
        for shifts in (None, 0.1 * y)
    )
    np.testing.assert_allclose(shared.loc[plain.index, "median"], plain["median"], rtol=0.03)
    median, sd = plain.loc["amplitude", ["median", "sd"]]
    assert shared.loc["amplitude", "sd"] == pytest.approx(np.hypot(sd, 0.1 * median), rel=0.1)


def test_a_share_of_0_on_the_limits_is_that_of_the_detections():
    y, upper = Y.clip(30), Y < 30
    found, right = (
        line(br.Data(X, y, y_err=0.04 * TRUE_Y, upper=upper, systematics=shifts)).summary()
        for shifts in (0.1 * y * ~upper, 0.1 * TRUE_Y)
    )
    miss = (found["median"] - right["median"]) / right["sd"]
    assert abs(miss["slope"]) < 1
