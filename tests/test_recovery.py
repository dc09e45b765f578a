"""Defaults recover simulated truths, whatever the units, the origin and the order of rows."""

import numpy as np
import pytest

import bayesreg as br
from tests.simulation import SCATTER, SLOPE, assert_same_posterior, draws, sigmas_from, simulate

EVERYTHING = simulate(150, x_err=0.4, limits=0.2, outliers=0.1)


@pytest.mark.parametrize("population", ["gaussian", "exponential", "two-humped"])
def test_limits_and_x_errors(population):
    data = br.Data(**simulate(5000, population=population, x_err=0.5, limits=0.3))
    fit = br.Regression().fit(data, seed=1)
    assert sigmas_from(fit, "slope", SLOPE) < 3
    assert sigmas_from(fit, "scatter", SCATTER) < 3


def test_the_same_check_fails_with_one_component_or_flat_true_x():
    data = br.Data(**simulate(5000, population="exponential", x_err=0.5, limits=0.3))
    for wrong in (br.Regression(components=1), br.Regression(true_x="flat")):
        assert sigmas_from(wrong.fit(data, seed=1), "slope", SLOPE) > 3


def test_a_noisy_predictor_that_is_correlated_with_an_exact_one():
    rng = np.random.default_rng(0)
    flag = rng.integers(0, 2, 3000)
    true_x = 1.5 * flag + rng.normal(size=3000)
    y = 2 * true_x - flag + 0.5 * rng.normal(size=3000)
    data = br.Data({"flag": flag, "mass": rng.normal(true_x, 0.5)}, y, x_err={"mass": 0.5})
    fit = br.Regression().fit(data, seed=1)
    assert sigmas_from(fit, "slope[flag]", -1) < 3.5
    assert sigmas_from(fit, "slope[mass]", 2) < 3.5


@pytest.mark.parametrize(
    ("y_unit", "x_unit", "origin", "shuffle"),
    [(1e-44, 1, 0, False), (1e44, 1e-9, 0, False), (1, 1, 2_459_000, False), (1, 1, 0, True)],
)
def test_units_origin_and_order_change_nothing(y_unit, x_unit, origin, shuffle):
    regression = br.Regression(outliers=True)
    first = regression.fit(br.Data(**EVERYTHING), seed=1)
    order = np.random.default_rng(0).permutation(150) if shuffle else np.arange(150)
    units = {"x": x_unit, "x_err": x_unit, "y": y_unit, "y_err": y_unit, "upper": 1}
    changed = {name: value[order] * units[name] for name, value in EVERYTHING.items()}
    second = regression.fit(br.Data(**changed | {"x": changed["x"] + origin}), seed=1)

    assert_same_posterior(draws(first, "slope"), draws(second, "slope") * x_unit / y_unit)
    assert_same_posterior(draws(first, "scatter"), draws(second, "scatter") / y_unit)
    at = np.array([-2.0, 0.0, 3.0])
    expected, actual = first.predict(at), second.predict(at * x_unit + origin) / y_unit
    # With 2,000 effective draws each, a quantile's difference has an error of 0.05 sd.
    assert (actual - expected).abs().div(expected["sd"], axis=0).max().max() < 0.2
    probability = first.outlier_probability().to_numpy()[order]
    np.testing.assert_allclose(second.outlier_probability(), probability, atol=0.03)


@pytest.mark.parametrize("x_err", [0, 0.5])
def test_one_row_at_minus_999_does_not_move_the_slope(x_err):
    rows = simulate(200, x_err=x_err)
    regression = br.Regression(outliers=True)
    clean = regression.fit(br.Data(**{k: v[1:] for k, v in rows.items()}), seed=1).summary()
    rows["x"][0] = -999
    fit = regression.fit(br.Data(**rows), seed=1)
    shift = fit.summary().loc["slope", "median"] - clean.loc["slope", "median"]
    assert abs(shift) < 0.25 * clean.loc["slope", "sd"]
    assert fit.outlier_probability()[0] > 0.999


def test_tiny_x_errors_give_the_fit_with_none():
    rows = simulate(300, population="uniform")
    exact, tiny = (
        br.Regression().fit(br.Data(**rows | {"x_err": x_err}), seed=1) for x_err in (None, 1e-9)
    )
    for name in ("intercept", "slope", "scatter"):
        assert_same_posterior(draws(exact, name), draws(tiny, name))
    assert tiny.idata.posterior.sizes["component"] == 1


@pytest.mark.parametrize("n", [10, 200, 3000])
@pytest.mark.parametrize("x_err", [0, 0.2])
def test_no_real_scatter_fits_with_no_warning(n, x_err):
    for seed in range(3):
        fit = br.Regression().fit(br.Data(**simulate(n, seed=seed, scatter=0, x_err=x_err)), seed=1)
        assert fit.converged
        assert fit.summary().loc["scatter", "lower"] < 0.6 / n**0.2


def test_rows_exactly_on_a_line():
    summary = br.Regression().fit(br.Data(np.arange(8), 3 * np.arange(8) - 1), seed=1).summary()
    np.testing.assert_allclose(summary["median"], [-1, 3, 0], atol=1e-8)


@pytest.mark.parametrize("share", [0.25, 0.4])
def test_a_clump_of_outliers_far_out_in_x(share):
    rows = simulate(100)
    count = int(100 * share)
    rows["x"][:count] += 15
    fit = br.Regression(outliers=True, adapt=False).fit(br.Data(**rows), seed=1)
    assert sigmas_from(fit, "slope", SLOPE) < 3.5
    assert fit.summary().loc["slope", "sd"] < 0.15
    assert fit.outlier_probability()[:count].min() > 0.99
