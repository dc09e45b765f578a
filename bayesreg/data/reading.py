"""Read `Data` from the named columns of a table."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayesreg.data.data import Data

type Column = str | float
type PerPredictor = Column | Sequence[Column] | Mapping[str, Column]

_MAY_BE_CONSTANT = ("x_err", "y_err", "xy_corr")


def read(
    source: str | PathLike[str] | pd.DataFrame,
    *,
    x: str | Sequence[str],
    y: str,
    y_err: Column | None = None,
    x_err: PerPredictor | None = None,
    xy_corr: PerPredictor | None = None,
    upper: str | None = None,
    lower: str | None = None,
    categorical: Any = None,
    constants: Mapping[str, float] | None = None,
) -> Data:
    """Take `Data` from a CSV file with a header, or from a data frame.

    The keywords are those of `Data`, each naming a column; a number stands for a constant.
    With several predictors, `x_err` and `xy_corr` are lists in the order of `x`, or dicts by
    the predictor's name.
    """
    table = source if isinstance(source, pd.DataFrame) else _read_csv(Path(source))
    names = [x] if isinstance(x, str) else list(x)

    def column(argument: str, name: Any) -> Any:
        if name is None or (isinstance(name, Real) and argument in _MAY_BE_CONSTANT):
            return name
        found = [each for each in table.columns if each == name] or [
            each for each in table.columns if str(each).lower() == str(name).lower()
        ]
        if not found and argument in _MAY_BE_CONSTANT:
            with suppress(ValueError):
                return float(name)
        if len(found) != 1:
            raise ValueError(
                f"{argument} names the column {name!r}, but the table has {len(found) or 'none'} "
                f"of that name. Its columns are {', '.join(map(repr, table.columns))}."
            )
        return table[found[0]].rename(name)

    def per_predictor(argument: str, given: PerPredictor | None) -> Any:
        if isinstance(given, list | tuple):
            if len(given) != len(names):
                raise ValueError(
                    f"{argument} needs one entry for each of the {len(names)} predictors, but "
                    f"has {len(given)}. Give 0 for a predictor that has none."
                )
            given = given[0] if len(names) == 1 else dict(zip(names, given, strict=True))
        if isinstance(given, Mapping):
            return {name: column(argument, entry) for name, entry in given.items()}
        return column(argument, given)

    return Data(
        pd.concat([column("x", name) for name in names], axis=1),
        column("y", y),
        y_err=column("y_err", y_err),
        x_err=per_predictor("x_err", x_err),
        xy_corr=per_predictor("xy_corr", xy_corr),
        upper=column("upper", upper),
        lower=column("lower", lower),
        categorical=categorical,
        constants=constants,
    )


def _read_csv(path: Path) -> pd.DataFrame:
    with warnings.catch_warnings():
        # pandas only warns when a row has more cells than the header, and drops the extra ones.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            # Read apart, because pandas renames a repeated name instead of refusing it.
            text: dict[str, Any] = {"dtype": str, "na_filter": False, "skipinitialspace": True}
            headers = {
                sep: pd.read_csv(path, sep=sep, header=None, nrows=1, **text) for sep in ",;\t"
            }
            sep = max(headers, key=lambda sep: headers[sep].size)
            read = partial(pd.read_csv, path, sep=sep, index_col=False, skipinitialspace=True)
            table = read(low_memory=False)
            if table.isna().all(axis=1).any():
                # Spreadsheets save a blank line as bare separators. A row of NaN is still a row.
                table = table[(read(**text) != "").any(axis=1)].reset_index(drop=True)
        except (ValueError, pd.errors.ParserWarning) as error:
            raise ValueError(
                f"{path} is not a UTF-8 CSV table with a header on its first line: "
                f"{str(error).strip()}"
            ) from error
    return table.set_axis(headers[sep].iloc[0].str.strip().tolist(), axis=1)
