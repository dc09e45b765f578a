"""Read the covariance between a table's rows."""

from math import isqrt
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesreg.data.columns import as_array
from bayesreg.tables import cells
from bayesreg.tables.opening import open_table
from bayesreg.tables.table import Table, Wanted


def read_covariance(
    name: str, given: Any, table: Table, decimal: str | None, blocks: int
) -> NDArray[Any]:
    """From a matrix or a file, without the labels that may head its rows and columns. It
    has as many rows as the table, times `blocks`."""
    count, labels = blocks * len(table.frame), given.axes if isinstance(given, pd.DataFrame) else []
    if isinstance(given, str | PathLike) and Path(given).suffix == ".npz":
        raise ValueError(f"{name} takes one array, and {given} is an archive. Use np.save.")
    if isinstance(given, str | PathLike) and Path(given).suffix == ".npy":
        given = np.load(given)
    elif isinstance(given, str | PathLike):
        file = open_table(given, Wanted(), None, decimal)
        columns = [cells.numbers(column, file.notation)[0] for _, column in file.frame.items()]
        given = np.column_stack([column.to_numpy() for column in columns])
        if given.shape[1] == 1 and len(given) > 1:
            given = _folded(name, given[:, 0])
        # A header of 0, 1, 2, ..., as pandas writes it, looks like a row.
        if len(given) == count + 1 and np.array_equal(given[0, -count:], np.arange(count)):
            given = given[1:]
        labels = [file.titles[-count:]]
        if given.shape == (count, count + 1):
            labels, given = [*labels, file.frame.iloc[-count:, 0]], given[:, 1:]
    if (shape := np.shape(given)) != (count, count):
        raise ValueError(f"{name} must have shape {(count, count)}, like the table, not {shape}.")
    for axis in labels:
        _check_order(list(map(str, axis)), table.frame)
    return given if hasattr(given, "unit") else as_array(name, given)


def _folded(name: str, column: NDArray[Any]) -> NDArray[Any]:
    """A matrix in one column, row after row. CosmoMC's files have its size first."""
    size = isqrt(len(column))
    if len(column) - size**2 == 1 and column[0] == size:
        column = column[1:]
    if len(column) != size**2:
        raise ValueError(
            f"{name} has one column of {len(column)} numbers, from {column[0]}. It needs N, and "
            "then the N × N entries."
        )
    return column.reshape(size, size)


def _check_order(labels: list[str], frame: pd.DataFrame) -> None:
    columns = [list(map(str, column)) for column in (frame.index, *(c for _, c in frame.items()))]
    if labels not in columns and sorted(labels) in map(sorted, columns):
        raise ValueError(
            "y_cov has the labels of the table's rows in another order. Sort them alike."
        )
