"""Two-sided errors, limits in x, selection and Student tails, alone and in every combination."""

from itertools import combinations

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.backend.density import WhitenedDensity, Whitening
from bayesreg.backend.graphs import interpreted
from bayesreg.backend.progress import Progress
from bayesreg.inference.planning import plan_model
from bayesreg.inference.target import Target
from bayesreg.model.draws import Draws
from tests.laws.story import Row
from tests.surveys import survey

NEW = "y_sides", "x_sides", "x_limits", "selection", "student"
OLD = "x_err", "limits", "outliers"
VALUES = {"intercept": 1.1, "slope": 1.8, "scatter": 0.45, "nu": 3.5}
VALUES |= {"p_b": 0.2, "mu_b": 2.0, "V_b": 9.0, "population_log_odds": [-0.4]}
VALUES |= {"population_mean": [[-0.3], [0.6]], "population_sd": [[0.7], [1.1]]}


def cases():
    for size in (1, 2, 3, 4):
        for new in combinations(NEW, size):
            if not ("selection" in new and {"x_sides", "y_sides"} & set(new)):
                olds = [(), *combinations(OLD, 1), OLD] if size == 1 else [("limits",), OLD]
                yield from (pytest.param((*new, *old), id="-".join((*new, *old))) for old in olds)


def prepare(features, mirrored=False, **changes):
    rows, settings = survey(10, *features, seed=3)
    if mirrored:
        opposite = {"upper": "lower", "x_upper": "x_lower", "selected_above": "selected_below"}
        signs = {"x": -1, "y": -1, "selected_above": -1}
        rows = {opposite.get(k, k): signs.get(k, 1) * each for k, each in rows.items()}
    data = br.Data(**rows | changes)
    regression = br.Regression(components=2 if data.uncertain.any() else None, **settings)
    return regression, data


def values_of(regression, data):
    model = plan_model(regression, data)
    return model, {prior.name: np.array(VALUES[prior.name]) for prior in model.priors}


