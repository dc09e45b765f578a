import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PathCollection
from matplotlib.contour import ContourSet

import bayesreg as br
from tests.simulation import draws

NAME = r"_cost in $ and $\oops"


def points(ax):
    return next(c for c in ax.collections if isinstance(c, PathCollection)).get_offsets().data


def shares_inside(ax, x, y):
    """Of the draws, within each filled contour from the innermost out."""
    (regions,) = [each for each in ax.collections if isinstance(each, ContourSet)]
    at = np.column_stack([x.ravel(), y.ravel()])
    rings = [path.to_polygons() for path in regions.get_paths()[::-1]]
    inside = [sum(plt.Polygon(p).get_path().contains_points(at) for p in own) % 2 for own in rings]
    return np.cumsum(np.mean(inside, axis=1))


def test_contours_hold_their_share_of_the_draws(plain):
    slope, intercept = draws(plain, "slope"), draws(plain, "intercept")
    (pair,) = [ax for ax in plain.plot_corner().axes if ax.get_ylabel() == "slope"]
    for shares in (
        shares_inside(pair, intercept, slope),
        shares_inside(plain.plot_constraints(), slope, intercept),
    ):
        assert np.all(abs(shares - [0.68, 0.95, 0.997]) < [0.04, 0.02, 0.005]), shares


def test_each_constraint_is_the_lines_through_its_row(plain):
    for line in plain.plot_constraints().lines:
        slope, intercept = line.get_data()
        misses = intercept[:, None] + slope[:, None] * plain.data.x - plain.data.y
        assert abs(misses).max(axis=0).min() < 1e-9


def test_residual_panels(robust):
    ax = plt.subplots()[1]
    assert robust.plot_residuals("x", ax) is ax
    np.testing.assert_allclose(np.sort(points(ax)[:, 1]), np.sort(robust.residuals()))
    assert np.nanmax(abs(ax.lines[-1].get_ydata())) < 50  # The outliers are 200 away.
    assert len(robust.plot_residuals().axes) == 5
    with pytest.raises(ValueError, match="needs a kind"):
        robust.plot_residuals(ax=ax)


@pytest.fixture(scope="module")
def plane():
    x = np.random.default_rng(0).normal(size=(30, 3))
    y = pd.Series(x @ [1, 20, 0.01], name=NAME)
    return br.Regression().fit(br.Data({NAME + "x": x[:, 0], "b": x[:, 1]}, y), seed=1)


def test_partial_residuals_take_out_the_other_predictor(plane):
    assert np.polyfit(*points(plane.plot_partial(NAME + "x")).T, 1)[0] == pytest.approx(1, abs=0.01)


def test_the_basis_functions_add_up_to_the_relation(hogg):
    fit = br.Regression(br.Polynomial(2, pivot=150), priors={"intercept": 400}).fit(hogg, seed=1)
    lines = fit.plot_basis().axes[0].lines
    table = fit.predict(lines[0].get_xdata())
    assert np.all(
        abs(400 + sum(line.get_ydata() for line in lines) - table["mean"]) <= 0.2 * table["sd"]
    )


def test_names_are_drawn_as_text(plane, plain, robust):
    fits = {NAME: plain, "robust": robust}
    overlay, ranking = br.plot_fits(fits), br.plot_comparison(br.compare(fits))
    drawn = [plane.plot(), plane.plot_corner(), plane.plot_residuals(), plane.plot_basis()]
    for each in (*drawn, plane.plot_plane(), plane.plot_partial(), overlay, ranking):
        each.figure.canvas.draw()  # As mathematics, the name would raise here.
    assert overlay.get_legend().get_texts()[0].get_text() == NAME
    assert [each.get_text() for each in ranking.get_yticklabels()] == ["robust", NAME]
