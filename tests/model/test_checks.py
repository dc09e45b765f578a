import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesreg as br
from bayesreg.inference import target

X, Y = np.array([1.0, 2, 3, 4, 5]), np.array([2.1, 3.9, 6.2, 7.8, 10.1])
COLLINEAR = pd.DataFrame({"a": X, "b": X**2, "c": 2 * X - 1})
PERPENDICULAR = {"true_x": "perpendicular"}


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (br.Data(np.full(5, 3.0), Y), {}, "In x, 'x' is constant"),
        (br.Data([0.3, 0.1 + 0.2, 0.3, 0.3, 0.3], Y), {}, "is constant"),
        (br.Data(np.zeros(5), Y), {"mean": br.Line(intercept=False)}, "is constant"),
        (br.Data(np.ones(5), Y), {"priors": {"slope": pm.Flat.dist()}}, "is constant"),
        (br.Data(COLLINEAR, Y), {}, "'a' and 'c' are collinear"),
        (br.Data([1], [2], y_err=1), {}, "1 row, too few for 2"),
        (br.Data(X, Y, upper=X < 99), {}, "no detections.*upper limits"),
        (br.Data(X, Y, upper=X < 3, lower=X >= 3, weights=1.0 * (X >= 3)), {}, "lower limits"),
        (br.Data(X, np.ones(5), upper=X < 3, lower=X >= 3), {}, "in units of the scatter"),
        (br.Data(X, 0.3 * X + 1, upper=X < 3, lower=X >= 3), {}, "in units of the scatter"),
        (br.Data(X, Y), {"priors": {"slop": 1}}, r"'slop'.*\['slope', 'intercept', 'scatter'\]"),
        (br.Data(X, Y), {"priors": {"p_b": 0.1}}, "'p_b'"),
        (br.Data(X, Y), {"priors": {"slope": 2, "intercept": 0, "scatter": 1}}, "nothing to fit"),
        (br.Data(X, Y, y_err=[1, 1, 0, 1, 1]), {"scatter": False}, "y_err is 0.*row 3"),
        (
            br.Data(X, Y, upper=X == 2),
            PERPENDICULAR,
            "perpendicular true x cannot be combined with limits in y",
        ),
        (br.Data(X, Y), {"components": 2}, "x has no errors"),
        (br.Data(X, Y), {"mean": br.Line(pivot=[1, 2])}, "pivot has 2 values for 1"),
        (br.Data(X, Y * 1e80), {}, "'y' has a spread of.*Change its unit"),
        (br.Data(np.eye(12, 9), np.arange(12), x_err=1), {}, "at most 8"),
        (pd.DataFrame({"x": X, "y": Y}), {}, r"Expected br\.Data"),
    ],
)
def test_refused_before_any_compiling(data, settings, message, monkeypatch):
    monkeypatch.setattr(target, "CompiledModel", None)
    monkeypatch.setattr(target, "_compiled", {})
    regression = br.Regression(**settings)
    for method in (regression.model, regression.fit):
        with pytest.raises(ValueError, match=message):
            method(data)


@pytest.mark.parametrize(
    ("x", "settings"),
    [
        (np.full(5, 3.0), {"mean": br.Line(intercept=False)}),
        (np.full(5, 3.0), {"priors": {"slope": 2}}),
        (np.full(5, 3.0), {"priors": {"intercept": pm.Normal.dist(0, 1)}}),
        (COLLINEAR, {"priors": {"slope": pm.Normal.dist(0, 1)}}),
    ],
)
def test_degenerate_x_is_allowed_where_something_constrains_it(x, settings):
    assert br.Regression(**settings).model(br.Data(x, Y)).observed_RVs


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mean": br.Line}, "mean must be"),
        ({"scatter": 0.3}, "scatter must be True, False, 'log' or"),
        ({"true_x": "uniform"}, "true_x must be one of"),
        (PERPENDICULAR | {"outliers": True}, "perpendicular.*outliers"),
        ({"true_x": "flat", "components": 2}, "components needs"),
        ({"components": 0}, "components must be"),
        ({"priors": [1]}, "priors must be a dict"),
        ({"priors": {"scatter": 0}}, "scatter=False"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        br.Regression(**settings)


@pytest.mark.parametrize("settings", [{"pivot": np.nan}, {"pivot": "middle"}, {"intercept": 2.0}])
def test_bad_lines(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        br.Line(**settings)
