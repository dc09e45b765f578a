"""Text tables whose cells are parted by commas, semicolons, tabs, bars or white space."""

import csv
import io
import mmap
import re
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.tables.cells import labels
from bayesreg.tables.decimals import find_notation
from bayesreg.tables.layout import TextLine, count_numbers, find_layout, usual_width
from bayesreg.tables.notes import MOST_NOTES, count_notes, is_heading, numeric_columns
from bayesreg.tables.spelling import NUMBER, PLUS_MINUS
from bayesreg.tables.table import Table, Wanted, places

# The head from which the layout is inferred: a cap on the cost, chosen by trial.
_BYTES_SEEN, _LINES_SEEN = 2**22, 200
_SEPARATORS = "\t", ";", "|", ",", " "
# A spreadsheet's errors, such as #N/A, begin cells and not comments.
_COMMENT = r"[ \t]*+(?:#(?!N/A|[A-Z/0]+!|NAME\?)|[%!] )"
_SPACED_ERROR = re.compile(rf"(?<=\d)[ \t]++({PLUS_MINUS})[ \t]++(?=[.\d])".encode())


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = re.sub(r"\s#.*", "", line).replace("\t", " ").strip()
        # Between digits, a no-break space may part thousands; in a header it parts names.
        line = line if re.search(r"\s[-+]?\.?\d", f" {line}") else line.replace("\xa0", " ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _separator(lines: list[str]) -> str:
    """The one that leaves the most cells as numbers."""

    def score(separator: str) -> float:
        if not any(separator in line.replace("\t", "\t ") for line in lines):
            return 0
        rows = [_split(line, separator) for line in lines]
        width = usual_width(rows)
        filled = sum(bool(cell) for row in rows for cell in row)
        numbers = sum(count_numbers(row) for row in rows if len(row) > 1)
        # White space would also part the words of a name, and close up empty cells.
        return (width > 1) * (numbers + 1) / (filled + 1) * (0.6 if separator == " " else 1)

    scores = {separator: score(separator) for separator in _SEPARATORS}
    # With no evidence for any, a comma.
    return max(scores, key=lambda s: scores[s]) if any(scores.values()) else ","


def _head(content: bytes) -> tuple[list[str], str, list[TextLine]]:
    """The opening lines, their separator, and their cells."""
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
    return head, separator, lines


def _with_errors_joined(content: bytes, lines: list[TextLine]) -> bytes:
    """Where white space parts the cells, `2.1 ± 0.3` is one cell if it has one name."""
    rows = [line.cells for line in lines if not line.is_comment]
    joined = [_SPACED_ERROR.sub(rb"\1", " ".join(cells).encode()).split() for cells in rows]
    width = usual_width([[cell.decode() for cell in cells] for cells in joined])
    is_named = any(len(line.cells) == width and not count_numbers(line.cells) for line in lines)
    return _SPACED_ERROR.sub(rb"\1", content) if width < usual_width(rows) and is_named else content


def read_delimited(content: Any, path: Path, wanted: Wanted, decimal: str | None) -> Table:
    """The table in `content`, which is UTF-8: bytes, or the file `path` mapped to memory."""
    head, separator, lines = _head(content)
    if separator == " " and _SPACED_ERROR.search("".join(head).encode()):
        content = _with_errors_joined(content, lines)
        head, separator, lines = _head(content)
    layout = find_layout(lines, wanted, is_spaced=separator == " ")
    rows = [line.cells for line in lines[layout.start :] if not line.is_comment]
    above, names, width = head[: layout.start], layout.names, len(layout.names)
    notation = find_notation(names, rows, wanted, decimal, is_semicolons=separator == ";")
    offset = len("".join(above).encode())
    content = _without_notes(content, offset, separator, width, numeric_columns(rows[:50], width))
    if (nul := content.find(b"\0")) >= 0:  # pandas would end the cell there.
        number = len(content[: nul + 1].splitlines())
        raise ValueError(f"line {number} has a NUL character. Remove it, or give the encoding=")

    @cache
    def body() -> str:
        """Skipped lines stay as empty ones, so that errors give the file's own line numbers."""
        text = "\n" * layout.start + _as_text(content).read()[sum(map(len, above)) :]
        # Spreadsheets save a blank line as bare separators. A row of NaN is still a row.
        text = re.sub(rf"(?m)^(?:{_COMMENT}.*|[ \t\"{re.escape(separator)}]++$)", "", text)
        return re.sub(r"[ \t]#.*", "", text) if separator == " " else text

    @cache
    def tidy_body() -> str:
        return _tidied(body(), separator, width)

    options: dict[str, Any] = {"sep": r"\s+" if separator == " " else separator}
    options |= {"decimal": notation.decimal, "names": range(width)}
    options |= {"skipinitialspace": f"{separator} " in "".join(head[layout.start :])}
    texts = sorted({j for name in wanted.labels for j in places(names, name)})
    # With a space before it, pandas takes no name, such as None or NA, for a missing value.
    options |= {"converters": dict.fromkeys(texts, " {}".format)} if texts else {}
    has_comments = any(content.find(mark, offset) >= 0 for mark in (b"#", b"%", b"!"))
    # pandas miscounts the lines to skip where they hold a stray quote, or end in a bare return.
    is_countable = not any(line.count('"') % 2 for line in above)
    is_countable &= not re.search(rb"\r[^\n]", content[: 2 * offset + 10])

    # Most tables need no line taken out, and reading them untouched is several times quicker.
    if is_countable and not has_comments:
        # pandas is quicker still on a file that it opens itself.
        source = path if isinstance(content, mmap.mmap) else content
        table = _parse(source, skiprows=layout.start, **options)
    else:
        table = _parse(body().encode(), **options)
    if isinstance(table, Exception) or _has_empty_rows(table, texts):
        table = _parse(tidy_body().encode(), **options)
    if isinstance(table, Exception):
        _refuse_uneven(tidy_body(), separator, names)
        raise ValueError(str(table).strip()) from table

    for j in texts:
        table[j] = labels(_without_bare_na(table[j].astype(str), content))
    if table[width - 1].hasnans:  # pandas pads a short row at its end, wherever its gap may be.
        expected = len(table) * (width - 1) + "".join(above).count(separator)
        if separator == " " or _count(content, separator) != expected:
            _refuse_uneven(tidy_body(), separator, names)
    if any(kind.kind == "O" for kind in table.dtypes) and content.find(b'"', offset) >= 0:
        _refuse_swallowed(table, separator)
    if has_comments and rows and not any(NUMBER.fullmatch(row[0]) for row in rows if row):
        _warn_of_names(_as_text(content), separator, layout.start, width)
    return Table.of(table.set_axis(names, axis=1), layout.units, notation)


def _without_bare_na(cells: pd.Series, content: bytes) -> pd.Series:
    """R quotes each name, and writes a bare NA where one is missing. Otherwise NA is a name."""
    if not (is_na := cells.str.strip() == "NA").any() or content.find(b'"NA"') >= 0:
        return cells
    others = cells[~is_na].str.strip().unique()[:20]
    is_quoted = all(content.find(f'"{name}"'.encode()) >= 0 for name in others)
    return cells.mask(is_na, "") if len(others) and is_quoted else cells


def _count(content: bytes, separator: str) -> int:
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(separator)))


