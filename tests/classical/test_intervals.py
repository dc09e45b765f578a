import numpy as np
import pytest
import statsmodels.api as sm

import bayesreg as br


def test_intervals_from_the_residuals_are_students():
    x, y = np.random.default_rng(0).normal(size=(2, 5))
    ours, theirs = (
        br.classical.LeastSquares().fit(br.Data(x, y)),
        sm.OLS(y, sm.add_constant(x)).fit(),
    )
    np.testing.assert_allclose(ours.summary(0.95)[["lower", "upper"]], theirs.conf_int())
    band = ours.predict(x, level=0.95)[["lower", "upper"]]
    np.testing.assert_allclose(band, theirs.get_prediction().conf_int())


@pytest.mark.parametrize("scatter", [0.0, 0.5])
def test_hubers_errors_allow_for_scatter_beside_unequal_errors(scatter):
    rng, count, pulls = np.random.default_rng(0), 300, []
    for _ in range(count):
        x, y_err = rng.normal(size=100), np.exp(rng.uniform(np.log(0.03), 0, 100))
        data = br.Data(x, rng.normal(2 * x, np.hypot(y_err, scatter)), y_err=y_err)
        estimate = br.classical.Huber().fit(data)
        pulls.append((estimate.params["slope"] - 2) / estimate.errors["slope"])
    assert np.std(pulls) == pytest.approx(1, abs=3.5 / (2 * count) ** 0.5)


@pytest.mark.parametrize("column", ["exposure", "background", "trials"])
def test_the_columns_of_counts_are_refused(column):
    with pytest.raises(ValueError, match=f"cannot use {column}"):
        br.classical.LeastSquares().fit(br.Data([1, 2, 3], [1, 4, 5], **{column: 10}))
