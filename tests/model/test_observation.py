from itertools import product

import numpy as np
import pymc as pm
import pytensor
import pytest

import bayesreg as br
from bayesreg.backend.density import WhitenedDensity, Whitening
from bayesreg.backend.graphs import interpreted
from bayesreg.backend.progress import Progress
from bayesreg.inference.planning import plan_model
from bayesreg.inference.target import Target
from tests.laws.oracle import by_flag

ROWS = 8
X_ERRORS = {  # Each predictor's error, their correlation, and their correlation with y's.
    "exact": ([0.0], 0, 0),
    "errors": ([0.4], 0, 0),
    "correlated": ([0.4], 0, 0.5),
    "one-exact": ([0.0, 0.4], 0, 0.5),
    "x_cov": ([0.3, 0.4], 0.4, -0.3),
}


def combinations():
    switch = (False, True)
    true_x = [("population", 1), ("population", 2), ("flat", None), ("perpendicular", None)]
    for case in product(X_ERRORS, switch, switch, switch, switch, true_x):
        errors, y_err, scatter, limits, outliers, (choice, components) = case
        if errors == "exact":
            if components or not (y_err or scatter):
                continue
            choice = "population" if choice == "flat" else choice
        if (choice == "perpendicular" and (limits or outliers)) or (
            errors == "correlated" and not y_err
        ):
            continue
        features = {"y_err": y_err, "scatter": scatter, "limits": limits, "outliers": outliers}
        label = [errors, choice + str(components or ""), *(k for k, on in features.items() if on)]
        settings = {"true_x": choice, "components": components}
        regression = br.Regression(scatter=scatter, outliers=outliers, adapt=False, **settings)
        yield pytest.param(regression, errors, y_err, limits, id="-".join(label))


def make_data(errors, has_y_err, limits):
    """Data, with the arguments of the oracle. Of the limits, two have no error bar."""
    rng = np.random.default_rng(1)
    sizes, between, with_y = X_ERRORS[errors]
    d = len(sizes)
    x = 3 + rng.normal(size=(ROWS, d))
    y = 1 + x @ [1.5, -0.8][:d] + 0.4 * rng.normal(size=ROWS)
    side = np.array([0, 1, 0, -1, 1, 0, -1, 0]) * limits
    y_err = rng.uniform(0.3, 0.5, ROWS) * has_y_err * ((side == 0) | (np.arange(ROWS) < 4))
    sd = np.column_stack([sizes * rng.uniform(0.8, 1.2, (ROWS, d)), y_err])
    correlation = np.full((d + 1, d + 1), float(between))
    correlation[-1, :] = correlation[:, -1] = with_y
    np.fill_diagonal(correlation, 1)
    covariance = correlation * sd[:, :, None] * sd[:, None, :]

    given = {"x_cov": covariance[:, :d, :d]} if between else {"x_err": sd[:, :d]}
    if has_y_err:
        given |= {
            "y_err": np.where(y_err > 0, y_err, np.nan),
            "xy_corr": np.full((ROWS, d), with_y),
        }
    return br.Data(x, y, upper=side > 0, lower=side < 0, **given), (x, y, side, covariance)


def make_values(built):
    rng = np.random.default_rng(2)
    values = {"intercept": 1.1, "scatter": 0.35, "p_b": 0.2, "mu_b": 4.0, "V_b": 3.0}
    for rv in built.free_RVs:
        shape = rv.type.shape
        if rv.name == "slope":
            values["slope"] = np.array([1.45, -0.75]) if shape else 1.45
        elif rv.name not in values:
            values[rv.name] = rng.uniform(0.6, 1.2, shape) + 2 * (rv.name == "population_mean")
    return {rv.name: np.asarray(values[rv.name]) for rv in built.free_RVs}


