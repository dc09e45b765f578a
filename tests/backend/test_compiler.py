"""Compiled values and gradients, against PyTensor's own on NumPy."""

from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import scipy.special

import bayesreg as br
from bayesreg.backend.compiler import llvm
from bayesreg.backend.compiler.function import BoundFunction, CompiledFunction
from bayesreg.backend.density import CompiledModel, WhitenedDensity, Whitening
from bayesreg.backend.elementwise import elementwise as on_elements
from bayesreg.backend.graphs import interpreted
from bayesreg.backend.progress import Progress
from bayesreg.inference.planning import plan_model
from bayesreg.inference.target import Target
from tests.simulation import simulate
from tests.surveys import survey

EDGES = np.array([-1.0, -0.2, 0.1, 0.8, 2.0])


def factor(m):
    return pt.linalg.cholesky(m @ m.T + pt.eye(3))


# Of a number, vectors of 3 and 11, a 3 × 11 matrix; and data: a vector and a matrix of n rows.
GRAPHS = {
    "sums": lambda a, u, v, m, x, t: (
        (a * x).sum() * pt.exp(m * v).sum(axis=1) * m.sum(axis=0).sum()
    ),
    "mixture": lambda a, u, v, m, x, t: pt.logsumexp(-((x - u[:, None]) ** 2) * a, axis=0),
    "three axes": lambda a, u, v, m, x, t: pt.log(pt.exp(m[:, :, None] * x).sum(axis=1)).max(
        axis=0
    ),
    "middle axis kept": lambda a, u, v, m, x, t: (m[:, :, None] * x).sum(axis=(0, 2)) ** 2,
    "two passes": lambda a, u, v, m, x, t: (v[:, None] * t) / pt.exp(a * t).sum(),
    "pairs": lambda a, u, v, m, x, t: pt.exp(-a * (x[:, None] - x * u[0]) ** 2).sum(axis=1) ** 2,
    "dots": lambda a, u, v, m, x, t: pt.tanh(v @ t) @ x + ((m @ t) ** 2).sum() + (m @ v) @ u,
    "extremes": lambda a, u, v, m, x, t: v.min() * m.max(axis=1) + u.prod() + v.prod(),
    "indexing": lambda a, u, v, m, x, t: u[(x > 0).astype(int)] * v[2:5].sum() * m.T[4, ::-1][0],
    "joining": lambda a, u, v, m, x, t: pt.concatenate([u, pt.stack([a, v[1]]), a * x]) ** 3,
    "reshaping": lambda a, u, v, m, x, t: pt.diagonal(m.reshape((11, 3))) * u[1].set(a),
    "filling": lambda a, u, v, m, x, t: pt.full_like(t, a) * pt.alloc(v[:, None], 11, x.shape[0]),
    "factoring": lambda a, u, v, m, x, t: pt.linalg.solve_triangular(factor(m), u, lower=True),
    "solving": lambda a, u, v, m, x, t: pt.linalg.solve_triangular(factor(m).T, m, lower=False),
    "looking up": lambda a, u, v, m, x, t: (
        a * pt.constant(np.r_[EDGES, 9])[pt.searchsorted(EDGES, x * a, side="right")]
    ),
    "powers": lambda a, u, v, m, x, t: abs(x * a) ** u[0] + (a + x**2) ** -1.5 + (a * x) ** 3 % 0.7,
    "choices": lambda a, u, v, m, x, t: pt.clip(a * x, -0.5, v[0] + 3) + pt.maximum(x, u[0]),
    "soft": lambda a, u, v, m, x, t: (
        pt.softplus(a * x) * pt.sigmoid(x - a) + pt.log1mexp(-a - x**2)
    ),
    "library": lambda a, u, v, m, x, t: pt.gammaln(a + x**2) + pt.erf(a * x) * pt.arctan2(x, a),
    "python": lambda a, u, v, m, x, t: pt.cumsum(a * x) * pt.linalg.det(m @ m.T) * u[1].inc(a)[1],
}


