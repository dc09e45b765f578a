"""Options that describe data, from the text in which they are typed."""

import re
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.data import units
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.tables import cells
from bayesreg.tables.layout import Wanted
from bayesreg.tables.opening import Table, open_table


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
    group: str | None,
    sheet: str | None,
    decimal: str | None,
) -> tuple[pd.DataFrame, Any]:
    """The x at which to predict, in the fitted units; and their groups."""
    names = fitted.column_names
    texts = [*fitted.categories, *filter(None, [label, group])]
    # By the name of a fitted logarithm, the column and the unit that it was taken of.
    logs = {
        name: m.groups()
        for name in names
        if (m := re.fullmatch(r"log10\((.+?)(?: / (.+))?\)", name))
    }
    if bool(typed) == bool(path):
        raise ValueError("Say where to predict, with either --x or --table.")
    if typed:
        typed_rows = [[cell.strip() for cell in text.split(",")] for text in typed]
        if any(len(row) != len(names) for row in typed_rows):
            raise ValueError(f"Each --x needs one value for each of {names}, but they are {typed}.")
        table = Table(pd.DataFrame(typed_rows, columns=names))
    else:
        table = open_table(
            path, Wanted([*names, *(source for source, _ in logs.values())], texts), sheet, decimal
        )
    columns = {}
    for name in names:
        is_raw = name in logs and not table.matches(name)
        source, unit = logs[name] if is_raw else (name, fitted.units.get(name))
        column = table.frame[found := table.find("The fit", source)]
        if name in fitted.categories:
            columns[name] = column.to_numpy()
            continue
        rows, (values, signs) = RowLabels(column.index), cells.numbers(column, table.decimal)
        rows.refuse(signs != 0, f"{source!r} is a limit in {{row}}.")
        array = units.converted(
            repr(source), rows.numbers(repr(source), values), table.units.get(found), unit
        )
        rows.refuse(is_raw & (array <= 0), f"{source!r} has no log10 in {{row}}.")
        columns[name] = np.log10(array) if is_raw else array
    index = None if label is None else table.frame[table.find("label", label)]
    is_column = path and group and table.matches(group)
    groups = table.frame[table.find("--group", group)].to_numpy() if is_column else group
    return pd.DataFrame(columns, index), groups
