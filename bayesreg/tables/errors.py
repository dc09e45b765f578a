"""A variable's errors as standard deviations, from the columns or the cells that hold them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.data import units
from bayesreg.data.columns import RowLabels, describe
from bayesreg.data.errors import look_like_ends
from bayesreg.data.markers import refuse_markers_beside
from bayesreg.data.schema import columns_of
from bayesreg.tables import cells
from bayesreg.tables.conventions import Convention, Conventions
from bayesreg.tables.limits import Marked
from bayesreg.tables.side_columns import numbers
from bayesreg.tables.table import Table


def standard_errors(
    table: Table, marked: Marked, axis: str, named: Mapping[str, Any], conventions: Conventions
) -> dict[str, Any]:
    """By the argument of `Data`: a column, or a constant.

    `named` has the columns that were asked for, which overrule errors in the values' cells.
    """
    name, rows = marked.values.name, RowLabels(marked.values.index)
    plain, low, high = columns_of(axis, "error")
    table = _without_percent_signs(table, named.values())
    quoted = {argument: numbers(table, argument, column) for argument, column in named.items()}
    if not named and marked.errors is not None:
        sides = [pd.Series(side, rows.labels, name=name) for side in marked.errors]
        quoted = {plain: sides[0]} if sides[0].equals(sides[1]) else {low: sides[0], high: sides[1]}

    errors, is_said = {}, False
    for argument, error in quoted.items():
        convention = conventions.of_error(argument, named.get(argument, name), name)
        is_said |= convention is not None
        if convention and convention.form == "ends" and (argument == plain or not named):
            label = describe(argument, error)
            raise ValueError(f"{label} cannot hold ends, which need {low} and {high}.")
        is_column = argument in named and isinstance(error, pd.Series)
        column = table.find(argument, named[argument]) if is_column else None
        errors[argument] = _in_unit_of(marked, table, argument, column, error, convention)[0]
    if named and {low, high} <= set(errors) and not is_said:
        _refuse_ends(marked, axis, errors[low], errors[high])
    if low in errors:  # `Data` drops its sign, and so could not say what to list as missing.
        check_markers(describe(low, quoted[low]), quoted[low], None)
    return errors


def standard_shift(table: Table, marked: Marked, name: Any, conventions: Conventions) -> Any:
    """A column of `systematics`, or a constant. A share of the value has that value's sign."""
    table, argument = _without_percent_signs(table, [name]), "systematics"
    shift, convention = numbers(table, argument, name), conventions.of_shift(name)
    column = table.find(argument, name) if isinstance(shift, pd.Series) else None
    shift, form = _in_unit_of(marked, table, argument, column, shift, convention)
    return shift * np.sign(_values(marked)) if form == "percent" else shift


def _in_unit_of(
    marked: Marked,
    table: Table,
    argument: str,
    column: Any,
    error: Any,
    convention: Convention | None,
) -> tuple[Any, str]:
    """An `error` from this `column` of the table, if any, as 1σ; and the form that it had."""
    label, unit, name = describe(argument, error), table.units.get(column), marked.values.name
    if column is not None and unit is None and marked.unit is None:
        unit, of_value = _units_in_names(column, name)
        if unit == "%" and convention and not _is_physical(of_value):
            unit = None  # The user has said what those are.
        marked = marked._replace(unit=of_value)
    if column in table.fractions:
        if convention and convention.form == "percent":
            error = error * 100
        elif convention is None and name not in table.fractions:
            raise ValueError(
                f"{label} is shown in per cent, unlike its value. Say errors='percent' if "
                "those are shares of the value, or else errors='1sigma'."
            )
        unit = None if table.units.get(column) is None else unit
    if unit == "%" and _is_physical(marked.unit) and not (convention and convention.form):
        convention = Convention("percent", convention.sigmas if convention else 1)
    if convention is None and unit in (None, marked.unit):
        return error, ""
    form, sigmas = convention or Convention()
    check_markers(label, error, None if form else marked.values)
    size = _size(label, error, unit, marked, form, -1 if argument.endswith("_low") else 1) / sigmas
    return size.rename(getattr(error, "name", None)) if isinstance(size, pd.Series) else size, form


