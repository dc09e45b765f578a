"""The defaults beside groups, shared errors and counts."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.stats import norm, truncnorm

import bayesreg as br
from bayesreg.inference.planning import plan_model
from bayesreg.model.draws import Draws
from tests import structured
from tests.simulation import sigmas_from
from tests.structured import POOLED, STRUCTURED

# A few words of what the summary must say of each, and the rows that show the textbook's bias.
ADAPTED = {
    "offsets that follow x": ("offsets follow their mean x", 1000),
    "groups of other spreads in x": ("spread of true x differs", 3000),
    "one measured x for each group": ("repeat one measured x", 6000),
    "a share of y for each instrument": ("errors in y follow its measured value", 1500),
    "a normalisation as a share of y": ("shared errors that follow", 500),
    "counts whose exposures follow x": ("true x follows exposure", 10_000),
    "counts with errors of a share of x": ("errors in x follow its measured value", 10_000),
    "doses set by a dial": ("too regular to have been measured", 1000),
    "x that follows the logarithm of an exact one": ("true x bends along z", 2000),
    "a spread of x that grows along an exact one": ("spread of true x changes along z", 2000),
    "a cut in the x of groups": ("edge sharper than its errors", 2000),
}


def adaptations(mean, data):
    return "; ".join(plan_model(br.Regression(mean), data).adaptations)


@pytest.mark.parametrize("name", ADAPTED)
def test_the_plan_says_what_it_found(name):
    settings, data, _ = STRUCTURED[name](np.random.default_rng(0), 1000)
    assert ADAPTED[name][0] in "".join(plan_model(br.Regression(**settings), data).adaptations)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesreg.MisfitWarning")
@pytest.mark.parametrize("adapt", [True, False])
@pytest.mark.parametrize("name", ADAPTED)
def test_the_default_finds_the_truth_and_the_textbook_does_not(name, adapt):
    settings, data, truth = STRUCTURED[name](np.random.default_rng(0), ADAPTED[name][1])
    fit = br.Regression(**settings, adapt=adapt).fit(data, seed=1)
    assert (max(sigmas_from(fit, *pair) for pair in truth.items()) < 3.5) == adapt


@pytest.mark.slow
@pytest.mark.parametrize("slopes", [False, True])
def test_a_new_group_has_the_spread_of_all_offsets_and_not_that_about_their_trend(slopes, tmp_path):
    data = structured.offsets_that_follow_x(np.random.default_rng(0), 500)[1]
    fit = br.Regression(br.Line() + br.Groups(slopes=slopes)).fit(data, seed=1)
    new = fit.predict([0.0], group=["new"])
    assert new["sd"].item() == pytest.approx(np.hypot(1, 0.3), rel=0.3)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(br.load(tmp_path / "fit.nc").predict([0.0], group=["new"]), new)


def test_errors_in_x_alone_are_not_taken_for_offsets_that_follow_x():
    """They flatten the slope within groups more than that between them."""
    sets = (structured.offsets_that_follow_x(np.random.default_rng(k), 500, 0.0) for k in range(20))
    assert sum("offsets follow" in adaptations(POOLED, data) for _, data, _ in sets) <= 2


def test_groups_with_the_same_x_have_no_trend_in_it():
    rng, x, group = np.random.default_rng(0), np.tile(np.arange(12.0), 20), np.arange(240) // 12
    data = br.Data(x, rng.normal(2 * x + rng.normal(size=20)[group]), x_err=0.1, group=group)
    assert "offsets" not in adaptations(POOLED, data)


def test_a_prior_on_their_spread_leaves_offsets_their_trend():
    data = structured.offsets_that_follow_x(np.random.default_rng(0), 1000)[1]
    regression = br.Regression(POOLED, priors={"group_offset_sd": pm.HalfNormal.dist(5)})
    assert "offsets follow" in "".join(plan_model(regression, data).adaptations)


def test_a_repeated_x_warns_where_the_mean_has_no_groups():
    data = structured.one_measured_x_for_each_group(np.random.default_rng(0), 160)[1]
    with pytest.warns(br.ConvergenceWarning, match="Fit one row for each group"):
        br.Regression(components=1).fit(data, seed=1)


def test_the_x_of_groups_gets_the_tests_that_rows_do():
    rng, group = np.random.default_rng(0), np.arange(1200) // 3
    x = rng.lognormal(1, 0.5, 400) * rng.normal(1, 0.15, 400)
    data = br.Data(x[group], rng.normal(2 * x[group]), x_err=0.15 * x[group], group=group)
    assert "applied at its true value" in adaptations(POOLED, data)
    x = abs(rng.normal(size=400))
    data = br.Data(x[group], rng.normal(2 * x[group]), x_err=0.3, group=group)
    assert plan_model(br.Regression(POOLED), data).plan.errors["shared_x"]["edges"]


def test_a_limit_for_each_laboratory_is_not_taken_to_follow_x():
    data = structured.a_limit_for_each_laboratory(np.random.default_rng(3), 1500)[1]
    assert "limits" not in adaptations(POOLED, data)
    assert "limits" in adaptations(br.Line(), data)


def test_rows_that_repeat_one_x_share_it_and_show_no_edge(tmp_path):
    data = structured.one_measured_x_for_each_group(np.random.default_rng(4), 320)[1]
    assert "edge" not in adaptations(br.Line(), data)
    means = (br.Line() + br.Groups(shared_x=name) for name in (None, "x"))
    found, stated = (br.Regression(mean).fit(data, seed=1) for mean in means)
    np.testing.assert_equal(found.draws(), stated.draws())
    assert found.residuals(standardised=True).std() == pytest.approx(1, abs=0.2)
    # At its quoted x, a group is predicted where its rows are, whatever the error in that x.
    found.save(tmp_path / "fit.nc")
    predicted = br.load(tmp_path / "fit.nc").predict(data.x[::8], group=data.group[::8])
    misses = predicted["mean"] - data.y.reshape(-1, 8).mean(axis=1)
    assert np.sqrt(np.mean(misses**2)) < np.hypot(0.6, 0.2) / 8**0.5


@pytest.mark.slow
def test_a_second_repeated_x_warns_and_the_advice_gives_its_slope():
    rng, group = np.random.default_rng(8), np.arange(1200) // 4
    true_x = rng.normal(size=(300, 2))
    x, y = rng.normal(true_x, 0.5), rng.normal(rng.normal(true_x.sum(axis=1), 0.5)[group], 0.5)
    with pytest.warns(br.ConvergenceWarning, match="Fit one row for each group"):
        br.Regression(POOLED).fit(br.Data(x[group], y, x_err=0.5, group=group), seed=1)
    means = br.Data(x, y.reshape(-1, 4).mean(axis=1), x_err=0.5, y_err=0.25)
    slopes = br.Regression().fit(means, seed=1).draws()["slope"]
    assert np.all(abs(slopes.mean(axis=-1) - 1) < 4 * slopes.std(axis=-1))


@pytest.mark.slow
def test_cross_validation_knows_a_groups_true_x():
    data = structured.one_measured_x_for_each_group(np.random.default_rng(5), 320)[1]
    table = br.cross_validate(br.Regression(POOLED), data, folds=8, seed=1, workers=1).table
    loo = br.Regression(POOLED).fit(data, seed=1).loo()
    assert table["log_predictive_density"].item() == pytest.approx(loo.elpd, abs=loo.se)


@pytest.mark.slow
def test_a_spare_component_can_go_beside_groups():
    rng = np.random.default_rng(6)
    group, x = rng.integers(10, size=400), rng.normal(size=400)
    y = rng.normal(1 + 2 * x + rng.normal(0, 0.5, 10)[group], 0.5)
    data = br.Data(rng.normal(x, 0.3), y, x_err=0.3, y_err=0.3, group=group).take(y > 0)
    fit = br.Regression(POOLED).fit(br.Data(**data.keywords() | {"selected_above": 0}), seed=1)
    assert "true x from 1 Gaussian" in str(fit)
    assert sigmas_from(fit, "slope", 2) < 4


@pytest.mark.slow
def test_a_scatter_by_group_converges_beside_offsets():
    rng = np.random.default_rng(7)
    group = rng.integers(4, size=1500)
    x, widths = rng.normal(group, 0.7), np.array([0.3, 0.4, 0.6, 1])
    y = rng.normal(1 + 2 * x, np.hypot(widths[group], 0.3))
    data = br.Data(rng.normal(x, 0.1), y, x_err=0.1, y_err=0.3, group=group)
    draws = br.Regression(POOLED, scatter=br.Scatter(by_group=True)).fit(data, seed=1).draws()
    own = draws["scatter"] * np.exp(draws["group_scatter"])
    assert np.all(abs(own.mean(axis=-1) - widths) < 4 * own.std(axis=-1))


def at_start(model):
    start = model.plan.starts[0]
    shared = model.plan.errors.get("shared_x", {})
    start = {"group_x": shared.get("measured")} | dict(start)
    return Draws(model, {p.name: np.asarray(start[p.name])[None, None] for p in model.priors})


def density_of_x(model):
    return sum(np.sum(term.of_x) for _, term in at_start(model).log_terms())


@pytest.mark.parametrize("highest", [np.inf, 4.0])
def test_a_stated_cut_truncates_the_density_of_the_groups_x(highest):
    data = structured.a_cut_in_the_x_of_groups(np.random.default_rng(0), 200)[1]
    data = br.Data(**data.keywords(), x_selected_above=0, x_selected_below=highest)
    model = plan_model(br.Regression(br.Line() + br.Groups(shared_x="x"), adapt=False), data)
    start = model.plan.starts[0]
    mean, sd = start["group_x_mean"], np.hypot(start["group_x_sd"], 0.5)
    expected = truncnorm.logpdf(data.x[::4], -mean / sd, (highest - mean) / sd, mean, sd).sum()
    assert density_of_x(model) == pytest.approx(expected, abs=1e-5)


def test_a_row_that_lacks_its_groups_x_takes_it_from_the_others():
    whole = structured.one_measured_x_for_each_group(np.random.default_rng(0), 80)[1]
    regression = br.Regression(br.Line() + br.Groups(shared_x="x"))

    def without(count):
        x = np.where(np.arange(80) < count, np.nan, whole.x)
        return br.Data(**whole.keywords() | {"x": x, "x_missing": True})

    model = plan_model(regression, without(3))
    np.testing.assert_allclose(model.data.x, whole.x)
    assert density_of_x(model) == pytest.approx(density_of_x(plan_model(regression, whole)))


@pytest.mark.parametrize("error_scale", [False, True])
def test_each_record_of_a_groups_x_has_its_own_likelihood(error_scale):
    """By group: two sides; a limit; nothing; two measurements; and a measurement beside a limit."""
    x = np.array([0.3, 0.3, -1, -1, np.nan, np.nan, 1.2, 0.8, 2, 1.5])
    low, high = np.full((2, 10), 0.3)
    low[:2], high[:2], high[6], limit = 0.2, 0.5, 0.6, np.isin(range(10), [2, 3])
    errors = {"x_err_low": low, "x_err_high": high, "y_err": 0.2, "x_missing": True}
    errors |= {"x_upper": limit, "x_lower": np.arange(10) == 9}
    data = br.Data(x, np.random.default_rng(0).normal(size=10), group=np.arange(10) // 2, **errors)
    mean = br.Line() + br.Groups(shared_x="x")
    model = plan_model(br.Regression(mean, error_scale=error_scale), data)
    shared, rng = model.plan.errors["shared_x"], np.random.default_rng(1)

    def gap():
        values = {k: v[0, 0] for k, v in at_start(model).variables.items()}
        values |= {"group_x_base": rng.normal(size=5), "group_x_mean": rng.normal()}
        values |= {"group_x_sd": rng.uniform(0.5, 2), "error_scale": rng.uniform(0.5, 2)}
        factor = values["error_scale"] if error_scale else 1
        draws = Draws(model, {k: np.asarray(v)[None, None] for k, v in values.items()})
        (prior,) = (p for p in model.priors if p.name == "group_x_base")
        ours = norm.logpdf(values[prior.name], prior.location_at(values), prior.spread_at(values))
        ours = ours.sum() + sum(np.sum(term.of_x) for _, term in draws.log_terms())

        true = shared["measured"] + shared["errors"] * values["group_x_base"]
        above = np.repeat(true, 2) - x
        split = norm.logpdf(above / (factor * np.where(above > 0, high, low))) - np.log(factor)
        tails = norm.logcdf(np.array([-above[2], above[9]]) / (0.3 * factor))
        of_true = norm.logpdf(true, values["group_x_mean"], values["group_x_sd"])
        return ours - of_true.sum() - split[[0, 6, 7, 8]].sum() - tails.sum()

    assert np.ptp([gap() for _ in range(5)]) < 1e-6


@pytest.mark.slow
def test_the_x_of_groups_may_have_two_sides_and_limits(tmp_path):
    rng, group = np.random.default_rng(0), np.arange(400) // 5
    x = rng.normal(size=80)
    y = rng.normal(rng.normal(1 + 2 * x, 0.3)[group], 0.4)
    measured = x - abs(rng.normal(size=80)) * np.where(rng.random(80) < 0.7, 0.7, -0.3)
    is_limit = (measured < -1)[group]
    sides = {"x_err_low": np.where(is_limit, 0.5, 0.3), "x_err_high": np.where(is_limit, 0.5, 0.7)}
    data = br.Data(measured.clip(-1)[group], y, x_upper=is_limit, group=group, **sides)
    fit = br.Regression(POOLED).fit(data, seed=1)
    assert "repeat one measured x" in "".join(fit.summary().notes)
    truth = {"intercept": 1, "slope": 2, "scatter": 0.4}
    assert max(sigmas_from(fit, *pair) for pair in truth.items()) < 3.5
    assert np.corrcoef(fit.true_values().iloc[:, 0], x[group])[0, 1] > 0.9
    fit.plot()
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(br.load(tmp_path / "fit.nc").score(), fit.score())


def test_a_population_that_bends_and_widens_has_that_density():
    rng = np.random.default_rng(0)
    z = rng.uniform(-2, 2, 600)
    x = rng.normal(z**2, 0.5 * np.exp(0.4 * z))
    data = structured._beside_exact(rng, x, z, 2 * x + np.sin(z))
    mean = br.Spline(5, predictors="z") + br.Line(predictors="x")
    model = plan_model(br.Regression(mean, components=1), data)
    start, constants = model.plan.starts[0], model.constants

    def piecewise(name):
        ramps = [
            np.interp(z, [low, high], [0, 1]) - m for low, high, m in constants[f"{name}_ramps"]
        ]
        return start[name][0] @ ramps

    centre = start["population_mean"] + start["population_trend"] * (z - np.median(z))
    centre = centre[0] + piecewise("population_bend")
    sd = start["population_sd"].item() * np.exp(piecewise("population_widening"))
    assert np.std(centre - z**2) < 0.2
    assert np.std(np.log(sd) - 0.4 * z) < 0.2
    expected = norm.logpdf(data.x[:, 0], centre, np.hypot(sd, 0.4)).sum() + 300 * np.log(2 * np.pi)
    assert density_of_x(model) == pytest.approx(expected)


def test_a_curve_that_is_straight_in_its_first_predictor_needs_no_nodes():
    story = structured.a_spread_of_x_that_grows_along_an_exact_one
    settings, data, _ = story(np.random.default_rng(0), 100)
    assert not any(plan_model(br.Regression(**settings), data).ample_nodes)


def test_a_straight_population_is_seldom_bent():
    def made(rng):
        z = rng.uniform(-2, 2, 300)
        x = rng.normal(z, 0.7)
        return structured._beside_exact(rng, x, z, 2 * x + np.sin(z))

    mean = br.Spline(5, predictors="z") + br.Line(predictors="x")
    assert (
        sum("along z" in adaptations(mean, made(np.random.default_rng(k))) for k in range(30)) <= 6
    )


def test_a_bent_population_is_saved_and_serves_other_rows(tmp_path):
    story = structured.x_that_follows_the_logarithm_of_an_exact_one
    settings, data, _ = story(np.random.default_rng(0), 300)
    fit, other = (
        br.Regression(**settings).fit(data, seed=1),
        story(np.random.default_rng(1), 300)[1],
    )
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    pd.testing.assert_series_equal(loaded.score(other), fit.score(other))
    assert abs(fit.true_values().iloc[:, 0].mean() - data.x[:, 0].mean()) < 0.1


def test_a_calibration_of_counts_is_a_predictor_as_its_refusal_advises():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    counts, shift = rng.poisson(np.exp(4 + 0.5 * x)), np.full(200, 0.1)
    with pytest.raises(ValueError, match=r"slope\[c\]"):
        br.Regression(response="counts").fit(br.Data(x, counts, systematics=shift))
    priors = {"slope[c]": pm.Normal.dist(0, 1)}
    regression = br.Regression(response="counts", scatter=False, priors=priors)
    summary = regression.fit(br.Data({"x": x, "c": shift}, counts), seed=1).summary()
    assert summary.loc["intercept", "sd"] == pytest.approx(0.1, rel=0.1)
