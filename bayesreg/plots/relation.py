"""The data with the fitted relation."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.lines import Line2D
from matplotlib.path import Path
from numpy.typing import NDArray

from bayesreg.data.data import Data
from bayesreg.results.posterior import Posterior
from bayesreg.results.prediction import offsets, predict

_RELATION = "#0b6fb8"
_POINTS = "#24292e"
_SHADES = LinearSegmentedColormap.from_list("outlier", [_POINTS, "#b4412b", "#ffa630"])
_MOST_ERROR_BARS = 1000
# A bar at the limit, and an arrow from it.
_DOWN = Path(
    [(-0.25, 0), (0.25, 0), (0, 0), (0, -1), (-0.22, -0.65), (0, -1), (0.22, -0.65)],
    [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
)
_UP = Path(-np.asarray(_DOWN.vertices), _DOWN.codes)


def plot_fit(
    posterior: Posterior, outlier_probability: NDArray[np.float64] | None, ax: Axes | None
) -> Axes:
    if ax is None:
        ax = plt.subplots(figsize=(7, 4.8), layout="constrained")[1]
    data = posterior.problem.data
    if len(data.x_names) == 1:
        x, x_err, x_label = data.x, data.x_err, data.x_names[0]
        _draw_relation(ax, posterior)
    else:
        x, x_label = data.y - offsets(posterior, data)[0], f"fitted {data.y_name}"
        x_err = np.zeros(len(data))
        ends = [x.min(), x.max()]
        ax.plot(ends, ends, color=_RELATION, label="relation", zorder=4)
    keys = ax.get_legend_handles_labels()[0] + _draw_rows(ax, data, x, x_err, outlier_probability)
    # Names from a user's file are text, even with dollar signs in them.
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(data.y_name, parse_math=False)
    above: dict[str, Any] = {
        "loc": "lower left",
        "bbox_to_anchor": (0, 1),
        "borderaxespad": 0.2,
        "ncols": 3,
    }
    ax.legend(handles=keys, frameon=False, fontsize="small", labelspacing=1.1, **above)
    return ax


def _draw_relation(ax: Axes, posterior: Posterior) -> None:
    x = posterior.problem.data.x
    margin = 0.05 * (np.ptp(x) or posterior.problem.scales.x_spread[0])
    # A curve may not be defined beyond the data.
    beyond = margin * posterior.problem.relation.shape.is_straight
    grid = np.linspace(x.min() - beyond, x.max() + beyond, 120 if beyond else 400)
    inner, outer = (predict(posterior, grid, level, False, None, None) for level in (0.68, 0.95))
    ax.plot(grid, inner["median"], color=_RELATION, label="relation", zorder=4)
    for band, alpha, label in ((inner, 0.3, "68%"), (outer, 0.13, "95%")):
        style: dict[str, Any] = {"color": _RELATION, "alpha": alpha, "linewidth": 0, "zorder": 1}
        ax.fill_between(grid, band["lower"], band["upper"], label=f"{label} interval", **style)
    if "scatter" in posterior.values:
        objects = predict(posterior, grid, 0.68, True, None, None)
        for edge, label in (("lower", "68% of objects (with scatter)"), ("upper", "")):
            ax.plot(grid, objects[edge], "--", color=_RELATION, linewidth=1, label=label, zorder=4)
    ax.set_xlim(x.min() - margin, x.max() + margin)


def _draw_rows(
    ax: Axes,
    data: Data,
    x: NDArray[np.float64],
    x_err: NDArray[np.float64],
    outlier_probability: NDArray[np.float64] | None,
) -> list[Line2D]:
    """Draws the rows, and returns legend keys for the kinds of limit among them."""
    crowded = len(data) > _MOST_ERROR_BARS
    size = float(np.clip(200 / len(data) ** 0.6, 0.6, 24))
    if not crowded:
        y_err = data.y_err * data.detected
        style: dict[str, Any] = {"fmt": "none", "ecolor": "0.6", "elinewidth": 0.8, "zorder": 2}
        ax.errorbar(
            x, data.y, y_err if y_err.any() else None, x_err if x_err.any() else None, **style
        )

    shade = np.zeros(len(data)) if outlier_probability is None else outlier_probability
    order = np.argsort(shade)  # Outliers last, so that a crowd does not hide them.
    shading: dict[str, Any] = {
        "cmap": _SHADES,
        "norm": Normalize(0, 1),
        "zorder": 3,
        "rasterized": crowded,
    }
    rows = order[data.detected[order]]
    points = ax.scatter(x[rows], data.y[rows], size, shade[rows], linewidths=0, **shading)
    if outlier_probability is not None:
        ax.figure.colorbar(points, ax=ax, label="outlier probability", pad=0.02)

    keys = []
    for mask, arrow, label in (
        (data.upper, _DOWN, "upper limit"),
        (data.lower, _UP, "lower limit"),
    ):
        if len(rows := order[mask[order]]):
            width = 0.3 if crowded else 1.0
            arrows = ax.scatter(x[rows], data.y[rows], 45 * size, marker=arrow, linewidths=width)
            arrows.set(
                facecolor="none", edgecolor=_SHADES(shade[rows]), zorder=3, rasterized=crowded
            )
            key: dict[str, Any] = {
                "marker": arrow,
                "markersize": 16,
                "color": _POINTS,
                "markerfacecolor": "none",
            }
            keys.append(Line2D([], [], linestyle="none", label=label, **key))
    return keys
