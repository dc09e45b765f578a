import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import FillBetweenPolyCollection, PathCollection, PolyCollection

import bayesreg as br
from bayesreg.plots.style import SHADES
from tests.simulation import simulate
from tests.surveys import survey


def of_type(ax, kind):
    return [each for each in ax.collections if isinstance(each, kind)]


def test_points_are_shaded_by_outlier_probability(robust):
    ax = plt.subplots()[1]
    assert robust.plot(ax) is ax
    (points,) = of_type(ax, PathCollection)
    order = robust.outlier_probability().argsort()
    np.testing.assert_allclose(points.get_facecolor(), SHADES(robust.outlier_probability()[order]))
    np.testing.assert_allclose(points.get_offsets()[:, 1], robust.data.y[order])
    assert len(of_type(ax, FillBetweenPolyCollection)) == 2
    x, y = ax.lines[0].get_data()
    np.testing.assert_allclose(y, robust.predict(x)["median"])
    assert ax.containers[0].has_yerr


def test_arrows_point_away_from_their_limits():
    rows = simulate(40, limits=0.2)
    data = br.Data(**rows, lower=rows["y"] == rows["y"].max())
    points, upper, lower = of_type(br.Regression().fit(data, seed=1).plot(), PathCollection)
    assert [len(each.get_offsets()) for each in (points, upper, lower)] == [31, 8, 1]
    assert upper.get_paths()[0].vertices[:, 1].max() == 0
    assert lower.get_paths()[0].vertices[:, 1].min() == 0


def test_several_predictors_are_plotted_against_the_fitted_value():
    x = np.random.default_rng(0).normal(size=(30, 3))
    fit = br.Regression().fit(br.Data(x[:, :2], x @ [1, 2, 0.1]), seed=1)
    ax = fit.plot()
    assert ax.get_xlabel() == "fitted y"
    drawn = of_type(ax, PathCollection)[0].get_offsets()[:, 0]
    np.testing.assert_allclose(np.sort(drawn), np.sort(fit.predict(x[:, :2])["mean"]))


def test_correlated_errors_are_ellipses_one_sigma_out():
    data = br.Data(**simulate(20, x_err=0.3), xy_corr=0.7)
    ax = br.Regression().fit(data, seed=1, draws=200).plot()
    (rings,) = [each for each in ax.collections if type(each) is PolyCollection]
    u, v = (
        (rings.get_paths()[3].vertices - [data.x[3], data.y[3]]) / [data.x_err[3], data.y_err[3]]
    ).T
    np.testing.assert_allclose((u**2 - 1.4 * u * v + v**2) / (1 - 0.7**2), 1)


def test_a_survey_shows_its_sides_limits_and_threshold():
    data = br.Data(**survey(40, "y_sides")[0])
    (bars,) = br.Regression().fit(data, seed=1).plot().containers[0].lines[2]
    ends = np.array(bars.get_segments())[..., 1].T
    np.testing.assert_allclose(ends, [data.y - data.y_err_low, data.y + data.y_err_high])
    for features, keys in (
        (("x_limits", "x_err"), {"upper limit in x"}),
        (("selection", "x_err"), {"selection threshold"}),
        (("groups", "weights"), {"each group", "area: weight"}),
    ):
        rows, settings = survey(100, *features)
        fit = br.Regression(**settings).fit(br.Data(**rows), seed=1)
        assert keys <= {text.get_text() for text in fit.plot().get_legend().get_texts()}
        assert fit.plot_residuals().axes
