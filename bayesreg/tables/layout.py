"""Find the header, the units and the first row of data among a table's opening rows of cells."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from bayesreg.data import units
from bayesreg.tables.cells import MISSING, NUMBER

type Cells = Sequence[str]

_RULE = re.compile(r"[-=]*")
_COMMA = re.compile(r"[^.]*,.*")
# 1,234 is a thousand or so to some, and one or so to others.
_GROUPED = re.compile(r"\D*[1-9]\d{0,2},\d{3}")


class Wanted(NamedTuple):
    names: Collection[str]
    """The columns that will be asked for, by which a header is told from a title."""
    labels: Collection[str] = ()
    """Those among them that hold names, in which 007 is not 7."""


class TextLine(NamedTuple):
    cells: Cells
    is_comment: bool = False


class Layout(NamedTuple):
    names: list[str]
    units: dict[str, str]
    start: int
    """The position of the first line of data."""


def key(name: object) -> str:
    """What stays of a name when letter case and spacing are forgiven."""
    return re.sub(r"[\s_]+", "_", str(name).strip()).casefold()


def count_numbers(cells: Cells) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def usual_width(rows: Sequence[Cells]) -> int:
    """That of the rows that hold numbers."""
    widths = Counter(len(cells) for cells in rows if count_numbers(cells))
    return max(widths or [max(map(len, rows), default=0)], key=lambda n: (widths[n], n))


def find_layout(lines: Sequence[TextLine], wanted: Collection[str]) -> Layout:
    """The header is the first line with the most of the `wanted` names. Titles lie above it."""
    keys = set(map(key, wanted))
    rows = [i for i, line in enumerate(lines) if any(line.cells) and not line.is_comment]
    if not rows:
        raise ValueError("it has no rows")
    width = usual_width([lines[i].cells for i in rows])
    typical = sorted(count_numbers(lines[i].cells) for i in rows)[len(rows) // 2]
    first = next((i for i in rows if 2 * count_numbers(lines[i].cells) > typical), len(lines))
    # A comment serves as the header only if it names every column, and no plain line does better.
    comments = [i for i in range(first)[::-1] if len(lines[i].cells) == width and i not in rows]
    scores = {i: len(keys & set(map(key, lines[i].cells))) for i in (*rows, *comments)}
    scores = {i: score for i, score in scores.items() if i <= first or score > 1}
    header: int | None = max(scores, key=lambda i: scores[i])
    if not any(scores.values()):
        is_numbered = any(re.fullmatch(r"col\d+", name) for name in keys)
        full = [i for i in scores if i < first and sum(map(bool, lines[i].cells)) > width / 2]
        if is_numbered:
            full = [i for i in full if i in rows and not count_numbers(lines[i].cells)]
        header = next(iter(full), None)
    if header is None:
        start = next(i for i in (*rows, first) if i >= first or _may_be_row(lines[i].cells, width))
        return Layout([f"col{j + 1}" for j in range(width)], {}, start)

    names, start = list(lines[header].cells), header + 1
    found: dict[str, str] = {}
    below = [i for i in range(start, len(lines)) if any(lines[i].cells)]
    below = [i for i in below if i in rows or lines[header].is_comment][:3]
    for i in below:
        cells = lines[i].cells
        if _is_rule(cells) or all(re.fullmatch(r"(\(\d+\))?", cell) for cell in cells):
            start = i + 1
            continue
        is_ruled = any(_is_rule(lines[j].cells) for j in below if j > i)
        # Above VizieR's rule, brackets mean a logarithm. Elsewhere they are only brackets.
        texts = [
            re.sub(r"^\((.*)\)$" if is_ruled else r"^[(\[](.*)[)\]]$", r"\1", c) for c in cells
        ]
        filled = [text for text in texts if text.strip("-")]
        if found or count_numbers(cells):
            break
        if not (is_ruled or (_mostly_units(filled) if filled else "" in texts)):
            break
        if len(cells) < len(names) - names.count(""):
            if lines[i].is_comment:
                break
            raise ValueError("its row of units has too few cells. Write - for a column with none")
        start = i + 1
        found = {name: text for name, text in zip(names, texts, strict=False) if text in filled}
    return Layout(names, found, start)


def _may_be_row(cells: Cells, width: int) -> bool:
    """A first row with gaps is still a row, though it holds fewer numbers than most."""
    return count_numbers(cells) >= (1 if len(cells) == width else len(cells))


def _is_rule(cells: Cells) -> bool:
    return all(map(_RULE.fullmatch, cells)) and max(map(len, cells)) > 2


def _mostly_units(texts: Cells) -> bool:
    return 2 * sum(map(_is_unit, texts)) >= len(texts)


def _is_unit(text: str) -> bool:
    try:
        return text.lower() not in MISSING and bool(units.parse(text, strict=True))
    except ValueError:
        return False


def decimal_mark(
    layout: Layout, rows: Sequence[Cells], wanted: Collection[str], *, is_semicolons: bool = False
) -> str:
    """From the wanted columns, or else from the others."""
    keys = set(map(key, wanted))
    cells = [pair for row in rows for pair in zip(layout.names, row, strict=False)]
    cells = [(name, cell) for name, cell in cells if NUMBER.fullmatch(cell)]
    in_wanted = [(name, cell) for name, cell in cells if key(name) in keys]
    for some in (in_wanted, cells):
        if any(_COMMA.fullmatch(cell) and not _GROUPED.fullmatch(cell) for _, cell in some):
            return ","
        if any("." in cell and not _GROUPED.fullmatch(cell.replace(".", ",")) for _, cell in some):
            return "."
    whole = {name for name, cell in in_wanted if cell.isdigit()}
    for name, cell in in_wanted:
        is_point = "." in cell and name in whole and is_semicolons
        if is_point or "," in cell:
            word, mark = ("point", ".") if is_point else ("comma", ",")
            raise ValueError(
                f"in column {name!r}, the {word} in {cell!r} may mark decimals or thousands. Say "
                f"decimal={mark!r} for decimals, or save the table without thousands separators"
            )
    return "."
