import pickle

import numpy as np
import pandas as pd
import pytest

import bayesreg as br

X, Y = [1.0, 2, 3, 4], [2.0, 4, 5, 9]
TWO = {"x": pd.DataFrame({"a": X, "b": [0.0, 1, 0, 1]})}
ERRORS = {"x_err": 0.1, "y_err": 0.2}
MASKED = np.ma.array([1.0, 2, 3, 4], mask=[0, 0, 1, 0])


def third(value, others=1.0):
    return [others, others, value, others]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"x": third(np.nan)}, "x is missing.*row 3"),
        ({"y": third(None)}, "y is missing.*row 3"),
        ({"y": third(np.inf)}, "y is infinite in row 3"),
        ({"y": MASKED}, "y is missing.*row 3"),
        ({"x": np.ma.column_stack([X, MASKED])}, r"x \(column 2\) is missing.*row 3"),
        ({"y": pd.Series(third(pd.NA), dtype="Float64", name="m")}, r"y \(column 'm'\).*row 3"),
        ({"y": pd.Series(third(np.nan), index=list("pqrs"))}, r"row 3 \(index 'r'\)"),
        ({"y": third("<3.2")}, "y must hold numbers, but has '<3.2' in row 3"),
        ({"y": pd.Series(third("n/a", "1.0"))}, "has 'n/a' in row 3"),
        ({"y": third("3")}, "has '3' in row 3"),
        ({"y": third(1j)}, "y must hold numbers.*row 3"),
        ({"x": pd.date_range("2020", periods=4)}, "x must hold real numbers"),
        ({"y_err": third(-1)}, "y_err.*negative.*-1.0 in row 3"),
        ({"x_err": third(-1)}, "x_err.*negative.*row 3"),
        ({"y_err": third(np.nan)}, "y_err is missing.*row 3"),
        ({"y_err": third(np.inf), "upper": third(1, 0)}, "y_err is infinite in row 3"),
        ({"x_err": third(np.nan), "upper": third(1, 0)}, "x_err is missing.*row 3"),
        ({"x": X[:3]}, r"x must have one value for each of the 4 rows.*\(3,\)"),
        ({"y_err": [1, 2]}, r"y_err must have one value.*\(2,\)"),
        ({"y_err": np.ones((2, 4))}, r"y_err must have one value.*\(2, 4\)"),
        ({"x": [], "y": []}, "at least one row"),
        ({"x": pd.Series(X, [0, 1, 3, 4]), "y": pd.Series(Y)}, "not row for row, from row 3"),
        ({"x": {"u": pd.Series(X, list("pqrs")), "v": pd.Series(X, list("srqp"))}}, "row for row"),
        ({"x": 3.0}, "x must have shape"),
        ({"upper": third(2, 0)}, "upper must be True/False or 0/1.*2 in row 3"),
        ({"lower": third(np.nan, 0)}, "lower must be True/False.*row 3"),
        ({"upper": third("<", 0)}, "upper must be True/False.*row 3"),
        ({"upper": [2]}, "upper must have one value"),
        ({"upper": third(1, 0), "lower": third(1, 0)}, "both set in row 3"),
        (ERRORS | {"xy_corr": third(1.2, 0)}, "xy_corr.*between -1 and 1.*row 3"),
        ({"xy_corr": 0.5, "y_err": 1}, "give x_err and y_err too"),
        (TWO | ERRORS | {"xy_corr": 0.3}, "xy_corr must say which of the 2 predictors"),
        (TWO | ERRORS | {"xy_corr": third(0.3, 0)}, "xy_corr must say which"),
        (TWO | ERRORS | {"xy_corr": {"a": 0.8, "b": third(0.8, 0)}}, "xy_corr.*together in row 3"),
        (TWO | {"x_err": {"c": 1}}, "x_err names 'c'"),
        (TWO | {"x_err": 1, "x_cov": np.eye(2)}, "not both"),
        (TWO | {"x_cov": np.eye(3)}, "x_cov must have shape"),
        (TWO | {"x_cov": third([[1, 2], [2, 1]], np.eye(2))}, "x_cov.*beyond ±1 in row 3"),
        (TWO | {"x_cov": third([[1, 0.5], [0, 1]], np.eye(2))}, "not symmetric in row 3"),
        (TWO | {"x_cov": [[1, 0.9], [0.9, 1]], "y_err": 1, "xy_corr": [0.6, -0.6]}, "impossible"),
        ({"x": pd.Series(X)[::-1], "y": pd.Series(Y)}, "x shares row labels.*not row for row"),
    ],
)
def test_bad_values_are_refused_by_argument_and_row(keywords, message):
    with pytest.raises(ValueError, match=message):
        br.Data(**{"x": X, "y": Y} | keywords)


@pytest.mark.parametrize("y_err", [third(np.nan), np.ma.array(np.ones(4), mask=third(1, 0))])
def test_a_limit_may_have_no_error_bar(y_err):
    assert br.Data(X, Y, y_err=y_err, lower=third(True, False)).y_err.tolist() == third(0)


@pytest.mark.parametrize(
    "x_err",
    [
        {"b": 0.5},
        [0, 0.5],
        np.tile([0, 0.5], (4, 1)),
        pd.DataFrame({"b": [0.5] * 4, "a": 0.0}),
        pd.Series({"b": 0.5, "a": 0.0}),
    ],
)
def test_ways_to_give_errors_for_several_predictors(x_err):
    data = br.Data(TWO["x"], Y, x_err=x_err)
    assert data.x_names == ("a", "b")
    assert data.x_err.tolist() == [[0, 0.5]] * 4


def test_values_are_copied_and_read_only():
    y, upper = np.array(Y), np.zeros(4, bool)
    data = br.Data(X, y, upper=upper)
    y[0], upper[0] = 100, True
    assert data.y[0] == 2
    assert not data.upper[0]
    for each in (data, pickle.loads(pickle.dumps(data))):
        with pytest.raises(ValueError, match="read-only"):
            each.x[0] = 0
    with pytest.raises(AttributeError):
        data.y = y
