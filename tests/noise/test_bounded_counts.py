"""Counts with limits, intervals, selection and Student tails."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats
from statsmodels.discrete.truncated_model import TruncatedLFPoisson

import bayesreg as br
from bayesreg.inference.planning import plan_model
from bayesreg.laws.counts import Binomial, Poisson
from bayesreg.laws.discrete import Counted
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.quadrature import rule
from bayesreg.model.draws import Draws
from bayesreg.noise.families import AMPLE_NODES
from tests.counted import counted
from tests.simulation import assert_moments, draws, sigmas_from


def kept(rows, mask):
    return {name: value[mask] if np.ndim(value) else value for name, value in rows.items()}


def bounded(kind, rows):
    y = rows["y"]
    if kind == "selected":
        return kept(rows, y >= 3) | {"selected_above": 2.5}
    if kind == "window":
        return kept(rows, (y > 0) & (y < 10)) | {"selected_above": 0.5, "selected_below": 9.5}
    if kind == "limits":
        return rows | {"y": y.clip(2.5, 9.5), "upper": y < 3, "lower": y > 9}
    return rows | {"y_between": np.where(((y > 0) & (y < 5))[:, None], [0.5, 4.5], np.nan)}


@pytest.mark.parametrize("sd", [0.0, 0.05, 1.0, 2.5])
@pytest.mark.parametrize("kind", ["counts", "background", "trials"])
def test_a_tail_is_the_integral_far_out_on_both_sides(kind, sd):
    k, offset = map(np.ravel, np.meshgrid([0.0, 1, 4, 19, 150], [-5, -2, 0, 2, 5]))
    ones, background = np.ones(len(k)), 3.0 * (kind == "background")
    counting = Poisson(ones, 3 * ones if background else 0.0)
    counting = Binomial(200 * ones) if kind == "trials" else counting
    near = counting.working(k + 0.5)
    mean, t = near.mean + offset * np.sqrt(near.variance + sd**2), np.linspace(-12, 12, 3001)
    law = Counted(Gaussian(mean, sd**2 * ones), counting, rule(AMPLE_NODES) if sd else None)
    heights = mean + sd * t[:, None]
    oracle = stats.poisson(np.exp(heights) + background)
    oracle = stats.binom(200, special.expit(heights)) if kind == "trials" else oracle
    for side, chance in (1.0, oracle.cdf(k)), (-1.0, oracle.sf(k)):
        expected = np.average(chance, axis=0, weights=stats.norm.pdf(t))
        found = np.exp(law.tail(k + 0.5, side).log())
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-25)


def test_a_tail_that_underflows_still_points_to_the_count():
    heights = np.array([9.0, 10.0])
    law = Counted(Gaussian(heights, 0.0), Poisson(np.ones(2), 0.0), None)
    expected = special.logsumexp(stats.poisson.logpmf(np.arange(3)[:, None], np.exp(heights)), 0)
    np.testing.assert_allclose(law.tail(np.full(2, 2.5), 1.0).log(), expected, atol=1e-3)


def test_a_standardised_residual_counts_its_own_count_by_half():
    rows = counted(200, np.random.default_rng(3), line=(-0.5, 1.0))
    fit = br.Regression(scatter=False).fit(br.Data(**rows), seed=1)
    law = stats.poisson(rows["exposure"] * fit.rows()["fitted"])
    expected = stats.norm.ppf(law.cdf(rows["y"]) - law.pmf(rows["y"]) / 2)
    np.testing.assert_allclose(fit.residuals(standardised=True), expected, rtol=0.1, atol=0.03)


def test_the_chance_of_selection_beside_a_cut_in_x_is_the_sum_over_a_grid():
    rows = counted(120, np.random.default_rng(4), x_err=0.4, scatter=0.3)
    rows = kept(rows, (rows["y"] > 2) & (rows["x"] > -0.3))
    data = br.Data(**rows, selected_above=2.5, x_selected_above=-0.3)
    model = plan_model(br.Regression(components=1, adapt=False), data)
    start, grid = model.plan.starts[0], np.linspace(-7, 7, 701)[:, None]
    pair = {name: np.array([[value, value]]) for name, value in start.items()}
    pair |= {"slope": np.array([[0.8, 1.1]]), "scatter": np.array([[0.4, 0.3]])}
    ((_, term),) = Draws(model, pair).log_terms(only=np.arange(len(data)) == 0)

    def oracle(slope, scatter):
        density = stats.norm.pdf(grid, start["population_mean"], start["population_sd"])
        weights = density * stats.norm.pdf(grid.T)
        law = stats.poisson(
            data.exposure[0] * np.exp(start["intercept"] + slope * grid + scatter * grid.T)
        )
        joint = np.sum(weights * stats.norm.pdf(data.x[0], grid, 0.4) * law.pmf(data.y[0]))
        return np.log(joint / np.sum(weights * stats.norm.sf(-0.3, grid, 0.4) * law.sf(2)))

    expected = oracle(1.1, 0.3) - oracle(0.8, 0.4)
    assert np.diff(term.total[0]).item() == pytest.approx(expected, abs=1e-3)


def test_wide_priors_give_the_zero_truncated_poisson_fit():
    rows = counted(3000, np.random.default_rng(0), line=(-1.0, 1.0))
    rows = kept(rows, rows["y"] > 0)
    design = np.vander(rows["x"], 2, increasing=True)
    oracle = TruncatedLFPoisson(rows["y"], design, offset=np.log(rows["exposure"])).fit(disp=0)
    wide = {name: pm.Normal.dist(0, 100) for name in ("intercept", "slope")}
    fit = br.Regression(scatter=False, priors=wide).fit(br.Data(**rows, selected_above=0.5), seed=1)
    values = np.stack([draws(fit, name) for name in wide], axis=-1)
    assert_moments(values, oracle.params, oracle.bse, slack=3 * oracle.bse / len(design) ** 0.5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "trials"), [("selected", None), ("window", None), ("limits", 20), ("intervals", None)]
)
def test_bounds_leave_no_bias_and_a_whole_fit(kind, trials, tmp_path):
    line = (-1.0 if trials else 0.3, 1.0)
    rows = counted(400, np.random.default_rng(1), trials=trials, x_err=0.3, scatter=0.4, line=line)
    data = br.Data(**bounded(kind, rows))
    fit = br.Regression(components=1).fit(data, seed=1, chains=2, draws=300)
    truth = {"intercept": line[0], "slope": line[1], "scatter": 0.4}
    assert all(sigmas_from(fit, *pair) < 4 for pair in truth.items())
    assert fit.check()["p"].min() > 1e-4
    assert fit.loo().elpd == pytest.approx(fit.waic().elpd, abs=0.5)
    assert np.isfinite(fit.true_values().to_numpy()).all()
    if data.is_selected:
        replicates = fit.idata.posterior_predictive["y"].to_numpy()
        assert np.all((replicates % 1 == 0) & (replicates > data.selected_above))
    assert fit.plot().has_data()
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(br.load(tmp_path / "fit.nc").rows(), fit.rows())


@pytest.mark.slow
def test_student_tails_are_the_integral_over_the_height():
    rng = np.random.default_rng(2)
    x = rng.normal(size=80)
    y = rng.poisson(np.exp(2 + x + 0.3 * rng.standard_t(4, 80)))
    regression = br.Regression(response="counts", tails="student")
    fit = regression.fit(br.Data(x, y), seed=1, chains=2, draws=300)
    at = {name: float(column[0, 0]) for name, column in fit.idata.posterior.items()}
    heights = np.linspace(-30, 12, 20_001)[:, None]
    density = stats.t.pdf(heights, at["nu"], at["intercept"] + at["slope"] * x, at["scatter"])
    expected = np.trapezoid(density * stats.poisson.pmf(y, np.exp(heights)), heights, axis=0)
    np.testing.assert_allclose(fit.idata.log_likelihood["y"][0, 0], np.log(expected), atol=2e-3)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"selected_above": 0}, "selected_above is 0.0 in row 1 .* leaves open"),
        ({"upper": [False, True, False, False]}, "The limit is 2.0 in row 2 .* leaves open"),
        ({"y_between": [[0.5, 3], *[[np.nan] * 2] * 3]}, "y_between is 3.0 in row 1"),
        ({"y": [True] * 4, "selected_above": 0.5, "exposure": None}, "single yes or no"),
    ],
)
def test_a_bound_that_is_unclear_is_refused(keywords, cause):
    with pytest.raises(ValueError, match=cause):
        br.Regression().fit(br.Data(**{"x": range(4), "y": [1, 2, 3, 4], "exposure": 1} | keywords))
