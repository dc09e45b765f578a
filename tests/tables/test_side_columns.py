"""Units and conventions in the columns beside x and y, and labels that look like something else."""

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

import bayesreg as br

X, Y = np.array([1.0, 2, 3]), np.array([10.0, -20, 40])
XY = {"x": "x", "y": "y"}


def saved(tmp_path, text, name="table.csv"):
    (path := tmp_path / name).write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("column", "errors", "expected"),
    [
        ([10.0] * 3, "percent", 0.1 * Y),
        ([10.0] * 3, {"s": "percent"}, 0.1 * Y),
        ([10.0] * 3 * u.percent, None, 0.1 * Y),
        (["10%"] * 3, None, 0.1 * Y),
        ([1.0, -2, 3], "2sigma", [0.5, -1, 1.5]),
        ([1.0, -2, 3], {"e": "percent"}, [1, -2, 3]),
        ([1000.0, -2000, 3000] * u.mJy, None, [1, -2, 3]),
    ],
)
def test_systematics_follow_the_conventions_of_errors(column, errors, expected):
    table = Table({"x": X, "y": Y * u.Jy, "e": [3.0] * 3, "s": column})
    data = br.read(table, **XY, y_err="e", systematics="s", errors=errors)
    np.testing.assert_allclose(data.systematics[:, 0], expected)


@pytest.mark.parametrize(
    ("diagonal", "errors"), [(5e-4 * u.m, {"v": "1sigma"}), (25e-8 * u.m**2, None)]
)
def test_x_cov_is_converted_to_the_units_of_x(diagonal, errors):
    columns = {"a": X * u.mm, "b": X**2 * u.s, "y": Y, "v": np.ones(3) * diagonal}
    table = Table(columns | {"c": [1e-4] * 3 * u.m * u.s})
    data = br.read(table, x=["a", "b"], y="y", x_cov=[["v", "c"], ["c", 1]], errors=errors)
    np.testing.assert_allclose(data.x_cov[0], [[0.25, 0.1], [0.1, 1]])


def test_a_covariance_of_x_and_y_is_converted_or_refused():
    table = Table({"x": X * u.m, "y": Y * u.mJy, "c": [2e-4] * 3 * u.m * u.Jy})
    keywords = XY | {"x_err": 0.5, "y_err": 0.8, "xy_corr": "c", "errors": {"c": "covariance"}}
    np.testing.assert_allclose(br.read(table, **keywords).xy_corr, 0.5)
    with pytest.raises(ValueError, match="cannot be converted to m × mJy"):
        br.read(table, **keywords, units={"c": "kg"})


def test_a_background_that_is_a_rate_is_multiplied_by_the_exposure():
    rate, time = [0.003] * 3 * u.ct / u.s, X * u.ks
    table = Table({"x": X, "y": [4, 9, 12], "t": time, "b": rate, "n": X * u.ct})
    np.testing.assert_allclose(br.read(table, **XY, exposure="t", background="b").background, 3 * X)
    np.testing.assert_allclose(br.Data(X, X, exposure=time, background=rate).background, 3 * X)
    np.testing.assert_allclose(br.read(table, **XY, exposure="t", background="n").background, X)
    with pytest.raises(ValueError, match="background is a rate"):
        br.read(table, **XY, background="b")


@pytest.mark.parametrize(
    ("y", "error", "expected"),
    [
        ("V [mag]", "e_V [mmag]", 0.02),
        ("flux (Jy)", "error (mJy)", 0.02),
        ("flux (Jy)", "error (%)", 0.2 * abs(Y)),
        ("yield (%)", "error (%)", 20),
        ("log M [solMass]", "error [dex]", 20),
        ("[Fe/H]", "e_[Fe/H]", 20),
        ("y", "error (stat)", 20),
    ],
)
def test_units_in_the_names_of_a_value_and_its_error(y, error, expected):
    data = br.read(pd.DataFrame({"x": X, y: Y, error: 20.0}), x="x", y=y, y_err=error)
    np.testing.assert_allclose(data.y_err, expected)


def test_per_cent_in_the_name_of_an_error_alone_must_be_explained():
    table, keywords = pd.DataFrame({"x": X, "y": Y, "e [%]": 20.0}), XY | {"y_err": "e [%]"}
    with pytest.raises(ValueError, match="errors='percent'"):
        br.read(table, **keywords)
    np.testing.assert_allclose(br.read(table, **keywords, errors="percent").y_err, 0.2 * abs(Y))
    np.testing.assert_allclose(br.read(table, **keywords, errors="1sigma").y_err, 20)


def test_a_list_of_errors_may_have_an_entry_for_a_category():
    table = pd.DataFrame({"site": list("aba"), "x": X, "y": Y, "e": 0.5})
    data = br.read(table, x=["site", "x"], y="y", categorical="site", x_err=[0, "e"])
    assert dict(zip(data.x_names, data.x_err[0], strict=True))["x"] == 0.5


def test_the_header_of_a_covariance_must_be_in_the_order_of_the_rows(tmp_path):
    matrix = saved(tmp_path, "a,b,c\n1,0,0\n0,4,0\n0,0,9\n")
    table = pd.DataFrame({"name": list("abc"), "x": X, "y": Y})
    np.testing.assert_allclose(br.read(table, **XY, y_cov=matrix).y_err, [1, 2, 3])
    with pytest.raises(ValueError, match="in another order"):
        br.read(table.assign(name=list("cab")), **XY, y_cov=matrix)


@pytest.mark.parametrize("is_file", [True, False])
def test_where_tells_long_identifiers_apart(is_file, tmp_path):
    first = 5853498713190525696
    table = pd.DataFrame({"id": [first, first + 1, 17], "x": X, "y": Y})
    source = saved(tmp_path, table.to_csv(index=False)) if is_file else table
    assert list(br.read(source, **XY, where=f"id != {first}").x) == [2, 3]
    assert list(br.read(source, **XY, where=f"id in [{first + 1}, 17]").x) == [2, 3]


def test_a_bare_na_among_quoted_names_is_missing(tmp_path):
    text = '"g","x","y"\n"a",1,2\nNA,2,4\n"b",3,6\n'
    with pytest.raises(ValueError, match=r"missing.*row 2"):
        br.read(saved(tmp_path, text), **XY, group="g")
    for named in (text.replace("NA", '"NA"'), text.replace('"', "")):
        assert list(br.read(saved(tmp_path, named), **XY, group="g").group) == ["a", "NA", "b"]


def test_a_tiny_file_in_utf8_is_read_as_that(tmp_path):
    data = br.read(saved(tmp_path, "x,y\n1,≤2\n2,4\n3,6\n4,8\n"), **XY)
    assert list(data.upper) == [True, False, False, False]


@pytest.mark.parametrize(
    ("column", "marker"), [("exposure", 9999), ("y", 9999), ("y", 999), ("systematics", -999)]
)
def test_a_marker_is_named_in_the_column_that_has_it(column, marker):
    rng = np.random.default_rng(0)
    rows = {"x": rng.normal(size=60), "y": rng.poisson(20, 60)}
    rows.setdefault(column, rng.uniform(5, 20, 60))[:3] = marker
    regression = br.Regression(response=None if column == "systematics" else "counts")
    with pytest.raises(ValueError, match=rf"^{column}.* is {marker} in.*missing=\[{marker}\]"):
        regression.model(br.Data(**rows))
