"""The defaults on grouped rows that break the textbook's assumptions."""

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.inference.planning import plan_model
from tests.simulation import sigmas_from

SHORT = {"seed": 1, "chains": 2, "draws": 600}
POOLED = br.Line() + br.Groups()


def measured(rng, x, y, group, x_err=0.4, **keywords):
    return br.Data(
        rng.normal(x, x_err), rng.normal(y, 0.3), x_err=x_err, y_err=0.3, group=group, **keywords
    )


def adaptations(mean, data):
    return "; ".join(plan_model(br.Regression(mean), data).adaptations)


def paradox(rng, trend, groups=200):
    group, centres = np.arange(5 * groups) // 5, rng.normal(size=groups)
    x, offsets = rng.normal(centres[group]), rng.normal(trend * centres, 0.3)
    return measured(rng, x, rng.normal(1 + 2 * x + offsets[group], 0.6), group)


def repeated(rng, groups=40):
    group, x = np.arange(8 * groups) // 8, rng.normal(size=groups)
    y = rng.normal(rng.normal(1 + 2 * x, 0.5)[group], 0.35)
    return br.Data(rng.normal(x, 0.4)[group], y, x_err=0.4, y_err=0.2, group=group)


@pytest.mark.slow
@pytest.mark.parametrize("slopes", [False, True])
def test_offsets_that_follow_x_leave_the_slope_alone(slopes, tmp_path):
    data = paradox(np.random.default_rng(0), -1.0)
    fit = br.Regression(br.Line() + br.Groups(slopes=slopes)).fit(data, seed=1)
    assert sigmas_from(fit, "slope", 2) < 4
    # A new group's offset has the spread of them all, and not only that about their trend.
    new = fit.predict([0.0], group=["new"])
    assert new["sd"].item() == pytest.approx(np.hypot(1, 0.3), rel=0.2)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(br.load(tmp_path / "fit.nc").predict([0.0], group=["new"]), new)


@pytest.mark.slow
def test_without_adapting_those_offsets_bias_it():
    fit = br.Regression(POOLED, adapt=False).fit(paradox(np.random.default_rng(0), -1.0), seed=1)
    assert sigmas_from(fit, "slope", 2) > 5


def test_errors_in_x_alone_are_not_taken_for_such_offsets():
    """They flatten the slope within groups more than that between them."""
    sets = (paradox(np.random.default_rng(seed), 0.0, 100) for seed in range(20))
    assert sum("offsets follow" in adaptations(POOLED, data) for data in sets) <= 2


def test_groups_of_other_spreads_have_no_false_slopes():
    rng = np.random.default_rng(1)
    group = rng.integers(4, size=2000)
    x = rng.uniform(-1.7, 1.7, 2000) * np.array([0.5, 0.7, 1.5, 2])[group]
    data = measured(rng, x, rng.normal(1 + 2 * x + 0.4 * group, 0.4), group)
    mean = br.Line() + br.Groups(slopes=True, pooled=False)
    for adapt in (True, False):
        draws = br.Regression(mean, components=1, adapt=adapt).fit(data, **SHORT).draws()
        misses = abs(draws["group_slope"].mean(axis=-1)) / draws["group_slope"].std(axis=-1)
        assert (misses.max() < 4) == adapt


def test_errors_that_are_another_share_for_each_instrument_give_no_false_offsets():
    rng = np.random.default_rng(2)
    group, x = rng.integers(3, size=1500), rng.uniform(1, 10, 1500)
    share = np.array([0.05, 0.12, 0.25])[group]
    y = (20 + 10 * x) * rng.normal(1, share)
    data = br.Data(
        {"x": x, "instrument": group}, y, y_err=share * abs(y), categorical=["instrument"]
    )
    draws = br.Regression().fit(data, **SHORT).draws()["slope"]
    assert np.all(abs(draws.mean(axis=-1) - [10, 0, 0]) < 4 * draws.std(axis=-1))


def test_a_limit_for_each_laboratory_is_not_taken_to_follow_x():
    rng = np.random.default_rng(3)
    group = rng.integers(6, size=1500)
    x, limit = rng.normal(0.5 * group - 1), 0.3 * group
    y = rng.normal(1 + x, 0.5)
    data = br.Data(
        rng.normal(x, 0.4), np.maximum(y, limit), x_err=0.4, upper=y < limit, group=group
    )
    assert "limits" not in adaptations(POOLED, data)
    assert "limits" in adaptations(br.Line(), data)


def test_rows_that_repeat_one_x_share_it_and_show_no_edge():
    data = repeated(np.random.default_rng(4))
    assert adaptations(br.Line(), data) == ""
    found, stated = (
        br.Regression(br.Line() + br.Groups(shared_x=name)).fit(data, seed=1)
        for name in (None, "x")
    )
    np.testing.assert_equal(found.draws(), stated.draws())
    assert "repeat one measured x" in str(found)
    assert sigmas_from(found, "slope", 2) < 4
    assert found.residuals(standardised=True).std() == pytest.approx(1, abs=0.15)


@pytest.mark.slow
def test_cross_validation_knows_a_groups_true_x():
    data = repeated(np.random.default_rng(5))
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
    data = measured(rng, x, rng.normal(1 + 2 * x, widths[group]), group, x_err=0.1)
    draws = br.Regression(POOLED, scatter=br.Scatter(by_group=True)).fit(data, seed=1).draws()
    own = draws["scatter"] * np.exp(draws["group_scatter"])
    assert np.all(abs(own.mean(axis=-1) - widths) < 4 * own.std(axis=-1))
