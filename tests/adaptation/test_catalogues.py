"""The defaults on catalogues that were made in other ways than the textbook's."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.adaptation.edges import find_cuts
from bayesreg.backend.density import WhitenedDensity, Whitening
from bayesreg.backend.graphs import interpreted
from bayesreg.backend.progress import Progress
from bayesreg.inference.planning import plan_model
from bayesreg.inference.target import Target
from bayesreg.model.to_pymc import to_pymc
from tests.catalogues import catalogue, story, ways

# A few words of what the summary must say of each.
ADAPTED = {
    "a deep and a wide survey": "population of true x follows the errors in x",
    "x_err from measured x": "errors in x follow its measured value",
    "y_err a share of measured y": "errors in y follow its measured value",
    "a share of y, with x errors and a threshold": "at each row's measured x",
    "a share of y by exposure, with limits": "errors in y follow its measured value",
    "counts, cut at three errors": "so were the bounds that they set",
    "y_err follows true y": "errors in y follow its measured value",
    "a window in measured x": "was taken as selected above -1.1",
    "a gradual cut in measured x": "±",
    "a cut at three errors in x": "selected above 3 errors",
    "limits follow true x": "limits in y were modelled",
    "two depths of limit follow true x": "limits in y were modelled",
    "skewed limits follow true x": "following x, with a spread that is not Gaussian",
    "limits of three errors, which follow true x": "true x follows the errors in y",
    "limits in x follow distance": "limits in x were modelled",
    "limits with blank errors": "taken as the limit over 3",
    "thresholds follow measured x": "thresholds of selection were modelled",
    "selection with a tiny x_err": "at each row's measured x",
    "outliers in a clump": "outliers have a population of their own",
    "outliers and wild values": "wild values have a background of their own",
    "outliers beside a steep line": "outliers lie about the relation",
    "scatter grows with x": "the scatter varies along x",
    "logarithms of faint fluxes": "before its logarithm",
}


@cache
def fitted(name, rows, adapt=True):
    settings, data, truth = catalogue(story(name), rows, seed=5)
    if data.x_err.any() and not adapt:  # Each of these populations is one Gaussian.
        settings["components"] = 1
    fit = br.Regression(**settings, adapt=adapt).fit(data, seed=1, draws=500, chains=2)
    draws = fit.draws()
    return fit, max(abs(draws[k].mean() - v) / draws[k].std() for k, v in truth.items())


@pytest.mark.parametrize("name", ADAPTED)
def test_the_default_finds_the_truth_and_says_what_it_did(name):
    fit, miss = fitted(name, 3000)
    assert miss < 4
    assert ADAPTED[name] in " ".join(fit.summary().notes)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(ways()) - set(ADAPTED)))
def test_and_on_every_other_catalogue(name):
    assert fitted(name, 2000)[1] < 4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
@pytest.mark.parametrize("name", ADAPTED)
def test_the_same_check_fails_under_the_textbook_model(name):
    fit, miss = fitted(name, 20_000, adapt=False)
    assert miss > 4
    assert "Adapted" not in str(fit)


@pytest.mark.parametrize("name", ADAPTED)
def test_the_pymc_model_has_the_density_that_is_sampled(name):
    settings, data, _ = catalogue(story(name), 400, seed=5)
    target = Target(plan_model(br.Regression(**settings), data), Progress(False))
    density, model = target.density, to_pymc(target.model)
    sampled = WhitenedDensity(density, Whitening(target.starts[0], np.eye(density.size)))
    shapes = [value.type.shape for value in model.value_vars]
    pieces = np.split(target.starts[0], np.cumsum([int(np.prod(shape)) for shape in shapes])[:-1])
    with np.errstate(all="ignore"):
        (expected,) = interpreted(model.value_vars, [model.logp()])(
            *map(np.reshape, pieces, shapes, strict=True)
        )
    assert sampled(0.0)[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ADAPTED)
def test_an_adapted_fit_is_whole_and_is_saved_whole(name, tmp_path):
    fit, _ = fitted(name, 600)
    fit.save(tmp_path / "fit.nc")
    loaded, (_, other, _) = br.load(tmp_path / "fit.nc"), catalogue(story(name), 50, seed=6)
    assert str(loaded) == str(fit)
    for column in ("x", "x_err", "y_err", "blank_errors", "linear_errors"):
        given = getattr(catalogue(story(name), 600, seed=5)[1], column)
        np.testing.assert_array_equal(getattr(loaded.data, column), given)
    for ask in (
        lambda fit: fit.predict([0.0, 1.0], new_object=True, x_err=0.2, y_err=0.1),
        lambda fit: fit.score(other).to_frame(),
        lambda fit: fit.true_values(),
        lambda fit: fit.invert(np.median(other.y)),
    ):
        answer = ask(fit).astype(float)
        assert np.isfinite(answer).all(axis=None)
        pd.testing.assert_frame_equal(ask(loaded).astype(float), answer)
    assert loaded.loo().elpd == pytest.approx(fit.loo().elpd, abs=0.5)
    assert np.isfinite(fit.idata.posterior_predictive.y).all()
    fit.plot().figure.canvas.draw()


def test_textbook_data_are_seldom_adapted_to():
    sets = [catalogue(story("textbook"), 300, seed)[1] for seed in range(60)]
    assert sum(bool(plan_model(br.Regression(), data).adaptations) for data in sets) < 15


@pytest.mark.parametrize("x_err", [0.4, 0.7])
def test_most_windows_in_x_are_found_among_few_rows(x_err):
    told = replace(story("a window in measured x"), x_err=lambda rng, x: x_err)
    cuts = [find_cuts(catalogue(told, 100, seed)[1]) for seed in range(60)]
    windows = [[cut["lowest"], cut["highest"]] for cut in cuts if len(cut) == 2]
    assert len(windows) > 35
    np.testing.assert_allclose(np.mean(windows, axis=0), [-1.1, 1.5], atol=0.03)


def test_few_faint_objects_are_not_taken_for_a_rule_or_for_one_component():
    told = story("faint objects have larger errors")
    plans = [plan_model(br.Regression(), catalogue(told, 100, seed)[1]).plan for seed in range(30)]
    assert sum(plan.true_x["size"] > 1 and not plan.errors for plan in plans) >= 28


@pytest.mark.parametrize(
    "rule", [lambda x: 0.36 + 0.12 * x.clip(-2.5), lambda x: 0.35 * np.exp(-0.3 * x)]
)
def test_a_noisy_rule_for_errors_in_x_holds_out_to_the_ends(rule):
    told = replace(story("x_err a share of x, by exposure"), x_rule=rule)
    found = plan_model(br.Regression(), catalogue(told, 10_000, seed=5)[1]).plan.errors["x"]["x"]
    ratios = (found["errors"] / rule(found["knots"]))[2:-2]
    np.testing.assert_allclose(ratios, np.median(ratios), rtol=0.06)


@pytest.mark.slow
def test_a_trend_in_the_scatter_is_found_under_selection():
    told = replace(story("one threshold"), trend=0.4, x_err=lambda rng, x: 0.2)
    draws = br.Regression().fit(catalogue(told, 1500, seed=5)[1], seed=1, draws=400).draws()
    for name, true in {"intercept": 1, "slope": 2, "scatter_trend": 0.4}.items():
        assert abs(draws[name].mean() - true) < 4 * draws[name].std()


def test_settings_that_were_given_are_kept():
    settings, data, _ = catalogue(story("outliers beside a steep line"), 500, seed=5)
    assert not plan_model(br.Regression(**settings, priors={"mu_b": 0.0}), data).adaptations
    data = catalogue(story("scatter grows with x"), 500, seed=5)[1]
    for kept in (br.Regression(scatter=br.Scatter()), br.Regression(priors={"scatter": 0.5})):
        assert "scatter_trend" not in kept.model(data).named_vars
    assert "scatter_trend" in br.Regression().model(data).named_vars


def test_a_negligible_x_err_gives_the_fit_with_none_under_selection():
    data = catalogue(story("selection with a tiny x_err"), 1000, seed=5)[1]
    exact = br.Data(**data.keywords() | {"x_err": 0})
    first, second = (br.Regression().fit(each, seed=1).summary() for each in (data, exact))
    assert np.all(abs(first["mean"] - second["mean"]) < 0.1 * second["sd"])
    np.testing.assert_allclose(first["sd"], second["sd"], rtol=0.1)


def test_an_error_of_0_is_none_and_a_blank_one_is_unknown():
    data = catalogue(story("limits with blank errors"), 500, seed=5)[1]
    filled = plan_model(br.Regression(), data).data.y_err[data.upper]
    np.testing.assert_allclose(filled, data.y[data.upper] / 3, rtol=0.02)
    none = br.Data(**data.keywords() | {"y_err": data.y_err})
    assert not plan_model(br.Regression(), none).data.y_err[data.upper].any()
    # Magnitudes and logarithms are no multiple of their errors.
    shifted = br.Data(**data.keywords() | {"y": data.y + 20})
    assert plan_model(br.Regression(), shifted).data.y_err[data.upper] == pytest.approx(
        0.8, abs=0.2
    )


@pytest.mark.parametrize("count", [2, 3])
def test_a_few_rows_with_no_error_among_the_rest(count):
    rng = np.random.default_rng(4)
    x = rng.normal(size=60)
    errors = np.where(np.arange(60) < count, 0, 0.5)
    data = br.Data(x, rng.normal(1 + 2 * x, np.hypot(errors, 0.1)), y_err=errors)
    assert br.Regression().fit(data, seed=1).converged


def test_logarithms_of_x_with_large_errors():
    rng = np.random.default_rng(0)
    x = rng.normal(1, 0.25, 4000)
    table = {"x": rng.normal(10**x, 0.22 * 10**x), "e": 0.22 * 10**x, "y": rng.normal(2 * x, 0.1)}
    data = br.read(pd.DataFrame(table).query("x > 0"), x="x", y="y", x_err="e", log10="x")
    draws = br.Regression(br.Line(pivot=1)).fit(data, seed=1).draws()
    assert abs(draws["intercept"].mean() - 2) < 4 * draws["intercept"].std()


def test_two_sides_that_come_of_a_rule_do_not_count_twice():
    """Gehrels' errors on counts."""
    x = np.linspace(0, 10, 4000)
    counts = np.random.default_rng(0).poisson(2 + 50 * np.exp(-x / 2))
    sides = {
        "y_err_high": 1 + np.sqrt(counts + 0.75),
        "y_err_low": np.sqrt((counts - 0.25).clip(0)),
    }
    decay = br.Curve(lambda x, a=40, tau=1, b=1: a * np.exp(-x / tau) + b)
    found = br.Regression(decay).fit(br.Data(x, counts, **sides), seed=1).draws()["b"]
    assert abs(found.mean() - 2) < 4 * found.std()


@pytest.mark.parametrize(("base", "is_said"), [(np.e, False), (10, False), (10, True)])
def test_x_may_be_the_logarithm_of_a_count(base, is_said):
    rng = np.random.default_rng(0)
    rates = rng.lognormal(3.2, 0.6, 10_000)
    counts, y = rng.poisson(rates).clip(1), rng.normal(np.log(rates), 0.3)
    x, errors = np.log(counts) / np.log(base), counts**-0.5 / np.log(base)
    data = br.Data(x, y, x_err=errors, y_err=0.1, linear_errors=["x"] * is_said)
    found = br.Regression().fit(data, seed=1).draws()["slope"]
    assert abs(found.mean() - np.log(base)) < 4 * found.std()


def test_the_errors_of_fractions_rise_and_then_fall():
    rng = np.random.default_rng(0)
    x, trials = rng.uniform(0, 8, 3000), rng.integers(30, 90, 3000)
    y = rng.binomial(trials, 0.15 + 0.09 * x) / trials
    data = br.Data(x, y, y_err=np.sqrt(y * (1 - y) / trials))
    found = br.Regression().fit(data, seed=1).draws()["slope"]
    assert abs(found.mean() - 0.09) < 4 * found.std()
