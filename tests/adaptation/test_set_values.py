import numpy as np
import pytest

import bayesreg as br
from bayesreg.adaptation.set_values import has_set_x

RNG = np.random.default_rng(0)


def is_set(x, x_err):
    return has_set_x(br.Data(x, np.zeros(len(x)), x_err=x_err))


@pytest.mark.parametrize(
    "x",
    [
        np.arange(12.0),
        np.linspace(-3, 7, 47).round(2),
        2459000 + np.sort(RNG.permutation(100)[:80]) / 4,
        np.repeat([20.0, 40, 60, 80, 100, 120], 5)[2:],
        np.repeat([0, *(100 / 3 ** np.arange(7))], 3),
        np.repeat([0.1, 0.2, 0.5, 1, 2, 5, 10], 4),
    ],
    ids=["steps", "rounded", "with gaps", "replicates", "dilutions", "1-2-5"],
)
def test_a_design_is_found(x):
    assert is_set(x, 0.08 * x if 0 <= x.min() < 99 else 0.3)


@pytest.mark.parametrize("rows", [10, 30, 300])
@pytest.mark.parametrize("step", [1e-3, 0.5, 2.0])
def test_measurements_are_not_taken_for_one(rows, step):
    """Their true values are on even steps, or anywhere, and they are rounded to this `step`."""
    rng = np.random.default_rng(rows)
    truths = [rng.uniform(0, 10, rows) for _ in range(100)]
    truths += [np.linspace(0, 10, rows)] * 100 * (step < 0.01)
    found = [is_set(step * np.round(rng.normal(x, 1) / step), 1.0) for x in truths]
    assert np.mean(found) <= 0.03


def test_the_correlation_is_that_of_true_x():
    rng = np.random.default_rng(1)
    x = np.repeat(np.arange(8.0), 250)
    y = rng.normal(true_x := rng.normal(x, 1.5), 3)
    found = br.Regression().fit(br.Data(x, y, x_err=1.5), seed=1).correlation()
    assert found.median == pytest.approx(np.corrcoef(true_x, y)[0, 1], abs=4 * found.draws.std())