def _units_in_names(error: Any, value: Any) -> tuple[str | None, str | None]:
    """Those at the ends of two columns' names, as in "e_V [mmag]" and "V [mag]". Brackets hold much
    else, so they count only where the first is % or converts to the second."""
    ends = (re.search(r"(?:\[([^][]+)\]| \(([^()]+)\))$", str(name)) for name in (error, value))
    first, second = (found and (found[1] or found[2]).strip() for found in ends)
    if first in (None, second):
        return None, None
    if first == "%":
        return first, second
    return (first, second) if second and units.are_alike(str(first), second) else (None, None)


def _without_percent_signs(table: Table, names: Iterable[Any]) -> Table:
    """A column whose every cell ends with %, as a spreadsheet saves them, has that unit."""
    for name in [found for n in names if isinstance(n, str) for found in table.matches(n)]:
        if not cells.is_numeric(table.frame[name]):
            text = cells.as_text(table.frame[name])
            if (text.str.endswith("%") | (text == "")).all() and (text != "").any():
                frame = table.frame.copy(deep=False)
                frame[name] = text.str.removesuffix("%")
                table = replace(table, frame=frame, units=table.units | {name: "%"})
    return table


def check_markers(label: str, error: Any, values: pd.Series | None) -> None:
    """Before a conversion, after which a marker such as 99 would no longer show."""
    if isinstance(error, pd.Series):
        variable = None if values is None else pd.to_numeric(values, errors="coerce").to_numpy()
        refuse_markers_beside(RowLabels(error.index), label, error.to_numpy(float), variable)


def _is_physical(unit: str | None) -> bool:
    """Beside such a unit, an error in per cent can only be a share of the value."""
    return bool(unit) and not (units.is_pure_number(str(unit)) or units.per_dex(unit))


def _values(marked: Marked) -> pd.Series:
    rows, label = RowLabels(marked.values.index), f"The column {marked.values.name!r}"
    return pd.Series(rows.numbers(label, marked.values, may_be_missing=True), rows.labels)


def _size(label: str, error: Any, unit: str | None, marked: Marked, form: str, side: int) -> Any:
    """The distance from the value, in its unit."""
    rows = RowLabels(marked.values.index)
    if form == "percent":
        return error * abs(_values(marked)) / 100
    if form == "variance":
        variance = np.broadcast_to(error, len(rows.labels))
        rows.refuse(variance < 0, f"{label} is a variance, but is {{value}} in {{row}}.", variance)
        root = None if unit in (None, marked.unit) else units.square_root(str(unit))
        return np.sqrt(error) * units.error_factor(label, root, marked.unit)
    if form == "ends":
        ends = units.converted(label, np.broadcast_to(error, len(rows.labels)), unit, marked.unit)
        size = side * (ends - _values(marked))
        rows.refuse(
            (size < 0).to_numpy() & (marked.side == 0),
            f"{label} is the {'upper' if side > 0 else 'lower'} end of an interval, but its "
            "{value} in {row} lies on the other side of the value.",
            ends,
        )
        return size.mask(marked.side != 0)  # A limit's "interval" is only its range.
    if form:
        raise ValueError(f"{label} is an error: only xy_corr can name a {form}.")
    return error * units.error_factor(label, unit, marked.unit)


def _refuse_ends(marked: Marked, axis: str, low: Any, high: Any) -> None:
    values = _values(marked).mask(marked.side != 0).to_numpy()
    if look_like_ends(values, *(np.broadcast_to(side, len(values)) for side in (low, high))):
        raise ValueError(
            f"{marked.values.name!r} lies between {axis}_err_low and {axis}_err_high in nearly "
            "every row, as between the ends of an interval. Say errors='ends'; or "
            "errors='1sigma', if they are distances from the value."
        )
