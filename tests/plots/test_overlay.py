import numpy as np
import pytest
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgb

import bayesreg as br
from bayesreg.classical import LeastSquares

X = np.geomspace(0.002, 300, 30)
WIDE = br.Data(X, 5 + 0.1 * X + np.sin(np.arange(30)), y_err=0.7)


def test_each_data_set_is_drawn_once_in_its_fits_colour():
    other = br.Data(X[:12], WIDE.y[:12] + 9)
    sets = {"other": other, "wide": WIDE, "again": WIDE, "part": WIDE.take(X > 1)}
    ax = br.plot_fits({name: LeastSquares().fit(data) for name, data in sets.items()})
    drawn = [each for each in ax.collections if isinstance(each, PathCollection)]
    for points, data, colour in zip(drawn, (WIDE, other), ("C1", "C0"), strict=True):
        np.testing.assert_array_equal(points.get_offsets(), np.c_[data.x, data.y])
        assert tuple(points.get_facecolor()[0, :3]) == to_rgb(colour)


@pytest.mark.parametrize("estimator", [br.Regression(), LeastSquares(br.PowerLaw())], ids=type)
def test_a_curve_is_right_on_either_scale(estimator):
    fit = estimator.fit(WIDE, **{"seed": 1} if isinstance(estimator, br.Regression) else {})
    between = np.r_[np.geomspace(X[0], X[-1], 77), np.linspace(X[0], X[-1], 77)]
    expected = fit.predict(between)["median"]
    for ax in (fit.plot(), br.plot_fits({"fit": fit})):
        x, y = ax.lines[0].get_data()
        assert x.min() > X.min() / 2
        for scale in (np.log, np.positive):
            np.testing.assert_allclose(np.interp(scale(between), scale(x), y), expected, rtol=2e-3)
