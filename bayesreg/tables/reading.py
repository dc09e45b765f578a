"""Read `Data` from the named columns of a table."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.backend.arrays import Mask
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.data.schema import COLUMNS, columns_of
from bayesreg.data.units import background_counts
from bayesreg.tables import cells
from bayesreg.tables.conventions import Conventions
from bayesreg.tables.correlated import read_shifts, with_correlations, x_covariance
from bayesreg.tables.intervals import logarithm_of_ends, read_intervals, with_blank_y
from bayesreg.tables.keywords import listed, per_predictor, wanted_by
from bayesreg.tables.matrices import read_covariance
from bayesreg.tables.measured import Measured, take
from bayesreg.tables.missing import with_missing
from bayesreg.tables.opening import open_table
from bayesreg.tables.side_columns import numbers, unit_of_column
from bayesreg.tables.table import Table, key
from bayesreg.tables.where import Condition

type Column = str | float
type PerPredictor = Column | Sequence[Column] | Mapping[str, Column]


def read(
    source: Any,
    *,
    x: str | Sequence[str] | None = None,
    y: str | None = None,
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
    systematics: Column | Sequence[Column] | None = None,
    full_cov: Any = None,
    y_between: Sequence[str] | None = None,
    x_missing: bool | None = None,
    selected_above: Column | None = None,
    selected_below: Column | None = None,
    x_selected_above: PerPredictor | None = None,
    x_selected_below: PerPredictor | None = None,
    weights: Column | None = None,
    repeats: Column | None = None,
    exposure: Column | None = None,
    background: Column | None = None,
    trials: Column | None = None,
    group: str | Sequence[str] | None = None,
    errors: str | Mapping[str, str] | None = None,
    limit_value: str | Mapping[str, str] | None = None,
    limit_sigma: float | None = None,
    limit_offset: float | None = None,
    categorical: str | Sequence[str] = (),
    log10: str | Sequence[str] = (),
    label: str | None = None,
    where: str | None = None,
    missing: Any = None,
    drop_missing: bool = False,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    units: Mapping[str, str] | None = None,
    constants: Mapping[str, float] | None = None,
    labels: Mapping[str, str] | None = None,
) -> Data:
    """Take `Data` from a file, or from a pandas, Polars or astropy table.

    The keywords of `Data` name columns here, by their names or as col1, col2, ... A number stands
    for a constant. With several predictors, the keywords that describe x are lists in the order of
    `x`, or dicts by the predictor's name, and `x_cov` is a list of the matrix's rows. An error in a
    value's own cell, as in 2.1 ± 0.3, is used unless a keyword gives another.

    Parameters
    ----------
    upper, lower, x_upper, x_lower
        A column of 0/1 or true/false, of 0, 1 and -1, of < and > or U, or of the limits themselves.
        A < or > in a value's own cell, or in a column called l_<name>, marks a limit without them.
    y_cov, full_cov
        The matrix, or a file that holds it, for all the rows of the table.
    systematics, group
        One column, or a list of them.
    y_between
        The columns of the lower and the upper ends. One blank end is open. `y` may be left out.
    x_missing
        True keeps the rows that lack a predictor with errors, and integrates over it.
    errors
        What the errors are, if not standard deviations: "2sigma", "95%", "percent", "variance",
        "ends" (of intervals), or a pair such as "95% ends". Or a dict of those by column, in which
        a column of `xy_corr` may be a "covariance", and one on the diagonal of `x_cov` "1sigma".
    limit_value
        The column that holds the limits of the flagged rows of y; or a dict of such, by x or y.
    limit_sigma
        The limits in y are this many times their noise, which becomes their error.
    limit_offset
        The limits in y are the measured value plus this many errors; minus, for lower limits.
        Those rows become the measurements that they came from.
    log10
        The columns of x or y whose logarithm is fitted. Errors and thresholds are converted.
    label
        The column that names the rows.
    where
        Keep only the rows that meet this condition, such as "flag == 0 and z > 0.01".
    missing
        The numbers or words that stand for a missing value: a list, or a dict of lists by column.
    drop_missing
        Leave out the rows with missing values, and warn how many they are.
    sheet
        Which table to read from a file that holds several: its name, or its place from 1.
    decimal
        "." or ",", where the file leaves that in doubt.
    encoding
        That of a text file, if it is not UTF-8, UTF-16 or Windows-1252.
    units
        By column, in place of what the file says. Nothing is converted into them.
    constants, labels
        As for `Data`. A column's label is set inside its logarithm, where `log10` names it.
    """
    asked = dict(locals())
    names, categorical, log10 = listed(() if x is None else x), listed(categorical), listed(log10)
    if y is None and y_between is None:
        raise ValueError("read needs y: name its column.")
    wanted = wanted_by(asked)
    whole = open_table(source, wanted, sheet, decimal, encoding)
    if not len(whole.frame):
        raise ValueError("The table has a header, but no rows.")
    whole = with_missing(whole.with_units(units), missing, wanted.names)
    if label is not None and label != whole.frame.index.name:
        whole = replace(whole, frame=whole.frame.set_index(whole.find("label", label), drop=False))
    chosen: Any = slice(None) if where is None else Condition(where).rows(whole)
    table = whole if where is None else replace(whole, frame=whole.frame[chosen])
    if y is None:
        table, y = with_blank_y(table)
    spellings = {key(name): name for name in (*names, y)}
    log10, categorical = (
        [name if name in (*names, y) else spellings.get(key(name), name) for name in some]
        for some in (log10, categorical)
    )
    if strays := [name for name in log10 if name not in (*names, y) or name in categorical]:
        raise ValueError(f"log10 names {strays[0]!r}, which is not a numeric column of x or y.")
    if len(set(names)) < len(names):
        raise ValueError(f"The columns of x need different names, but are {names}.")
    for argument, variables in (
        ("x_cov", names),
        ("y_cov", [y]),
        ("systematics", [y]),
        ("full_cov", [*names, y]),
    ):
        if asked[argument] is not None and set(log10) & set(variables):
            raise ValueError(
                f"log10 converts {'x' if argument == 'x_cov' else 'y'}_err, but not {argument}."
            )

    answers = cells.answers(table.frame[table.find("y", y)])
    if is_boolean := answers is not None:
        table = replace(table, frame=table.frame.assign(**{table.find("y", y): answers}))
    levels = {}
    for name in names:
        column = table.frame[table.find("x", name)]
        if name in categorical or isinstance(column.dtype, pd.CategoricalDtype):
            levels[name] = cells.levels(column)
            cells.warn_of_lookalikes(levels[name])
    conventions = Conventions(table, errors)
    numeric = [name for name in names if name not in levels]
    response, predictors = _variables(table, asked | {"y": y}, numeric, log10, conventions)
    matrix = x_covariance(table, x_cov or (), predictors, conventions)
    predictors = with_correlations(table, predictors, response, matrix, conventions)
    several = {
        "group": _groups(table, group),
        "systematics": read_shifts(table, systematics, response, conventions),
    }
    conventions.refuse_unused()
    given: dict[str, Any] = {}
    for argument in columns_of("", "weight", "size"):
        given |= (
            {} if asked[argument] is None else {argument: numbers(table, argument, asked[argument])}
        )
    if background is not None:
        rate = given["background"], unit_of_column(table, background)
        given["background"] = background_counts(
            *rate, given.get("exposure"), unit_of_column(table, exposure)
        )
    if y_between is not None:
        response, ends = read_intervals(table, y_between, response)

    keep: Any = slice(None)
    has_gaps = [variable.name for variable in predictors if x_missing and variable.errors]
    if drop_missing:
        others = [*levels.values(), *given.values(), *(entry for row in matrix for entry in row)]
        others += [column for columns in several.values() for column in columns.values()]
        keep = _complete(
            response, predictors, others, np.arange(len(whole.frame))[chosen], has_gaps
        )
    plain = [variable.take(keep) for variable in (response, *predictors)]
    response, *predictors = fitted = [
        v.logarithm(has_gaps=v.name in has_gaps) if v.name in log10 else v for v in plain
    ]
    given = {argument: take(column, keep) for argument, column in given.items()}
    for variable in fitted:
        problem = f"The flag of limits in {variable.name!r} is missing in {{row}}."
        RowLabels(variable.values.index).refuse(np.isnan(variable.side), problem)
    for variable in predictors:
        masks = variable.masks("x") if variable.side.any() else {}
        for argument, part in (variable.parts | masks).items():
            given.setdefault(argument, {})[variable.name] = part
    given |= response.parts | response.masks("y")
    if matrix:
        shape = response.side.shape
        full = [[np.broadcast_to(take(entry, keep), shape) for entry in row] for row in matrix]
        given["x_cov"] = np.moveaxis(np.array(full), -1, 0)
    for argument, columns in several.items():
        given |= {argument: {k: take(v, keep) for k, v in columns.items()}} if columns else {}
    if y_between is not None:
        given["y_between"] = logarithm_of_ends(ends[keep]) if y in log10 else ends[keep]
    if x_missing:
        given["x_missing"] = {v.name: pd.isna(v.values) for v in predictors if v.errors}
        if not given["x_missing"]:
            raise ValueError(
                "x_missing needs a predictor with errors. Give x_err, or drop_missing."
            )
    for argument, blocks in (("y_cov", 1), ("full_cov", 2)):
        if asked[argument] is not None:
            at = (
                np.arange(blocks * len(whole.frame)).reshape(blocks, -1)[:, chosen][:, keep].ravel()
            )
            given[argument] = read_covariance(argument, asked[argument], whole, decimal, blocks)[
                at
            ][:, at]
    if isinstance(labels, Mapping):
        logs = {a.name: b.name for a, b in zip(plain, fitted, strict=True) if a.name in log10}
        labels = {
            logs.get(name, name): rf"\log_{{10}} {latex}" if name in logs else latex
            for name, latex in labels.items()
        }
    return Data(
        {variable.name: variable.values for variable in predictors}
        | {name: take(column, keep) for name, column in levels.items()}
        or None,
        response.values.astype(bool)
        if is_boolean and not response.values.hasnans
        else response.values,
        categorical=categorical,
        units={str(v.name): v.unit for v in (*predictors, response) if v.unit},
        constants=constants,
        labels=labels,
        linear_errors=[str(v.name) for v in (*predictors, response) if v.has_linear_errors],
        **given,
    )


def _groups(table: Table, names: Any) -> dict[str, pd.Series]:
    found = {}
    for name in listed(() if names is None else names):
        found[name] = cells.levels(table.frame[table.find("group", name)])
        cells.warn_of_lookalikes(found[name])
    return found


def _variables(
    table: Table,
    asked: Mapping[str, Any],
    numeric: list[str],
    log10: list[str],
    conventions: Conventions,
) -> tuple[Measured, list[Measured]]:
    """y and the `numeric` predictors, each with what the keywords in `asked` say of it."""
    y, limits = asked["y"], asked["limit_value"]
    limits = limits if isinstance(limits, Mapping) else {y: limits}
    if strays := [name for name in limits if name not in (*numeric, y)]:
        raise ValueError(f"limit_value names {strays[0]!r}, but x and y are {[*numeric, y]}.")

    def measured(axis: str, name: str, named: Mapping[str, Any]) -> Measured:
        if name in log10:
            _check_logarithm(table, name, named)
        return Measured.of(table, axis, name, named, conventions, limits.get(name))

    of_x = {
        argument: per_predictor(argument, asked[argument], numeric, listed(asked["x"]))
        for argument in columns_of("x")
    }
    predictors = [measured("x", name, {k: of_x[k].get(name) for k in of_x}) for name in numeric]
    response = measured("y", y, {argument: asked[argument] for argument in columns_of("y")})
    sigma, offset = asked["limit_sigma"], asked["limit_offset"]
    if sigma is not None and offset is not None:
        raise ValueError("Give limit_sigma or limit_offset, not both: they are two conventions.")
    if offset is not None:
        response = response.with_limits_measured(offset)
    if sigma is not None:
        response = response.with_noise_of_limits(sigma)
    return response, predictors


def _check_logarithm(table: Table, name: str, named: Mapping[str, Any]) -> None:
    errors = [column for k, column in named.items() if COLUMNS[k].role == "error"]
    units = [table.units.get(found, "") for error in errors for found in table.matches(error)]
    if any(unit.startswith(("dex", "[")) for unit in units):
        raise ValueError(f"log10 converts linear errors, but those of {name!r} are in dex.")


def _complete(
    response: Measured,
    predictors: list[Measured],
    others: list[Any],
    places: Any,
    has_gaps: list[str],
) -> Any:
    """Mask of the rows that lack nothing. A limit needs no error bar.

    `places` are the rows' positions in the whole table. The predictors in `has_gaps` may be
    missing, with their errors.
    """

    def missing(*columns: Any) -> Mask:
        masks = [np.asarray(pd.isna(column)) for column in columns if np.ndim(column)]
        return np.any([np.zeros(len(response.side), bool), *masks], axis=0)

    lacks = missing(*others)
    for variable in (response, *predictors):
        is_gap = missing(variable.values) & (variable.name in has_gaps)
        lacks |= missing(variable.values, variable.side) & ~is_gap
        for argument, part in variable.parts.items():
            excused = {"error": variable.side, "correlation": response.side}
            lacks |= missing(part) & (excused.get(COLUMNS[argument].role, 0) == 0) & ~is_gap
    if lacks.all():
        raise ValueError(f"Each of the {len(lacks)} rows has a missing value.")
    if len(dropped := places[lacks] + 1):
        some = ", ".join(map(str, dropped[:10])) + ", ..." * (len(dropped) > 10)
        message = f"Dropped {len(dropped)} of {len(lacks)} rows for missing values: {some}."
        warnings.warn(message, stacklevel=3)
    return ~lacks
