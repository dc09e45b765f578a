import math

import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser
from scipy.optimize import curve_fit

import bayesreg as br
from bayesreg.inference import target
from tests.simulation import assert_same_posterior, draws

RNG = np.random.default_rng(0)
X = np.linspace(0.1, 5, 80)


def decay(x, height, rate, floor):
    return height * np.exp(-rate * x) + floor


DECAY = br.Data(X, RNG.normal(decay(X, 3, 1.2, 0.5), 0.05), y_err=0.05)


def assert_like_curve_fit(fit, function, start, shift=0):
    data = fit.data
    best, covariance = curve_fit(function, data.x.T, data.y, start, data.y_err, absolute_sigma=True)
    summary, sd = fit.summary()[: len(start)], np.diag(covariance) ** 0.5
    # The posterior is nearly, not exactly, that Gaussian.
    assert np.all(abs(summary["median"] + shift - best) < 0.2 * sd)
    np.testing.assert_allclose(summary["sd"], sd, rtol=0.1)


def test_a_curve_fit_function_works_as_it_is():
    fit = br.Regression(br.Curve(decay), scatter=False).fit(DECAY, seed=1)
    assert list(fit.summary().index) == ["height", "rate", "floor"]
    assert [note[:33] for note in fit.summary().notes[1:-1]] == [
        "This is the solution near `start`"
    ]
    assert_like_curve_fit(fit, decay, [1, 1, 1])
    expected = decay(7.0, *(draws(fit, name) for name in fit.summary().index)).mean()
    assert fit.predict(7.0)["mean"][0] == pytest.approx(expected)
    MathTextParser("path").parse(fit.latex())
    assert fit.plot().lines


def test_units_change_nothing():
    first = br.Regression(br.Curve(decay)).fit(DECAY, seed=1)
    data = br.Data(X * 1e9, DECAY.y * 1e-30, y_err=5e-32)
    second = br.Regression(br.Curve(decay, start=[1e-30, 1e-9, 1e-30])).fit(data, seed=1)
    assert_same_posterior(draws(first, "rate"), draws(second, "rate") * 1e9)


def test_several_predictors_arrive_as_curve_fit_passes_them():
    def surface(x, a, b):
        u, v = x
        return a * u * np.tanh(b * v)

    x = RNG.normal(size=(100, 2))
    data = br.Data(x, RNG.normal(surface(x.T, 2, 0.7), 0.05), y_err=0.05)
    fit = br.Regression(br.Curve(surface), scatter=False).fit(data, seed=1)
    assert_like_curve_fit(fit, surface, [1, 1])


def test_a_curve_adds_to_a_line_and_rejects_outliers():
    def bump(x, height, centre):
        return height * np.exp(-((x - centre) ** 2) / 0.2)

    y = RNG.normal(1 + 0.5 * X + bump(X, 2, 3), 0.05)
    y[[5, 30, 70]] = [9, -4, 12]
    mean = br.Line() + br.Curve(bump, start={"centre": 2.8}, bounds={"height": (0, None)})
    fit = br.Regression(mean, outliers=True).fit(br.Data(X, y, y_err=0.05), seed=1)
    summary = fit.summary().loc[["intercept", "slope", "height", "centre"]]
    assert np.all(abs(summary["mean"] - [1, 0.5, 2, 3]) < 4 * summary["sd"])
    assert summary["sd"].max() < 0.05
    assert list(np.flatnonzero(fit.outlier_probability() > 0.5)) == [5, 30, 70]


def test_constants_change_the_curve_without_recompiling():
    def dilated(x, rate, *, z):
        return np.exp(-rate * x / (1 + z))

    regression, compiled = br.Regression(br.Curve(dilated), scatter=False), set()
    for z in (0.0, 2.0):
        y = RNG.normal(dilated(X, 1.5, z=z), 0.01)
        fit = regression.fit(br.Data(X, y, y_err=0.01, constants={"z": z}), seed=1)
        assert draws(fit, "rate").mean() == pytest.approx(1.5, abs=4 * draws(fit, "rate").std())
        assert fit.predict(3)["mean"][0] == pytest.approx(dilated(3, 1.5, z=z), abs=0.01)
        compiled.add(len(target._compiled))
    assert len(compiled) == 1
    with pytest.raises(ValueError, match=r"constants=\{'z'"):
        regression.model(DECAY)


@pytest.mark.filterwarnings("ignore::bayesreg.MisfitWarning")
def test_a_changed_global_gives_a_new_fit_and_leaves_the_old_one():
    settings = {"power": 1}
    regression = br.Regression(br.Curve(lambda x, a: a * x ** settings["power"]))
    first = regression.fit(DECAY, seed=1)
    before = first.predict(2)
    settings["power"] = 2
    second = regression.fit(DECAY, seed=1)
    assert first.predict(2).equals(before)
    assert second.predict(2)["mean"][0] == pytest.approx(4 * draws(second, "a").mean())
    assert draws(second, "a").mean() < 0.5 * draws(first, "a").mean()


