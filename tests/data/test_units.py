import astropy.units as u
import numpy as np
import pytest
from astropy.table import QTable

import bayesreg as br

X, Y = np.arange(1.0, 9) * u.s, np.array([2.1, 3.9, 6.2, 7.8, 10.1, 12.2, 13.8, 16.1]) * u.km


def test_errors_are_converted_and_results_carry_the_units():
    data = br.Data(X, Y, y_err=200 * u.m, x_err=np.full(8, 50) * u.ms)
    np.testing.assert_allclose([data.y_err, data.x_err], [[0.2] * 8, [0.05] * 8])
    fit = br.Regression().fit(data, seed=1)
    assert fit.summary()["unit"].tolist() == ["km", "km / s", "km"]
    assert "y [km] against x [s]" in str(fit.summary())
    expected = fit.predict([3.0], new_object=True, y_err=0.5)
    for x in ([3000] * u.ms, 0.05 * u.min, {"x": [3000] * u.ms}, QTable({"x": [3000] * u.ms})):
        np.testing.assert_allclose(fit.predict(x, new_object=True, y_err=500 * u.m), expected)
    np.testing.assert_allclose(fit.invert(5000 * u.m)["median"], fit.invert(5)["median"])
    with pytest.raises(ValueError, match="in kg, which cannot be converted to s"):
        fit.predict([3] * u.kg)
    with pytest.raises(ValueError, match="'y' is in m, but was fitted in km"):
        fit.score(br.Data(X, Y.to(u.m)))


def test_each_predictor_has_its_own_unit():
    data = br.Data(QTable({"t": X, "d": Y}), np.arange(8), x_err={"d": 100 * u.m})
    assert data.units == {"t": "s", "d": "km"}
    np.testing.assert_allclose(data.x_err[0], [0, 0.1])


def test_the_error_of_a_logarithm_is_in_plain_dex():
    assert br.Data(X, Y.value * u.dex(u.Msun), y_err=0.3 * u.dex).y_err[0] == 0.3


def test_an_incompatible_error_is_refused():
    with pytest.raises(ValueError, match="y_err is in s, which cannot be converted"):
        br.Data(X, Y, y_err=1 * u.s)
