"""Text tables whose cells are parted by commas, semicolons, tabs, bars or white space."""

import csv
import io
import re
import warnings
from collections.abc import Collection
from itertools import islice
from typing import Any

import pandas as pd

from bayesreg.data.layout import Line, count_numbers, decimal_mark, find_layout, usual_width

_LINES_SEEN = 2000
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
    text: str, wanted: Collection[str], decimal: str | None
) -> tuple[pd.DataFrame, dict[str, str], str]:
    """The table, its units and its decimal mark. `text` has plain newlines."""
    head = [found[0] for found in islice(re.finditer(r".*\n|.+", text), _LINES_SEEN)]
    marks = [re.match(_COMMENT, line) for line in head]
    plain = [line for line, mark in zip(head, marks, strict=True) if line.strip() and not mark]
    separator = _separator(plain[-100:])
    lines = [
        Line(_split(line[mark.end() if mark else 0 :].rstrip("\n"), separator), bool(mark))
        for line, mark in zip(head, marks, strict=True)
    ]
    layout = find_layout(lines, wanted)
    rows = [line.cells for line in lines[layout.start :] if not line.is_comment]
    decimal = decimal or decimal_mark(layout, rows, wanted)

    # Skipped lines stay as empty ones, so that errors give the file's own line numbers.
    body = "\n" * layout.start + text[sum(map(len, head[: layout.start])) :]
    if any(mark in body for mark in "#%!"):
        body = re.sub(rf"(?m)^{_COMMENT}.*", "", body)
        body = re.sub(r"[ \t]#.*", "", body) if separator == " " else body
    # Spreadsheets save a blank line as bare separators. A row of NaN is still a row.
    blank = rf"(?m)^[ \t\"{re.escape(separator)}]+$"
    table = _parse(body, separator, decimal, len(layout.names))
    if table.iloc[:, 0].isna().any() and re.search(blank, body):
        table = _parse(re.sub(blank, "", body), separator, decimal, len(layout.names))
    if separator == " " and table.iloc[:, -1].isna().any():
        _refuse_uneven(body, separator, len(layout.names))
    return table.set_axis(layout.names, axis=1), layout.units, decimal


def _parse(body: str, separator: str, decimal: str, width: int) -> pd.DataFrame:
    options: dict[str, Any] = {"sep": r"\s+" if separator == " " else separator, "decimal": decimal}
    with warnings.catch_warnings():
        # pandas only warns when a row has more cells than the header, and drops the extra ones.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            return pd.read_csv(
                io.BytesIO(body.encode()),
                names=range(width),
                index_col=False,
                skipinitialspace=True,
                low_memory=decimal == ".",  # Else numbers and text with commas mix in one column.
                **options,
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            _refuse_uneven(body, separator, width)
            raise ValueError(str(error).strip()) from error


def _refuse_uneven(body: str, separator: str, width: int) -> None:
    """Between spaces, a missing cell would shift the later ones into the wrong columns."""
    for number, line in enumerate(body.split("\n"), 1):
        cells = _split(line, separator)
        if any(cells[width:]) or (separator == " " and 0 < len(cells) < width):
            raise ValueError(
                f"line {number} has {len(cells)} cells, but the table has {width} columns. Look "
                "for an empty cell, or a separator inside a name or a number"
            )
