"""The posterior, two parameters at a time."""

from collections.abc import Sequence

import arviz as az
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesreg.model.posterior import Posterior
from bayesreg.plots import style

_MOST_BY_DEFAULT, _MOST = 7, 12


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

    draws, titles = {}, []
    for i, (title, prior, at) in enumerate(chosen):
        values, unit = posterior.values[prior.name][at], units[prior.name][at]
        if prior.spans_decades:
            values, title, unit = np.log10(values), f"log10 {title}", ""
        # An offset or a factor beside the axis would collide with the next panel.
        power = int(np.floor(np.log10(abs(values).max())))
        power *= not -3 < power < 5
        scale = " ".join(filter(None, [f"1e{power}" * bool(power), unit]))
        draws[str(i)] = (values / 10.0**power).reshape(posterior.shape)
        titles.append(f"{title}\n[{scale}]" if scale else title)
    side = max(1.5 * len(chosen) + 0.8, 4.5)
    with az.rc_context({"plot.max_subplots": _MOST**2}):
        grid = az.plot_pair(
            az.from_dict({"posterior": draws}, sample_dims=["chain", "draw"]),
            levels=style.LEVELS,
            backend="matplotlib",
            marginal_kind="kde",
            visuals={
                "scatter": False,
                "contourf": {"cmap": None, "colors": style.FILLS},
                "dist": {"color": style.RELATION},
                "remove_axis": False,
            },
            figure_kwargs={"figsize": (side, side), "layout": "constrained"},
        )
    figure = grid.viz["figure"].item()
    ends = [np.quantile(values, [0.0005, 0.9995]) for values in draws.values()]
    limits = [(low - (high - low) / 12, high + (high - low) / 12) for low, high in ends]
    for ax in figure.axes:
        row, column = ax.get_subplotspec().rowspan[0], ax.get_subplotspec().colspan[0]
        if column > row:
            ax.remove()
            continue
        is_last, has_y = row == len(chosen) - 1, column == 0 < row
        style.label(ax, titles[column] * is_last, titles[row] * has_y)
        ax.set_xlim(limits[column])
        ax.xaxis.set_major_locator(MaxNLocator(3))
        if row > column:
            ax.set_ylim(limits[row])
            ax.yaxis.set_major_locator(MaxNLocator(3))
        ax.ticklabel_format(useOffset=False)
        ax.tick_params(labelsize="small", labelbottom=is_last, labelleft=has_y, left=row > column)
    return figure
