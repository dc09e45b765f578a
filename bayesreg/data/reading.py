"""Read `Data` from the named columns of a table."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesreg.data import cells, units
from bayesreg.data.columns import Rows, describe
from bayesreg.data.data import Data
from bayesreg.data.layout import Wanted, key
from bayesreg.data.limits import own_marks, with_marks
from bayesreg.data.tables import Table, open_table

type Column = str | float
type PerPredictor = Column | Sequence[Column] | Mapping[str, Column]

# Beyond this error, as a share of its value, the error of a logarithm is far from Gaussian.
_MOST_RELATIVE_ERROR = 1 / 3


@dataclass(frozen=True)
class _Measured:
    values: pd.Series
    unit: str | None
    errors: Any = None
    correlation: Any = None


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
    limit_sigma: float | None = None,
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
    stands for a constant error. With several predictors, `x_err` and `xy_corr` are lists in the
    order of `x`, or dicts by the predictor's name, and `x_cov` is a list of the matrix's rows.

    Parameters
    ----------
    upper, lower
        A column of 0/1 or true/false, of < and >, or of the limits themselves. A < or > in y's own
        cell, or in a column called l_<y>, marks a limit without them.
    limit_sigma
        The limits are this many times their noise, which becomes their error.
    log10
        The columns of x or y whose logarithm is fitted. Their errors are converted.
    label
        The column that names the rows.
    drop_missing
        Leave out the rows with missing values, and warn how many they are.
    sheet
        Which table to read from a file that holds several: its name, or its place from 1.
    decimal
        "." or ",", where the file leaves that in doubt.
    """
    names, categorical, log10 = _listed(x), _listed(categorical), _listed(log10)
    asked = {"columns": [x, y, y_err, x_err, xy_corr, x_cov, upper, lower], "label": label}
    table = open_table(source, wanted_by(asked | {"categorical": categorical}), sheet, decimal)
    if label is not None and label != table.frame.index.name:
        table = replace(table, frame=table.frame.set_index(table.find("label", label), drop=False))
    spellings = {key(name): name for name in (*names, y)}
    log10, categorical = (
        [name if name in (*names, y) else spellings.get(key(name), name) for name in each]
        for each in (log10, categorical)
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
    errors = _per_predictor("x_err", x_err, numeric)
    correlations = _per_predictor("xy_corr", xy_corr, numeric)
    predictors = [
        _predictor(table, name, errors.get(name), correlations.get(name)) for name in numeric
    ]
    response, side = _response(table, y, y_err, {"upper": upper, "lower": lower}, limit_sigma)
    matrix = [[_numbers(table, "x_cov", entry) for entry in row] for row in x_cov or ()]
    for name in log10:
        own = y_err if name == y else errors.get(name)
        if any(table.units.get(each, "").startswith(("dex", "[")) for each in table.matches(own)):
            raise ValueError(f"log10 converts linear errors, but those of {name!r} are in dex.")
    if matrix and set(log10) & set(names):
        raise ValueError("log10 converts x_err, but not x_cov.")

    needed = [response.values, side, *labels.values(), *(entry for row in matrix for entry in row)]
    needed += [part for each in predictors for part in (each.values, each.errors)]
    optional = [response.errors, *(each.correlation for each in predictors)]
    keep: Any = slice(None)
    if drop_missing:
        keep = ~(_any_missing(needed, len(side)) | _any_missing(optional, len(side)) & (side == 0))
        _say_dropped(keep)
    else:
        Rows(table.frame.index).refuse(np.isnan(side), "The flag of limits is missing in {row}.")

    def kept(column: Any) -> Any:
        return column[keep] if isinstance(column, pd.Series) else column

    def final(each: _Measured) -> _Measured:
        each = _Measured(kept(each.values), each.unit, kept(each.errors), kept(each.correlation))
        return _logarithm(each) if each.values.name in log10 else each

    response, predictors, side = final(response), list(map(final, predictors)), side[keep]
    given: dict[str, Any] = {
        argument: {p.values.name: part for p in predictors if (part := getattr(p, own)) is not None}
        for argument, own in (("x_err", "errors"), ("xy_corr", "correlation"))
    }
    if matrix:
        full = [[np.broadcast_to(kept(entry), side.shape) for entry in row] for row in matrix]
        given["x_cov"] = np.moveaxis(np.array(full), -1, 0)
    return Data(
        {each.values.name: each.values for each in predictors}
        | {k: kept(v) for k, v in labels.items()},
        response.values,
        y_err=response.errors,
        upper=side > 0,
        lower=side < 0,
        categorical=categorical,
        units={str(each.values.name): each.unit for each in (*predictors, response) if each.unit},
        constants=constants,
        **{argument: value for argument, value in given.items() if len(value)},
    )


def wanted_by(keywords: dict[str, Any], *labels: str) -> Wanted:
    """The columns that these keywords of `read` name, with further ones that hold `labels`."""
    named = [value for name, value in keywords.items() if name not in ("sheet", "decimal")]
    texts = [keywords.get("label"), keywords.get("categorical"), labels]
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
    if given is None or (isinstance(given, Real) and argument == "x_err"):
        return dict.fromkeys(names, given)
    if len(entries := _listed(given)) != len(names):
        raise ValueError(
            f"{argument} needs one entry for each of the {len(names)} predictors, but has "
            f"{len(entries)}. Give 0 for a predictor that has none."
        )
    return dict(zip(names, entries, strict=True))


def _numbers(table: Table, argument: str, name: Any, unit: str | None = None) -> Any:
    """A column, or a constant; as errors in `unit` if the argument is one of errors."""
    if name is None or isinstance(name, Real):
        return name
    if not isinstance(name, Hashable):
        raise ValueError(f"{argument} must name a column or be one number. Arrays go to br.Data.")
    if not table.matches(name):
        with suppress(ValueError):
            return float(str(name))
    found = table.find(argument, name)
    values, signs = cells.numbers(table.frame[found], table.decimal)
    rows, label = Rows(values.index), describe(argument, values)
    rows.refuse(signs != 0, f"{label} has a < or > in {{row}}, which only y may have.")
    if argument.endswith("_err") and found in table.units:
        array = rows.numbers(label, values, may_be_missing=True)
        values = pd.Series(
            array * units.error_factor(label, table.units[found], unit), values.index
        )
    elif not cells.is_numeric(values):
        rows.numbers(label, values, may_be_missing=True)
    return values.rename(name)


def _predictor(table: Table, name: str, errors: Any, correlation: Any) -> _Measured:
    found = table.find("x", name)
    values, side = own_marks(table, found)
    Rows(values.index).refuse(
        side != 0, f"x (column {name!r}) is a limit in {{row}}, but only y may have limits."
    )
    unit = table.units.get(found)
    errors = _numbers(table, "x_err", errors, unit)
    return _Measured(values.rename(name), unit, errors, _numbers(table, "xy_corr", correlation))


def _response(
    table: Table, name: str, errors: Any, flags: Mapping[str, Any], sigma: float | None
) -> tuple[_Measured, NDArray[np.float32]]:
    found = table.find("y", name)
    marked, unit = own_marks(table, found), table.units.get(found)
    for argument, flag in flags.items():
        if flag is not None:
            marked = with_marks(table, marked, argument, table.find(argument, flag))
    values, errors = marked.values.rename(name), _numbers(table, "y_err", errors, unit)
    if sigma is not None:
        is_limit, rows = abs(marked.side) == 1, Rows(values.index)
        if not (isinstance(sigma, Real) and 0 < float(sigma) < np.inf):
            raise ValueError(f"limit_sigma must be a positive number, not {sigma!r}.")
        if not is_limit.any():
            raise ValueError("limit_sigma is given, but no row is marked as a limit.")
        noise = rows.numbers(describe("y", values), values, may_be_missing=True) / sigma
        rows.refuse(is_limit & (noise <= 0), "limit_sigma needs limits above 0, unlike {row}.")
        others = 0.0 if errors is None else errors
        errors = pd.Series(
            np.where(is_limit, noise, others), values.index, name=getattr(errors, "name", None)
        )
    return _Measured(values, unit, errors), marked.side


def _any_missing(columns: list[Any], count: int) -> NDArray[np.bool_]:
    masks = [np.asarray(pd.isna(each)) for each in columns if np.ndim(each)]
    return np.any([np.zeros(count, bool), *masks], axis=0)


def _say_dropped(keep: NDArray[np.bool_]) -> None:
    if not keep.any():
        raise ValueError(f"Each of the {len(keep)} rows has a missing value.")
    if len(dropped := np.flatnonzero(~keep) + 1):
        some = ", ".join(map(str, dropped[:10])) + ", ..." * (len(dropped) > 10)
        message = f"Dropped {len(dropped)} of {len(keep)} rows for missing values: {some}."
        warnings.warn(message, stacklevel=3)


def _logarithm(each: _Measured) -> _Measured:
    rows, name = Rows(each.values.index), each.values.name
    values = rows.numbers(f"The column {name!r}", each.values)
    advice = "To fit such rows as they were measured, use PowerLaw() with scatter='log'."
    rows.refuse(
        values <= 0, f"{name!r} is {{value}} in {{row}}, and has no log10. {advice}", values
    )
    errors = each.errors
    if errors is not None:
        errors = (errors / each.values).rename(getattr(errors, "name", None))
        rows.refuse(
            errors.to_numpy() > _MOST_RELATIVE_ERROR * (1 + 1e-9),
            f"The error of {name!r} is over a third of its value in {{row}}, so its log10 would be "
            f"biased. {advice}",
        )
        errors = errors / np.log(10)
    inside = (
        f"{name} / {each.unit if each.unit.isalnum() else f'({each.unit})'}" if each.unit else name
    )
    logarithm = pd.Series(np.log10(values), each.values.index, name=f"log10({inside})")
    return _Measured(logarithm, None, errors, each.correlation)
