"""Every pair of features is refused by name, or gives a normalised law of y and a whole fit."""

import warnings
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.inference.planning import plan_model
from bayesreg.model.compatibility import OF_DATA, OF_MODEL, features, table
from bayesreg.model.draws import Draws
from bayesreg.model.rows import detection, limit
from bayesreg.storage.settings import own_functions
from tests.made_up import made_up_fit
from tests.simulation import ROOT

N = 12
RNG = np.random.default_rng(0)
X, OTHER = RNG.uniform(2, 5, (2, N))
Y = RNG.normal(3 + 2 * X, 0.5)
FIRST, LAST = np.arange(N) == 0, np.arange(N) == N - 1
COUNTS = "counts or yes/no"
KEYWORDS = {
    "x errors": {"x_err": {"x": 0.2}},
    "errors in several predictors": {"x": {"x": X, "z": OTHER}, "x_err": {"x": 0.2, "z": 0.2}},
    "xy_corr": {"x_err": {"x": 0.2}, "xy_corr": {"x": 0.3 * ~FIRST}},
    "two-sided x errors": {"x_err_low": {"x": 0.2}, "x_err_high": {"x": 0.3 - 0.1 * FIRST}},
    "two-sided y errors": {"y_err_low": 0.2, "y_err_high": 0.4},
    "limits in x": {"x_upper": {"x": FIRST}},
    "limits in y": {"upper": FIRST},
    "selection": {"selected_above": Y.min() - 0.1},
    "cuts in x": {"x_err": {"x": 0.2}, "x_selected_above": {"x": 1.9}},
    "y_cov": {"y_cov": 0.1 * np.eye(N) + 0.05},
    "systematics": {"systematics": np.column_stack([0.2 + 0 * X, 0.05 * X])},
    "full_cov": {"full_cov": np.kron(np.diag([0.3, 1.0]), 0.1 * np.eye(N) + 0.05)},
    "missing x": {"x_missing": {"x": LAST}, "x_err": {"x": 0.2}},
    "intervals in y": {"y_between": np.where(LAST[:, None], [Y[-1] - 0.05, Y[-1] + 1], np.nan)},
    "weights": {"weights": 1 + FIRST},
    "Groups": {"group": np.arange(N) % 3},
}
MEANS = {
    "a curved mean": br.Features(np.sin),
    "an exact GP": br.GP(exact=True),
    "Groups": br.Groups(),
}
SETTINGS = {
    "outliers": {"outliers": True},
    "Student tails": {"tails": "student"},
    "log scatter": {"scatter": "log"},
    "no scatter": {"scatter": False},
    "a varying scatter": {"scatter": br.Scatter(trend=True)},
    "error_scale": {"error_scale": True},
    COUNTS: {"response": "counts"},
    "flat true x": {"true_x": "flat"},
    "perpendicular true x": {"true_x": "perpendicular"},
}
# The oracle: the pairs that are refused, and those that cannot be said, being two values of one
# argument or two forms of one error. All others combine.
REFUSED = {
    "perpendicular true x": {
        "limits in x", "missing x", "limits in y", "intervals in y", "selection", "outliers",
        "log scatter", "a varying scatter", "a curved mean", "an exact GP",
    },
    "flat true x": {"limits in x", "missing x"},
    "Student tails": {"no scatter"},
    COUNTS: {"error_scale", "perpendicular true x", "log scatter"},
}  # fmt: skip
UNSAID = {
    "xy_corr": {"two-sided x errors", "two-sided y errors"},
    "log scatter": {"no scatter", "a varying scatter"},
    "no scatter": {"a varying scatter"},
    "flat true x": {"perpendicular true x"},
    COUNTS: {"xy_corr", "two-sided y errors", "y_cov", "systematics", "full_cov"},
    "full_cov": {
        "x errors", "errors in several predictors", "xy_corr", "two-sided x errors",
        "two-sided y errors", "y_cov",
    },
}  # fmt: skip
NAMES = list(KEYWORDS | MEANS | SETTINGS)


def among(oracle):
    return [
        (a, b)
        for a, b in combinations(NAMES, 2)
        if b in oracle.get(a, ()) or a in oracle.get(b, ())
    ]


ALLOWED = [pair for pair in combinations(NAMES, 2) if pair not in among(REFUSED) + among(UNSAID)]


