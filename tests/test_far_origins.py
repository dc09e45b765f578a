"""What is quoted holds where x lies far from 0, as dates and luminosities do."""

import re

import numpy as np
import pytest

import bayesreg as br


@pytest.mark.parametrize("seed", [1, 2])
def test_an_epoch_is_quoted_near_its_start_after_a_search_for_the_period(seed):
    def velocity(t, size, period, epoch, offset):
        return offset + size * np.sin(2 * np.pi * (t - epoch) / period)

    rng = np.random.default_rng(seed)
    t = 2459000 + rng.uniform(0, 300, 60)
    data = br.Data(t, rng.normal(velocity(t, 20, 4.23, 2459100.3, 0), 5), y_err=5)
    curve = br.Curve(velocity, [20, 4, 2459100, 0], bounds={"period": (3, 6)})
    summary = br.Regression(curve).fit(data, seed=1).summary()
    assert summary.loc["epoch", "sd"] < 0.1
    assert abs(summary.loc["epoch", "mean"] - 2459100.3) < 4 * summary.loc["epoch", "sd"]


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_the_printed_formula_gives_the_fitted_curve(degree):
    rng, x = np.random.default_rng(0), np.linspace(1980, 2020, 80)
    y = rng.normal(370 + np.polyval([0.001, 0.014, 1.8, 0][-degree - 1 :], x - 2000), 0.7)
    fit = br.Regression(br.Polynomial(degree)).fit(br.Data(x, y), seed=1)
    formula = fit.latex().split(r"\quad")[0]
    numbers = re.findall(r"\((-?[\d.]+)[^()]*\)(?: \\times 10\^\{(-?\d+)\})?", formula)
    *weights, intercept = (float(f"{value}e{power or 0}") for value, power in numbers)
    printed = np.polynomial.polynomial.polyval(x, [intercept, *weights])
    fitted = fit.predict(x)
    assert (abs(printed - fitted["mean"]) < 2 * fitted["sd"]).all()


def test_a_far_pivot_does_not_make_the_priors_seem_to_matter():
    rng = np.random.default_rng(1)
    x = 10 ** rng.uniform(9, 12, 100)
    y = rng.normal((x / 1e10) ** 0.7 * 10 ** rng.normal(0, 0.3, 100), 0.3)
    fit = br.Regression(br.PowerLaw(), scatter="log").fit(br.Data(x, y, y_err=0.3), seed=1)
    assert fit.check().loc["priors", "passed"]
