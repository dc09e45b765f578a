"""Find the header, the units and the first row of data among a table's opening rows of cells."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from bayesreg.data import units
from bayesreg.data.cells import MISSING, NUMBER

type Cells = Sequence[str]

_RULE = re.compile(r"[-=]*")
_COMMA = re.compile(r"[^.]*,.*")
# 1,234 is a thousand or so to some, and one or so to others.
_GROUPED = re.compile(r"\D*[1-9]\d{0,2},\d{3}")


class Line(NamedTuple):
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


def find_layout(lines: Sequence[Line], wanted: Collection[str]) -> Layout:
    """The header is the first line with the most of the `wanted` names. Titles lie above it."""
    keys = set(map(key, wanted))
    rows = [i for i, line in enumerate(lines) if any(line.cells) and not line.is_comment]
    if not rows:
        raise ValueError("it has no rows")
    width = usual_width([lines[i].cells for i in rows])
    typical = sorted(count_numbers(lines[i].cells) for i in rows)[len(rows) // 2]
    first = next((i for i in rows if 2 * count_numbers(lines[i].cells) > typical), len(lines))
    candidates = [i for i in rows if i <= first]
    # A comment serves as the header only if it names every column, and no plain line does better.
    candidates += [i for i in range(first)[::-1] if len(lines[i].cells) == width and i not in rows]
    scores = {i: len(keys & set(map(key, lines[i].cells))) for i in candidates}
    header: int | None = max(scores, key=lambda i: scores[i])
    if not any(scores.values()):
        is_numbered = any(re.fullmatch(r"col\d+", each) for each in keys)
        full = [i for i in candidates if i < first and sum(map(bool, lines[i].cells)) > width / 2]
        header = next((i for i in full if not (is_numbered and lines[i].is_comment)), None)
    if header is None:
        # A first row with gaps is still a row, though it holds fewer numbers than most.
        start = next(
            (i for i in rows if count_numbers(lines[i].cells) and len(lines[i].cells) == width),
            first,
        )
        return Layout([f"col{j + 1}" for j in range(width)], {}, min(start, first))

    names, start, found = list(lines[header].cells), header + 1, {}
    below = [i for i in rows if i > header][:2]
    rules = [i for i in below if _is_rule(lines[i].cells)]
    if below and not _is_rule(cells := lines[below[0]].cells):
        texts = [re.sub(r"^\((.*)\)$", r"\1", cell) for cell in cells]
        if not count_numbers(cells) and (rules or all(map(_is_unit, filter(None, texts)))):
            start = below[0] + 1
            found = {
                name: text for name, text in zip(names, texts, strict=False) if text.strip("-")
            }
    if rules and (rules[0] == below[0] or start > below[0]):
        start = rules[0] + 1
    return Layout(names, found, start)


def _is_rule(cells: Cells) -> bool:
    return all(map(_RULE.fullmatch, cells)) and max(map(len, cells)) > 2


def _is_unit(text: str) -> bool:
    try:
        return text.lower() not in MISSING and bool(units.parse(text, strict=True))
    except ValueError:
        return False


def decimal_mark(layout: Layout, rows: Sequence[Cells], wanted: Collection[str]) -> str:
    """From the wanted columns, or else from the others."""
    keys = set(map(key, wanted))
    cells = [pair for row in rows for pair in zip(layout.names, row, strict=False)]
    cells = [(name, cell) for name, cell in cells if NUMBER.fullmatch(cell)]
    own = [(name, cell) for name, cell in cells if key(name) in keys]
    for some in (own, cells):
        if any(_COMMA.fullmatch(cell) and not _GROUPED.fullmatch(cell) for _, cell in some):
            return ","
        if any("." in cell and not _GROUPED.fullmatch(cell.replace(".", ",")) for _, cell in some):
            return "."
    for name, cell in own:
        if "," in cell:
            raise ValueError(
                f"in column {name!r}, the comma in {cell!r} may mark decimals or thousands. Say "
                "decimal=',' for decimals, or save the table without thousands separators"
            )
    return "."
