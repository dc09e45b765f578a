"""A user's floatX=float32 neither reaches a fit nor is changed by one."""

import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

import bayesreg as br

X = np.linspace(1, 4, 25)
# Single precision cannot resolve these errors beside this offset.
DATA = br.Data(X, 1e8 + 0.7 * X + 0.2 * np.sin(9 * X), y_err=0.1)
PRIORS = {
    "normal": lambda: pm.Normal.dist(0.5, 2),
    "angle": lambda: pt.tan(pm.Uniform.dist(-1.5, 1.5)),
    "symbolic": lambda: pm.Weibull.dist(2, 1),
    "truncated": lambda: pm.Truncated.dist(pm.Laplace.dist(0, 1), lower=0),
    "custom": lambda: pm.LogitNormal.dist(0, 1),
    "table": lambda: pm.Interpolated.dist(np.array([0.0, 1, 3]), np.array([1.0, 2, 1])),
    "mixture": lambda: pm.NormalMixture.dist([0.25, 0.75], [0, 1], [1, 0.5]),
}


def single():
    return pytensor.config.change_flags(floatX="float32")


@pytest.mark.parametrize("name", PRIORS)
def test_a_prior_made_in_single_precision_gives_a_model_in_double(name):
    expected = br.Regression(priors={"slope": PRIORS[name]()}).model(DATA)
    with single():
        model = br.Regression(priors={"slope": PRIORS[name]()}).model(DATA)
        logp = model.logp()
        assert pytensor.config.floatX == "float32"
    assert {each.dtype for each in model.value_vars} == {"float64"}
    found, wanted = (
        graph.eval(dict.fromkeys(each.value_vars, 1e-3), mode="FAST_COMPILE")
        for graph, each in ((logp, model), (expected.logp(), expected))
    )
    assert found == pytest.approx(wanted, abs=1e-6)


def test_a_fit_and_its_results_are_the_same(tmp_path):
    expected = br.Regression(priors={"slope": PRIORS["normal"]()}).fit(DATA, seed=1)
    with single():
        fit = br.Regression(priors={"slope": PRIORS["normal"]()}).fit(DATA, seed=1)
        fit.save(tmp_path / "fit.nc")
        found = br.load(tmp_path / "fit.nc").predict([2.0], new_object=True), fit.loo().elpd
        assert pytensor.config.floatX == "float32"
    np.testing.assert_allclose(
        found[0], expected.predict([2.0], new_object=True), atol=0.02, rtol=0
    )
    assert found[1] == pytest.approx(expected.loo().elpd, abs=0.3)


@pytest.mark.slow
def test_the_flag_in_the_environment():
    code = """
import numpy as np, pymc as pm, pytensor, bayesreg as br
x = np.linspace(1, 4, 25)
data = br.Data(x, 3 * x**0.5 + 0.1 * np.sin(9 * x), y_err=0.1)
estimate = br.classical.LeastSquares(br.PowerLaw()).fit(data)
assert abs(estimate.params["index"] - 0.5) < 0.02
assert abs(br.Regression(br.GP()).fit(data, seed=1).predict([2.25])["mean"][0] - 4.5) < 0.2
with br.Regression().model(data):
    slope = pm.sample(200, tune=200, chains=1, random_seed=1).posterior["slope"]
assert slope.dtype == float and abs(slope.mean() - 1) < 0.1
assert pytensor.config.floatX == "float32"
"""
    flags = os.environ.get("PYTENSOR_FLAGS", "") + ",floatX=float32"
    environment = os.environ | {"PYTENSOR_FLAGS": flags.lstrip(",")}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
