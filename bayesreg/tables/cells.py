"""Numbers, limits and flags as people write them in a table's cells."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesreg.data.columns import RowLabels

NUMBER = re.compile(r"[<>≤≥]?=?\s*[-+−–]?(\d+[.,]?\d*|[.,]\d+)([eEdD][-+−]?\d+)?")
MISSING = ["", "nan", "na", "n/a", "null", "none", "-", "--", "---", "...", "…", "–", "—"]
_SIDES = dict.fromkeys(["<", "<=", "<<", "≤", "≲"], 1) | dict.fromkeys(
    [">", ">=", ">>", "≥", "≳"], -1
)
# Catalogues flag rough detections in the same column.
_DETECTED = dict.fromkeys(["", "=", "~", ":", "?", "≈"], 0)
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(
    ["false", "f", "no", "n"], 0.0
)
_PLAIN = str.maketrans("−–dD", "--ee")


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _text(column: pd.Series) -> pd.Series:
    text = column.astype(object).where(column.notna(), "").astype(str).str.strip()
    return text.mask(text.str.lower().isin(MISSING), "")


def numbers(column: pd.Series, decimal: str) -> tuple[pd.Series, NDArray[np.int8]]:
    """The values, and each one's side: 1 after a <, -1 after a >, else 0.

    Missing values become NaN. Cells that hold anything else stay as they are, for `Data` to refuse.
    """
    if is_numeric(column):
        return column.astype(float), np.zeros(len(column), np.int8)
    text = _text(column)
    sign = text.str.extract(r"^([<>]=?|[≤≥])", expand=False)
    plain = text.str.replace(r"^([<>]=?|[≤≥])\s*", "", regex=True).str.translate(_PLAIN)
    if decimal == ",":
        is_typed = column.map(lambda cell: isinstance(cell, str)).astype(bool)
        plain = plain.mask(is_typed, plain.str.translate(str.maketrans(",.", ".,")))
    values = pd.to_numeric(plain, errors="coerce").astype(float)
    if (unread := values.isna() & (text != "")).any():
        values = values.astype(object).mask(unread, text)
    return values, sign.map(_SIDES).fillna(0).to_numpy(np.int8)


def signs(label: str, column: pd.Series) -> NDArray[np.int8] | None:
    """Each row's side, if this is a column of flags such as < and >."""
    if is_numeric(column):
        return None
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    sides = _text(pd.Series(distinct)).map(_SIDES | _DETECTED)
    if sides.isna().any() and not sides.abs().eq(1).any():
        return None
    unknown = sides.isna().to_numpy()
    if unknown.any():
        problem = f"{label} has the flag {{value}} in {{row}}, where <, > or a blank is expected."
        RowLabels(column.index).refuse(unknown[codes], problem, column.to_numpy())
    return sides.to_numpy(np.int8)[codes]


def labels(column: pd.Series) -> pd.Series:
    """Names as they were typed, or as whole numbers where that loses nothing."""
    text = column.str.strip()
    text = text.mask(text.str.lower().isin(["", "nan"]))
    return text.astype(int) if text.str.fullmatch(r"0|-?[1-9]\d{0,17}", na=False).all() else text


def truths(column: pd.Series) -> pd.Series:
    """The column with words for true and false as 1 and 0."""
    if is_numeric(column):
        return column
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    words = _text(pd.Series(distinct)).str.lower().map(_TRUTHS)
    cells = pd.Series(distinct, dtype=object).mask(words.notna(), words)
    return cells.infer_objects().take(codes).set_axis(column.index)