def pointwise(regression, data):
    model, values = values_of(regression, data)
    result = np.empty(len(data))
    draws = Draws(model, {name: each[None, None] for name, each in values.items()})
    for index, block in draws.log_likelihood():
        result[index] = block[:, 0]
    return result


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("features", list(cases()))
def test_pointwise_values_match_the_integral(features, mirrored):
    regression, data = prepare(features, mirrored)
    values = values_of(regression, data)[1]
    expected = [Row(values, data, i).pointwise for i in range(len(data))]
    np.testing.assert_allclose(pointwise(regression, data), expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("new", NEW)
def test_the_model_has_those_values_too(new):
    regression, data = prepare((new, *OLD))
    built = regression.model(data)
    function = interpreted(built.free_RVs, [pm.logp(built["y"], data.y, warn_rvs=False)])
    (found,) = function(*(np.array(VALUES[rv.name]) for rv in built.free_RVs))
    np.testing.assert_allclose(found, pointwise(regression, data), atol=1e-9)


def test_a_window_of_selection():
    regression, data = prepare(("selection", *OLD), selected_below=[30.0] * 5 + [np.inf] * 5)
    narrow = np.where(data.upper, 6.0, data.y + 0.5)
    data = br.Data(**data.keywords() | {"selected_below": narrow})
    values = values_of(regression, data)[1]
    expected = [Row(values, data, i).pointwise for i in range(len(data))]
    np.testing.assert_allclose(pointwise(regression, data), expected, rtol=0, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("features", [("selection", "x_limits", *OLD), ("x_sides", "limits")])
def test_the_compiled_posterior_has_the_joint_density_and_its_gradient(features):
    """Under selection, that is divided by the chance over the whole population."""
    regression, data = prepare(features)
    model, first = values_of(regression, data)
    second = {name: 0.9 * each for name, each in first.items()}
    built, density = regression.model(data), Target(model, Progress(False)).density
    whole = interpreted(built.value_vars, [built.logp(jacobian=False), built.logp()])

    def likelihood(values):
        point = density.unconstrain(values)
        view = WhitenedDensity(density, Whitening(point, np.eye(len(point))))
        differences = [(view(h)[0] - view(-h)[0]) / 2e-4 for h in 1e-4 * np.eye(len(point))]
        np.testing.assert_allclose(view(0.0)[1], differences, rtol=2e-3, atol=2e-3)
        ends = np.cumsum([each.size for each in (values[rv.name] for rv in built.free_RVs)])
        pieces = zip(np.split(point, ends[:-1]), built.value_vars, strict=True)
        plain, with_jacobian = whole(*(piece.reshape(each.type.shape) for piece, each in pieces))
        assert view(0.0)[0] == pytest.approx(with_jacobian, abs=1e-8)
        for prior in model.priors:
            arguments = {name: prior.numbers[name] for name in prior.arguments}
            if prior.name == "intercept":
                arguments["mu"] = arguments["mu"] + prior.numbers["per_slope"] * values["slope"]
            logp = pm.logp(getattr(pm, prior.family).dist(**arguments), values[prior.name])
            plain = plain - interpreted([], [logp.sum()])()[0]
        return plain - sum(Row(values, data, i).in_the_posterior for i in range(len(data)))

    assert likelihood(first) == pytest.approx(likelihood(second), abs=2e-3)


def test_limiting_cases_are_the_plain_model(monkeypatch):
    regression, data = prepare(OLD)
    plain, rows = pointwise(regression, data), data.keywords()

    def gap(*, without=None, **changes):
        changed = br.Data(**{k: v for k, v in rows.items() if k != without} | changes)
        return abs(pointwise(regression, changed) - plain).max()

    for name in ("x_err", "y_err"):
        sides = {f"{name}_low": -rows[name], f"{name}_high": rows[name]}
        assert gap(without=name, **sides) == 0
        assert gap(without=name, **sides | {f"{name}_high": rows[name] * (1 + 1e-6)}) < 1e-3
    assert gap(selected_above=-1e3) < 1e-7
    assert gap(weights=1.0) == gap(x_upper=np.zeros(10, bool)) == 0
    monkeypatch.setitem(VALUES, "nu", 1e7)
    heavy = br.Regression(outliers=True, components=2, tails="student")
    np.testing.assert_allclose(pointwise(heavy, data), plain, atol=1e-3)


def test_a_limit_beyond_the_whole_population_says_nothing_of_x():
    regression, data = prepare(("x_limits",))
    data = br.Data(**data.keywords() | {"x": np.where(data.x_upper, 50.0, data.x)})
    means, sds = (np.array(VALUES[f"population_{name}"]) for name in ("mean", "sd"))
    width = np.sqrt((1.8 * sds) ** 2 + 0.45**2 + data.y_err**2)
    density = np.average(stats.norm.pdf(data.y, 1.1 + 1.8 * means, width), 0, np.exp([0, -0.4]))
    found = pointwise(regression, data)
    np.testing.assert_allclose(found[data.x_upper], np.log(density)[data.x_upper], atol=1e-6)


def test_the_upper_side_applies_where_the_model_lies_above_the_point():
    data = br.Data([0, 1, 2], [0.1, 3.9, 4.7], y_err_low=0.2, y_err_high=1.0)
    found = pointwise(br.Regression(scatter=False), data)
    expected = np.log((2 / np.pi) ** 0.5 / 1.2) - 0.5 * np.array([1, 5, 0]) ** 2
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("scales", [30, 1e3, 1e6])
def test_student_limits_stay_right_far_into_the_tail(scales):
    data = br.Data([0, 1, 2], [1.1 - 0.45 * scales, 3, 5], upper=[True, False, False])
    found = pointwise(br.Regression(tails="student"), data)[0]
    assert found == pytest.approx(stats.t.logcdf(-scales, 3.5), abs=1e-3)


def test_repeats_multiply_their_rows_value():
    regression, data = prepare(OLD)
    weights = np.linspace(0, 3, 10)
    weighted = pointwise(regression, br.Data(**data.keywords(), repeats=weights))
    np.testing.assert_allclose(weighted, weights * pointwise(regression, data))


def test_correlated_rows_are_each_given_the_others():
    regression, data = prepare(("y_cov",))
    mean, whole = 1.1 + 1.8 * data.x, data.y_cov + 0.45**2 * np.eye(10)

    def joint(rows):
        return stats.multivariate_normal(mean[rows], whole[rows][:, rows]).logpdf(data.y[rows])

    expected = [joint(np.s_[:]) - joint(np.arange(10) != i) for i in range(10)]
    np.testing.assert_allclose(pointwise(regression, data), expected, atol=1e-9)
    built = regression.model(data)
    function = interpreted(built.free_RVs, [pm.logp(built["y"], data.y, warn_rvs=False)])
    assert function(*(VALUES[rv.name] for rv in built.free_RVs))[0] == pytest.approx(
        joint(np.s_[:])
    )

    diagonal = br.Data(data.x, data.y, y_cov=np.diag(data.y_err**2))
    plain = br.Data(data.x, data.y, y_err=data.y_err)
    np.testing.assert_allclose(pointwise(regression, diagonal), pointwise(regression, plain))


@pytest.mark.parametrize("size", [0.0, 1.0])
def test_each_row_gets_its_groups_offset_and_slope(size, monkeypatch):
    codes = np.arange(10) % 3
    data = prepare((), group=np.array(["a", "b", "c"])[codes])[1]
    offsets, slopes = size * np.array([[0.3, -0.5, 0.1], [0.2, 0.0, -0.4]])
    own = {"group_offset": offsets, "group_slope": slopes}
    for name, value in own.items():
        monkeypatch.setitem(VALUES, name, value)
        monkeypatch.setitem(VALUES, f"{name}_sd", 0.4)
    mean = 1.1 + 1.8 * data.x + offsets[codes] + slopes[codes] * (data.x - np.median(data.x))
    expected = stats.norm.logpdf(data.y, mean, np.hypot(0.45, data.y_err))
    found = pointwise(br.Regression(br.Line() + br.Groups(slopes=True, correlated=False)), data)
    np.testing.assert_allclose(found, expected)
