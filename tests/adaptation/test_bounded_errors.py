"""Errors that follow y, beside limits and thresholds."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest, norm

import bayesreg as br
from bayesreg.inference.planning import plan_model
from bayesreg.laws.conditional import random_noise
from bayesreg.laws.gaussian import Gaussian
from bayesreg.noise.error_skew import Warp, Warped, decide_error_skew
from tests.catalogues import Story, catalogue, story
from tests.simulation import sigmas_from


def fit(data, **settings):
    return br.Regression(**settings).fit(data, seed=1, draws=400, chains=2)


def test_the_warp_gives_the_law_of_an_error_that_is_a_share_of_true_y():
    height, scatter, y = np.array([30.0]), 3.0, np.linspace(15, 45, 31)
    true_y = np.linspace(10, 50, 2001)[:, None]
    expected = (norm.pdf(true_y, height, scatter) * norm.cdf(y, true_y, 0.15 * true_y)).sum(0) / 50
    skew = decide_error_skew(lambda at: (0.15 * at) ** 2, height, np.array([scatter**2]))
    plain = Gaussian(height, skew["widths"] ** 2)
    warped = Warped(plain, Warp(height, skew["widths"], skew["plain"]))
    misses = [abs(np.exp(law.tail(y, 1.0).log()) - expected).max() for law in (plain, warped)]
    assert misses[1] < 0.004 < 0.012 < misses[0]


@pytest.mark.parametrize("skewness", [-1.4, 0.3, 1.0])
def test_its_density_its_tails_and_its_draws_agree(skewness):
    law, y = Warped(Gaussian(1.0, 4.0), Warp(0.5, 2.0, skewness)), np.linspace(-30, 30, 60_001)
    summed = np.exp(law.density(y).log()).cumsum() / 1000
    np.testing.assert_allclose(summed, np.exp(law.tail(y, 1.0).log()), atol=3e-4)
    draws = law.draw(random_noise(np.random.default_rng(0), (20_000,)))
    assert kstest(draws, lambda at: np.interp(at, y, summed)).pvalue > 1e-3


@pytest.mark.parametrize("is_limit", [False, True])
@pytest.mark.parametrize(("is_whole", "expected"), [(False, 9.0), (True, 9.5)])
def test_a_cut_at_three_errors_of_root_n_lies_at_nine_counts(is_limit, is_whole, expected):
    told = story(
        "counts, with limits of three errors" if is_limit else "counts, cut at three errors"
    )
    data = catalogue(told if is_whole else replace(told, noise=None), 500, seed=1)[1]
    moved = plan_model(br.Regression(), data).data
    bounds = moved.y[data.upper] if is_limit else moved.selected_above
    # Counts of exactly nine are among the detections, but do not pass a threshold.
    np.testing.assert_allclose(bounds, 8.5 if is_whole and is_limit else expected, atol=0.05)


def test_limits_whose_errors_are_a_share_of_them_stay_where_they_are():
    told = replace(story("the same, rounded, with x errors"), limit=lambda rng, x, m, e: 22 + 4 * m)
    data = catalogue(told, 500, seed=1)[1]
    data = br.Data(data.x, data.y, y_err=np.round(0.15 * data.y, 1), upper=data.upper)
    np.testing.assert_allclose(plan_model(br.Regression(), data).data.y, data.y, atol=0.1)


@pytest.mark.parametrize("bound", ["limit", "threshold"])
@pytest.mark.parametrize("place", [lambda rng, x, m, e: 0.0, lambda rng, x, m, e: 2 * e])
def test_a_bound_alone_makes_no_rule(bound, place):
    """Rows that passed it with large errors lie high, whatever set those errors."""
    errors = {
        "x_err": lambda rng, x: 0.0,
        "y_err": lambda rng, x, y: rng.lognormal(-0.5, 0.4, len(x)),
    }
    settings, data, _ = catalogue(Story(**errors, **{bound: place}), 5000, seed=1)
    assert "errors in y follow" not in str(fit(data, **settings))


def test_errors_in_y_that_follow_true_x_inform_the_population_beside_limits_that_do():
    told = replace(
        story("limits follow true x"), y_err=lambda rng, x, y: rng.lognormal(0.3 * x - 0.5, 0.4)
    )
    data = catalogue(told, 1000, seed=1)[1]
    assert "true x follows the errors in y" in " ".join(
        plan_model(br.Regression(), data).adaptations
    )
    of_another_kind = br.Data(
        data.x, data.y, x_err=0.4, y_err=data.y_err * (1 + 4 * data.upper), upper=data.upper
    )
    assert not plan_model(br.Regression(), of_another_kind).plan.true_x.get("covariates")


@pytest.mark.parametrize("is_selected", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"outliers": True},
        {"tails": "student"},
        {"error_scale": True},
        {"mean": br.Polynomial(2)},
        {"mean": br.Line() + br.Groups()},
    ],
    ids=["outliers", "tails", "scale", "parabola", "groups"],
)
def test_it_combines_with_other_features(settings, is_selected):
    rng = np.random.default_rng(0)
    x = rng.normal(size=700)
    true_y = rng.normal(30 + 8 * x, 3)
    share = 0.15 * rng.uniform(0.7, 1.3, 700)
    y = true_y * rng.normal(1, share)
    columns = {"x": rng.normal(x, 0.1), "y": y.clip(22), "y_err": share * abs(y)}
    columns["group"] = np.arange(700) % 5
    if is_selected:
        data = br.Data(**{k: c[y > 22] for k, c in columns.items()}, x_err=0.1, selected_above=22)
    else:
        data = br.Data(**columns, x_err=0.1, upper=y < 22)
    found = fit(data, **settings)
    assert "errors in y follow" in str(found)
    line = found.predict([0.0, 1.0])
    assert np.all(abs(line["mean"] - [30, 38]) < 4 * line["sd"])
    assert found.loo(max_refits=0).p < 15


def test_parts_that_share_their_scatter_are_still_adapted():
    names = "skewed limits follow true x", "a share of y by exposure, with limits"
    told = story(names[0]), replace(story(names[1]), scatter=0.5)
    parts = {
        k: (br.Regression(), catalogue(s, 3000, seed=5)[1]) for k, s in zip("ab", told, strict=True)
    }
    joint = br.fit_joint(parts, "scatter", seed=1, draws=300, chains=2)
    assert "not Gaussian" in str(joint["a"])
    assert sigmas_from(joint["b"], "intercept", 30) < 4
