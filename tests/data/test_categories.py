import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from tests.simulation import assert_moments, draws, weighted_least_squares

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"site": RNG.choice(["b", "a", "c"], 90), "x": RNG.normal(size=90)})
TABLE["y"] = RNG.normal(2 * TABLE.x + TABLE.site.map({"a": 0, "b": 1, "c": -2}), 0.3)
DATA = br.read(TABLE, x=["site", "x"], y="y", y_err=0.3, categorical="site")


@pytest.fixture(scope="module")
def fit():
    return br.Regression(scatter=False).fit(DATA, seed=1)


def test_each_level_but_the_first_has_an_offset(fit):
    assert DATA.x_names == ("x", "site=b", "site=c")
    design = np.column_stack([TABLE.x, TABLE.site == "b", TABLE.site == "c"])
    mean, covariance = weighted_least_squares(design, DATA.y, DATA.y_err)
    assert_moments(draws(fit, "slope"), mean[1:], np.diag(covariance)[1:] ** 0.5)


def test_new_rows_take_the_fitted_levels(fit):
    summary = fit.summary()["mean"]
    expected = summary["intercept"] + summary["slope[x]"] + summary["slope[site=c]"]
    assert fit.predict({"x": 1.0, "site": "c"})["mean"].item() == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"'d' in row 1.*levels are \['a', 'b', 'c'\]"):
        fit.predict({"x": 1.0, "site": "d"})
    some = TABLE[TABLE.site != "a"]
    score = fit.score(br.read(some, x=["site", "x"], y="y", y_err=0.3, categorical="site"))
    assert score["rmse"] == pytest.approx(np.sqrt(np.mean(fit.residuals()[some.index] ** 2)))


def test_a_pandas_categorical_needs_no_naming_and_errors_pass_it_by():
    site = pd.Categorical(TABLE.site, ["c", "unused", "a", "b"])
    data = br.Data(TABLE[["site", "x"]].assign(site=site), TABLE.y, x_err=0.1)
    assert data.x_names == ("x", "site=a", "site=b")
    assert data.x_err[0].tolist() == [0.1, 0, 0]
    np.testing.assert_array_equal(br.Data(**data.keywords()).x, data.x)


def test_a_polynomial_has_no_powers_of_an_indicator():
    model = br.Regression(br.Polynomial(2)).model(DATA)
    terms = "x", "site=b", "site=c", "x^2", "x*site=b", "x*site=c"
    assert model.coords["coefficient_term"] == terms


def test_refusals():
    with pytest.raises(ValueError, match="must hold numbers"):
        br.read(TABLE, x=["site", "x"], y="y")
    with pytest.raises(ValueError, match="missing in row 2"):
        br.Data({"site": ["a", None, "b"]}, [1, 2, 3], categorical=["site"])
    with pytest.raises(ValueError, match="categorical names 'town'"):
        br.Data(TABLE[["x"]], TABLE.y, categorical=["town"])
    with pytest.raises(ValueError, match="level 'z' of 'site' has no rows"):
        br.Regression().model(br.Data(TABLE[["site"]], TABLE.y, categorical={"site": list("zabc")}))
    with pytest.raises(ValueError, match="needs one"):
        br.Regression(br.Line(intercept=False)).model(DATA)
