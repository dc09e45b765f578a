"""The keywords of `read`: which columns they name, and which predictor each entry is for."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.data.schema import COLUMNS, columns_of
from bayesreg.tables.spelling import NUMBER
from bayesreg.tables.table import Wanted
from bayesreg.tables.where import Condition


def wanted_by(keywords: Mapping[str, Any], *labels: str) -> Wanted:
    """The columns that these keywords of `read` name, with further ones that hold `labels`."""
    of_data = [name for name, column in COLUMNS.items() if not column.is_between_rows]
    texts = [*map(keywords.get, ("label", "categorical", *columns_of("", "label"))), labels]
    named = [*map(keywords.get, ("x", "y", "limit_value", *of_data)), texts]
    where = Wanted() if keywords.get("where") is None else Condition(keywords["where"]).wanted
    return Wanted([*_words(named), *where.names], [*_words(texts), *where.labels])


def listed(names: Any) -> list[Any]:
    return list(names) if isinstance(names, list | tuple | pd.Index | np.ndarray) else [names]


def _words(given: Any) -> list[str]:
    """The names of columns among nested arguments."""
    if isinstance(given, Mapping | list | tuple):
        parts = given.values() if isinstance(given, Mapping) else given
        return [word for part in parts for word in _words(part)]
    return [given] if isinstance(given, str) and not NUMBER.fullmatch(given) else []


def per_predictor(
    argument: str, given: Any, names: list[str], every: list[str]
) -> Mapping[str, Any]:
    """For the numeric predictors `names`. A list may cover `every` one, categories too."""
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"{argument} names {unknown[0]!r}, but the predictors are {names}.")
        return given
    if given is None or (isinstance(given, Real) and COLUMNS[argument].role == "error"):
        return dict.fromkeys(names, given)
    if len(entries := listed(given)) == len(every):
        entries = [entry for name, entry in zip(every, entries, strict=True) if name in names]
    if len(entries) != len(names):
        none = COLUMNS[argument].side * np.inf if COLUMNS[argument].role == "threshold" else 0
        raise ValueError(
            f"{argument} needs one entry for each of the {len(names)} predictors, but has "
            f"{len(entries)}. Give {none} for a predictor that has none."
        )
    is_flag = COLUMNS[argument].role == "limit"
    return {k: e for k, e in zip(names, entries, strict=True) if not (is_flag and e in (0, "0"))}
