"""scatter="log"."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.backend.graphs import interpreted
from tests.simulation import draws

SIDE = np.resize([0, 0, 1, 0, -1], 60)


def measure(n, dex, relative, absolute=0.0, x_err=0.0):
    rng = np.random.default_rng(0)
    x = rng.uniform(2, 10, n)
    true_y = 2 * x**-1.5 * 10 ** rng.normal(0, dex, n)
    y_err = np.hypot(relative * true_y, absolute)
    return {"x": rng.normal(x, x_err), "y": rng.normal(true_y, y_err), "y_err": y_err}


def dense(rows, height, dex, points):
    """A sum over true y, on a grid that is fine across both the scatter and the error bar."""
    steps = np.linspace(-9, 9, points).reshape(-1, *[1] * height.ndim)
    y, y_err = rows["y"], rows["y_err"]
    grids = np.broadcast_arrays(height * 10 ** (dex * steps), (y + y_err * steps).clip(1e-30))
    u = np.sort(np.log(np.concatenate(grids)), axis=0)
    law = stats.norm(np.exp(u), y_err)
    given = np.select([SIDE > 0, SIDE < 0], [law.cdf(y), law.sf(y)], law.pdf(y))
    return np.trapezoid(given * stats.norm.pdf(u, np.log(height), dex * np.log(10)), u, axis=0)


def pointwise(data, values, **settings):
    model = br.Regression(br.PowerLaw(), scatter="log", **settings).model(data)
    graph = pm.logp(model["y"], data.y, warn_rvs=False)
    return interpreted(model.free_RVs, [graph])(*(values[rv.name] for rv in model.free_RVs))[0]


@pytest.mark.parametrize(
    ("dex", "relative", "absolute"), [(0.3, 0.04, 0), (0.3, 0, 0.15), (1, 0, 0.1), (0.005, 0.3, 0)]
)
def test_each_row_matches_dense_quadrature(dex, relative, absolute):
    """With absolute errors, many of the rows are faint or negative."""
    rows = measure(60, dex, relative, absolute)
    data = br.Data(**rows, upper=SIDE > 0, lower=SIDE < 0)
    actual = pointwise(data, {"amplitude": 2.0, "index": -1.5, "scatter": dex})
    expected = np.log(dense(rows, 2 * rows["x"] ** -1.5, dex, 2001))
    np.testing.assert_allclose(actual, expected, atol=0.01)


def test_with_x_errors():
    rows = measure(60, 0.05, 0.04, x_err=0.3)
    data = br.Data(**rows, x_err=0.3, upper=SIDE > 0, lower=SIDE < 0)
    actual = pointwise(data, {"amplitude": 2.0, "index": -1.5, "scatter": 0.05}, true_x="flat")
    e = np.linspace(-5, 5, 81)[:, None]
    given = dense(rows, 2 * (rows["x"] - 0.3 * e).clip(0.01) ** -1.5, 0.05, 301)
    expected = np.log(np.trapezoid(given * stats.norm.pdf(e), e, axis=0))
    np.testing.assert_allclose(actual, expected, atol=0.01)


@pytest.mark.parametrize(("relative", "absolute"), [(0.04, 0), (0, 0.1)], ids=["bright", "faint"])
def test_the_truth_is_recovered_on_the_few_nodes_that_fit_chooses(relative, absolute):
    rows = measure(600, 0.3, relative, absolute)
    fit = br.Regression(br.PowerLaw(), scatter="log").fit(br.Data(**rows), seed=1)
    summary = fit.summary()
    assert np.all(abs(summary["mean"] - np.array([2, -1.5, 0.3])) < 3.5 * summary["sd"])

    amplitude, index, dex = (draws(fit, name)[0, 0] for name in summary.index)
    some = {name: column[:60] for name, column in rows.items()}
    expected = np.log(dense(some, amplitude * some["x"] ** index, dex, 2001))
    actual = fit.idata.log_likelihood["y"][0, 0, :60].to_numpy()
    np.testing.assert_allclose(actual[SIDE == 0], expected[SIDE == 0], atol=0.01)

    objects = fit.predict([3.0], new_object=True).iloc[0]
    width = np.log10(objects["upper"] / objects["lower"]) / 2
    assert width == pytest.approx(summary["mean"]["scatter"], rel=0.06)
    assert fit.latex().endswith(r"\mathrm{dex}$")
    assert stats.kstest(fit.residuals(standardised=True), "norm").pvalue > 1e-3


def test_refusals():
    with pytest.raises(ValueError, match=r"must be positive, but is -1\.0 in row 2"):
        br.Regression(scatter="log").model(br.Data([1, 2, 3], [1, -1, 3]))
    with pytest.raises(ValueError, match="no sum of squares"):
        br.Regression(br.Line(shrinkage=br.Ridge(1)), scatter="log").model(
            br.Data([1, 2, 3], [1, 2, 4])
        )
