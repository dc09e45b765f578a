"""Counts and yes/no responses."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.api as sm
from scipy import integrate, special, stats

import bayesreg as br
from bayesreg.laws.bernoulli import Bernoulli
from bayesreg.laws.counts import Binomial, Poisson
from bayesreg.laws.discrete import Counted
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.quadrature import rule
from bayesreg.noise.families import AMPLE_NODES
from tests.counted import counted
from tests.simulation import assert_moments, draws, sigmas_from

WIDE = {"intercept": pm.Normal.dist(0, 100), "slope": pm.Normal.dist(0, 100)}


def mass(rows, i, height):
    if "trials" in rows:
        return stats.binom.pmf(rows["y"][i], rows["trials"][i], special.expit(height))
    mean = rows["exposure"][i] * np.exp(height) + rows.get("background", 0)
    return stats.poisson.pmf(rows["y"][i], mean)


def log_integral(rows, i, mean, sd):
    t = np.linspace(-12, 12, 48_001)
    return np.log(integrate.simpson(stats.norm.pdf(t) * mass(rows, i, mean + sd * t), x=t))


@pytest.mark.parametrize("sd", [0.01, 0.3, 1.0, 2.5])
@pytest.mark.parametrize("kind", ["counts", "background", "one trial", "many trials"])
def test_the_sum_over_the_height_is_the_integral(kind, sd):
    rng = np.random.default_rng(0)
    mean = rng.uniform(-3, 6 if kind in ("counts", "background") else 3, 60)
    height = rng.normal(mean, 1.5 * sd).clip(max=11)
    if "trial" in kind:
        trials = np.full(60, 1 if kind == "one trial" else 200)
        rows = {"y": rng.binomial(trials, special.expit(height)), "trials": trials}
        counting = Binomial(1.0 * trials)
    else:
        background = 3.0 * (kind == "background")
        rows = {"y": rng.poisson(np.exp(height) + background), "exposure": np.ones(60)}
        rows["background"] = background
        counting = Poisson(np.ones(60), np.full(60, 3.0) if background else 0.0)
    law = Counted(Gaussian(mean, sd**2 + 0 * mean), counting, rule(AMPLE_NODES))
    expected = [log_integral(rows, i, mean[i], sd) for i in range(60)]
    np.testing.assert_allclose(law.density(1.0 * rows["y"]).log(), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("sd", [0.3, 1.0, 2.5])
@pytest.mark.parametrize("rows", [{}, {"background": 2.0}, {"trials": np.full(6, 3)}], ids=str)
def test_the_sum_is_right_far_from_where_the_count_puts_the_height(rows, sd):
    y, mean = np.array([0, 0, 1, 1, 3, 3]), np.array([-40.0, -15, -40, -15, -40, -15])
    ones, rows = np.ones(6), rows | {"y": y, "exposure": np.ones(6)}
    background = rows["background"] * ones if "background" in rows else 0.0
    counting = Binomial(3 * ones) if "trials" in rows else Poisson(ones, background)
    law = Counted(Gaussian(mean, sd**2 * ones), counting, rule(AMPLE_NODES))
    expected = [log_integral(rows, i, mean[i], sd) for i in range(6)]
    np.testing.assert_allclose(law.density(1.0 * y).log(), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("sd", [0.0, 0.3, 3.0, 30.0])
@pytest.mark.parametrize(("nodes", "tolerance"), [(3, 1e-3), (15, 1e-6)])
def test_a_single_trial_is_the_integral_at_any_spread(nodes, tolerance, sd):
    mean, t = np.array([-300, -50, -12, -4, -0.1, 0, 0.5, 5, 30]), np.linspace(-40, 40, 80_001)
    counting = Bernoulli(np.ones(len(mean)))
    law = counting.law(Gaussian(mean, sd**2 + 0 * mean), counting.nodes(rule(nodes)))
    for y, side in (1.0, -1.0), (0.0, 1.0):
        terms = special.log_expit(-side * (mean[:, None] + sd * t)) - t**2 / 2
        expected = special.logsumexp(terms, axis=1) - special.logsumexp(-(t**2) / 2)
        for found in law.density(y + 0 * mean), law.tail(0.5 + 0 * mean, side):
            np.testing.assert_allclose(found.log(), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("slope", [1.0, 15.0])
def test_the_default_prior_of_single_trials_leaves_gentle_and_steep_slopes_to_the_data(slope):
    rows = counted(400, np.random.default_rng(0), trials=1, line=(0.5, slope))
    oracle = sm.Logit(rows["y"], sm.add_constant(rows["x"])).fit(disp=False)
    fit = br.Regression().fit(br.Data(**rows), seed=1)
    width = float(fit.summary().loc["slope", "prior"].split("sigma=")[1].rstrip(")"))
    assert width * rows["x"].std() == pytest.approx(5, rel=0.2)
    found = draws(fit, "slope")
    assert abs(np.median(found) - oracle.params[1]) < 0.5 * oracle.bse[1]


def test_parameters_on_the_scale_of_a_link_do_not_have_the_unit_of_y():
    data = br.Data(**counted(30, np.random.default_rng(0)), units={"x": "keV", "y": "photon"})
    assert "photon" not in "".join(br.Regression().fit(data, seed=1).summary()["unit"])


@pytest.mark.parametrize("mean", [-20.0, -3.0, 1.0])
def test_tails_allow_for_a_background_under_a_wide_scatter(mean):
    k, t, ones = np.arange(7.0), np.linspace(-8, 8, 4001)[:, None], np.ones(7)
    law = Counted(Gaussian(mean * ones, 9 * ones), Poisson(ones, 2 * ones), rule(AMPLE_NODES))
    below = np.average(stats.poisson.cdf(k, 2 + np.exp(mean + 3 * t)), 0, stats.norm.pdf(t[:, 0]))
    for side, expected in (1.0, below), (-1.0, 1 - below):
        np.testing.assert_allclose(np.exp(law.tail(k + 0.5, side).log()), expected, atol=0.01)


@pytest.mark.parametrize(
    "options", [{}, {"background": 2.0}, {"trials": 1}, {"trials": 12}], ids=str
)
def test_pointwise_values_are_the_integral_over_true_x_and_the_scatter(options):
    rows = counted(80, np.random.default_rng(1), x_err=0.5, scatter=0.4, **options)
    fit = br.Regression(components=1).fit(br.Data(**rows), seed=1)
    posterior = fit.idata.posterior
    found = fit.idata.log_likelihood["y"].to_numpy()
    for draw in (0, 500):
        at = {name: np.ravel(posterior[name][0, draw])[0] for name in posterior.data_vars}
        trust = at["population_sd"] ** 2 / (at["population_sd"] ** 2 + 0.25)
        true_x = at["population_mean"] + trust * (rows["x"] - at["population_mean"])
        sd = np.sqrt(at["slope"] ** 2 * trust * 0.25 + at.get("scatter", 0) ** 2)
        mean = at["intercept"] + at["slope"] * true_x
        expected = [log_integral(rows, i, mean[i], sd) for i in range(80)]
        np.testing.assert_allclose(found[0, draw], expected, atol=1e-6, rtol=0)
    assert ("scatter" in at) == (options.get("trials") != 1)


@pytest.mark.parametrize("trials", [None, 1, 7])
def test_wide_priors_give_the_generalised_linear_model(trials):
    rows = counted(3000, np.random.default_rng(2), trials=trials)
    design = sm.add_constant(rows["x"])
    if trials:
        y = np.column_stack([rows["y"], trials - rows["y"]])
        oracle = sm.GLM(y, design, sm.families.Binomial()).fit()
    else:
        oracle = sm.GLM(rows["y"], design, sm.families.Poisson(), exposure=rows["exposure"]).fit()
    fit = br.Regression(scatter=False, priors=WIDE).fit(br.Data(**rows), seed=1)
    values = np.stack([draws(fit, "intercept"), draws(fit, "slope")], axis=-1)
    # A posterior's mean is off its maximum by about its width over the root of the rows.
    assert_moments(values, oracle.params, oracle.bse, slack=3 * oracle.bse / 3000**0.5)
    assert fit.pointwise(fit.data)[1].sum() == pytest.approx(oracle.llf, abs=0.2)


@pytest.mark.parametrize("trials", [None, 1, 10])
def test_errors_in_x_do_not_flatten_the_slope(trials):
    scatter = 0.3 * (trials != 1)
    rows = counted(8000, np.random.default_rng(3), trials=trials, x_err=0.5, scatter=scatter)
    fit = br.Regression().fit(br.Data(**rows), seed=1)
    assert all(sigmas_from(fit, *truth) < 4 for truth in (("intercept", 0.5), ("slope", 1)))
    assert sigmas_from(fit, "slope", 0.8) > 4


@pytest.mark.slow
def test_a_skewed_population_does_not_flatten_a_logistic_slope():
    """One Gaussian for true x makes it 15% too shallow, which is over 1σ at 1,000 rows."""
    rng = np.random.default_rng(3)
    data = br.Data(**counted(rng.exponential(size=1000) - 1, rng, trials=1, x_err=0.5))
    default, one, three = (
        draws(br.Regression(components=size).fit(data, seed=1), "slope") for size in (None, 1, 3)
    )
    assert abs(default.mean() - three.mean()) < 0.4 * three.std() < three.mean() - one.mean()


def test_a_spectrum_of_low_counts_has_its_index():
    """Root-N errors steepen it by a third."""
    rng, energy = np.random.default_rng(4), np.geomspace(1, 30, 400)
    counts = rng.poisson(20 * energy**-1.8 + 0.2)
    data = br.Data(energy, counts, background=0.2)
    fit = br.Regression(br.PowerLaw(pivot=1), scatter=False).fit(data, seed=1)
    assert sigmas_from(fit, "index", -1.8) < 4
    assert sigmas_from(fit, "amplitude", 20) < 4
    assert fit.summary().loc["index", "sd"] < 0.08
    np.testing.assert_allclose(fit.predict([1.0])["median"], 20, rtol=0.2)


def test_a_curve_is_the_probability_itself():
    rng, dose = np.random.default_rng(5), np.geomspace(0.1, 100, 30)
    curve = br.Curve(lambda dose, top=0.8, half=2.0: top * dose / (dose + half))
    data = br.Data(dose, rng.binomial(40, 0.7 * dose / (dose + 3)), trials=40)
    fit = br.Regression(curve, scatter=False).fit(data, seed=1)
    assert sigmas_from(fit, "top", 0.7) < 4
    assert sigmas_from(fit, "half", 3) < 4


def test_a_boolean_y_is_binary(tmp_path):
    rows = counted(200, np.random.default_rng(6), trials=1, line=(0, 3))
    table = pd.DataFrame({"x": rows["x"], "active": rows["y"] == 1})
    table.to_csv(tmp_path / "t.csv", index=False)
    read = br.read(tmp_path / "t.csv", x="x", y="active")
    words = br.read(table.assign(active=np.where(table.active, "Yes", "no")), x="x", y="active")
    for data in (br.Data(table.x, table.active), words, read.take(np.arange(150))):
        fit = br.Regression().fit(data, seed=1)
        assert list(fit.summary().index) == ["intercept", "slope"]
        assert fit.predict([-9, 9])["mean"].tolist() == pytest.approx([0, 1], abs=1e-3)


def test_perfect_separation_has_a_finite_answer():
    x = np.linspace(-1, 1, 20)
    with pytest.warns(br.ConvergenceWarning, match="default priors set .*slope"):
        fit = br.Regression().fit(br.Data(x, x > 0), seed=1)
    assert np.mean(draws(fit, "slope") > 0) > 0.999


@pytest.mark.filterwarnings("error")
def test_an_undetected_source_gets_a_warning_and_then_a_bound():
    rng = np.random.default_rng(0)
    data = br.Data(rng.normal(size=200), y := rng.poisson(2, 200), background=2)
    with pytest.warns(br.ConvergenceWarning, match="default priors set intercept"):
        br.Regression(scatter=False).fit(data, seed=1)
    priors = {"intercept": pm.Normal.dist(-3, 2), "slope": 0}
    fit = br.Regression(scatter=False, priors=priors).fit(data, seed=1)
    grid = np.linspace(-15, 2, 2000)
    log_density = stats.poisson.logpmf(y[:, None], 2 + np.exp(grid)).sum(axis=0)
    weights = special.softmax(log_density + stats.norm.logpdf(grid, -3, 2))
    mean = weights @ grid
    assert_moments(draws(fit, "intercept"), mean, np.sqrt(weights @ (grid - mean) ** 2))


def test_outliers_among_counts_are_found():
    rng = np.random.default_rng(7)
    rows = counted(200, rng, line=(2.5, 0.5), scatter=0.1)
    rows["y"][:8] = rng.poisson(rows["exposure"][:8] * rng.uniform(300, 2000, 8))
    fit = br.Regression(outliers=True).fit(br.Data(**rows), seed=1)
    assert np.flatnonzero(fit.outlier_probability() > 0.9).tolist() == list(range(8))
    assert sigmas_from(fit, "scatter", 0.1) < 4


@pytest.mark.parametrize("trials", [None, 1])
def test_groups_act_on_the_scale_of_the_link(trials):
    rng, group = np.random.default_rng(8), np.arange(900) % 30
    rows = counted(900, rng, trials=trials, line=(rng.normal(0.5, 0.8, 30)[group], 1.0))
    regression = br.Regression(br.Line() + br.Groups(), scatter=False)
    fit = regression.fit(br.Data(**rows, group=group), seed=1)
    assert sigmas_from(fit, "slope", 1) < 4
    assert sigmas_from(fit, "group_offset_sd", 0.8) < 4


@pytest.mark.slow
def test_limits_in_x_count():
    rows = counted(1500, np.random.default_rng(9), x_err=0.3, scatter=0.2)
    rows |= {"x": np.maximum(rows["x"], -0.3), "x_upper": rows["x"] < -0.3}
    fit = br.Regression().fit(br.Data(**rows), seed=1)
    assert all(sigmas_from(fit, *truth) < 4 for truth in (("slope", 1), ("scatter", 0.2)))


def test_overdispersion_with_no_scatter_warns():
    rows = counted(300, np.random.default_rng(10), scatter=0.8, line=(2, 1))
    with pytest.warns(br.MisfitWarning, match="scatter"):
        br.Regression(scatter=False).fit(br.Data(**rows), seed=1)


@pytest.mark.parametrize("trials", [None, 1, 9])
def test_every_result_is_there_and_survives_saving(trials, tmp_path):
    rows = counted(120, np.random.default_rng(11), trials=trials, x_err=0.3, scatter=0.3)
    fit = br.Regression().fit(data := br.Data(**rows), seed=1, draws=300)
    assert fit.check()["p"].min() > 1e-4
    assert fit.loo().elpd == pytest.approx(fit.waic().elpd, abs=0.5)
    replicates = fit.idata.posterior_predictive["y"].to_numpy()
    assert np.all(replicates == replicates.round())
    totals = replicates.sum(axis=-1)
    assert abs(totals.mean() - rows["y"].sum()) < totals.std()
    assert np.isfinite(fit.true_values().to_numpy()).all()
    assert ("logit" if trials else r"\ln") in fit.latex()
    assert ("binomial" if trials else "Poisson") in fit.methods()
    assert fit.plot(residuals=True).has_data()
    assert all(figure.axes for figure in (fit.plot_check(), fit.plot_residuals()))
    assert br.plot_prior(br.Regression(), data).has_data()
    assert np.isfinite(fit.evidence().log_evidence)
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.predict([0, 1]), fit.predict([0, 1]))
    np.testing.assert_equal(loaded.pointwise(loaded.data), fit.pointwise(data))


def test_the_pymc_model_has_the_same_likelihood_and_draws_counts():
    rows = counted(30, np.random.default_rng(12))
    model = br.Regression(scatter=False).model(br.Data(**rows))
    prior = pm.sample_prior_predictive(5, model=model, random_seed=1)
    assert np.all(prior.prior_predictive["y"] % 1 == 0)
    found = pm.compute_log_likelihood(
        {"posterior": prior.prior.to_dataset()},
        model=model,
        extend_inferencedata=False,
        progressbar=False,
    )
    a, b = (prior.prior[name].to_numpy()[0, :, None] for name in ("intercept", "slope"))
    expected = stats.poisson.logpmf(rows["y"], rows["exposure"] * np.exp(a + b * rows["x"]))
    np.testing.assert_allclose(found["y"][0], expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("keywords", "response", "cause"),
    [
        ({"y": [1, 2.5, 3, 4]}, "counts", "whole numbers"),
        ({"y": [1, -2, 3, 4]}, "counts", "whole numbers"),
        ({"y_err": 1.0}, "counts", "takes no errors in y"),
        ({}, "binary", "more than its trials"),
        ({"trials": 9}, "counts", "trials belongs to response='binary'"),
        ({"exposure": 2.0}, "measured", "exposure belongs to response='counts'"),
        ({"exposure": [1, 0, 1, 1]}, "counts", "exposure is 0"),
        ({"trials": 4.5}, "binary", "not a whole number"),
        ({}, "poisson", "response must be one of"),
    ],
)
def test_bad_input_is_refused_by_cause(keywords, response, cause):
    with pytest.raises(ValueError, match=cause):
        br.Regression(response=response).fit(
            br.Data(**{"x": range(4), "y": [1, 2, 3, 4]} | keywords)
        )


@pytest.mark.parametrize(
    "mean", [br.RadialBasis(15, shrinkage=br.Ridge()), br.GP()], ids=["ridge", "process"]
)
@pytest.mark.parametrize("trials", [None, 8])
def test_a_flexible_mean_acts_through_the_link(mean, trials):
    rng, x = np.random.default_rng(13), np.linspace(0, 10, 200)
    rows = counted(np.sin(x), rng, trials=trials) | {"x": x}
    found = br.Regression(mean, scatter=False).fit(br.Data(**rows), seed=1).predict(x)
    truth = (special.expit if trials else np.exp)(0.5 + np.sin(x))
    assert np.all(abs(found["mean"] - truth) < 4 * found["sd"])
    assert np.median(found["sd"]) < 0.15 * np.ptp(truth)
