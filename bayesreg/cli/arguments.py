"""Options that describe data, from the text in which they are typed."""

from math import isqrt
from pathlib import Path

import pandas as pd

from bayesreg.data import cells, units
from bayesreg.data.columns import Rows
from bayesreg.data.data import Data
from bayesreg.data.tables import Table, open_table


def square(entries: list[str] | None) -> list[list[str]] | None:
    if not entries:
        return None
    if (size := isqrt(len(entries))) ** 2 != len(entries):
        raise ValueError(f"--x-cov needs each entry of a square matrix, but has {len(entries)}.")
    return [entries[i * size : (i + 1) * size] for i in range(size)]


def constants(pairs: list[str] | None) -> dict[str, float]:
    try:
        return {name.strip(): float(value) for name, value in (p.split("=") for p in pairs or ())}
    except ValueError:
        raise ValueError(f"--constant takes NAME=NUMBER, not {pairs}.") from None


def places(
    fitted: Data,
    typed: list[str] | None,
    path: Path | None,
    label: str | None,
    sheet: str | None,
    decimal: str | None,
) -> pd.DataFrame:
    """The x at which to predict, in the fitted units."""
    names = fitted.column_names
    if bool(typed) == bool(path):
        raise ValueError("Say where to predict, with either --x or --table.")
    if typed:
        rows = [[cell.strip() for cell in text.split(",")] for text in typed]
        if any(len(row) != len(names) for row in rows):
            raise ValueError(f"Each --x needs one value for each of {names}, but they are {typed}.")
        table = Table(pd.DataFrame(rows, columns=names))
    else:
        table = open_table(path, names, sheet, decimal)
    columns = {}
    for name in names:
        column = table.frame[found := table.find("The fit", name)]
        if name in fitted.categories:
            levels = {str(level): level for level in fitted.categories[name]}
            columns[name] = [levels.get(str(cell).strip(), cell) for cell in column]
        else:
            values, signs = cells.numbers(column, table.decimal)
            Rows(column.index).refuse(signs != 0, f"{name!r} is a limit in {{row}}.")
            array = Rows(column.index).numbers(repr(name), values)
            columns[name] = units.converted(
                repr(name), array, table.units.get(found), fitted.units.get(name)
            )
    return pd.DataFrame(columns, None if label is None else table.frame[table.find("label", label)])
