"""The posterior, two parameters at a time."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from arviz_stats.base import array_stats
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from bayesreg.backend.arrays import Floats
from bayesreg.model.posterior import Posterior
from bayesreg.plots import style

_MOST_BY_DEFAULT, _MOST = 7, 12
_MARGIN = 1.1  # Inches, for the ticks and a label of two lines.
_GRID = 96, 96


def plot_corner(posterior: Posterior, names: Sequence[str] | None) -> Figure:
    units, elements = posterior.model.units, list(posterior.elements())
    free = [element for element in elements if element[1].name in posterior.model.monitored]
    titles = list(dict.fromkeys(prior.title for _, prior, _ in free))
    if names is None:
        # The weights of a large basis say little one by one.
        few = [element for element in free if np.prod(element[1].shape) <= _MOST_BY_DEFAULT]
        chosen = (few if len(few) > 1 else free)[:_MOST_BY_DEFAULT]
    else:
        chosen = []
        for name in [names] if isinstance(names, str) else names:
            if not (named := [(label, p, at) for label, p, at in free if name in (label, p.title)]):
                raise ValueError(f"names has {name!r}, but the fit has {titles}.")
            chosen += named
    if not 0 < len(chosen) <= _MOST:
        raise ValueError(f"A corner plot takes 1 to {_MOST} parameters, not {len(chosen)}.")

    columns, titles = [], []
    for title, prior, at in chosen:
        values, unit = posterior.values[prior.name][at], units[prior.name][at]
        if prior.spans_decades:
            values, title, unit = np.log10(values), f"log10 {title}", ""
        # An offset or a factor beside the axis would collide with the next panel.
        power = int(np.floor(np.log10(abs(values).max())))
        power *= not -3 < power < 5
        scale = " ".join(filter(None, [f"1e{power}" * bool(power), unit]))
        columns.append(values / 10.0**power)
        titles.append(f"{title}\n[{scale}]" if scale else title)
    return _grid(columns, titles)


def _grid(columns: list[Floats], titles: list[str]) -> Figure:
    """Laid out by hand, as an automatic layout of so many panels takes seconds."""
    count = len(columns)
    side = max(1.5 * count + _MARGIN, 4.5)
    figure, low, high = plt.figure(figsize=(side, side)), _MARGIN / side, 1 - 0.2 / side
    places = figure.add_gridspec(
        count, count, left=low, bottom=low, right=high, top=high, wspace=0.1, hspace=0.1
    )
    ends = [np.quantile(values, [0.0005, 0.9995]) for values in columns]
    limits = [(low - (high - low) / 12, high + (high - low) / 12) for low, high in ends]
    for row, column in np.transpose(np.tril_indices(count)).tolist():
        ax = figure.add_subplot(places[row, column])
        is_last, has_y = row == count - 1, column == 0 < row
        if row == column:
            ax.plot(*array_stats.kde(columns[row])[:2], color=style.RELATION)
            ax.set_ylim(bottom=0)
        else:
            _contours(ax, columns[column], columns[row])
            ax.set_ylim(limits[row])
        ax.set_xlim(limits[column])
        ax.xaxis.set_major_locator(MaxNLocator(3) if is_last else NullLocator())
        ax.yaxis.set_major_locator(MaxNLocator(3) if has_y else NullLocator())
        ax.ticklabel_format(useOffset=False)
        style.label(ax, titles[column] * is_last, titles[row] * has_y)
        if is_last or has_y:
            ax.tick_params(labelsize="small")
    return figure


def _contours(ax: Axes, x: Floats, y: Floats) -> None:
    density, across, up, levels = array_stats.kde2d(x, y, _GRID, hdi_probs=style.LEVELS[::-1])
    # Levels must rise, which they may not if nearly all draws are in one cell.
    levels = np.append(levels, 2 * density.max()) + 1e-12 * density.max() * np.arange(4)
    ax.contourf(across, up, density.T, levels, colors=style.FILLS)
