"""What holds for all data. Hypothesis chooses the cases, the same ones in every run."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import bayesreg as br
from bayesreg.backend.density import WhitenedDensity, Whitening
from bayesreg.backend.progress import Progress
from bayesreg.inference.planning import plan_model
from bayesreg.inference.target import Target
from tests.simulation import assert_same_posterior, draws, simulate


def _is_no_marker(value):
    """A far value of all nines is refused, as standing for "missing"."""
    return set(f"{abs(value):.3f}".replace(".", "").strip("0")) != {"9"}


seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
VALUES = st.integers(-(10**6), 10**6).map(lambda each: each / 1000).filter(_is_no_marker)
ERRORS = st.one_of(st.just(0.0), st.floats(1e-4, 1e3))
UNITS = st.integers(-12, 12).map(lambda power: 10.0**power)


@st.composite
def valid(draw):
    n, across, up = draw(st.integers(3, 12)), draw(UNITS), draw(UNITS)
    x, y, x_err, y_err = (
        draw(arrays(float, n, elements=e)) for e in (VALUES, VALUES, ERRORS, ERRORS)
    )
    side = draw(arrays(int, n, elements=st.sampled_from([0, 0, 1, -1])))
    errors = {"x_err": across * x_err, "y_err": up * y_err}
    return {"x": across * x, "y": up * y, "upper": side > 0, "lower": side < 0} | errors


@seeded
@given(valid(), st.booleans())
def test_valid_data_give_a_finite_density_and_gradient(rows, outliers):
    data = br.Data(**rows)
    assume(np.ptp(data.x) and data.detected.any())
    regression = br.Regression(outliers=outliers, components=1 if data.x_err.any() else None)
    model = plan_model(regression, data)
    target = Target(model, Progress(False))
    density = target.density
    for start in target.starts:
        value, gradient = WhitenedDensity(density, Whitening(start, np.eye(len(start))))(0.0)
        assert np.isfinite([value, *gradient]).all()


@seeded
@given(valid(), st.data())
def test_one_bad_cell_is_refused_by_argument_and_row(rows, choices):
    name, row = choices.draw(st.sampled_from(list(rows))), choices.draw(st.integers(0, 2))
    bad = [np.inf, -np.inf, "text", 1j] + [-1.0] * (name not in "xy") + [np.nan] * (name != "y_err")
    rows[name] = rows[name].astype(object)
    rows[name][row] = choices.draw(st.sampled_from(bad))
    with pytest.raises(ValueError, match=rf"^{name}\b.* row {row + 1}\b"):
        br.Data(**rows)


@settings(seeded, max_examples=8)
@given(UNITS, UNITS, VALUES, VALUES, st.permutations(range(40)))
def test_results_follow_units_origin_and_order(across, up, x_origin, y_origin, order):
    rows = simulate(40, x_err=0.3, limits=0.2)
    moved = rows | {"x": across * (rows["x"] + x_origin), "x_err": across * rows["x_err"]}
    moved |= {"y": up * (rows["y"] + y_origin), "y_err": up * rows["y_err"]}
    first = br.Regression().fit(br.Data(**rows), seed=1)
    line = br.Line(pivot=across * x_origin)
    second = br.Regression(line).fit(br.Data(**moved).take(list(order)), seed=2)
    assert_same_posterior(draws(first, "slope"), draws(second, "slope") * across / up)
    assert_same_posterior(draws(first, "scatter"), draws(second, "scatter") / up)
    assert_same_posterior(draws(first, "intercept"), draws(second, "intercept") / up - y_origin)
