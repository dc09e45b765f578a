"""Each feature of a survey gives the truth, which a fit that ignores it misses."""

import numpy as np
import pytest

import bayesreg as br
from bayesreg.adaptation.thresholds import thresholds_follow_x
from tests.simulation import SCATTER, SLOPE, assert_same_posterior, draws, sigmas_from
from tests.surveys import GROUP_SD, NU, survey


def worst(fit):
    return max(sigmas_from(fit, "slope", SLOPE), sigmas_from(fit, "scatter", SCATTER))


def plain(data):
    """As a user without these features would fit them."""
    x_err = data.x_err if data.x_err.any() else None
    return br.Data(data.x, data.y, x_err=x_err, y_err=data.y_err)


@pytest.mark.parametrize(
    ("features", "rows"),
    [
        (("y_sides",), 3000),
        (("x_sides",), 2000),
        (("x_limits", "x_err"), 2000),
        (("selection", "x_err"), 3000),
        (("student",), 1000),
        (("y_cov",), 400),
        (("groups",), 500),
        (("weights",), 3000),
    ],
    ids=lambda each: each[0] if isinstance(each, tuple) else None,
)
def test_recovery_and_the_bias_without(features, rows):
    columns, settings = survey(rows, *features)
    data = br.Data(**columns)
    fit = br.Regression(**settings).fit(data, seed=1)
    assert worst(fit) < 3.5
    assert (
        worst(
            br.Regression(components=1 if data.x_err.any() else None, adapt=False).fit(
                plain(data), seed=1
            )
        )
        > 3.5
    )
    for feature, name, truth in (("student", "nu", NU), ("groups", "group_offset_sd", GROUP_SD)):
        assert (name in fit.draws()) == (feature in features)
        if feature in features:
            assert sigmas_from(fit, name, truth) < 3.5


def test_two_repeats_are_the_row_twice():
    data = br.Data(**survey(30)[0])
    twice = data.take(np.r_[0:30, 0:15])
    weighted = br.Data(**data.keywords(), repeats=np.repeat([2, 1], 15))
    fits = [br.Regression().fit(each, seed=1) for each in (twice, weighted)]
    for name in ("slope", "scatter"):
        assert_same_posterior(*(draws(fit, name) for fit in fits))


def test_predictions_for_known_and_new_groups():
    columns, settings = survey(500, "groups")
    fit = br.Regression(**settings).fit(br.Data(**columns), seed=1)
    values = fit.draws()
    shared = values["intercept"] + values["slope"]
    assert fit.predict(1.0)["mean"].item() == pytest.approx(shared.mean())
    known = fit.predict([1.0, 1.0], group=[3, "unseen"])
    assert known["mean"][0] == pytest.approx((shared + values["group_offset"][3]).mean())
    variance = shared.var() + np.mean(values["group_offset_sd"] ** 2)
    assert known["sd"][1] == pytest.approx(variance**0.5, rel=0.05)
    variance += np.mean(values["scatter"] ** 2)
    assert fit.predict(1.0, new_object=True)["sd"].item() == pytest.approx(variance**0.5, rel=0.05)
    assert "not used" in str(br.Regression().fit(fit.data, seed=1).summary())


def test_radon(reference_folder):
    columns = {"x": "floor_measure", "y": "log_radon", "group": "county_idx"}
    data = br.read(reference_folder / "radon.csv", **columns)
    summary = br.Regression(br.Line() + br.Groups(), adapt=False).fit(data, seed=1).summary()
    # These are the maximum, from which a median may lie a little apart.
    maximum = {"intercept": 1.492, "slope": -0.663, "scatter": 0.725, "group_offset_sd": 0.312}
    for name, value in maximum.items():
        assert abs(summary["median"][name] - value) < 0.25 * summary["sd"][name]


@pytest.mark.slow
def test_the_hess_spectrum_straight_from_its_file(reference_folder):
    data = br.read(
        reference_folder / "tables" / "tev-000106-sed.ecsv",
        x="e_ref", y="dnde", y_err_low="dnde_errn", y_err_high="dnde_errp", upper="dnde_ul",
    )  # fmt: skip
    assert data.upper.sum() == 3
    fit = br.Regression(br.PowerLaw(), scatter="log").fit(data, seed=1)
    index = fit.summary().loc["index"]
    assert (index["median"], index["sd"]) == pytest.approx((-2.43, 0.03), abs=0.015)


def flux_limited(threshold, x_err, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=3000)
    y, ends = rng.normal(rng.normal(1 + SLOPE * x, SCATTER), 0.1), threshold(x, rng)
    seen = np.flatnonzero(y > ends)[:500]
    errors = {"x_err": x_err, "y_err": 0.1, "selected_above": ends[seen]}
    return br.Data(rng.normal(x[seen], x_err), y[seen], **errors)


@pytest.mark.parametrize("x_err", [0.05, 0.5])
def test_thresholds_that_follow_x(x_err):
    fit = br.Regression().fit(flux_limited(lambda x, _: 1 + 2.5 * x, x_err), seed=1)
    assert worst(fit) < 3.5


def test_thresholds_that_do_not_are_seldom_taken_to():
    """Among the rows seen they do go with x, since a high one needs a high x."""
    sets = [flux_limited(lambda x, rng: rng.normal(1, 1.5, 3000), 0.1, i) for i in range(40)]
    assert all(np.corrcoef(each.x, each.selected_above)[0, 1] > 0.2 for each in sets)
    assert sum(thresholds_follow_x(data, [np.zeros(len(data), int)]) for data in sets) <= 2


def test_scores_allow_for_the_covariance():
    data = br.Data(**survey(60, "y_cov")[0])
    fit = br.Regression().fit(data, seed=1)
    whole = data.y_cov + np.mean(fit.draws()["scatter"] ** 2) * np.eye(60)
    residual = fit.residuals().to_numpy()
    assert fit.score()["chi2"] == pytest.approx(residual @ np.linalg.solve(whole, residual))


def test_rows_of_no_weight_change_no_score():
    data = br.Data(**survey(40)[0])
    kept = np.arange(40) % 4 > 0
    marked = br.Data(**data.keywords() | {"y": np.where(kept, data.y, -9999), "weights": 1 * kept})
    fit, columns = br.Regression().fit(marked, seed=1), ["rmse", "chi2", "log_predictive_density"]
    np.testing.assert_allclose(fit.score()[columns], fit.score(data.take(kept))[columns])
    assert br.cross_validate(br.Regression(), marked, 2, seed=1).table["rmse"].item() < 1
