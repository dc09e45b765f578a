import numpy as np
import pymc as pm
import pytest
from scipy.special import logit

import bayesreg as br
from tests.priors.test_given import X, Y, fit_slope, on_a_grid
from tests.simulation import assert_moments, draws

GRID, DENSITY = np.array([-1, 0.2, 0.5, 1.5, 4]), np.array([0, 3, 1, 2, 0.5])


def test_an_interpolated_prior_gives_the_posterior_of_a_grid(tmp_path):
    fit = fit_slope(pm.Interpolated.dist(GRID, DENSITY))
    expected = on_a_grid(lambda slope: np.log(np.interp(slope, GRID, DENSITY, 0, 0)))
    assert_moments(draws(fit, "slope"), *expected)
    assert "Interpolated" in fit.summary().loc["slope", "prior"]
    fit.save(tmp_path / "fit.nc")
    assert br.load(tmp_path / "fit.nc").predict([2.0]).equals(fit.predict([2.0]))


def test_a_table_may_be_zero_where_least_squares_lies():
    grid, density = np.array([-3, 1.4, 1.8, 2.6, 9]), np.array([0, 0, 1, 0, 0])
    fit = fit_slope(pm.Interpolated.dist(grid, density))
    expected = on_a_grid(lambda slope: np.log(np.interp(slope, grid, density)))
    assert_moments(draws(fit, "slope"), *expected)


def test_a_logit_normal_prior_keeps_the_sampler_between_0_and_1():
    def log_density(slope):
        share = slope.clip(1e-300, 1 - 1e-16)
        return -0.5 * (logit(share) - 0.5) ** 2 - np.log(share * (1 - share))

    fit = fit_slope(pm.LogitNormal.dist(0.5, 1))
    assert_moments(draws(fit, "slope"), *on_a_grid(log_density))


def test_a_von_mises_prior_does_not_wrap_the_parameter():
    expected = on_a_grid(lambda slope: np.log(1.0 * (abs(slope) < np.pi)) + 9 * np.cos(slope - 3))
    assert_moments(draws(fit_slope(pm.VonMises.dist(3, 9)), "slope"), *expected)


def test_a_prior_is_judged_by_where_its_density_is_not_zero():
    """PyMC does not know that a mixture of unlike positive distributions is positive."""
    data = br.Data(X, Y, y_err=1.0)
    prior = pm.Mixture.dist([0.5, 0.5], [pm.HalfNormal.dist(1), pm.Uniform.dist(0, 9)])
    with pytest.warns(UserWarning, match="No safe default transform"):
        assert "scatter" in br.Regression(priors={"scatter": prior}).model(data).named_vars
    with pytest.raises(ValueError, match="must keep it between"):
        br.Regression(priors={"scatter": pm.Interpolated.dist(GRID, DENSITY)}).model(data)


def test_a_prior_with_no_density_is_refused():
    with pytest.raises(ValueError, match=r"no density in PyMC.*pm\.Interpolated"):
        fit_slope(pm.Truncated.dist(pm.SkewNormal.dist(alpha=2), 0, 4))
