"""Numbers, limits and flags as people write them in a table's cells."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

NUMBER = re.compile(r"[<>≤≥]?=?\s*[-+−–]?(\d+[.,]?\d*|[.,]\d+)([eEdD][-+−]?\d+)?")
MISSING = ["", "nan", "na", "n/a", "null", "none", "-", "--", "---", "...", "…", "–", "—"]
_SIDES = {"<": 1, "<=": 1, "≤": 1, ">": -1, ">=": -1, "≥": -1}
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y"], "1") | dict.fromkeys(
    ["false", "f", "no", "n"], "0"
)
_PLAIN = str.maketrans("−–dD", "--ee")


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _text(column: pd.Series) -> pd.Series:
    text = column.astype(object).where(column.notna(), "").astype(str).str.strip()
    return text.mask(text.str.lower().isin(MISSING), "")


def numbers(column: pd.Series, decimal: str) -> tuple[pd.Series, NDArray[np.int_]]:
    """The values, and each one's side: 1 after a <, -1 after a >, else 0.

    Missing values become NaN. Cells that hold anything else stay as they are, for `Data` to refuse.
    """
    if is_numeric(column):
        return column.astype(float), np.zeros(len(column), int)
    text = _text(column)
    sign = text.str.extract(r"^([<>]=?|[≤≥])", expand=False)
    plain = text.str.replace(r"^([<>]=?|[≤≥])\s*", "", regex=True).str.translate(_PLAIN)
    if decimal == ",":
        is_typed = column.map(lambda cell: isinstance(cell, str)).astype(bool)
        plain = plain.mask(is_typed, plain.str.translate(str.maketrans(",.", ".,")))
    values = pd.to_numeric(plain, errors="coerce").astype(float)
    if (unread := values.isna() & (text != "")).any():
        values = values.astype(object).mask(unread, text)
    return values, sign.map(_SIDES).fillna(0).to_numpy(int)


def signs(column: pd.Series) -> NDArray[np.int_] | None:
    """Each row's side, if the column holds nothing but <, >, = and blanks."""
    if is_numeric(column):
        return None
    sides = _text(column).map(_SIDES | {"": 0, "=": 0})
    return None if sides.isna().any() else sides.to_numpy(int)


def truths(column: pd.Series) -> pd.Series:
    """The column with words for true and false as 1 and 0."""
    if is_numeric(column):
        return column
    words = _text(column).str.lower().map(_TRUTHS)
    return column.astype(object).mask(words.notna(), words)