def _without_notes(
    content: bytes, offset: int, separator: str, width: int, numeric: list[int]
) -> bytes:
    start = max(offset, len(content) - 2**17)
    closing = content[start:].splitlines(keepends=True)[start > offset :][-MOST_NOTES:]
    texts = [line.decode(errors="ignore").rstrip("\r\n") for line in closing]

    def cells(i: int) -> list[str]:
        return [] if re.match(_COMMENT, texts[i]) else _split(texts[i], separator)

    first = len(closing) - count_notes(map(cells, range(len(closing))[::-1]), width, numeric)
    # Comments and blank lines are passed over later, with no copy of the file.
    first = next((i for i in range(first, len(closing)) if any(cells(i))), len(closing))
    notes = b"".join(closing[first:])
    # An odd quote means that these lines are the end of a cell.
    return content[: -len(notes)] if notes and notes.count(b'"') % 2 == 0 else content


def _tidied(body: str, separator: str, width: int) -> str:
    """Without rules, headings, and separators that trail after a row's last cell."""
    lines = body.split("\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    trailing, ends_empty, last = [], False, 0
    for cells in reader:
        cells, at = [cell.strip() for cell in cells], reader.line_num - 1
        if at == last and is_heading(cells):
            lines[at] = ""
        elif len(cells) > width and not any(cells[width:]):
            trailing.append((at, len(cells) - width))
        elif len(cells) == width:
            ends_empty |= not cells[-1]
        last = at + 1
    # Where rows may end with an empty cell, one more may come from a separator inside a number.
    for at, extra in trailing if separator != " " and not ends_empty else ():
        lines[at] = lines[at].rsplit(separator, extra)[0]
    return "\n".join(lines)


def _has_empty_rows(table: pd.DataFrame, texts: list[int]) -> bool:
    """Blank rows and headings, which have nothing after their first cell."""
    others = table.drop(columns=[0, *texts] if table.shape[1] > 1 else texts, errors="ignore")
    if others.shape[1] == 0:
        others = table.drop(columns=texts)
    return bool(others.size and others.iloc[:, 0].hasnans and others.isna().all(axis=1).any())


def _as_text(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="ignore")


def _parse(source: bytes | Path, **options: Any) -> pd.DataFrame | Exception:
    """The table, or why pandas could not part it into cells."""
    with warnings.catch_warnings():
        # pandas only warns when a row has more cells than the header, and drops the extra ones.
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            file = io.BytesIO(source) if isinstance(source, bytes) else source
            return pd.read_csv(file, index_col=False, compression=None, **options)
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            return error


def _refuse_uneven(body: str, separator: str, names: list[str]) -> None:
    """A missing cell would shift the later ones into the wrong columns."""
    width = max((j + 1 for j, name in enumerate(names) if name), default=0)
    # Quoted cells may hold separators and newlines.
    body = re.sub(r'"[^"]*"', lambda found: "x" + "\r" * found[0].count("\n"), body)
    # Every row may end with a separator, if the first does.
    most = max(
        len(names), len(_split(body.lstrip("\n").partition("\n")[0].replace("\r", ""), separator))
    )
    number = 1
    for line in body.split("\n"):
        cells = _split(line.replace("\r", ""), separator)
        if any(cells[len(names) :]) or len(cells) > most or 0 < len(cells) < width:
            parting = "a space" if separator == " " else "a separator"
            raise ValueError(
                f"line {number} has {len(cells)} cells, but the table has {width} columns. Look "
                f"for a cell that is left out, or {parting} inside a cell or a column's name, "
                "which then needs double quotes"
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
