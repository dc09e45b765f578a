"""How the rows of `Data` were recorded and chosen: limits, selection, weights and groups."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.data.columns import RowLabels, describe
from bayesreg.data.predictors import Columns

_THRESHOLDS = {"selected_above": -1, "selected_below": 1}
"""With the side on which each leaves rows out."""


def limits(
    rows: RowLabels, given: Mapping[str, Any], like_x: Callable[[str], Columns], names: list[str]
) -> dict[str, Any]:
    """The masks; those of x have shape (n, d), and are there only if one of them is given."""
    masks = {
        name: rows.mask(describe(name, own), False if own is None else own)
        for name in ("upper", "lower")
        for own in [given[name]]
    }
    if given["x_upper"] is not None or given["x_lower"] is not None:
        for argument in ("x_upper", "x_lower"):
            own = like_x(argument)
            columns = [rows.mask(*own.get(name, (argument, False))) for name in names]
            masks[argument] = np.column_stack(columns)
    for upper, lower in (("upper", "lower"), ("x_upper", "x_lower"))[: len(masks) // 2]:
        rows.refuse(
            (masks[upper] & masks[lower]).reshape(len(rows.labels), -1).any(axis=1),
            f"{upper} and {lower} are both set in {{row}}, but a limit has only one direction.",
        )
    return masks


def membership(rows: RowLabels, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the thresholds, the weights and the groups that are given."""
    values = {}
    for name, side in _THRESHOLDS.items():
        if (own := given[name]) is not None:
            label = describe(name, own)
            is_open = (cells := rows.one_a_row(label, own)) == side * np.inf
            numbers = rows.numbers(label, np.where(is_open, 0, cells) if is_open.any() else cells)
            values[name] = np.where(is_open, side * np.inf, numbers)
    if (own := given["weights"]) is not None:
        label = describe("weights", own)
        values["weights"] = weights = rows.numbers(label, own)
        rows.refuse(
            weights < 0, f"{label} cannot be negative, but is {{value}} in {{row}}.", weights
        )
    if (own := given["group"]) is not None:
        label = describe("group", own)
        cells = rows.one_a_row(label, own)
        rows.refuse(pd.isna(cells), f"{label} is missing in {{row}}.")
        codes, labels = pd.factorize(cells)
        values["group"] = np.array(list(map(_as_text, labels)), object)[codes]
    return values


def _as_text(label: Any) -> str:
    """So that 7, 7.0, "7" and "7.0", as a file or a command may hold it, are one group."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", str(label))


def check_selected(rows: RowLabels, values: Mapping[str, Any]) -> None:
    """Refuse rows that the thresholds would have kept out."""
    y = values["y"]
    for name, side in _THRESHOLDS.items():
        if name in values:
            towards, away = ("upper", "lower")[::-side]
            beyond = side * (y - values[name])
            rows.refuse(
                np.where(values[towards], beyond >= 0, (beyond > 0) & ~values[away]),
                f"y is {{value}} in {{row}}, which {name} would have kept out of the sample. "
                "Remove such rows, or give them a threshold of their own.",
                y,
            )
    if set(_THRESHOLDS) <= set(values):
        rows.refuse(
            values["selected_above"] >= values["selected_below"],
            "selected_above must be less than selected_below, but is not in {row}.",
        )