@pytest.mark.parametrize("name", GRAPHS)
def test_each_kind_of_operation_at_any_number_of_rows(name):
    parameters = [pt.tensor(shape=shape) for shape in [(), (3,), (11,), (3, 11)]]
    data = [pt.dvector(), pt.tensor(shape=(11, None))]
    cost = pt.sin(GRAPHS[name](*parameters, *data)).sum()
    compiled = CompiledFunction(cost, parameters, data)
    assert any(kind == "callback" for kind, *_ in compiled.entries) == (name == "python")
    slopes = pt.grad(cost, parameters, disconnected_inputs="ignore")
    reference, rng = interpreted([*parameters, *data], [cost, *slopes]), np.random.default_rng(0)
    values = [np.array(0.7), *(rng.normal(0, 0.5, each.type.shape) for each in parameters[1:])]
    for rows in (2, 8, 29):
        arrays = rng.normal(size=rows), rng.normal(size=(11, rows))
        expected = np.hstack(list(map(np.ravel, reference(*values, *arrays))))
        found = BoundFunction(compiled, arrays)(np.hstack(list(map(np.ravel, values))), 49)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("is_left", [True, False])
def test_many_weights_times_a_fixed_matrix(is_left):
    weights, matrix = pt.tensor(shape=(300,)), pt.tensor(shape=(300, None))
    heights = weights @ matrix if is_left else matrix.T @ weights
    compiled, rng = (
        CompiledFunction(pt.sin(heights).sum(), [weights], [matrix]),
        np.random.default_rng(0),
    )
    at = rng.normal(0, 0.1, 300)
    for rows, precision in product((3, 64, 500), (np.float32, float)):
        numbers = rng.normal(size=(300, rows)).astype(precision).astype(float)
        expected = np.append(np.sin(at @ numbers).sum(), numbers @ np.cos(at @ numbers))
        np.testing.assert_allclose(
            BoundFunction(compiled, [numbers])(at, 301), expected, atol=1e-10
        )


def elementwise(function, x):
    x, at, one = np.array(x, float), pt.dvector(), pt.dscalar()
    compiled = CompiledFunction(function(at * one), [one], [at], with_gradient=False)
    return BoundFunction(compiled, [x])(np.ones(1), len(x))


WIDE = np.logspace(-150, 150, 3001)


