"""The data with the fitted relation."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.model.posterior import Posterior
from bayesreg.plots import points, style
from bayesreg.results.prediction import Bands, bands

_DECADES = 100


def plot_fit(posterior: Posterior, rows: pd.DataFrame, ax: Axes | None) -> Axes:
    ax, data = style.panel(ax), posterior.model.recorded
    y_title = data.title(data.y_name)
    if len(data.x_names) == 1:
        x = data.x
        ax.set(**scales(posterior))
        grid = grid_along(posterior, 0)
        keys = draw_bands(ax, grid, bands(posterior, grid[:, None]))
        keys += _draw_groups(ax, posterior, grid)
        style.label(ax, data.title(data.x_names[0]), y_title)
    else:
        x = rows["fitted"].to_numpy()
        grid = places(x)
        keys = [(ax.plot(grid, grid, color=style.RELATION, zorder=4)[0], "relation")]
        style.label(ax, f"fitted {y_title}", y_title)
    along = 0 if len(data.x_names) == 1 else None
    points.draw_errors(ax, data, x, data.y, along)
    keys += points.draw_points(ax, data, x, data.y, points.shades(rows), along)
    keys += points.draw_selection(ax, data, x)
    points.add_shade_bar([ax], rows)
    style.legend(ax, keys)
    return ax


def _draw_groups(ax: Axes, posterior: Posterior, grid: Floats) -> style.Keys:
    """Each group's own relation, at its posterior mean."""
    model = posterior.model
    if not model.relation.group_labels:
        return []
    labels, few = model.relation.group_labels, posterior.thinned(200)
    grid = np.append(grid[:-1:4], grid[-1])
    x, heights = np.tile(grid, len(labels)), np.empty(len(grid) * len(labels))
    for index, rows in few.blocks(Data(x, 0 * x, group=np.repeat(labels, len(grid)))):
        heights[index] = model.observation.relation(few.values, rows).mean(axis=-1)
    lines = ax.plot(grid, heights.reshape(len(labels), -1).T, lw=1, zorder=2)
    for line, colour in zip(lines, points.group_colours(labels, labels, "#8888"), strict=True):
        line.set_color(colour)
    is_few = len(labels) <= len(style.GROUPS)
    return list(zip(lines, labels, strict=True)) if is_few else [(lines[0], "each group")]


def scales(posterior: Posterior) -> dict[str, Any]:
    """Logarithmic, for a power law or log scatter over decades, unless that would hide a row."""
    model, data = posterior.model, posterior.model.recorded
    is_power = any(term.is_straight_in_logarithms for term in model.relation.terms)
    is_wide = data.y.min() > 0 and data.y.max() > _DECADES * data.y.min()
    logs = is_wide and is_power, is_wide and (is_power or not model.observation.scatter.is_additive)
    return {f"{axis}scale": "log" for axis, is_log in zip("xy", logs, strict=True) if is_log}


def grid_along(posterior: Posterior, j: int) -> Floats:
    """Places across predictor j. A line goes a little beyond; a curve may not be defined there."""
    model = posterior.model
    x = model.data.predictors[:, j]
    if model.relation.form.is_straight:
        return places(x, 100, 0.03 * (np.ptp(x) or model.plan.scales.x_spread[j]))
    return places(x, 200 if model.relation.coupling else 400)


def places(x: Floats, count: int = 400, margin: float = 0.0) -> Floats:
    """A grid across x that is fine on a linear axis and on a logarithmic one, since the user may
    change the scale after the curve is drawn."""
    low, high = x.min() - margin, x.max() + margin
    if x.max() <= 0:
        return np.linspace(low, high, count)
    least = x[x > 0].min()
    if x.min() > 0:  # The margin must not reach 0, which a logarithmic axis cannot show.
        low = least = max(low, 0.8 * least)
    even, by_ratio = np.linspace(low, high, count), np.geomspace(least, high, count)
    return np.union1d(even, by_ratio[:-1][np.diff(by_ratio) < 0.8 * (even[1] - even[0])])


def draw_bands(ax: Axes, grid: Floats, found: Bands) -> style.Keys:
    keys: style.Keys = [(ax.plot(grid, found.median, c=style.RELATION, zorder=4)[0], "relation")]
    for ends, alpha, text in ((found.inner, 0.3, "68%"), (found.outer, 0.13, "95%")):
        band = ax.fill_between(grid, *ends, color=style.RELATION, alpha=alpha, lw=0, zorder=1)
        keys.append((band, f"{text} interval"))
    if found.objects is not None:
        lines = ax.plot(grid, found.objects.T, "--", color=style.RELATION, lw=1, zorder=4)
        keys.append((lines[0], "68% of objects"))
    return keys
