"""Open a table of any format as a data frame with units."""

import csv
import gzip
import io
import mmap
import re
import zlib
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import charset_normalizer
import numpy as np
import pandas as pd

from bayesreg.tables import cds
from bayesreg.tables.delimited import read_delimited
from bayesreg.tables.fits import read_fits
from bayesreg.tables.grids import read_workbook
from bayesreg.tables.latex import is_latex, read_latex
from bayesreg.tables.spelling import Notation
from bayesreg.tables.standards import from_astropy, read_ipac, read_votable, read_with_astropy
from bayesreg.tables.table import Table, Wanted, choose

MOST_BYTES = 2 * 2**30
_UNREADABLE = (
    ValueError, LookupError, EOFError, ImportError, BadZipFile, gzip.BadGzipFile, zlib.error,
    csv.Error,
)  # fmt: skip
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average|median|st\.? ?dev\.?):?", re.IGNORECASE)
_IPAC = re.compile(r"(\\.*\n|[^\S\n]*\n)*+(\|.*\|\s*\n)++[^|]")
# What Excel writes in the West, strictest first. Given every choice, the library takes
# ± for a Chinese letter.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def open_table(
    source: Any,
    wanted: Wanted,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    if isinstance(source, Table):
        return source
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        try:
            table = _from_file(path / "ReadMe" if path.is_dir() else path, wanted, sheet, decimal,
                               encoding)  # fmt: skip
        except _UNREADABLE as error:
            raise ValueError(f"{path} cannot be read: {str(error).rstrip('.')}.") from error
        _refuse_totals(path, table.frame)
    else:
        table = _from_memory(source)
    return replace(table, notation=Notation(decimal, "given")) if decimal else table


def _from_memory(source: Any) -> Table:
    if hasattr(source, "colnames"):
        return from_astropy(source)
    frame = source.to_pandas() if hasattr(source, "to_pandas") else source
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"Expected a path or a table, but got a {type(source).__name__}.")
    return Table.of(frame)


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
        is_packed = path.suffix.lower() == ".gz"
        with gzip.open(path) if is_packed else path.open("rb") as file:
            if size and not is_packed:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if len(content := file.read(MOST_BYTES + 1)) <= MOST_BYTES:
                return content
    raise ValueError(f"it is over {MOST_BYTES // 2**30} GB. Load the columns that you need first")


def _as_utf8(content: Any, encoding: str | None) -> Any:
    """ASCII is returned as it is, since a copy would add half to the time for a large table."""
    if encoding:
        return str(content, encoding).encode()
    if np.frombuffer(content, np.uint8).max(initial=0) < 128:
        return content
    # A table is mostly digits and signs, which the library's threshold would take for a mess.
    matches = charset_normalizer.from_bytes(content[:], cp_isolation=_ENCODINGS, threshold=100)
    match = min(matches, key=lambda found: _ENCODINGS.index(found.encoding), default=None)
    if match is None:
        raise ValueError(
            "it is no table of a known format, nor text in UTF-8, UTF-16 or Windows-1252. Name its "
            "encoding with encoding="
        )
    return str(match).encode()


def _lines(content: Any) -> list[str]:
    return re.split(r"\r\n?|\n", str(content, "utf-8-sig"))


def _from_file(
    path: Path, wanted: Wanted, sheet: Any, decimal: str | None, encoding: str | None
) -> Table:
    content = _bytes(path)
    if table := _from_binary(content, wanted, sheet, decimal):
        return table
    text = _as_utf8(content, encoding)
    head = text[:50_000].decode("utf-8-sig", "ignore")
    if head.startswith("# %ECSV"):
        return from_astropy(read_with_astropy(_lines(text), format="ascii.ecsv"))
    if re.search(r"(?mi)^Byte-by-byte Description", head):
        return _from_description(path, _lines(text), wanted, sheet, encoding)
    if (readme := path.with_name("ReadMe")).is_file():
        for description in cds.descriptions(_lines(_as_utf8(_bytes(readme), None))):
            if description.serves(path.name):
                return cds.read_fixed(_lines(text), description, wanted)
    if _IPAC.match(head):
        return read_ipac(_lines(text))
    if is_latex(head):
        return read_latex(str(text, "utf-8-sig"), wanted, sheet, decimal)
    return read_delimited(text, path, wanted, decimal)


def _from_binary(content: Any, wanted: Wanted, sheet: Any, decimal: str | None) -> Table | None:
    opening = content[:5000]
    if opening.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(io.BytesIO(content), wanted, sheet, decimal)
    if opening.startswith(b"SIMPLE  ="):
        return read_fits(io.BytesIO(content), wanted, sheet)
    if b"<VOTABLE" in opening:
        return read_votable(io.BytesIO(content), wanted, sheet)
    if not opening.startswith(b"PAR1"):
        return None
    file = io.BytesIO(content)
    if b"table_meta_yaml" in content[-(10**6) :]:  # Only astropy reads the units that it wrote.
        return from_astropy(read_with_astropy(file, format="parquet"))
    return Table.of(pd.read_parquet(file))


def _from_description(
    path: Path, lines: list[str], wanted: Wanted, sheet: Any, encoding: str | None
) -> Table:
    """The rows below the description; or, for a ReadMe, those of a file beside it."""
    described = cds.descriptions(lines)
    if not described:
        raise ValueError("its byte-by-byte description has no columns")
    if path.name.lower() != "readme" and any(rows := cds.own_rows(lines)):
        return cds.read_fixed(rows, described[0], wanted)
    files = [(f, d) for f in sorted(path.parent.iterdir()) for d in described if d.serves(f.name)]
    files = [(file, description) for file, description in files if file != path]
    if not files:
        raise ValueError(f"it describes {[n for d in described for n in d.files]}, which are not "
                         "beside it")  # fmt: skip
    found = [
        (file.name.removesuffix(".gz"), wanted.count_in([field.name for field in d.fields]))
        for file, d in files
    ]
    file, description = files[choose(found, sheet and str(sheet).removesuffix(".gz"))]
    return cds.read_fixed(_lines(_as_utf8(_bytes(file), encoding)), description, wanted)
