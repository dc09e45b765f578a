"""Every pair of features is refused by name, or gives a normalised law of y."""

from itertools import combinations

import numpy as np
import pytest

import bayesreg as br
from bayesreg.laws.law import detection, limit
from bayesreg.model.compatibility import OF_DATA, OF_MODEL, conflict, features, table
from bayesreg.model.draws import Draws
from bayesreg.model.model import Problem
from bayesreg.model.rows import kinds
from tests.simulation import ROOT

N = 12
RNG = np.random.default_rng(0)
X, OTHER = RNG.uniform(2, 5, (2, N))
Y = RNG.normal(3 + 2 * X, 0.5)
FIRST = np.arange(N) == 0
KEYWORDS = {
    "x errors": {"x_err": {"x": 0.2}},
    "errors in several predictors": {"x": {"x": X, "z": OTHER}, "x_err": {"x": 0.2, "z": 0.2}},
    "xy_corr": {"x_err": {"x": 0.2}, "xy_corr": {"x": 0.3}},
    "two-sided x errors": {"x_err_low": {"x": 0.2}, "x_err_high": {"x": 0.3 - 0.1 * FIRST}},
    "two-sided y errors": {"y_err_low": 0.2, "y_err_high": 0.4},
    "limits in x": {"x_upper": {"x": FIRST}},
    "limits in y": {"upper": FIRST},
    "selection": {"selected_above": Y.min() - 0.1},
    "y_cov": {"y_cov": 0.1 * np.eye(N) + 0.05},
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
    "flat true x": {"true_x": "flat"},
    "perpendicular true x": {"true_x": "perpendicular"},
}
# These are two values of one argument, or `Data` itself refuses them.
UNSAYABLE = [
    {"log scatter", "no scatter"},
    {"flat true x", "perpendicular true x"},
    {"two-sided y errors", "y_cov"},
    *({"xy_corr", other} for other in ("two-sided x errors", "two-sided y errors", "y_cov")),
]
PAIRS = [pair for pair in combinations([*OF_DATA, *OF_MODEL], 2) if set(pair) not in UNSAYABLE]


def build(pair):
    keywords, settings, mean = {"x": {"x": X}, "y": Y}, {}, br.Line()
    for name in pair:
        for key, value in KEYWORDS.get(name, {}).items():
            keywords[key] = keywords.get(key, {}) | value if isinstance(value, dict) else value
        settings |= SETTINGS.get(name, {})
        mean = mean + MEANS[name] if name in MEANS else mean
    if "a curved mean" in pair and len(keywords["x"]) > 1:
        mean = br.Polynomial(2)
    if "x_err_low" in keywords:
        keywords["x_err"] = {k: v for k, v in keywords.get("x_err", {}).items() if k != "x"}
    if not {"y_cov", "y_err_low"} & set(keywords):
        keywords["y_err"] = 0.3
    return br.Regression(mean, **settings), br.Data(**keywords)


@pytest.mark.parametrize("pair", PAIRS, ids=" + ".join)
def test_each_pair(pair):
    if conflict(list(pair)):
        with pytest.raises(ValueError, match="cannot be combined") as raised:
            Problem.of(*build(pair))
        assert all(name in str(raised.value) for name in pair)
        return
    regression, data = build(pair)
    assert set(pair) <= set(features(regression, data))
    problem = Problem.of(regression, data)
    start = {
        k: v for prior in problem.priors for k, v in prior.free_values(problem.starts[0]).items()
    }
    draws = Draws(
        problem, {k: np.asarray(v)[None, None] for k, v in (problem.starts[0] | start).items()}
    )
    assert all(np.isfinite(block).all() for _, block in draws.log_likelihood())
    if regression.true_x == "perpendicular" or problem.relation.processes:
        return
    # The density of the first row's y adds up to 1, and to its tail on the way.
    low = Y.min() - 0.1 if "selection" in pair else -40
    y = np.linspace(low, 80, 1501)
    rows = problem.rows(data)
    kind = next(kind for kind, mask in kinds(rows, "any").items() if mask[0])
    one = {name: each[..., None] for name, each in kind.take(rows, np.zeros(len(y), int)).items()}
    one |= {"y": y[:, None], "side": 1.0, "least_variance": 0.0}
    law = problem.likelihood.law(draws.values, one)
    density, below = (np.exp(law.log_likelihood(each, one)[:, 0]) for each in (detection, limit))
    summed = np.append(0, np.cumsum((density[1:] + density[:-1]) / 2 * np.diff(y)))
    np.testing.assert_allclose(summed, below, atol=5e-3)
    assert below[-1] == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("pair", UNSAYABLE)
def test_the_rest_are_listed_as_refused(pair):
    assert conflict(list(pair))


def test_the_manual_holds_the_table():
    assert table() in (ROOT / "docs" / "surveys.md").read_text()
