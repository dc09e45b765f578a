"""What a keyword names when it is neither x nor y: a column of plain numbers, or a constant."""

from collections.abc import Hashable
from contextlib import suppress
from numbers import Real
from typing import Any

import pandas as pd

from bayesreg.data.columns import RowLabels, describe
from bayesreg.tables import cells
from bayesreg.tables.table import Table


def numbers(table: Table, argument: str, name: Any) -> Any:
    """A column of floats, in its own unit and under the `name` that was asked for; or a number."""
    if isinstance(name, Real):
        return name
    if not isinstance(name, Hashable):
        raise ValueError(f"{argument} must name a column or be one number. Arrays go to br.Data.")
    if not table.matches(name):
        with suppress(ValueError):
            return float(str(name))
    column = table.frame[table.find(argument, name)]
    if not cells.is_numeric(column):  # A column of errors may have ± before each.
        column = column.replace(r"^\s*(?:±|\+/-)\s*", "", regex=True)
    values, signs = cells.numbers(column, table.notation)
    rows, label = RowLabels(values.index), describe(argument, values)
    rows.refuse(signs != 0, f"{label} has a < or > in {{row}}, which only x and y may have.")
    if not cells.is_numeric(values):
        values = pd.Series(rows.numbers(label, values, may_be_missing=True), rows.labels)
    return values.rename(name)


def unit_of_column(table: Table, name: Any) -> str | None:
    """None for a constant too."""
    found = [] if name is None or isinstance(name, Real) else table.matches(name)
    return table.units.get(found[0]) if found else None
