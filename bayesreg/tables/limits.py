"""The ways in which a table marks limits."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesreg.data import units
from bayesreg.data.columns import RowLabels
from bayesreg.data.schema import COLUMNS
from bayesreg.tables import cells
from bayesreg.tables.opening import Table


class Marked(NamedTuple):
    values: pd.Series
    side: NDArray[np.float32]
    """1 for an upper limit, -1 for a lower one, 0 for a detection and NaN where it is not said."""


def marked_column(table: Table, name: str) -> Marked:
    """A column, with the signs in its cells and in the flag column that the CDS calls l_<name>."""
    values, side = cells.numbers(table.frame[name], table.decimal)
    marked = Marked(values, side.astype(np.float32))
    flags = table.matches(f"l_{name}")
    if (
        len(flags) == 1
        and cells.signs(f"The column {flags[0]!r}", table.frame[flags[0]]) is not None
    ):
        return with_marks(table, marked, "upper", flags[0])
    return marked


def with_marks(table: Table, marked: Marked, argument: str, name: str) -> Marked:
    """Add the limits of the column that `argument` names."""
    rows, label = RowLabels(table.frame.index), f"{argument} (column {name!r})"
    sign, values = float(COLUMNS[argument].side), marked.values
    side: Any = cells.signs(label, table.frame[name])
    flags = table.frame[name].to_numpy() if side is None else side
    is_integer = side is None and flags.dtype.kind in "biu"
    if is_integer and 0 <= flags.min(initial=0) <= flags.max(initial=0) <= 1:
        side = flags.astype(np.int8) * np.int8(sign)
    if side is None:
        column, signs = cells.numbers(cells.truths(table.frame[name]), table.decimal)
        given = rows.numbers(label, column, may_be_missing=True)
        is_filled = ~np.isnan(given)
        if np.isin(given[is_filled], (0, 1)).all() and values[given == 1].notna().any():
            # Blanks are detections, unless the column spells those out elsewhere.
            side = sign * (given if (given == 0).any() else is_filled)
        elif (given == 0).all():
            side = given
        else:
            unit = table.units.get(str(values.name))
            given = units.converted(label, given, table.units.get(name), unit)
            rows.refuse(
                is_filled & values.notna().to_numpy() & (values.to_numpy() != given),
                f"{label} must be True/False, 0/1, < and >, or hold the limits and be empty for "
                "detections. It has {value} beside a measured value in {row}.",
                given,
            )
            values, side = values.mask(is_filled, given), np.where(signs, signs, sign * is_filled)
    side = side.astype(np.float32)
    if marked.side.any():
        rows.refuse(side * marked.side < 0, "Both an upper and a lower limit are marked in {row}.")
        side = np.where((abs(side) == 1) | (marked.side == 0), side, marked.side)
    return Marked(values, side)
