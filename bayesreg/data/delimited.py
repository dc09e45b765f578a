"""Text tables whose cells are parted by commas, semicolons, tabs, bars or white space."""

import csv
import io
import re
import warnings
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from bayesreg.data.layout import Line, count_numbers, decimal_mark, find_layout, usual_width

_BYTES_SEEN, _LINES_SEEN = 2**22, 200
_SEPARATORS = "\t", ";", "|", ",", " "
# A spreadsheet's errors, such as #N/A, begin cells and not comments.
_COMMENT = r"[ \t]*(?:#(?!N/A|(?:DIV/0|VALUE|REF|NUM|NULL)!|NAME\?)|[%!] )"


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = re.sub(r"\s+#.*", "", line).replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _separator(lines: list[str]) -> str:
    """The one that leaves the most cells as numbers."""

    def score(separator: str) -> float:
        rows = [_split(line, separator) for line in lines]
        width = usual_width(rows)
        filled = sum(bool(cell) for cells in rows for cell in cells)
        numbers = sum(count_numbers(cells) for cells in rows if len(cells) > 1)
        # White space would also part the words of a name, and close up empty cells.
        return (width > 1) * (numbers + 1) / (filled + 1) * (0.6 if separator == " " else 1)

    return max(
        _SEPARATORS,
        key=lambda separator: (score(separator), separator == "," and not score(separator)),
    )


def read_delimited(
    content: Any, path: Path | None, wanted: Collection[str], decimal: str | None
) -> tuple[pd.DataFrame, dict[str, str], str]:
    """The table in the bytes `content`, its units and its decimal mark.

    pandas is twice as quick on a file that it opens itself, so it gets `path` if no line below the
    header has to be taken out.
    """
    head, plain = [], []
    for line in _as_text(content[:_BYTES_SEEN]):
        head.append(line)
        plain += [line] * bool(line.strip() and not re.match(_COMMENT, line))
        if len(plain) == _LINES_SEEN:
            break
    separator = _separator(plain[-50:])
    marks = [re.match(_COMMENT, line) for line in head]
    lines = [
        Line(_split(line[mark.end() if mark else 0 :].rstrip("\n"), separator), bool(mark))
        for line, mark in zip(head, marks, strict=True)
    ]
    layout = find_layout(lines, wanted)
    rows = [line.cells for line in lines[layout.start :] if not line.is_comment]
    decimal = decimal or decimal_mark(layout, rows, wanted)
    above, width = head[: layout.start], len(layout.names)

    @cache
    def body() -> str:
        """Skipped lines stay as empty ones, so that errors give the file's own line numbers."""
        text = "\n" * layout.start + _as_text(content).read()[sum(map(len, above)) :]
        # Spreadsheets save a blank line as bare separators. A row of NaN is still a row.
        text = re.sub(rf"(?m)^(?:{_COMMENT}.*|[ \t\"{re.escape(separator)}]+$)", "", text)
        return re.sub(r"[ \t]#.*", "", text) if separator == " " else text

    options: dict[str, Any] = {"sep": r"\s+" if separator == " " else separator, "decimal": decimal}
    options |= {"names": range(width), "skipinitialspace": f"{separator} " in "".join(plain)}
    offset = len("".join(above).encode())
    is_plain = all(content.find(mark, offset) < 0 for mark in (b"#", b"%", b"!"))
    try:
        table = None
        if path and is_plain and not any(line.count('"') % 2 for line in above):
            table = _parse(path, skiprows=layout.start, compression=None, **options)
        if table is None or (table[0].hasnans and table.isna().all(axis=1).any()):
            table = _parse(io.BytesIO(body().encode()), **options)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        _refuse_uneven(body(), separator, width)
        raise ValueError(str(error).strip()) from error
    if separator == " " and table[width - 1].hasnans:
        _refuse_uneven(body(), separator, width)
    return table.set_axis(layout.names, axis=1), layout.units, decimal


def _as_text(content: Any) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")


def _parse(source: Any, **options: Any) -> pd.DataFrame:
    with warnings.catch_warnings():
        # pandas only warns when a row has more cells than the header, and drops the extra ones.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        return pd.read_csv(source, index_col=False, **options)


def _refuse_uneven(body: str, separator: str, width: int) -> None:
    """Between spaces, a missing cell would shift the later ones into the wrong columns."""
    for number, line in enumerate(body.split("\n"), 1):
        cells = _split(line, separator)
        if any(cells[width:]) or (separator == " " and 0 < len(cells) < width):
            raise ValueError(
                f"line {number} has {len(cells)} cells, but the table has {width} columns. Look "
                "for an empty cell, or a separator inside a name or a number"
            )