def build(pair):
    keywords, settings, mean = {"x": {"x": X}, "y": Y}, {}, br.Line()
    for name in pair:
        for key, value in KEYWORDS.get(name, {}).items():
            keywords[key] = keywords.get(key, {}) | value if isinstance(value, dict) else value
        settings |= SETTINGS.get(name, {})
        mean = mean + MEANS[name] if name in MEANS else mean
    if "a curved mean" in pair and len(keywords["x"]) > 1:
        mean = br.Features(lambda x: x[0] ** 2, lambda x: x[0] * x[1] ** 2)
    if "x_err_low" in keywords:
        keywords["x_err"] = {k: v for k, v in keywords.get("x_err", {}).items() if k != "x"}
    if COUNTS in pair:
        keywords["y"] = np.ceil(Y) + 0.5 * keywords.get("upper", 0)
        for name in {"selected_above", "y_between"} & set(keywords):
            keywords[name] = np.floor(keywords[name]) + 0.5
    elif "full_cov" in keywords:
        keywords.pop("x_err", None)
    elif "y_err_low" not in keywords and not ("y_cov" in keywords and "xy_corr" not in keywords):
        keywords["y_err"] = 0.3
    return br.Regression(mean, **settings), br.Data(**keywords)


def test_the_oracle_has_every_feature():
    assert set(NAMES) == {*OF_DATA, *OF_MODEL}


@pytest.mark.parametrize("pair", among(REFUSED), ids=" + ".join)
def test_a_refused_pair_is_named(pair):
    with pytest.raises(ValueError, match="cannot be combined") as raised:
        plan_model(*build(pair))
    assert all(name in str(raised.value) for name in pair)


@pytest.mark.parametrize("pair", among(REFUSED), ids=" + ".join)
def test_the_advice_of_a_refusal_leaves_a_pair_that_combines(pair):
    """Each advises the default in place of one setting, or plain counts."""
    advised = {"perpendicular true x", "flat true x", "no scatter"}
    rest = [COUNTS] if COUNTS in pair else [name for name in pair if name not in advised]
    assert np.isfinite(made_up_fit(*build(rest)).score()["log_predictive_density"])


@pytest.mark.parametrize("pair", ALLOWED, ids=" + ".join)
def test_an_allowed_pair_has_a_normalised_law(pair):
    regression, data = build(pair)
    assert set(pair) <= set(features(regression, data))
    model = plan_model(regression, data)
    start = model.plan.starts[0]
    start = {**start, **{k: v for p in model.priors for k, v in p.free_values(start).items()}}
    draws = Draws(model, {name: np.asarray(value)[None, None] for name, value in start.items()})
    assert all(np.isfinite(block).all() for _, block in draws.log_likelihood())
    if regression.true_x == "perpendicular":  # It has no density in y.
        return
    # The density of the first row's y adds up to 1, and to its tail on the way.
    y = np.linspace(Y.min() - 0.1 if "selection" in pair else -40, 80, 1501)
    y = np.arange(np.floor(max(y[0], -1)) + 0.5, 3000, 0.5) if COUNTS in pair else y
    ((_, first),) = draws.blocks(only=FIRST)
    first = replace(first, y=y[:, None], side=1.0, least_variance=None)
    density, below = (
        np.exp(model.observation.log_term(draws.values, rows).of_y[:, 0] / np.ravel(first.weight))
        for rows in (replace(first, outcome=detection), replace(first, outcome=limit))
    )
    summed = np.append(0, np.cumsum((density[1:] + density[:-1]) / 2 * np.diff(y)))
    if COUNTS in pair:
        summed, below = np.cumsum(density[1::2]), below[2::2]
    np.testing.assert_allclose(summed, below, atol=5e-3)
    assert below[-1] == pytest.approx(1, abs=2e-3)


def results(fit):
    x = fit.data.keywords()["x"].iloc[:3] + 0.1
    with warnings.catch_warnings():  # Made-up draws need not suit importance sampling.
        warnings.simplefilter("ignore", br.ConvergenceWarning)
        loo = fit.loo(max_refits=0)
    error = None if fit.regression.response else 0.2
    return {
        "relation": fit.predict(x).to_numpy(),
        "new object": fit.predict(x, new_object=True, y_err=error).to_numpy(),
        "score": fit.score().to_numpy(float),
        "loo": loo.elpd_i.to_numpy(),
    }


@pytest.mark.parametrize("pair", ALLOWED, ids=" + ".join)
def test_an_allowed_pair_gives_a_whole_fit(pair, tmp_path):
    fit = made_up_fit(*build(pair))
    found = results(fit)
    assert all(np.isfinite(values).all() for values in found.values())
    is_wider = np.isclose if set(pair) == {COUNTS, "no scatter"} else np.greater
    assert np.all(is_wider(found["new object"][:, 1], found["relation"][:, 1]))
    assert fit.plot().has_data()
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc", functions=own_functions(fit.regression.mean))
    np.testing.assert_equal(results(loaded), found)
    pd.testing.assert_frame_equal(loaded.rows(), fit.rows())


def test_the_manual_holds_the_table():
    assert table() in (ROOT / "docs" / "surveys.md").read_text()
