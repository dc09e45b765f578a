"""The laws of adapted models, against sums over a fine grid in true x."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

import bayesreg as br
from bayesreg.inference.draft import Draft
from bayesreg.inference.planning import plan_model, replanned
from bayesreg.laws.gaussian import Gaussian
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.noise.linear_errors import LinearError
from tests.catalogues import catalogue, story

TRUE_X = np.linspace(-7, 7, 2801)[:, None]
LINE = {"intercept": 0.8, "slope": 1.7, "scatter": 0.6}
BOUND = {"bound_level": 0.4, "bound_slope": [1.1], "bound_share": 0.7, "bound_sd": 0.5}
BOUND["bound_bend"] = 0.0
POPULATION = {
    "population_mean": [[-0.4], [0.7]],
    "population_sd": [[0.6], [0.9]],
    "population_log_odds": [0.3],
}
SHARE = 1 / (1 + np.exp(0.3))
PARENT = SHARE * norm.pdf(TRUE_X, -0.4, 0.6) + (1 - SHARE) * norm.pdf(TRUE_X, 0.7, 0.9)
HEIGHT, WIDTH = 0.8 + 1.7 * TRUE_X, np.hypot(0.6, 0.3)


def totals(model, **others):
    values = {k: np.asarray(v, float)[None, None] for k, v in (LINE | POPULATION | others).items()}
    found = np.empty(len(model.data))
    for index, term in Draws(model, values).log_terms():
        found[index] = term.total[:, 0]
    return found


def planned(name):
    return plan_model(br.Regression(components=2), catalogue(story(name), 400, seed=5)[1])


def assert_proportional(found, integrand, chance=1.0):
    """Up to a constant for each kind of row, which the density leaves out: a power of 2π."""
    expected = np.log(integrand.sum(axis=0) * 0.005 / chance)
    halves = (found - expected) / (0.5 * np.log(2 * np.pi))
    np.testing.assert_allclose(halves, halves.round(), atol=2e-4)


def bound_law(model, measured):
    """Its mean at each true x, and its standard deviation."""
    followed = 0.7 * TRUE_X + 0.3 * measured - model.plan.scales.x_centre[0]
    return 0.4 + 1.1 * followed, np.hypot(0.5, 0.02 * model.plan.bound["unit"])


@pytest.mark.parametrize(
    ("name", "side"), [("limits follow true x", 1), ("lower limits follow true x", -1)]
)
def test_limits_that_follow_x(name, side):
    data = (model := planned(name)).data
    mean, sd = bound_law(model, data.x)
    detected = norm.pdf(data.y, HEIGHT, WIDTH) * norm.cdf(side * (data.y - mean) / sd)
    limited = norm.cdf(side * (data.y - HEIGHT) / WIDTH) * norm.pdf(data.y, mean, sd)
    joint = PARENT * norm.pdf(data.x, TRUE_X, 0.4) * np.where(data.detected, detected, limited)
    assert_proportional(totals(model, **BOUND), joint)


def test_limits_of_two_depths_that_follow_x():
    data = (model := planned("two depths of limit follow true x")).data
    mean, sd = bound_law(model, data.x)
    deep = norm.cdf(model.plan.bound["cuts"], mean, sd)
    detected = norm.pdf(data.y, HEIGHT, WIDTH) * np.where(data.y > 1.5, 1, deep)
    limited = norm.cdf(data.y, HEIGHT, WIDTH) * np.where(data.y < 1.5, deep, 1 - deep)
    joint = PARENT * norm.pdf(data.x, TRUE_X, 0.4) * np.where(data.detected, detected, limited)
    assert_proportional(totals(model, **BOUND), joint)


def test_limits_about_a_parabola_follow_its_tangent():
    data = (model := planned("limits follow true x")).data
    mean, sd = bound_law(model, data.x)
    offset = data.x - model.plan.scales.x_centre[0]
    likely = offset * (1 - 0.7 * (0.4 / model.plan.scales.x_spread[0]) ** 2)
    mean = mean - 0.2 * (likely**2 + 2 * likely * (offset + 0.7 * (TRUE_X - data.x) - likely))
    detected = norm.pdf(data.y, HEIGHT, WIDTH) * norm.cdf(data.y, mean, sd)
    limited = norm.cdf(data.y, HEIGHT, WIDTH) * norm.pdf(data.y, mean, sd)
    joint = PARENT * norm.pdf(data.x, TRUE_X, 0.4) * np.where(data.detected, detected, limited)
    assert_proportional(totals(model, **BOUND | {"bound_bend": -0.2}), joint)


def test_limits_in_x_that_follow_true_x():
    data = (model := planned("limits in x follow distance")).data
    mean, sd = bound_law(model, TRUE_X)
    detected = norm.pdf(data.x, TRUE_X, 0.1) * norm.cdf(data.x, mean, sd)
    limited = norm.cdf(data.x, TRUE_X, 0.1) * norm.pdf(data.x, mean, sd)
    joint = PARENT * norm.pdf(data.y, HEIGHT, WIDTH) * np.where(data.x_upper, limited, detected)
    assert_proportional(totals(model, **BOUND | {"bound_share": 1.0}), joint)


def test_thresholds_that_follow_x():
    data = (model := planned("thresholds follow measured x")).data
    joint = PARENT * norm.pdf(data.x, TRUE_X, 0.2) * norm.pdf(data.y, HEIGHT, WIDTH)
    joint *= norm.pdf(data.selected_above, *bound_law(model, data.x))
    errors = np.linspace(-1.2, 1.2, 241)
    mean, sd = bound_law(model, TRUE_X + errors)
    chance = PARENT * norm.pdf(errors, 0, 0.2) * norm.cdf(HEIGHT - mean, 0, np.hypot(sd, WIDTH))
    assert_proportional(totals(model, **BOUND), joint, chance.sum() * 0.005 * 0.01)


def with_two_depths(model):
    """A model whose bounds have a second component, the values that go with it, and its weight."""
    later = {"later_shift": np.array([0.8]), "later_sd": np.array([0.2])}
    later["later_log_odds"] = np.array([np.log(0.3 / 0.7)])
    values = BOUND | {f"bound_{name}": value for name, value in later.items()}
    model = replanned(
        model, Draft.of(model).bounded({**model.plan.bound, **later, "spread": 1.0}).plan
    )
    floor = 0.02 * model.plan.bound["unit"]
    return model, values, [(0.7, 0.0, np.hypot(0.5, floor)), (0.3, 0.8, np.hypot(0.2, floor))]


def cut_above(name, low):
    told = replace(story(name), kept=lambda rng, x, e: x > low)
    data = br.Data(**catalogue(told, 400, seed=5)[1].keywords() | {"x_selected_above": low})
    return plan_model(br.Regression(components=2), data)


def test_limits_of_two_depths_beside_a_cut_in_x():
    model, values, depths = with_two_depths(cut_above("limits follow true x", -1.0))
    data, mean = model.data, bound_law(model, model.data.x)[0]
    above = sum(share * norm.cdf(data.y, mean + shift, sd) for share, shift, sd in depths)
    at = sum(share * norm.pdf(data.y, mean + shift, sd) for share, shift, sd in depths)
    of_y = norm.pdf(data.y, HEIGHT, WIDTH) * above, norm.cdf(data.y, HEIGHT, WIDTH) * at
    joint = PARENT * norm.pdf(data.x, TRUE_X, 0.4) * np.where(data.detected, *of_y)
    chance = np.sum(PARENT * norm.sf(-1, TRUE_X, 0.4)) * 0.005
    assert_proportional(totals(model, **values), joint, chance)


def test_thresholds_of_two_depths_beside_a_cut_in_x():
    model, values, depths = with_two_depths(cut_above("thresholds follow measured x", 0.0))
    data, mean = model.data, bound_law(model, model.data.x)[0]
    joint = PARENT * norm.pdf(data.x, TRUE_X, 0.2) * norm.pdf(data.y, HEIGHT, WIDTH)
    joint *= sum(w * norm.pdf(data.selected_above, mean + shift, sd) for w, shift, sd in depths)
    measured = 0.005 * (np.arange(1400) + 0.5)
    gap = HEIGHT - bound_law(model, measured)[0]
    passes = sum(w * norm.cdf(gap, shift, np.hypot(sd, WIDTH)) for w, shift, sd in depths)
    chance = np.sum(PARENT * norm.pdf(measured, TRUE_X, 0.2) * passes) * 0.005**2
    assert_proportional(totals(model, **values), joint, chance)


@pytest.mark.parametrize("threshold", [None, 0.5])
@pytest.mark.parametrize(("low", "high"), [(-0.5, np.inf), (-np.inf, 1.5), (-0.5, 1.5)])
def test_cuts_in_measured_x(low, high, threshold):
    x, y = np.linspace(-0.4, 1.4, 7), np.linspace(0.6, 3, 7)
    cuts = {"x_selected_above": low, "x_selected_below": high, "selected_above": threshold}
    data = br.Data(x, y, x_err=0.4, y_err=0.3, **cuts)
    model = plan_model(br.Regression(components=2, adapt=False), data)
    chance = PARENT * (norm.cdf(high, TRUE_X, 0.4) - norm.cdf(low, TRUE_X, 0.4))
    chance *= 1.0 if threshold is None else norm.sf(threshold, HEIGHT, WIDTH)
    joint = PARENT * norm.pdf(x, TRUE_X, 0.4) * norm.pdf(y, HEIGHT, WIDTH)
    assert_proportional(totals(model), joint, chance.sum() * 0.005)


def test_a_gradual_cut_in_measured_x():
    data = (model := planned("a cut in measured x")).data
    plan = replace(model.plan, cut={"lowest": -0.6, "lowest_width": 0.2})
    model, measured = Model.of(model.specification, data, plan), np.linspace(-9, 9, 1801)
    passes = norm.pdf(measured, TRUE_X, 0.4) @ norm.cdf(measured, -0.5, 0.3) / 100
    joint = PARENT * norm.pdf(data.x, TRUE_X, 0.4) * norm.pdf(data.y, HEIGHT, WIDTH)
    found = totals(model, cut_lowest_shift=0.5, cut_lowest_stretch=np.log(1.5**2))
    assert_proportional(found, joint * norm.cdf(data.x, -0.5, 0.3), passes @ PARENT * 0.005)


def test_a_population_that_follows_the_errors():
    model = planned("errors follow true x loosely")
    data, trends, constants = model.data, [0.3, -0.2], model.constants
    logarithms = np.log(data.x_err)
    standard = (logarithms - logarithms.mean()) / logarithms.std()
    centres, widths = constants["covariate_centre"], 1 / constants["covariate_whitener"][:, 0]
    shares = np.array([[SHARE], [1 - SHARE]]) * norm.pdf(standard, centres, widths)
    parent = sum(
        share * norm.pdf(TRUE_X, mean + trend * (standard - centre), sd)
        for share, mean, sd, trend, centre in zip(
            shares / shares.sum(axis=0), (-0.4, 0.7), (0.6, 0.9), trends, centres, strict=True
        )
    )
    joint = parent * norm.pdf(data.x, TRUE_X, data.x_err) * norm.pdf(data.y, HEIGHT, WIDTH)
    assert_proportional(totals(model, population_error_trend=np.reshape(trends, (2, 1, 1))), joint)


def test_outliers_about_the_relation_in_a_population_of_their_own_beside_wild_values():
    data = catalogue(story("outliers in a clump"), 400, seed=5)[1]
    model = plan_model(br.Regression(outliers=True, components=2), data)
    kinds = {"follows": True, "wild": {"share": 0.25, "mean": 1.0, "variance": 400.0}}
    plan = replace(model.plan, background=model.plan.background | kinds)
    own = {"outlier_population_mean": [[2.5]], "outlier_population_sd": [[0.7]]}
    found = totals(Model.of(model.specification, data, plan), p_b=0.2, mu_b=-6, V_b=9, **own)
    outlying = 0.75 * norm.pdf(data.y, HEIGHT - 6, np.hypot(WIDTH, 3))
    outlying = outlying + 0.25 * norm.pdf(data.y, 1, np.hypot(20, 0.3))
    joint = 0.8 * PARENT * norm.pdf(data.y, HEIGHT, WIDTH)
    joint += 0.2 * norm.pdf(TRUE_X, 2.5, 0.7) * outlying
    assert_proportional(found, joint * norm.pdf(data.x, TRUE_X, 0.4))


@pytest.mark.parametrize("scatter", [0.02, 0.15, 0.5])
@pytest.mark.parametrize(("value", "error"), [(10.0, 0.5), (3.0, 1.0), (0.7, 1.0)])
def test_errors_before_a_logarithm(value, error, scatter):
    y, mean = np.log10([value]), np.log10(0.8 * value + error)
    response = LinearError(np.array([(error / value / np.log(10)) ** 2]), y=y)
    law = response.convolve(Gaussian(np.array([mean]), np.array([scatter**2])), None)

    def summed(function):
        def integrand(z):
            return norm.pdf(z) * function(value, 10 ** (mean + scatter * z), error)

        return np.log(quad(integrand, -8, 8, points=[(y[0] - mean) / scatter], limit=200)[0])

    per_dex = np.log(value * np.log(10))
    assert law.density(y).log() == pytest.approx(summed(norm.pdf) + per_dex, abs=5e-3)
    assert law.tail(y, 1.0).log() == pytest.approx(summed(norm.cdf), abs=5e-3)