@pytest.mark.parametrize(
    ("function", "exact", "x", "absolute"),
    [
        (pt.exp, np.exp, np.linspace(-700, 700, 9001), 0),
        (pt.log, np.log, np.r_[WIDE, np.linspace(0.5, 2, 999)], 0),
        (pt.log1p, np.log1p, np.r_[WIDE, -WIDE[:1500]], 0),
        (lambda x: x**-0.5, lambda x: x**-0.5, WIDE, 0),
        (pt.erfcx, scipy.special.erfcx, np.r_[np.linspace(-20, 30, 3001), WIDE], 0),
        (pt.sin, np.sin, np.r_[np.linspace(-400, 400, 9001), WIDE], 2e-15),
        (pt.cos, np.cos, np.r_[np.linspace(-400, 400, 9001), WIDE], 2e-15),
    ],
)
def test_elementary_functions(function, exact, x, absolute):
    np.testing.assert_allclose(elementwise(function, x), exact(x), rtol=1e-13, atol=absolute)
    odd = np.array([0, -1, -2e3, 800, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        expected = exact(odd[:-2] if getattr(function, "__name__", "") == "<lambda>" else odd)
    np.testing.assert_allclose(elementwise(function, odd[: len(expected)]), expected, rtol=1e-12)


def assert_is_pymcs(density, model, point):
    logp = model.logp()
    ends = np.cumsum([int(np.prod(value.type.shape)) for value in model.value_vars])
    pieces = zip(np.split(point, ends[:-1]), model.value_vars, strict=True)
    function = interpreted(model.value_vars, [logp, *pt.grad(logp, model.value_vars)])
    with np.errstate(all="ignore"):
        height, *slopes = function(*(piece.reshape(value.type.shape) for piece, value in pieces))
    found = WhitenedDensity(density, Whitening(point, np.eye(len(point))))(0.0)
    assert found[0] == pytest.approx(height, rel=1e-10)
    np.testing.assert_allclose(found[1], np.hstack(list(map(np.ravel, slopes))), 1e-6, 1e-7)


@pytest.mark.parametrize(
    ("features", "settings"),
    [
        (("x_err", "limits", "outliers", "selection"), {"components": 3}),
        (("x_err", "x_limits", "limits", "student"), {"components": 2}),
        (("x_sides", "y_sides"), {}),
        (("y_cov", "groups"), {}),
        (("x_err",), {"mean": br.Spline(12, shrinkage=br.Horseshoe()), "scatter": "log"}),
        ((), {"mean": br.GP("matern32")}),
        (("limits",), {"mean": br.GP()}),
    ],
    ids=str,
)
def test_our_models_have_pymcs_density_and_gradient(features, settings):
    rows, own = survey(30, *features, seed=2)
    regression, data = br.Regression(**own | settings), br.Data(**rows)
    target = Target(plan_model(regression, data), Progress(False))
    assert all(kind != "callback" for kind, *_ in target.density.model.function.entries)
    assert_is_pymcs(target.density, regression.model(data), target.starts[0] + 0.01)


def test_any_pymc_model_has_its_own_density_and_gradient():
    with pm.Model() as model:
        shares = pm.Dirichlet("shares", [1.0, 2.0, 3.0], shape=3)
        centre = pm.TruncatedNormal("centre", 0, 2, lower=-1, shape=3)
        width = pm.Weibull("width", 2, 1) + pm.Triangular("more", 0, 2, 0.5)
        pm.NormalMixture("y", shares, centre, width, observed=np.linspace(-2, 3, 20))
        pm.Poisson("counts", pt.exp(centre), observed=[1, 0, 4])
    density = CompiledModel(model).given({})
    assert_is_pymcs(density, model, np.linspace(-0.5, 0.5, density.size))


def test_other_counts_of_components_nodes_and_functions_share_their_code(monkeypatch):
    texts, original = [], llvm.MachineCode.__init__

    def record(self, text, **others):
        texts.append(text)
        original(self, text, **others)

    monkeypatch.setattr(llvm.MachineCode, "__init__", record)
    monkeypatch.setattr("bayesreg.inference.target._compiled", {})
    noisy, exact = (br.Data(**simulate(80, x_err=error)) for error in (0.3, 0))
    for models in (
        [plan_model(br.Regression(components=count, adapt=False), noisy) for count in (3, 5)],
        [plan_model(br.Regression(br.Spline(count)), exact) for count in (10, 30)],
        [
            plan_model(br.Regression(br.GP(exact=False)), exact, [{"size": ((2,), (n,))}])
            for n in (24, 64)
        ],
        [
            plan_model(br.Regression(br.Polynomial(2), adapt=False), noisy.take(np.s_[:n]))
            for n in (20, 80)
        ],
    ):
        texts.clear()
        assert all(Target(model, Progress(False)).density for model in models)
        assert len(set(texts)) == 1


def test_a_formula_of_arrays_alone_runs_in_compiled_code(monkeypatch):
    function = on_elements(lambda a, b: pt.exp(a) * b)
    function(np.ones(3), 2.0)
    monkeypatch.setattr("bayesreg.backend.compiler.on_numpy.perform", None)
    a = np.linspace(-3, 3, 37)[:, None]
    np.testing.assert_allclose(function(a, np.arange(3.0)), np.exp(a) * np.arange(3))
