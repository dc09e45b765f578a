"""Training and held-out error."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from bayesreg.plots import style

_MOST_TICKS = 10


def plot_validation(table: pd.DataFrame, best: Hashable, ax: Axes | None) -> Axes:
    ax, index = style.panel(ax), table.index
    if index.nlevels == 2:
        return _map(ax, table["rmse"], best)
    training: Any
    held_out: Any
    if index.dtype.kind in "iuf" and len(index) > 1:
        table = table.sort_index()
        training = ax.plot(table.index, table["training_rmse"], "s--", color="0.5", ms=4)[0]
        rmse, error = table["rmse"], table["rmse_se"]
        held_out = ax.errorbar(table.index, rmse, error, fmt="o-", color=style.RELATION, ms=4)
        keys = [(ax.axvline(np.array(best).item(), color=style.TREND, lw=1, ls=":"), "best")]
        if index.min() > 0 and index.max() > 50 * index.min():
            ax.set_xscale("log")
    else:
        places, keys = np.arange(len(table)), []
        training = ax.bar(places - 0.2, table["training_rmse"], 0.4, color="0.7")
        rmse, error = table["rmse"], table["rmse_se"]
        held_out = ax.bar(places + 0.2, rmse, 0.4, yerr=error, color=style.RELATION)
        texts = list(map(str, index))
        ax.set_xticks(places, texts, parse_math=False, rotation=45 * (len(index) > 5))
    if table["rmse"].max() > 10 * table["rmse"].min() > 0:
        ax.set_yscale("log")
    style.legend(ax, [(training, "training"), (held_out, "held out, ± 1 standard error"), *keys])
    style.label(ax, str(index.name or "setting" * bool(keys)), "RMSE")
    return ax


def _map(ax: Axes, rmse: pd.Series, best: Hashable) -> Axes:
    grid = rmse.unstack(0)
    # Overfitted corners are off by orders of magnitude, and would flatten the rest.
    scale = Normalize(rmse.min(), min(rmse.max(), 2 * rmse.min()))
    image = ax.imshow(grid, "viridis_r", scale, aspect="auto", origin="lower")
    ax.figure.colorbar(image, ax=ax, label="held-out RMSE", extend="max", pad=0.02)
    first, second = rmse.index[rmse.index.get_loc(best)]
    place = grid.columns.get_loc(first), grid.index.get_loc(second)
    star = ax.plot(*place, "*", color=style.TREND, ms=14)
    for axis, labels in ((ax.xaxis, grid.columns), (ax.yaxis, grid.index)):
        places = np.arange(len(labels))[:: -(-len(labels) // _MOST_TICKS)]
        texts = [f"{tick:.3g}" if isinstance(tick, float) else str(tick) for tick in labels[places]]
        axis.set_ticks(places, texts, parse_math=False)
    style.legend(ax, [(star[0], "best")])
    style.label(ax, *(str(name or f"setting {i + 1}") for i, name in enumerate(rmse.index.names)))
    return ax
