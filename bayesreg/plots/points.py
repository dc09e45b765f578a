"""The rows as points: error bars or ellipses, arrows for limits, and shading for outliers."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.path import Path
from numpy.typing import NDArray

from bayesreg.data.data import Data
from bayesreg.plots.style import POINTS, SHADES

MOST_ERROR_BARS = 1000
_MOST_ARROWS = 2000
# A bar at the limit, and an arrow from it.
_DOWN = Path(
    [(-0.25, 0), (0.25, 0), (0, 0), (0, -1), (-0.22, -0.65), (0, -1), (0.22, -0.65)],
    [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
)
_UP = Path(-np.asarray(_DOWN.vertices), _DOWN.codes)

type Column = NDArray[np.float64]


def shades(rows: pd.DataFrame) -> Column:
    return np.array(rows.get("outlier_probability", np.zeros(len(rows))))


def add_shade_bar(axes: list[Axes], rows: pd.DataFrame) -> None:
    if "outlier_probability" in rows:
        scale = ScalarMappable(Normalize(0, 1), SHADES)
        axes[0].figure.colorbar(scale, ax=axes, label="outlier probability", pad=0.02, aspect=30)


def point_style(count: int) -> dict[str, Any]:
    """Smaller and fainter in a crowd, so that its density shows."""
    size, alpha = np.clip(200 / count**0.6, 0.8, 24), np.clip(60 / count**0.5, 0.15, 1)
    return {"s": size, "alpha": alpha, "linewidths": 0, "rasterized": count > MOST_ERROR_BARS}


def draw_errors(ax: Axes, data: Data, x: Column, y: Column, along: int | None) -> None:
    """With the errors of predictor `along`, if that is what x is; correlated ones as ellipses."""
    if len(data) > MOST_ERROR_BARS:
        return
    y_err, (x_err, corr) = data.y_err * data.detected, np.zeros((2, len(data)))
    if along is not None:
        x_err = data.x_err.reshape(len(data), -1)[:, along]
        corr = data.xy_corr.reshape(len(data), -1)[:, along] * (x_err > 0) * (y_err > 0)
    if (bars := corr == 0).any() and (x_err.any() or y_err.any()):
        up, across = [each[bars] if each.any() else None for each in (y_err, x_err)]
        ax.errorbar(
            x[bars], y[bars], up, across, fmt="none", ecolor="0.65", elinewidth=0.8, zorder=2
        )
    if corr.any():
        angle = np.linspace(0, 2 * np.pi, 60)[:, None]
        rims = np.stack([x + x_err * np.cos(angle), y + y_err * np.cos(angle - np.arccos(corr))])
        rings = PolyCollection(list(rims.T[~bars]), facecolors="none", edgecolors="0.55", zorder=2)
        rings.set_linewidth(0.8)
        ax.add_collection(rings)


def draw_points(ax: Axes, data: Data, x: Column, y: Column, shade: Column) -> list[tuple[Any, str]]:
    """Gives the legend's keys for the kinds of limit that it drew. A y of NaN is left out."""
    style = point_style(len(data))
    order = np.argsort(shade, kind="stable")  # Outliers last, so that a crowd does not hide them.
    order = order[np.isfinite(y[order])]
    rows = order[data.detected[order]]
    style["alpha"] = np.maximum(style["alpha"], 0.8 * shade[rows]) if len(rows) else 1
    ax.scatter(x[rows], y[rows], c=SHADES(shade[rows]), zorder=3, **style)

    keys = []
    for mask, arrow, text in ((data.upper, _DOWN, "upper limit"), (data.lower, _UP, "lower limit")):
        if count := len(rows := order[mask[order]]):
            rows = rows[:: -(-count // _MOST_ARROWS)]
            width = 0.3 if style["rasterized"] else 1.0
            arrows = ax.scatter(x[rows], y[rows], 45 * style["s"], marker=arrow, linewidths=width)
            arrows.set(facecolor="none", edgecolor=SHADES(shade[rows]), zorder=3)
            key = Line2D([], [], ls="none", marker=arrow, ms=12, color=POINTS, mfc="none")
            keys.append((key, text + f" (1 in {-(-count // _MOST_ARROWS)})" * (count > len(rows))))
    return keys
