"""Awkward data on which adapting must do no harm."""

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.adaptation.edges import find_cuts
from bayesreg.inference.planning import plan_model
from tests.simulation import sigmas_from

N = 300


def fit(data, **settings):
    return br.Regression(**settings).fit(data, seed=1, draws=500, chains=2)


def fractional(rng, share=0.1, shift=0):
    x = rng.uniform(1, 10, N) + shift
    return x, (5 + 3 * x) * rng.normal(1, share, N)


@pytest.mark.filterwarnings("ignore::bayesreg.MisfitWarning")
def test_a_stray_row_keeps_its_own_large_error():
    x, y = fractional(np.random.default_rng(0))
    y[:3] = 300, 3000, 3100
    found = fit(br.Data(x, y, y_err=0.1 * y))
    assert sigmas_from(found, "slope", 3) < 4
    assert found.summary()["median"]["scatter"] < 1


@pytest.mark.parametrize("seed", range(3))
def test_a_few_rows_with_large_errors_on_one_side_set_no_rule(seed):
    rng = np.random.default_rng(seed)
    x, errors = rng.uniform(1, 10, N), rng.uniform(0.25, 0.35, N)
    y = rng.normal(1 + 2 * x, np.hypot(0.4, errors))
    errors[:15] = 10
    y[:15] += 10 * abs(rng.normal(size=15))
    assert sigmas_from(fit(br.Data(x, y, y_err=errors)), "scatter", 0.4) < 4


@pytest.mark.parametrize(("share", "shift"), [(0.3, 0), (0.1, 40)])
def test_other_rows_are_scored_with_errors_of_their_own_size(share, shift):
    rng = np.random.default_rng(0)
    (x, y), (new_x, new_y) = fractional(rng), fractional(rng, share, shift)
    score = fit(br.Data(x, y, y_err=0.1 * y)).score(br.Data(new_x, new_y, y_err=share * abs(new_y)))
    assert score["chi2"] / N == pytest.approx(1, abs=0.4)


def test_a_trend_in_the_scatter_does_not_run_away_along_a_skewed_predictor():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1.5, N)
    found = fit(br.Data(x, rng.normal(1 + 2 * x, x**0.5)))
    assert "scatter_trend" in found.draws()
    assert found.predict([x.max()], new_object=True)["sd"].item() < 3 * x.max() ** 0.5


def test_a_floor_in_x_is_no_cut():
    rng = np.random.default_rng(0)
    x = rng.exponential(1, N)
    data = br.Data(rng.normal(x, 0.5).clip(0), rng.normal(1 + 2 * x, 0.3), x_err=0.5, y_err=0.3)
    assert "edge" not in str(fit(data))


def test_logarithms_keep_the_density_across_the_line():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, N)
    y = 2 * x**1.5 * rng.normal(1, 0.15, N)
    table = pd.DataFrame({"x": x, "y": y, "e": 0.15 * y})
    data = br.read(table, x="x", y="y", y_err="e", log10=["x", "y"])
    assert fit(data, true_x="perpendicular").summary()["median"]["scatter"] < 0.04


def test_a_steep_spectrum_does_not_show_the_errors_of_its_limits():
    x = np.geomspace(0.1, 100, 30)
    errors = np.where(x > 40, np.nan, 0.05 * x**-2.0)
    y = np.where(x > 40, 0.3, 1) * x**-2.5
    assert not plan_model(
        br.Regression(br.PowerLaw()), br.Data(x, y, y_err=errors, upper=x > 40)
    ).data.y_err[-1]


@pytest.mark.parametrize("decades", [0.5, 2, 6])
def test_unequal_errors_show_no_gradual_edge(decades):
    for rng in np.random.default_rng(0).spawn(20):
        errors = 10 ** rng.uniform(0.5 - decades, 0.5, N)
        data = br.Data(rng.normal(rng.uniform(-2, 2, N), errors), rng.normal(size=N), x_err=errors)
        assert not any("width" in name for name in find_cuts(data))


def test_errors_that_swamp_the_population_show_no_edge():
    for rng in np.random.default_rng(0).spawn(50):
        data = br.Data(rng.normal(0, 1.1, 60), rng.normal(size=60), x_err=1.0)
        assert not find_cuts(data)


def test_errors_that_swamp_the_population_show_no_trend_in_the_scatter():
    for rng in np.random.default_rng(0).spawn(10):
        x, errors = rng.exponential(1, N), rng.uniform(1, 2, N)
        data = br.Data(rng.normal(x, errors), rng.normal(2 * x, 0.5), x_err=errors, y_err=0.2)
        assert "scatter_trend" not in br.Regression(components=1).model(data).named_vars
