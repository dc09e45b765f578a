"""Open a table of any format as a data frame with units."""

import csv
import gzip
import io
import mmap
import re
import warnings
import zlib
from dataclasses import dataclass, field
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from bayesreg.data.units import unit_of
from bayesreg.tables.delimited import read_delimited
from bayesreg.tables.layout import TextLine, Wanted, decimal_mark, find_layout, key

MOST_BYTES = 2 * 2**30
_NAMES_SHOWN = 30
_UNREADABLE = (
    ValueError, KeyError, EOFError, ImportError, BadZipFile, gzip.BadGzipFile, zlib.error, csv.Error
)  # fmt: skip
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average|median|st\.? ?dev\.?):?", re.IGNORECASE)
# How each format that astropy reads as text begins.
_OPENINGS = {
    "ascii.ecsv": rb"\A(\xef\xbb\xbf)?# %ECSV",
    "ascii.mrt": rb"(?m)^Byte-by-byte Description",
    "ascii.ipac": rb"\A(\\.*\n|\s*\n)*\|.*\|\s*\n(\|.*\|\s*\n)*[^|]",
}


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    units: dict[str, str] = field(default_factory=dict)
    decimal: str = "."
    """The decimal mark of the cells that are still text."""

    def matches(self, name: Any) -> list[Any]:
        """The columns of this name; failing that, in any letter case and spacing."""
        names = list(self.frame.columns)
        return [n for n in names if n == name] or [n for n in names if key(n) == key(name)]

    def find(self, argument: str, name: Any) -> Any:
        found = self.matches(name)
        if len(found) == 1:
            return found[0]
        problem = f"{argument} names the column {name!r}, but the table has"
        if found:
            raise ValueError(f"{problem} {len(found)} of that name.")
        names = {key(column): repr(column) for column in self.frame.columns}
        nearest = [names[match] for match in get_close_matches(key(name), names, cutoff=0.5)]
        hint = f" Did you mean {' or '.join(nearest)}?" if nearest else ""
        shown = ", ".join([*names.values()][:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
        raise ValueError(f"{problem} none of that name.{hint} Its columns are {shown}.")


def open_table(
    source: Any, wanted: Wanted, sheet: str | int | None = None, decimal: str | None = None
) -> Table:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    if isinstance(source, Table):
        return source
    if hasattr(source, "colnames"):
        return _from_astropy(source)
    if not isinstance(source, str | PathLike):
        frame = source.to_pandas() if hasattr(source, "to_pandas") else source
        if not isinstance(frame, pd.DataFrame):
            raise ValueError(f"Expected a path or a table, but got a {type(source).__name__}.")
        return Table(frame, decimal=decimal or ".")
    path = Path(source).expanduser()
    try:
        content = _bytes(path)
        table = _from_binary(content, wanted, sheet, decimal) or _from_text(
            content, path if isinstance(content, mmap.mmap) else None, wanted, decimal
        )
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text, nor a table of a known format.") from error
    except _UNREADABLE as error:
        raise ValueError(f"{path} cannot be read: {str(error).rstrip('.')}.") from error
    _refuse_totals(path, table.frame)
    return table


def _refuse_totals(path: Path, frame: pd.DataFrame) -> None:
    """A word that the rows above use too, such as the name of a method, heads no total."""
    for _, column in frame.items():
        for cell in column.iloc[-3:]:
            is_total = isinstance(cell, str) and _TOTAL.fullmatch(cell.strip())
            if is_total and (column == cell).sum() == 1:
                raise ValueError(
                    f"{path} ends with a row headed {cell!r}. Remove it if it is no object."
                )


def _bytes(path: Path) -> Any:
    """Mapped, not copied, where the file is an ordinary one."""
    if (size := path.stat().st_size) <= MOST_BYTES:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            if size and path.suffix != ".gz":
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if len(content := file.read(MOST_BYTES + 1)) <= MOST_BYTES:
                return content
    raise ValueError(f"it is over {MOST_BYTES // 2**30} GB. Load the columns that you need first")


def _from_binary(content: Any, wanted: Wanted, sheet: Any, decimal: str | None) -> Table | None:
    opening = content[:5000]
    if opening.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _from_workbook(io.BytesIO(content), wanted, sheet, decimal)
    if opening.startswith(b"SIMPLE  ="):
        return _from_fits(io.BytesIO(content), sheet)
    if b"<VOTABLE" in opening:
        return _from_votable(io.BytesIO(content), sheet)
    if opening.startswith(b"PAR1"):
        # Only astropy reads the units that it has written.
        file, is_astropys = io.BytesIO(content), b"table_meta_yaml" in content[-(10**6) :]
        return _read(file, format="parquet") if is_astropys else Table(pd.read_parquet(file))
    return None


def _from_text(content: Any, path: Path | None, wanted: Wanted, decimal: str | None) -> Table:
    for name, opening in _OPENINGS.items():
        if re.search(opening, content[:50_000]):
            return _read(content[:].decode("utf-8-sig").splitlines(), format=name)
    return Table(*read_delimited(content, path, wanted, decimal))


def _choose(names: list[str], sheet: Any) -> int:
    """Which of a file's tables to read: by name, or by its place counted from 1."""
    if sheet is None and len(names) == 1:
        return 0
    if sheet in names:
        return names.index(sheet)
    if str(sheet).isdigit() and 0 < int(sheet) <= len(names):
        return int(sheet) - 1
    if not names:
        raise ValueError("it holds no table")
    raise ValueError(f"it holds the tables {names}. Choose one with sheet=, by name or from 1")


def _from_workbook(file: Any, wanted: Wanted, sheet: Any, decimal: str | None) -> Table:
    sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=object)
    sheets = {name: frame for name, frame in sheets.items() if not frame.empty}
    cells = list(sheets.values())[_choose(list(sheets), sheet)].dropna(how="all")
    head = cells[:2000].to_numpy()
    lines = [TextLine(["" if pd.isna(cell) else str(cell).strip() for cell in row]) for row in head]
    layout = find_layout(lines, wanted.names)
    typed = [
        [cell if isinstance(cell, str) else "" for cell in row] for row in head[layout.start :]
    ]
    frame = cells[layout.start :].set_axis(layout.names, axis=1).reset_index(drop=True)
    decimal = decimal or decimal_mark(layout, typed, wanted.names)
    return Table(frame.infer_objects(), layout.units, decimal)


def _from_fits(file: Any, sheet: Any) -> Table:
    from astropy.io import fits

    with warnings.catch_warnings():
        warnings.filterwarnings("error", "File may have been truncated")
        try:
            with fits.open(file) as parts:
                tables = [hdu for hdu in parts if isinstance(hdu, fits.TableHDU | fits.BinTableHDU)]
                return _read(tables[_choose([hdu.name for hdu in tables], sheet)], format="fits")
        except (OSError, TypeError, UserWarning) as error:
            raise ValueError(error) from error


def _from_votable(file: Any, sheet: Any) -> Table:
    from astropy.io.votable import parse

    tables = list(parse(file, verify="ignore").iter_tables())
    table = tables[_choose([str(found.name) for found in tables], sheet)]
    return _from_astropy(table.to_table(use_names_over_ids=True))


def _read(source: Any, **options: Any) -> Table:
    import astropy.table
    from astropy.units import UnitsWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnitsWarning)  # An unknown unit is kept as its text.
        return _from_astropy(astropy.table.Table.read(source, **options))


def _from_astropy(table: Any) -> Table:
    from astropy.table import Table as Plain

    plain = Plain(table[[name for name in table.colnames if len(table[name].shape) == 1]])
    plain.convert_bytestring_to_unicode()
    units = {name: unit for name in plain.colnames if (unit := unit_of(plain[name]))}
    return Table(plain.to_pandas(index=False), units)
