"""Data on which a sampler can settle in the wrong place and still pass its diagnostics."""

import numpy as np
import pytest
from scipy import stats

import bayesreg as br
from tests.simulation import draws, mcse

ROBUST = br.Regression(outliers=True)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("clump", [30, 34])
def test_a_tight_clump_of_half_the_rows_does_not_hold_the_line(seed, clump):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=60)
    y = rng.normal(2 * x, 0.4)
    x[:clump], y[:clump] = rng.normal(3, 0.3, clump), rng.normal(-2, 0.1, clump)
    summary = ROBUST.fit(br.Data(x, y, y_err=0.05), seed=1).summary()
    assert summary.loc["slope", "median"] == pytest.approx(2, abs=0.4)


def test_a_nearly_vertical_line_keeps_both_signs():
    x, y = np.random.default_rng(3).normal(size=(2, 100)) * [[1], [3]]
    x = x - np.polyval(np.polyfit(y, x, 1), y) + 0.01 * y
    data = br.Data(x, y, x_err=0.1, y_err=0.1)
    regression = br.Regression(true_x="perpendicular", priors={"intercept": 0})
    fit = regression.fit(data, seed=1)
    priors = {prior.name: prior.numbers for prior in fit._posterior.model.priors}

    # A grid in ln |slope| and in ln of the scatter across the line.
    size = np.exp(np.linspace(-1, 9, 400))[:, None, None]
    across = np.exp(np.linspace(-1, 1, 100))[:, None]
    mass = []
    for slope in (size, -size):
        length = np.hypot(1, slope)
        log = stats.norm.logpdf((y - slope * x) / length, 0, np.hypot(across, 0.1)).sum(-1)[
            ..., None
        ]
        log += stats.t.logpdf(slope, 3, 0, priors["slope"]["sigma"]) + np.log(size)
        log += stats.t.logpdf(across * length, 3, 0, priors["scatter"]["sigma"]) + np.log(
            across * length
        )
        mass.append(np.exp(log + 150).sum())
    expected = mass[0] / sum(mass)
    assert 0.1 < expected < 0.95
    positive = (draws(fit, "slope") > 0).astype(float)
    # The bridges that weigh the two signs add an error of about 0.005.
    assert abs(positive.mean() - expected) < 4 * np.hypot(mcse(positive), 0.005)


@pytest.mark.parametrize("seed", range(3))
def test_rounded_y_does_not_collapse_the_mixture(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=100)
    y = rng.normal(0.7 * x, 0.5).round()
    shifts = []
    for each in (y, y + rng.uniform(-0.5, 0.5, 100)):  # With ties, and with them broken.
        robust, plain = (model.fit(br.Data(x, each), seed=1) for model in (ROBUST, br.Regression()))
        assert robust.outlier_probability().gt(0.5).sum() <= 3
        shifts.append(draws(robust, "slope").mean() - draws(plain, "slope").mean())
    assert abs(shifts[0] - shifts[1]) < draws(plain, "slope").std()


@pytest.mark.parametrize("count", [1, 8])
def test_placeholders_in_y_are_outliers(count):
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    y = rng.normal(1 + 2 * x, 0.5)
    y[4 : 4 + count] = -999
    fit = ROBUST.fit(br.Data(x, y), seed=1)
    assert list(np.flatnonzero(fit.outlier_probability() > 0.5)) == list(range(4, 4 + count))
