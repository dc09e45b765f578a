"""Text tables whose cells are parted by commas, semicolons, tabs, bars or white space."""

import csv
import io
import re
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.tables.cells import NUMBER, labels
from bayesreg.tables.layout import (
    TextLine,
    Wanted,
    count_numbers,
    decimal_mark,
    find_layout,
    key,
    usual_width,
)

# The head from which the layout is inferred: a cap on the cost, chosen by trial.
_BYTES_SEEN, _LINES_SEEN = 2**22, 200
_SEPARATORS = "\t", ";", "|", ",", " "
# A spreadsheet's errors, such as #N/A, begin cells and not comments.
_COMMENT = r"[ \t]*(?:#(?!N/A|[A-Z/0]+!|NAME\?)|[%!] )"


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
        filled = sum(bool(cell) for row in rows for cell in row)
        numbers = sum(count_numbers(row) for row in rows if len(row) > 1)
        # White space would also part the words of a name, and close up empty cells.
        return (width > 1) * (numbers + 1) / (filled + 1) * (0.6 if separator == " " else 1)

    # With no evidence for any, a comma.
    return max(_SEPARATORS, key=score) if any(map(score, _SEPARATORS)) else ","


def read_delimited(
    content: Any, path: Path | None, wanted: Wanted, decimal: str | None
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
        TextLine(_split(line[mark.end() if mark else 0 :].rstrip("\n"), separator), bool(mark))
        for line, mark in zip(head, marks, strict=True)
    ]
    layout = find_layout(lines, wanted.names)
    rows = [line.cells for line in lines[layout.start :] if not line.is_comment]
    decimal = decimal or decimal_mark(layout, rows, wanted.names, is_semicolons=separator == ";")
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
    texts = [j for j, name in enumerate(layout.names) if key(name) in map(key, wanted.labels)]
    # With a space before it, pandas takes no name, such as None or NA, for a missing value.
    options |= {"converters": dict.fromkeys(texts, " {}".format)} if texts else {}
    offset = len("".join(above).encode())
    has_comments = any(content.find(mark, offset) >= 0 for mark in (b"#", b"%", b"!"))
    # pandas miscounts the lines to skip where they hold a stray quote, or end in a bare return.
    is_countable = not any(line.count('"') % 2 for line in above)
    is_countable &= not re.search(rb"\r[^\n]", content[: 2 * offset + 10])
    try:
        table = None
        if path and is_countable and not has_comments:
            table = _parse(path, skiprows=layout.start, compression=None, **options)
        if table is None or _has_blank_rows(table, texts):
            table = _parse(io.BytesIO(body().encode()), **options)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        _refuse_uneven(body(), separator, layout.names)
        raise ValueError(str(error).strip()) from error

    for j in texts:
        table[j] = labels(table[j])
    if table[width - 1].hasnans:  # pandas pads a short row at its end, wherever its gap may be.
        found = np.count_nonzero(np.frombuffer(content, np.uint8) == ord(separator))
        if separator == " " or found != len(table) * (width - 1) + "".join(above).count(separator):
            _refuse_uneven(body(), separator, layout.names)
    if content.find(b'"', offset) >= 0:
        _refuse_swallowed(table, separator)
    if has_comments and rows and not any(NUMBER.fullmatch(row[0]) for row in rows if row):
        _warn_of_names(_as_text(content), separator, layout.start, width)
    return table.set_axis(layout.names, axis=1), layout.units, decimal


def _has_blank_rows(table: pd.DataFrame, texts: list[int]) -> bool:
    others = table.drop(columns=texts)
    return bool(others.size and others.iloc[:, 0].hasnans and others.isna().all(axis=1).any())


def _as_text(content: Any) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")


def _parse(source: Any, **options: Any) -> pd.DataFrame:
    with warnings.catch_warnings():
        # pandas only warns when a row has more cells than the header, and drops the extra ones.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        return pd.read_csv(source, index_col=False, **options)


def _refuse_uneven(body: str, separator: str, names: list[str]) -> None:
    """A missing cell would shift the later ones into the wrong columns."""
    width = max((j + 1 for j, name in enumerate(names) if name), default=0)
    # Quoted cells may hold separators and newlines.
    body = re.sub(r'"[^"]*"', lambda found: "x" + "\r" * found[0].count("\n"), body)
    number = 1
    for line in body.split("\n"):
        cells = _split(line.replace("\r", ""), separator)
        if any(cells[len(names) :]) or 0 < len(cells) < width:
            raise ValueError(
                f"line {number} has {len(cells)} cells, but the table has {width} columns. Look "
                "for a cell that is left out, or a separator inside a name or a number"
            )
        number += 1 + line.count("\r")


def _refuse_swallowed(table: pd.DataFrame, separator: str) -> None:
    """Two stray quotes, such as ditto marks, make the rows between them one cell."""
    gap = r"\s+" if separator == " " else re.escape(separator)
    row = rf"\n(?:[^\n]*?{gap}\s*[-+.]?\d){{2}}"
    for _, column in table.select_dtypes(exclude=["number", "bool"]).items():
        text = column.astype(str)
        if (found := text.str.contains(row, na=False)).any():
            raise ValueError(f'a " in row {found.argmax() + 1} quotes the rows below it')


def _warn_of_names(lines: Iterable[str], separator: str, start: int, width: int) -> None:
    """Below a column of names, #1 may be a name as well as a comment."""
    found = [
        number + 1
        for number, line in enumerate(lines)
        if number >= start and re.match(_COMMENT, line)
        if len(cells := _split(line.rstrip("\n"), separator)) == width and count_numbers(cells[1:])
    ]
    if found:
        warnings.warn(
            f"Skipped as comments {len(found)} lines that look like rows, from line {found[0]}. If "
            "they are objects, put their names in quotes.",
            stacklevel=6,
        )
