"""What the figures share. A user's names stay text in them, even with dollar signs."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.figure import Figure

RELATION, POINTS, TREND = "#0b6fb8", "#24292e", "#c2185b"
SHADES = LinearSegmentedColormap.from_list("outlier", [POINTS, "#b4412b", "#ffa630"])
GROUPS = to_rgba_array([f"C{i}" for i in range(1, 10)])
LEVELS = [0.68, 0.95, 0.997]
FILLS = ["#d3e5f3", "#85b7dc", RELATION]
"""For the regions of those probabilities, from the widest inwards."""


type Keys = list[tuple[Any, str]]
"""A legend's entries: each an artist, and its text."""


def panel(ax: Axes | None, **options: Any) -> Axes:
    return ax or plt.subplots(figsize=(7, 4.8), layout="constrained", subplot_kw=options)[1]


def panels(count: int, columns: int) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = plt.figure(figsize=(max(4.4 * columns, 6), 3.4 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def label(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)


def legend(ax: Axes, keys: Sequence[tuple[Any, str]]) -> None:
    """Above the panel, where it hides nothing, in as many columns as fit."""
    inches = ax.get_position().width * ax.get_figure(root=True).get_figwidth()  # type: ignore[union-attr]
    columns = max(1, int(inches / (0.55 + 0.062 * max(len(text) for _, text in keys))))
    above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
    handles, texts = zip(*keys, strict=True)
    drawn = ax.legend(handles, texts, frameon=False, fontsize="small", ncols=columns, **above)
    for text in drawn.get_texts():
        text.set_parse_math(False)