@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_a_parameter_that_the_data_leave_free_is_named():
    curve = br.Curve(lambda x, a, b, c: a * np.exp(-1.2 * x) + b + c)
    notes = br.Regression(curve, scatter=False).fit(DECAY, seed=1).summary().notes
    assert "The data say little about b, c" in notes[-2]


def test_a_power_law_takes_negative_values_as_measured():
    x = np.geomspace(1, 100, 200)
    data = br.Data(x, RNG.normal(5e-12 * (x / 3) ** -2, 1e-13), y_err=1e-13)
    assert (data.y < 0).sum() > 10
    fit = br.Regression(br.PowerLaw(pivot=3), scatter=False).fit(data, seed=1)
    assert_like_curve_fit(fit, lambda x, a, k: a * (x / 3) ** k, [5e-12, -2])
    assert "(x / 3)^{-" in fit.latex()
    with pytest.raises(ValueError, match=r"x > 0.*row 1"):
        br.Regression(br.PowerLaw()).model(br.Data(x - 1, data.y))


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        (lambda x, a: a * x if x > 0 else 0, {}, r"write np\.where"),
        (lambda x, a: math.exp(a) * x, {}, r"write np\.exp"),
        (lambda x, a: a * np.asarray(x), {}, r"leave out np\.array"),
        (lambda x, a: a * (x - np.mean(x)), {}, r"calls np\.mean"),
        (lambda x, a: a * x * X, {}, "an array of its own"),
        (lambda x, *p: p[0] * x, {}, "names each parameter"),
        (lambda x, scatter: scatter * x, {}, "'scatter' is used twice"),
        (lambda x, a: np.log(x - a), {}, "not finite in row 1"),
        (decay, {"start": [1, 2]}, "start needs a value for each"),
        (decay, {"start": {"rat": 1}}, "names 'rat'"),
        (decay, {"start": [1, 1, 1], "bounds": (2, 3)}, "outside its bounds"),
    ],
)
def test_refusals_say_what_to_write(function, settings, message):
    with pytest.raises(ValueError, match=message):
        br.Regression(br.Curve(function, **settings)).model(DECAY)


@pytest.mark.filterwarnings("ignore::bayesreg.MisfitWarning")
def test_an_estimate_of_exactly_0_keeps_a_wide_prior():
    x = np.linspace(-1, 1, 41)
    data = br.Data(x, x**2, y_err=0.1)
    fit = br.Regression(br.Curve(lambda x, a, b: a * x**2 + b * x), scatter=False).fit(data, seed=1)
    assert_like_curve_fit(fit, lambda x, a, b: a * x**2 + (b - 1) * x, [1, 1], shift=[0, 1])


@pytest.mark.filterwarnings("ignore::bayesreg.MisfitWarning")
def test_parameters_may_have_the_names_that_other_means_use():
    curve = br.Curve(lambda x, slope, intercept, f_base: slope * x + intercept + f_base / x)
    fit = br.Regression(curve, scatter=False, priors={"intercept": 0.5}).fit(DECAY, seed=1)
    assert set(fit.summary().index) == {"slope", "intercept", "f_base"}
    assert fit.latex().startswith(r"$y = f(x),\quad")
    expected = np.linalg.lstsq(np.column_stack([X, 1 / X]), DECAY.y - 0.5)[0]
    summary = fit.summary().loc[["slope", "f_base"]]
    assert np.all(abs(summary["mean"] - expected) < 0.1 * summary["sd"])


def test_a_broken_power_law_on_many_rows():
    def broken(x, height, knee, below, above):
        return height * np.where(x < knee, (x / knee) ** below, (x / knee) ** above)

    x = np.geomspace(0.1, 10, 50_000)
    data = br.Data(x, RNG.normal(broken(x, 2, 1.5, 0.5, -1), 0.3), y_err=0.3)
    regression = br.Regression(br.Curve(broken, [1, 1, 1, -0.5]), scatter=False)
    summary = regression.fit(data, seed=1, draws=200, chains=2).summary()
    assert np.all(abs(summary["mean"] - np.array([2, 1.5, 0.5, -1])) < 4 * summary["sd"])


def test_annotations_may_name_what_is_not_imported():
    def annotated(x: ArrayLike, height: Flux, rate: float, floor: Flux):  # noqa: F821
        return decay(x, height, rate, floor)

    assert br.Regression(br.Curve(annotated)).fit(DECAY, seed=1).converged
