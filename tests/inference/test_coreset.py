from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import bayesreg as br
from bayesreg.backend.progress import Progress
from bayesreg.inference import agreement, target
from bayesreg.inference.node_reduction import fewer_nodes
from bayesreg.inference.planning import plan_model
from tests.simulation import assert_same_posterior, draws
from tests.surveys import survey


@pytest.fixture
def confirmations(monkeypatch):
    found = []

    def confirmed(*arguments):
        found.append(agreement.confirmed(*arguments))
        return found[-1]

    monkeypatch.setattr(target, "confirmed", confirmed)
    return found


@pytest.mark.parametrize(
    "features", [("x_err", "limits"), ("outliers", "weights"), ("selection", "x_err")]
)
def test_a_few_rows_give_the_posterior_of_all(features, confirmations, monkeypatch):
    rows, settings = survey(4000, *features)
    regression, data = br.Regression(**settings), br.Data(**rows)
    quick = regression.fit(data, seed=1)
    assert confirmations[0]
    monkeypatch.setattr(target, "coreset", lambda *_: None)
    whole = regression.fit(data, seed=2)
    for name in quick.draws():
        assert_same_posterior(draws(quick, name), draws(whole, name))
    assert_same_posterior(*(fit._posterior.sample.statistics["lp"] for fit in (quick, whole)))


@pytest.mark.parametrize(
    ("mean", "outliers"),
    [(br.Curve(lambda x, a, k: a * np.sin(k * x), [2, 1.3]), True), (br.Spline(6), False)],
    ids=["curve", "spline"],
)
def test_a_few_nodes_give_the_posterior_of_all(mean, outliers, confirmations, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(3, 1.2, 300)
    y = rng.normal(2 * np.sin(1.3 * x), 0.2) + outliers * 5 * (np.arange(300) % 15 == 0)
    data = br.Data(rng.normal(x, 0.3), y, x_err=0.3, y_err=0.1)
    regression = br.Regression(mean, outliers=outliers, components=1)
    quick = regression.fit(data, seed=1)
    assert confirmations[-1]
    monkeypatch.setattr(target, "fewer_nodes", lambda *_: None)
    whole = regression.fit(data, seed=2)
    for name in quick.draws():
        elements = (draws(fit, name).reshape(4, 1000, -1).T for fit in (quick, whole))
        for first, second in zip(*elements, strict=True):
            assert_same_posterior(first.T, second.T)


def bent_in_two(rng):
    x = rng.normal(size=(250, 2))
    y = rng.normal(1 + x[:, 0] + 0.7 * x[:, 0] * x[:, 1], 0.4)

    def surface(x, a, b, c):
        return a + b * x[0] + c * np.tanh(x[0] * x[1])

    return br.Curve(surface, [1, 1, 1]), br.Data(rng.normal(x, 0.3), y, x_err=0.3, y_err=0.2)


def selected(rng):
    x = rng.normal(size=500)
    y = rng.normal(1 + 2 * x + 0.3 * x**2, 0.5)
    x, y = rng.normal(x, 0.3)[y > -0.5], y[y > -0.5]
    return br.Polynomial(2), br.Data(x, y, x_err=0.3, y_err=0.3, selected_above=-0.5)


def limited_in_x(rng):
    x = rng.normal(size=300)
    y, x = rng.normal(1 + 2 * x + 0.3 * x**2, 0.5), rng.normal(x, 0.3)
    return br.Polynomial(2), br.Data(x.clip(-0.8), y, x_err=0.3, y_err=0.3, x_upper=x < -0.8)


@pytest.mark.parametrize("make", [bent_in_two, selected, limited_in_x])
def test_a_few_nodes_give_the_density_of_all_at_new_points(make):
    mean, data = make(rng := np.random.default_rng(0))
    whole = target.Target(plan_model(br.Regression(mean, components=1), data), Progress(False))
    probes = partial(agreement.about_mode, whole.modes[0].whitening, rng)
    few = whole._density_of(fewer_nodes(whole.model, whole.inputs, whole._density_of, probes))
    assert few.cost < whole.density.cost / 2
    assert agreement.density_gap(whole.density, few, probes(100, 0)).std() < 0.01


def test_rows_that_do_not_serve_are_found_out(confirmations, monkeypatch):
    """Here they are given the density of data whose line is one standard error higher."""
    data = br.Data(**survey(4000)[0])
    higher = br.Data(**data.keywords() | {"y": data.y + 0.01})

    def misleading(model, inputs, *_):
        blocks = [(at, replace(rows, y=higher.y[at])) for at, rows in inputs.blocks]
        return replace(inputs, blocks=blocks)

    monkeypatch.setattr(target, "sufficient", misleading)
    fit = br.Regression().fit(data, seed=1)
    assert confirmations == [None]
    line = np.polyfit(data.x, data.y, 1, w=(data.y_err**2 + 0.25) ** -0.5)
    assert fit.summary()["mean"]["intercept"] == pytest.approx(line[1], abs=0.002)