@pytest.mark.parametrize(("regression", "errors", "y_err", "limits"), list(combinations()))
def test_every_combination_matches_quadrature(regression, errors, y_err, limits):
    data, rows = make_data(errors, y_err, limits)
    built, model = regression.model(data), plan_model(regression, data)
    values = make_values(built)
    perpendicular = regression.true_x == "perpendicular"
    joint = by_flag(values, *rows, wall=model.plan.floors.limit_width, perpendicular=perpendicular)
    # Beyond a wall, or nine errors away, the oracle's probability underflows.
    seen = joint.sum(axis=1) > 1e-12
    assert seen.sum() >= ROWS - 2
    expected = np.log(joint[seen].sum(axis=1))

    graph = pm.logp(built["y"], data.y, warn_rvs=False)
    from_model = interpreted(built.free_RVs, [graph])(*values.values())[0]
    np.testing.assert_allclose(from_model[seen], expected, rtol=0, atol=1e-8)

    # Results run the same code on arrays, with an axis for the draws.
    arrays = {name: value[..., None] for name, value in (values | model.constants).items()}
    kinds = {row: kind for positions, kind in model.rows(data).by_kind() for row in positions}
    for row, row_expected in zip(np.flatnonzero(seen), expected, strict=True):
        one = kinds[row].take(np.array([[row]]))
        term = model.observation.log_term(arrays, one)
        assert term.of_y == pytest.approx(row_expected, abs=1e-8)
        share = joint[row, 1] / joint[row].sum()
        assert term.law.background_share(one.recorded) == pytest.approx(share, abs=1e-8)


def test_the_oracle_tells_a_population_from_flat_true_x():
    data, rows = make_data("errors", True, False)
    values = make_values(br.Regression(components=1).model(data))
    flat = {name: value for name, value in values.items() if not name.startswith("population")}
    assert abs(np.log(by_flag(values, *rows)[:, 0] / by_flag(flat, *rows)[:, 0])).max() > 0.01


def model_logp_and_gradient(built, point):
    logp = built.logp()
    function = interpreted(built.value_vars, [logp, *pytensor.grad(logp, built.value_vars)])
    sizes = np.cumsum([np.prod(value.type.shape, dtype=int) for value in built.value_vars])
    pieces = zip(np.split(point, sizes[:-1]), built.value_vars, strict=True)
    with np.errstate(all="ignore"):
        value, *gradients = function(*(piece.reshape(each.type.shape) for piece, each in pieces))
    return value, np.concatenate([np.ravel(each) for each in gradients])


@pytest.mark.slow
@pytest.mark.parametrize("errors", ["correlated", "one-exact", "x_cov"])
def test_the_compiled_density_is_the_models(errors):
    data, _ = make_data(errors, True, True)
    regression = br.Regression(outliers=errors == "correlated", components=1 + (errors != "x_cov"))
    built = regression.model(data)
    density = Target(plan_model(regression, data), Progress(False)).density
    point = density.unconstrain(make_values(built))
    value, gradient = WhitenedDensity(density, Whitening(point, np.eye(len(point))))(0.0)
    expected_value, expected_gradient = model_logp_and_gradient(built, point)
    assert value == pytest.approx(expected_value, abs=1e-9)
    np.testing.assert_allclose(gradient, expected_gradient, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("outliers", [False, True])
@pytest.mark.parametrize("sigmas", [-40, 40, -4000])
def test_gradients_are_finite_for_a_far_limit(outliers, sigmas):
    x = np.arange(6.0)
    y = x + np.array([0.1, -0.1, 0.5 * sigmas, 0.2, -0.5 * sigmas, 0])
    data = br.Data(x, y, y_err=0.4, upper=x == 2, lower=x == 4)
    regression = br.Regression(outliers=outliers)
    built = regression.model(data)
    density = Target(plan_model(regression, data), Progress(False)).density
    values = {"slope": 1, "intercept": 0, "scatter": 0.3, "p_b": 0.1, "mu_b": 3, "V_b": 0.09}
    point = density.unconstrain(values)
    view = WhitenedDensity(density, Whitening(point, np.eye(len(point))))
    value, gradient = model_logp_and_gradient(built, point)
    assert np.isfinite(value)
    assert np.isfinite(gradient).all()
    np.testing.assert_allclose(view(0.0)[1], gradient, rtol=1e-6, atol=1e-6)
    steps = 1e-6 * np.eye(len(point))
    differences = [(view(step)[0] - view(-step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(gradient, differences, rtol=1e-4, atol=1e-8 * abs(value))
