"""Several fits together."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesreg.data.matching import check_same_units
from bayesreg.plots import points, style
from bayesreg.plots.relation import grid_along, scales
from bayesreg.results.posterior import Posterior
from bayesreg.results.prediction import bands


def plot_overlay(fits: Mapping[str, Any], ax: Axes | None) -> Axes:
    """Each is a `Posterior`, or a classical estimate."""
    sets = {
        n: each.problem.data if isinstance(each, Posterior) else each.data
        for n, each in fits.items()
    }
    data = max(sets.values(), key=len)  # A classical estimate has no limits.
    for name, own in sets.items():
        if len(own.x_names) != 1:
            raise ValueError(f"This plot needs fits with one predictor, unlike {name!r}.")
        check_same_units(data, own)
    ax, keys = style.panel(ax), []
    for i, (name, fit) in enumerate(fits.items()):
        if isinstance(fit, Posterior):
            ax.set(**scales(fit))
            grid = grid_along(fit, 0, is_log=ax.get_xscale() == "log")
            middle, ends, _, _ = bands(fit, grid[:, None])
        else:
            grid = np.linspace(fit.data.x.min(), fit.data.x.max(), 400)
            middle = fit.relation(grid[None])
            ends = middle + np.outer([-1, 1], fit.spread(grid[None]) if fit.spread else 0 * grid)
        dashes = ["-", "--", "-.", ":"][i % 4]
        keys.append((ax.plot(grid, middle, dashes, color=f"C{i}", zorder=4)[0], str(name)))
        ax.fill_between(grid, *ends, color=f"C{i}", alpha=0.2, lw=0)
    points.draw_errors(ax, data, data.x, data.y, 0)
    keys += points.draw_points(ax, data, data.x, data.y, np.zeros(len(data)), 0)
    style.legend(ax, keys + points.draw_selection(ax, data, data.x))
    style.label(ax, data.title(data.x_names[0]), data.title(data.y_name))
    return ax


def plot_comparison(table: pd.DataFrame, ax: Axes | None) -> Axes:
    """`az.plot_compare` shows the same, but cannot draw on a given panel."""
    if not isinstance(table, pd.DataFrame) or not {"elpd_diff", "dse"} <= set(table):
        raise ValueError("plot_comparison takes the table that compare gives.")
    ax, places = style.panel(ax), np.arange(len(table))
    ax.axvline(0, color="0.6", ls="--", lw=1)
    ax.errorbar(table["elpd_diff"], places, xerr=table["dse"], fmt="o", color=style.RELATION)
    ax.set_yticks(places, list(map(str, table.index)), parse_math=False)
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.set_xlabel("expected log predictive density, less the best fit's (± 1 standard error)")
    return ax
