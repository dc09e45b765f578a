"""Several data sets in one fit."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesreg as br
from tests.counted import counted
from tests.simulation import assert_moments, assert_same_posterior, draws, simulate

PRIORS = {
    "intercept": pm.Normal.dist(0, 10),
    "slope": pm.Normal.dist(0, 10),
    "scatter": pm.HalfNormal.dist(3),
}


def halves(rows, regression):
    data, first = br.Data(**rows), np.arange(len(rows["y"])) % 3 == 0
    return {"a": (regression, data.take(first)), "b": (regression, data.take(~first))}


@pytest.mark.parametrize("response", ["measured", "counts"])
def test_with_everything_shared_it_is_the_fit_of_the_pooled_rows(response):
    rng = np.random.default_rng(0)
    rows = counted(90, rng, scatter=0.4) if response == "counts" else simulate(90, limits=0.2)
    regression = br.Regression(priors=PRIORS, adapt=False)
    joint = br.fit_joint(halves(rows, regression), shared=list(PRIORS), seed=1)
    pooled = regression.fit(br.Data(**rows), seed=2)
    assert list(joint.summary().index) == list(PRIORS)
    for name in PRIORS:
        assert_same_posterior(draws(joint, name), draws(pooled, name))
    order = np.argsort(np.arange(90) % 3 != 0, kind="stable")
    np.testing.assert_allclose(joint.loo().elpd_i, pooled.loo().elpd_i[order], atol=0.05)


def test_with_x_errors_the_population_can_be_shared_too():
    rows = simulate(150, x_err=0.6)
    population = {"population_mean": pm.Normal.dist(0, 3), "population_sd": pm.HalfNormal.dist(3)}
    regression = br.Regression(priors=PRIORS | population, adapt=False, components=1)
    joint = br.fit_joint(halves(rows, regression), shared=[*PRIORS, *population], seed=1)
    pooled = regression.fit(br.Data(**rows), seed=2)
    for name in PRIORS:
        assert_same_posterior(draws(joint, name), draws(pooled, name))


def test_a_shared_slope_is_that_of_least_squares_with_an_intercept_for_each():
    rng, x = np.random.default_rng(1), np.r_[np.linspace(0, 3, 20), np.linspace(50, 60, 12)]
    is_b = np.arange(32) >= 20
    y = rng.normal(np.where(is_b, -40, 1) + 2 * x, 0.5)
    regression = br.Regression(
        scatter=False, priors={"intercept": pm.Flat.dist(), "slope": pm.Flat.dist()}
    )
    parts = {
        k: (regression, br.Data(x[at], y[at], y_err=0.5)) for k, at in (("a", ~is_b), ("b", is_b))
    }
    joint = br.fit_joint(parts, shared="slope", seed=1)
    design = np.column_stack([x, ~is_b, is_b]) / 0.5
    covariance = np.linalg.inv(design.T @ design)
    values = np.stack([draws(joint, name) for name in ("slope", "a_intercept", "b_intercept")], -1)
    assert_moments(values, covariance @ design.T @ y / 0.5, np.diag(covariance) ** 0.5)


@pytest.fixture(scope="module")
def mixed():
    counts = br.Data(**counted(100, np.random.default_rng(2), line=(0, 2), scatter=0.3))
    measured = br.Data(**simulate(60, x_err=0.3, outliers=0.1))
    parts = {"lines": (br.Regression(outliers=True), measured), "counts": (br.Regression(), counts)}
    return br.fit_joint(parts, shared=["slope"], seed=1)


def test_each_part_has_its_own_response_and_results(mixed):
    summary = mixed.summary()
    assert abs(summary.loc["slope", "mean"] - 2) < 4 * summary.loc["slope", "sd"]
    assert {"lines_p_b", "lines_intercept", "counts_scatter"} < set(summary.index)
    assert "Poisson" in repr(mixed)
    np.testing.assert_equal(*(fit.draws()["slope"] for fit in mixed.values()))
    assert mixed["counts"].predict([0.0])["median"].item() == pytest.approx(1, abs=0.3)
    assert all(fit.plot().has_data() and len(fit.check()) for fit in mixed.values())
    assert len(mixed["lines"].outlier_probability()) == 60
    assert mixed.loo().n_data_points == 160
    with pytest.raises(ValueError, match="no evidence"):
        mixed["lines"].evidence()


def test_a_row_that_alone_sets_an_intercept_is_refitted_with_the_other_part():
    x, y = np.r_[np.linspace(0, 3, 20), 0, 0.1, 30], np.r_[np.linspace(0, 6, 20), 5, 5.5, 66.5]
    y = np.random.default_rng(0).normal(y, 0.5)
    priors = {"intercept": pm.Flat.dist(), "slope": pm.Flat.dist()}
    regression, is_b = br.Regression(scatter=False, priors=priors), np.arange(23) >= 20
    parts = {
        k: (regression, br.Data(x[at], y[at], y_err=0.5)) for k, at in (("a", ~is_b), ("b", is_b))
    }
    found = br.fit_joint(parts, shared="slope", seed=1).loo()
    *others, last = np.column_stack([x, ~is_b, is_b])
    covariance = 0.25 * np.linalg.inv(np.transpose(others) @ others)
    mean = last @ np.linalg.lstsq(np.array(others), y[:-1])[0]
    exact = stats.norm.logpdf(y[-1], mean, np.sqrt(0.25 + last @ covariance @ last))
    assert found.pareto_k[-1] == 0
    assert found.elpd_i[-1] == pytest.approx(exact, abs=0.3)


def test_it_is_saved_in_one_file(mixed, tmp_path):
    mixed.save(tmp_path / "joint.nc")
    loaded = br.load(tmp_path / "joint.nc")
    assert repr(loaded) == repr(mixed)
    for name, fit in mixed.items():
        pd.testing.assert_frame_equal(loaded[name].predict([0, 1]), fit.predict([0, 1]))
    assert loaded.loo().elpd == pytest.approx(mixed.loo().elpd)


def test_curves_share_parameters_by_name(tmp_path):
    def decay(t, height=1.0, rate=1.0):
        return height * np.exp(-rate * t)

    rng, t = np.random.default_rng(3), np.linspace(0, 4, 40)
    regression = br.Regression(br.Curve(decay), scatter=False)
    parts = {
        "bright": (regression, br.Data(t, rng.normal(decay(t, 9, 0.7), 0.3), y_err=0.3)),
        "faint": (regression, br.Data(t, rng.poisson(5 * decay(t, 2, 0.7)), exposure=5.0)),
    }
    summary = (joint := br.fit_joint(parts, shared="rate", seed=1)).summary()
    truths = pd.Series({"rate": 0.7, "bright_height": 9, "faint_height": 2})
    assert (abs(summary["mean"] - truths) < 4 * summary["sd"]).all()
    joint.save(tmp_path / "joint.nc")
    loaded = br.load(tmp_path / "joint.nc", functions=dict.fromkeys(parts, decay))
    pd.testing.assert_frame_equal(loaded["faint"].predict([1]), joint["faint"].predict([1]))


def test_parts_may_have_groups_of_their_own():
    rng, parts = np.random.default_rng(4), {}
    for name, size in (("a", 5), ("b", 9)):
        group, x = np.arange(90) % size, rng.normal(size=90)
        data = br.Data(x, rng.normal(2 * x + rng.normal(size=size)[group], 0.5), group=group)
        parts[name] = br.Regression(br.Line() + br.Groups()), data
    summary = br.fit_joint(parts, shared=["slope", "group_offset_sd"], seed=1).summary()
    assert abs(summary.loc["slope", "mean"] - 2) < 4 * summary.loc["slope", "sd"]
    assert (
        abs(summary.loc["group_offset_sd", "mean"] - 1) < 4 * summary.loc["group_offset_sd", "sd"]
    )


def test_shared_lines_of_groups_hold_where_the_parts_lie_apart_in_x():
    rng, group = np.random.default_rng(1), np.arange(240) % 12
    heights, slopes = rng.normal(1, 0.5, 12), rng.normal(2, 0.3, 12)
    parts = {}
    for name, centre in (("a", 0), ("b", 3)):
        x = rng.normal(centre, 1, 240)
        data = br.Data(x, rng.normal(heights[group] + slopes[group] * x, 0.3), group=group)
        parts[name] = br.Regression(br.Line() + br.Groups(slopes=True)), data
    joint = br.fit_joint(parts, ["intercept", "slope", "group_offset", "group_slope"], seed=1)
    assert {"group_offset_sd", "group_slope_sd"} <= set(joint.draws())
    for part in joint.values():
        found = part.predict(np.full(12, 3.0), group=np.arange(12))
        assert (abs(found["mean"] - heights - 3 * slopes) < 4 * found["sd"]).all()
    a, b = (part.predict(1.0, new_object=True)["sd"].item() for part in joint.values())
    assert a == pytest.approx(b, rel=0.1)


def test_joint_fits_are_compared_over_all_their_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    parts = {
        name: (br.Regression(), br.Data(x, rng.normal(slope * x, 0.5)))
        for name, slope in (("a", 1), ("b", 2))
    }
    fits = {name: br.fit_joint(parts, [name], seed=1) for name in ("slope", "scatter")}
    table = br.compare(fits)
    assert list(table.index) == ["scatter", "slope"]
    assert table.loc["slope", "elpd"] == pytest.approx(fits["slope"].loo().elpd)
    with pytest.raises(ValueError, match="only by LOO"):
        br.compare(fits, "waic")


def test_what_cannot_be_shared_is_refused():
    parts = halves(simulate(30), br.Regression())
    with pytest.raises(ValueError, match=r"'gradient'.*'slope'"):
        br.fit_joint(parts, shared=["gradient"])
    with pytest.raises(ValueError, match="two or more"):
        br.fit_joint({"a": parts["a"]})
    with pytest.raises(ValueError, match="must be a pair"):
        br.fit_joint(parts | {"b": parts["b"][::-1]})
    with pytest.raises(ValueError, match="does not mean the same"):
        br.fit_joint(halves(simulate(30), br.Regression(br.Spline(5))), shared="spline")


def in_units(scale, unit):
    rows = simulate(40, seed=len(unit))
    return br.Data(rows["x"], scale * rows["y"], units={"x": "s", "y": unit})


def test_a_parameter_is_shared_only_in_one_unit():
    km, miles = (br.Regression(), in_units(1, "km")), (br.Regression(), in_units(1 / 1.609, "mile"))
    with pytest.raises(ValueError, match=r"different units.*km.*mile"):
        br.fit_joint({"a": km, "b": miles}, shared="slope")
    summary = br.fit_joint({"a": km, "b": km}, shared="slope", seed=1).summary()
    assert abs(summary.loc["slope", "mean"] - 2) < 5 * summary.loc["slope", "sd"]


def test_a_scatter_in_dex_is_not_one_in_natural_logarithms():
    rng, x = np.random.default_rng(0), np.linspace(1, 5, 30)
    parts = {"a": (br.Regression(scatter="log"), br.Data(x, x * 10 ** rng.normal(0, 0.2, 30)))}
    parts["b"] = br.Regression(), br.Data(**counted(30, rng, scatter=0.46))
    with pytest.raises(ValueError, match=r"dex.*natural logarithms"):
        br.fit_joint(parts, shared="scatter")


def test_the_bounds_of_the_smaller_part_hold():
    def growth(x, rate=1.5):
        return np.exp(rate * x)

    def part(n, **options):
        x = np.linspace(0, 1, n)
        data = br.Data(x, np.random.default_rng(n).normal(np.exp(1.1 * x), 0.5), y_err=0.5)
        return br.Regression(br.Curve(growth, **options), scatter=False), data

    bounded = part(20, bounds={"rate": (1.2, 3)})
    joint = br.fit_joint({"a": part(60), "b": bounded}, shared="rate", seed=1)
    assert joint.draws()["rate"].min() >= 1.2
    assert len({fit.summary().loc["rate", "prior"] for fit in joint.values()}) == 1
    with pytest.raises(ValueError, match="other bounds"):
        br.fit_joint({"a": part(60, bounds={"rate": (0, 2)}), "b": bounded}, shared="rate")


@pytest.mark.parametrize("priors", [None, {"slope": pm.Normal.dist(1.9, 0.05)}])
def test_each_part_states_the_prior_that_was_used(priors, tmp_path):
    parts = halves(simulate(60), br.Regression())
    parts["a"] = br.Regression(priors=priors), parts["a"][1]
    joint = br.fit_joint(parts, shared="slope", seed=1)
    used = joint.summary().loc["slope", "prior"]
    assert ("1.9" in used and "0.05" in used) == bool(priors)
    for name, fit in joint.items():
        fit.save(path := tmp_path / f"{name}.nc")
        for own in (fit, br.load(path)):
            assert own.summary().loc["slope", "prior"] == used
            assert used in own.methods(latex=False)
            assert "fitted jointly, with slope in common" in own.methods(latex=False)


def test_priors_for_a_shared_parameter_in_two_parts_are_refused():
    rng = np.random.default_rng(0)
    data = br.Data({"u": rng.normal(size=30), "v": rng.normal(size=30)}, rng.normal(size=30))
    parts = {k: (br.Regression(priors={f"slope[{k}]": pm.Normal.dist()}), data) for k in "uv"}
    with pytest.raises(ValueError, match="Give them all in one part"):
        br.fit_joint(parts, shared="slope")
