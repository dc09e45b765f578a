from dataclasses import replace
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from matplotlib.mathtext import MathTextParser
from scipy import stats

import bayesreg as br
from bayesreg.inference.planning import plan_model
from bayesreg.means.gp import sizing
from bayesreg.means.gp.basis import BasisTerm
from bayesreg.means.gp.process import Size
from tests.simulation import assert_moments, draws

RNG = np.random.default_rng(0)
X = np.sort(RNG.uniform(0, 10, 30))
DATA = br.Data(X, RNG.normal(np.sin(X), 0.3), y_err=RNG.uniform(0.1, 0.3, 30))
KERNELS = {
    "squared_exponential": lambda r: np.exp(-(r**2) / 2),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
    "periodic": lambda r: np.exp(-0.5 * (np.sin(np.pi * r * 1.5 / 6) * 6 / np.pi / 1.5) ** 2),
}
KNOWN = {"length": 1.5, "amplitude": 0.8, "scatter": 0.2}


def kernel(name, a, b):
    return 0.8**2 * KERNELS[name](abs(a[:, None] - b) / 1.5)


@pytest.mark.parametrize("name", KERNELS)
def test_each_kernel_is_the_textbook_one_both_exactly_and_on_its_basis(name):
    mean = br.GP(name, period=6 if name == "periodic" else None)
    exact = plan_model(br.Regression(mean, priors=KNOWN), DATA).relation.terms[-1]
    values = {name: np.array([value]) for name, value in KNOWN.items()}
    actual = exact.covariances(values, X[None], X[None])[0]
    np.testing.assert_allclose(actual, kernel(name, X, X), atol=1e-9)
    regression = br.Regression(replace(mean, exact=False), priors=KNOWN)
    terms = plan_model(regression, DATA).relation.terms
    (basis,) = (term for term in terms if isinstance(term, BasisTerm))
    columns = basis.columns(X[None]).T * basis.unit
    np.testing.assert_allclose(columns @ columns.T, kernel(name, X, X), atol=0.01)


@pytest.fixture(scope="module")
def known():
    """Only the intercept is free, so the posterior is Gaussian."""
    priors = KNOWN | {"intercept": pm.Normal.dist(0, 2)}
    return br.Regression(br.GP("matern52"), priors=priors).fit(DATA, seed=1)


def joint():
    return kernel("matern52", X, X) + 4 + np.diag(DATA.y_err**2 + 0.2**2)


def test_exact_predictions_have_the_closed_form_far_beyond_the_data(known):
    new = np.array([-3, 2.2, 2.6, 10.5, 100])
    across = kernel("matern52", X, new) + 4
    gain = np.linalg.solve(joint(), across)
    covariance = kernel("matern52", new, new) + 4 - across.T @ gain
    table, sd = known.predict(new), np.diag(covariance) ** 0.5
    assert np.all(abs(table["mean"] - gain.T @ DATA.y) < 0.06 * sd)
    np.testing.assert_allclose(table["sd"], sd, rtol=0.04)
    np.testing.assert_allclose(
        known.covariance(new) / np.outer(sd, sd), covariance / np.outer(sd, sd), atol=0.04
    )
    objects = known.predict(new, new_object=True, y_err=0.5)
    np.testing.assert_allclose(objects["sd"], np.sqrt(sd**2 + 0.2**2 + 0.5**2), rtol=0.04)
    MathTextParser("path").parse(known.latex())


def test_exact_loo_is_each_row_given_the_others_and_waic_is_refused(known):
    expected = []
    for row in range(len(X)):
        rest = np.arange(len(X)) != row
        density = stats.multivariate_normal.logpdf
        expected.append(
            density(DATA.y, cov=joint()) - density(DATA.y[rest], cov=joint()[np.ix_(rest, rest)])
        )
    np.testing.assert_allclose(known.loo().elpd_i, expected, atol=0.02)
    with pytest.raises(ValueError, match="Use loo"):
        known.waic()
    with pytest.raises(ValueError, match="exact=False"):
        known.score(br.Data([1.0, 2.0], [0.0, 0.0], y_err=0.1, systematics=[0.1, 0.1]))


def test_the_reference_posterior(reference):
    priors = {
        "length": pm.Gamma.dist(25, 4),
        "amplitude": pm.HalfNormal.dist(2),
        "scatter": pt.sqrt(pm.HalfNormal.dist(1)),
    }
    data = br.read(reference("gp_regr"), x="x", y="y")
    fit = br.Regression(br.GP(intercept=False), priors=priors).fit(data, seed=1)
    # The reference has 10,000 draws of its own.
    for values, mean, sd in (
        (draws(fit, "length"), 6.874, 1.266),
        (draws(fit, "amplitude"), 2.442, 0.782),
        (draws(fit, "scatter") ** 2, 1.829, 0.505),
    ):
        assert_moments(values, mean, sd, slack=0.03 * sd)


