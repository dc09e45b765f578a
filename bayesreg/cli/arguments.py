"""Options that describe data, from the text in which they are typed."""

import re
import warnings
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.data import dates, units
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.tables.limits import marked_column
from bayesreg.tables.opening import open_table
from bayesreg.tables.table import Table, Wanted, key

_LOGARITHM = re.compile(r"log10\((.+?)(?: / (.+))?\)")


def as_fitted(names: list[str] | None, data: Data) -> list[str] | None:
    """Predictors' names, with that of its logarithm for a column of which one was taken."""
    logs = {m[1]: name for name in data.x_names if (m := _LOGARITHM.fullmatch(name))}
    return [name if name in data.x_names else logs.get(name, name) for name in names or ()] or None


def square(entries: list[str] | None) -> list[list[str]] | None:
    if not entries:
        return None
    if (size := isqrt(len(entries))) ** 2 != len(entries):
        raise ValueError(f"--x-cov needs each entry of a square matrix, but has {len(entries)}.")
    return [entries[i * size : (i + 1) * size] for i in range(size)]


def numbers(option: str, pairs: list[str] | None) -> dict[str, float]:
    try:
        return {
            name.strip(): float(value) for name, value in (p.rsplit("=", 1) for p in pairs or ())
        }
    except ValueError:
        raise ValueError(f"{option} takes NAME=NUMBER, not {pairs}.") from None


def by_column(option: str, pairs: list[str] | None) -> dict[str, str] | None:
    if strays := [pair for pair in pairs or () if "=" not in pair]:
        raise ValueError(f"{option} takes COLUMN=VALUE, not {strays[0]!r}.")
    parts = [pair.partition("=") for pair in pairs or ()]
    return {name.strip(): value.strip() for name, _, value in parts} or None


def one_or_by_column(option: str, entries: list[str] | None, usual: str | None = None) -> Any:
    """Among several entries, one that names no column is for the `usual` one, if any."""
    if entries and len(entries) == 1 and "=" not in entries[0]:
        return entries[0]
    named = [entry if "=" in entry or not usual else f"{usual}={entry}" for entry in entries or ()]
    return by_column(option, named)


def missing(entries: list[str] | None) -> list[str] | dict[str, list[str]] | None:
    if not any("=" in entry for entry in entries or ()):
        return entries or None
    by_name: dict[str, list[str]] = {}
    for entry in entries or ():
        name, is_named, value = entry.partition("=")
        if not is_named:
            raise ValueError(f"Name a column in every --missing or in none, unlike {entry!r}.")
        by_name.setdefault(name.strip(), []).append(value)
    return by_name


def places(
    fitted: Data,
    typed: list[str] | None,
    path: Path | None,
    label: str | None,
    group: list[str] | None,
    **opening: Any,
) -> tuple[pd.DataFrame, Any]:
    """The x at which to predict, in the fitted units; and their groups."""
    names = fitted.column_names
    texts = [*fitted.categories, *filter(None, [label, *(group or ())])]
    # By the name of a fitted logarithm, the column and the unit that it was taken of.
    logs = {name: m.groups() for name in names if (m := _LOGARITHM.fullmatch(name))}
    if not (fitted.has_x or typed or path):  # The one place of a fit with no x.
        typed = ["1"]
    if bool(typed) == bool(path):
        raise ValueError("Say where to predict, with either --x or --table.")
    if typed:
        typed_rows = [[cell.strip() for cell in text.split(",")] for text in typed]
        if any(len(row) != len(names) for row in typed_rows):
            raise ValueError(f"Each --x needs one value for each of {names}, but they are {typed}.")
        table = Table.of(pd.DataFrame(typed_rows, columns=names))
    else:
        sources = [source for source, _ in logs.values()]
        table = open_table(path, Wanted([*names, *sources], texts), **opening)
    columns = {}
    for name in names:
        is_raw = name in logs and not table.matches(name)
        source, unit = logs[name] if is_raw else (name, fitted.units.get(name))
        column = table.frame[found := table.find("The fit", source)]
        if name in fitted.categories:
            columns[name] = column.to_numpy()
            continue
        rows, marked = RowLabels(column.index), marked_column(table, found)
        rows.refuse(marked.side != 0, f"{source!r} is a limit in {{row}}.")
        if marked.unit == dates.UNIT != unit:
            raise ValueError(f"{source!r} holds dates, but the fit was to numbers.")
        array = units.converted(
            repr(source), rows.numbers(repr(source), marked.values), marked.unit, unit
        )
        rows.refuse(is_raw & (array <= 0), f"{source!r} has no log10 in {{row}}.")
        columns[name] = np.log10(array) if is_raw else array
    index = None if label is None else table.frame[table.find("label", label)]
    return pd.DataFrame(columns, index), _groups(fitted, table, group or [], bool(path)) or None


def _groups(fitted: Data, table: Table, entries: list[str], has_columns: bool) -> dict[str, Any]:
    """Each entry names a column of the `table`, or is a label: for all places, or for the next."""
    groups, typed = dict[str, Any](), dict[str, list[str]]()
    names = {key(name): name for name in fitted.group_names}
    for entry in entries:
        name, is_named, label = entry.partition("=")
        if has_columns and table.matches(entry):
            groups[entry] = table.frame[table.find("--group", entry)].to_numpy()
        elif is_named and key(name) in names:
            typed.setdefault(names[key(name)], []).append(label)
        else:
            typed.setdefault("group", []).append(entry)
    for name, labels in typed.items():
        if len(labels) not in (1, len(table.frame)):
            raise ValueError(
                f"--group takes one label for all {len(table.frame)} places, or one for each, but "
                f"has {labels}. With several ways of grouping, give each as NAME=LABEL."
            )
        if fitted.groups is not None and (new := [x for x in labels if x not in fitted.groups]):
            message = f"No fitted group, and no column, is called {new[0]!r}. It is a new group."
            warnings.warn(message, stacklevel=1)
        groups[name] = labels if len(labels) > 1 else labels[0]
    return groups
