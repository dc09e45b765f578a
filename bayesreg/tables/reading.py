"""Read `Data` from the named columns of a table."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.backend.arrays import Mask
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.data.schema import COLUMNS, columns_of
from bayesreg.tables import cells
from bayesreg.tables.layout import Wanted, key
from bayesreg.tables.matrices import read_covariance
from bayesreg.tables.measured import Measured, numbers, take
from bayesreg.tables.opening import Table, open_table

type Column = str | float
type PerPredictor = Column | Sequence[Column] | Mapping[str, Column]

_NO_COLUMNS = (
    "source",
    "y_cov",
    "limit_sigma",
    "limit_offset",
    "drop_missing",
    "sheet",
    "decimal",
    "constants",
)


def read(
    source: Any,
    *,
    x: str | Sequence[str],
    y: str,
    y_err: Column | None = None,
    x_err: PerPredictor | None = None,
    xy_corr: PerPredictor | None = None,
    x_cov: Sequence[Sequence[Column]] | None = None,
    upper: str | None = None,
    lower: str | None = None,
    y_err_low: Column | None = None,
    y_err_high: Column | None = None,
    x_err_low: PerPredictor | None = None,
    x_err_high: PerPredictor | None = None,
    x_upper: PerPredictor | None = None,
    x_lower: PerPredictor | None = None,
    y_cov: Any = None,
    selected_above: Column | None = None,
    selected_below: Column | None = None,
    x_selected_above: PerPredictor | None = None,
    x_selected_below: PerPredictor | None = None,
    weights: Column | None = None,
    repeats: Column | None = None,
    group: str | None = None,
    limit_sigma: float | None = None,
    limit_offset: float | None = None,
    categorical: str | Sequence[str] = (),
    log10: str | Sequence[str] = (),
    label: str | None = None,
    drop_missing: bool = False,
    sheet: str | int | None = None,
    decimal: str | None = None,
    constants: Mapping[str, float] | None = None,
) -> Data:
    """Take `Data` from a file, or from a pandas, Polars or astropy table.

    The keywords of `Data` name columns here, as col1, col2, ... if there is no header. A number
    stands for a constant. With several predictors, the keywords that describe x are lists in the
    order of `x`, or dicts by the predictor's name, and `x_cov` is a list of the matrix's rows.

    Parameters
    ----------
    upper, lower, x_upper, x_lower
        A column of 0/1 or true/false, of < and >, or of the limits themselves. A < or > in a
        value's own cell, or in a column called l_<name>, marks a limit without them.
    y_cov
        The matrix, or a file that holds it, with a row and a column for each row of the table.
    limit_sigma
        The limits in y are this many times their noise, which becomes their error.
    limit_offset
        The limits in y are the measured value plus this many errors; minus, for lower limits.
        Those rows become the measurements that they came from.
    log10
        The columns of x or y whose logarithm is fitted. Errors and thresholds are converted.
    label
        The column that names the rows.
    drop_missing
        Leave out the rows with missing values, and warn how many they are.
    sheet
        Which table to read from a file that holds several: its name, or its place from 1.
    decimal
        "." or ",", where the file leaves that in doubt.
    """
    asked = dict(locals())
    names, categorical, log10 = _listed(x), _listed(categorical), _listed(log10)
    table = open_table(source, wanted_by(asked), sheet, decimal)
    if label is not None and label != table.frame.index.name:
        table = replace(table, frame=table.frame.set_index(table.find("label", label), drop=False))
    spellings = {key(name): name for name in (*names, y)}
    log10, categorical = (
        [name if name in (*names, y) else spellings.get(key(name), name) for name in listed]
        for listed in (log10, categorical)
    )
    if strays := [name for name in log10 if name not in (*names, y) or name in categorical]:
        raise ValueError(f"log10 names {strays[0]!r}, which is not a numeric column of x or y.")
    if len(set(names)) < len(names):
        raise ValueError(f"The columns of x need different names, but are {names}.")

    labels, numeric = {}, []
    for name in names:
        column = table.frame[table.find("x", name)]
        if name in categorical or isinstance(column.dtype, pd.CategoricalDtype):
            labels[name] = column.map(_trimmed, na_action="ignore")
        else:
            numeric.append(name)
    of_x = {k: _per_predictor(k, asked[k], numeric) for k in columns_of("x")}
    named = {name: {argument: of_x[argument].get(name) for argument in of_x} for name in numeric}
    predictors = [Measured.of(table, "x", name, named[name]) for name in numeric]
    named[y] = {argument: asked[argument] for argument in columns_of("y")}
    response = Measured.of(table, "y", y, named[y])
    if limit_offset is not None:
        if limit_sigma is not None:
            raise ValueError(
                "Give limit_sigma or limit_offset, not both: they are two conventions."
            )
        response = response.with_limits_measured(limit_offset)
    if limit_sigma is not None:
        response = response.with_noise_of_limits(limit_sigma)
    matrix = [[numbers(table, "x_cov", entry) for entry in row] for row in x_cov or ()]
    _check_logarithms(table, {name: named.get(name, {}) for name in log10})
    for argument, variables in (("x_cov", names), ("y_cov", [y])):
        if asked[argument] is not None and set(log10) & set(variables):
            raise ValueError(f"log10 converts {argument[0]}_err, but not {argument}.")
    given: dict[str, Any] = {}
    for argument in columns_of(""):
        if (name := asked[argument]) is not None and COLUMNS[argument].role == "label":
            column = table.frame[table.find(argument, name)]
            given[argument] = column.map(_trimmed, na_action="ignore")
        elif name is not None:
            given[argument] = numbers(table, argument, name)

    others = [*labels.values(), *given.values(), *(entry for row in matrix for entry in row)]
    keep: Any = _complete(response, predictors, others) if drop_missing else slice(None)
    response, *predictors = (
        variable.take(keep).logarithm() if variable.name in log10 else variable.take(keep)
        for variable in (response, *predictors)
    )
    given = {argument: take(column, keep) for argument, column in given.items()}
    for variable in (response, *predictors):
        problem = f"The flag of limits in {variable.name!r} is missing in {{row}}."
        RowLabels(variable.values.index).refuse(np.isnan(variable.side), problem)
    for variable in predictors:
        masks = variable.masks("x") if variable.side.any() else {}
        for argument, part in (variable.parts | masks).items():
            given.setdefault(argument, {})[variable.name] = part
    if matrix:
        shape = response.side.shape
        full = [[np.broadcast_to(take(entry, keep), shape) for entry in row] for row in matrix]
        given["x_cov"] = np.moveaxis(np.array(full), -1, 0)
    if y_cov is not None:
        given["y_cov"] = read_covariance(y_cov, table, decimal)[keep][:, keep]
    return Data(
        {variable.name: variable.values for variable in predictors}
        | {k: take(v, keep) for k, v in labels.items()},
        response.values,
        categorical=categorical,
        units={str(v.name): v.unit for v in (*predictors, response) if v.unit},
        constants=constants,
        linear_errors=[str(v.name) for v in (*predictors, response) if v.has_linear_errors],
        **response.parts | response.masks("y"),
        **given,
    )


def wanted_by(keywords: dict[str, Any], *labels: str) -> Wanted:
    """The columns that these keywords of `read` name, with further ones that hold `labels`."""
    named = [value for name, value in keywords.items() if name not in _NO_COLUMNS]
    texts = [*map(keywords.get, ("label", "categorical", *columns_of("", "label"))), labels]
    return Wanted(_words([named, labels]), _words(texts))


def _listed(names: Any) -> list[Any]:
    return list(names) if isinstance(names, list | tuple | pd.Index | np.ndarray) else [names]


def _words(given: Any) -> list[str]:
    """The names of columns among nested arguments."""
    if isinstance(given, Mapping | list | tuple):
        parts = given.values() if isinstance(given, Mapping) else given
        return [word for part in parts for word in _words(part)]
    return [given] if isinstance(given, str) and not cells.NUMBER.fullmatch(given) else []


def _trimmed(cell: Any) -> Any:
    return (cell.strip() or None) if isinstance(cell, str) else cell


def _per_predictor(argument: str, given: Any, names: list[str]) -> Mapping[str, Any]:
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"{argument} names {unknown[0]!r}, but the predictors are {names}.")
        return given
    if given is None or (isinstance(given, Real) and COLUMNS[argument].role == "error"):
        return dict.fromkeys(names, given)
    if len(entries := _listed(given)) != len(names):
        none = COLUMNS[argument].side * np.inf if COLUMNS[argument].role == "threshold" else 0
        raise ValueError(
            f"{argument} needs one entry for each of the {len(names)} predictors, but has "
            f"{len(entries)}. Give {none} for a predictor that has none."
        )
    is_flag = COLUMNS[argument].role == "limit"
    return {k: e for k, e in zip(names, entries, strict=True) if not (is_flag and e in (0, "0"))}


def _check_logarithms(table: Table, named: Mapping[str, Mapping[str, Any]]) -> None:
    for name, columns in named.items():
        errors = [column for k, column in columns.items() if COLUMNS[k].role == "error"]
        units = [table.units.get(found, "") for error in errors for found in table.matches(error)]
        if any(unit.startswith(("dex", "[")) for unit in units):
            raise ValueError(f"log10 converts linear errors, but those of {name!r} are in dex.")


def _complete(response: Measured, predictors: list[Measured], others: list[Any]) -> Any:
    """Mask of the rows that lack nothing. A limit needs no error bar."""

    def missing(*columns: Any) -> Mask:
        masks = [np.asarray(pd.isna(column)) for column in columns if np.ndim(column)]
        return np.any([np.zeros(len(response.side), bool), *masks], axis=0)

    lacks = missing(*others)
    for variable in (response, *predictors):
        lacks |= missing(variable.values, variable.side)
        for argument, part in variable.parts.items():
            excused = {"error": variable.side, "correlation": response.side}
            lacks |= missing(part) & (excused.get(COLUMNS[argument].role, 0) == 0)
    if lacks.all():
        raise ValueError(f"Each of the {len(lacks)} rows has a missing value.")
    if len(dropped := np.flatnonzero(lacks) + 1):
        some = ", ".join(map(str, dropped[:10])) + ", ..." * (len(dropped) > 10)
        message = f"Dropped {len(dropped)} of {len(lacks)} rows for missing values: {some}."
        warnings.warn(message, stacklevel=3)
    return ~lacks