@pytest.mark.slow
def test_the_basis_agrees_with_the_exact_process_and_refuses_to_go_far(reference):
    data = br.read(reference("mcycle"), x="times", y="accel")
    basis = br.Regression(br.GP()).fit(data, seed=1)
    exact = br.Regression(br.GP(exact=True)).fit(data, seed=1, draws=400)
    assert "basis" in basis.summary().title
    new = np.linspace(-3, 63, 40)
    first, second = basis.predict(new), exact.predict(new)
    for column in ("mean", "sd"):
        assert np.all(abs(first[column] - second[column]) < 0.2 * second["sd"])
    with pytest.raises(ValueError, match=r"from -3.12 to 63.12, but that is 70.0 in row 2.*span="):
        basis.predict([10, 70])


@pytest.mark.slow
def test_limits_outliers_and_x_errors_together():
    rng = np.random.default_rng(1)
    x = rng.normal(5, 2, 150)
    y = rng.normal(np.sin(x), 0.15)
    y[:8] = rng.uniform(2.5, 6, 8)
    data = br.Data(rng.normal(x, 0.1), y.clip(-0.7), upper=y < -0.7, x_err=0.1, y_err=0.15)
    fit = br.Regression(br.GP(span=(-5, 15)), outliers=True).fit(data, seed=1, draws=500)
    new = np.linspace(-5, 15, 41)
    table = fit.predict(new)
    assert np.all(abs(table["mean"] - np.sin(new)) < 4 * table["sd"])
    assert table["sd"][16:25].max() < 0.2 < table["sd"][0]
    assert np.flatnonzero(fit.outlier_probability() > 0.5).tolist() == list(range(8))


@pytest.mark.slow
def test_a_basis_that_starts_too_small_is_enlarged_or_reported(monkeypatch):
    x = np.linspace(0, 10, 150)
    data = br.Data(x, np.random.default_rng(0).normal(np.sin(2 * x), 0.2))
    small = partial(plan_model, insisted=[{"size": Size((1.5,), (24,))}])
    monkeypatch.setattr("bayesreg.regression.plan_model", small)
    monkeypatch.setattr(sizing, "_COUNTS", np.array([24, 48]))
    fit = br.Regression(br.GP()).fit(data, seed=1)
    assert "GP on 48 basis" in fit.summary().title
    monkeypatch.setattr(sizing, "_COUNTS", np.array([24]))
    monkeypatch.setattr(sizing, "MOST", 24)
    with pytest.warns(br.ConvergenceWarning, match="basis is too small for the fitted length"):
        br.Regression(br.GP()).fit(data, seed=1)


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (lambda: br.GP("cubic"), {}, "kernel must be one of"),
        (lambda: br.GP("periodic"), {}, "needs period="),
        (lambda: br.GP(predictors="z"), {}, r"among \['x'\]"),
        (lambda: br.GP(span=(1, 2, 3)), {}, "span needs"),
        (lambda: br.GP() + br.GP("matern32"), {}, "used twice"),
    ],
)
def test_refusals(make, settings, message):
    with pytest.raises(ValueError, match=message):
        br.Regression(make(), **settings).model(DATA)


def test_two_processes_find_a_scale_each():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 40, 200)
    data = br.Data(x, rng.normal(5 * np.sin(x / 8) + 0.5 * np.sin(2 * x), 0.1), y_err=0.1)
    mean = br.GP() + br.GP(prefix="b_")
    start = plan_model(br.Regression(mean), data).plan.starts[0]
    assert (
        min(start["length"], start["b_length"]) < 2.5 < 6 < max(start["length"], start["b_length"])
    )
    priors = {"length": pm.LogNormal.dist(3.4, 0.3), "b_length": pm.LogNormal.dist(0, 0.3)}
    start = plan_model(br.Regression(mean, priors=priors), data).plan.starts[0]
    assert start["b_length"] < 2.5 < 6 < start["length"]


def test_one_wild_x_makes_the_process_exact_and_leaves_its_length():
    x = np.append(np.linspace(0, 10, 110), 1000)
    data = br.Data(x, np.random.default_rng(0).normal(np.sin(2 * x), 0.1), y_err=0.1)
    summary = br.Regression(br.GP()).fit(data, seed=1, draws=200).summary()
    assert "exact GP" in summary.title
    assert 0.7 < summary["median"]["length"] < 2


def test_an_inversion_has_no_solutions_that_come_from_the_prior(known):
    assert known.invert(0.0)["median"].between(-1, 11).all()
