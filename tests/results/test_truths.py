import numpy as np
import pytest

import bayesreg as br
from bayesreg.model.posterior import Posterior
from bayesreg.results.truths import true_values
from tests.laws.story import Row
from tests.model.test_features import prepare, values_of

DRAWS = 8000


@pytest.mark.parametrize(
    "features",
    [
        (),
        ("x_err", "limits", "outliers"),
        ("x_sides", "y_sides"),
        ("x_limits", "limits"),
        ("x_err", "selection", "student", "limits"),
    ],
    ids="-".join,
)
def test_true_values_match_the_integral(features):
    regression, data = prepare(features)
    model, values = values_of(regression, data)
    same = {name: np.broadcast_to(each, (1, DRAWS, *each.shape)) for name, each in values.items()}
    found = true_values(Posterior(model, same, None, 1), 0.68)
    expected = np.array([list(Row(values, data, i).true_values) for i in range(len(data))])
    # At least an eighth of the candidates count.
    allowed = 4 * (8 / DRAWS) ** 0.5 * expected[:, [1, 1, 3, 3]] + 1e-9
    assert np.all(abs(found[["x_mean", "x_sd", "y_mean", "y_sd"]] - expected) < allowed)


def test_intervals_hold_the_simulated_truths():
    rng, count = np.random.default_rng(0), 1000
    x = rng.normal(size=count)
    y = rng.normal(1 + 2 * x, 0.5)
    data = br.Data(rng.normal(x, 0.5), rng.normal(y, 0.6), x_err=0.5, y_err=0.6)
    found = br.Regression().fit(data, seed=1).true_values(level=0.8)
    for name, truth in (("x", x), ("y", y)):
        inside = (found[f"{name}_lower"] < truth) & (truth < found[f"{name}_upper"])
        assert abs(inside.mean() - 0.8) < 4 * (0.16 / count) ** 0.5


def test_correlated_rows_follow_the_closed_form():
    regression, data = prepare(("y_cov",))
    model, values = values_of(regression, data)
    same = {name: np.full((1, DRAWS), each) for name, each in values.items()}
    found = true_values(Posterior(model, same, None, 1), 0.68)
    line, own = 1.1 + 1.8 * data.x, 0.45**2 * np.eye(len(data))
    gain = own @ np.linalg.inv(own + data.y_cov)
    sd = np.sqrt(np.diag(own - gain @ own))
    assert np.all(
        abs(found["y_mean"] - line - gain @ (data.y - line)) < 4 * (8 / DRAWS) ** 0.5 * sd
    )
    np.testing.assert_allclose(found["y_sd"], sd, rtol=4 * (8 / DRAWS) ** 0.5)
