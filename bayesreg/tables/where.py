"""Pick rows by a condition such as `flag == 0 and z > 0.01`. It is parsed, and never run."""

import ast
import operator
import re
import warnings
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.backend.arrays import Mask
from bayesreg.data import dates
from bayesreg.data.columns import RowLabels
from bayesreg.tables import cells
from bayesreg.tables.limits import marked_column
from bayesreg.tables.table import Table, Wanted

MOST_CHARACTERS = 2000
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.power,
}  # fmt: skip
_ORDERS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_GRAMMAR = (
    "It takes columns, numbers and quoted text; == != < <= > >= and `in [...]`; + - * / and abs(); "
    "`and`, `or`, `not` and `is None`. Put a name with spaces or signs in `backticks`."
)


def _is_label(value: Any) -> bool:
    """Text, or an identifier with more digits than a float holds."""
    return isinstance(value, str) or (isinstance(value, int) and value >= 2**53)


class Condition:
    def __init__(self, text: Any) -> None:
        if not isinstance(text, str) or len(text) > MOST_CHARACTERS:
            raise ValueError(f"where must be text of at most {MOST_CHARACTERS} characters.")
        self._text, self._quoted = text, dict[str, str]()

        def stand_in(found: re.Match[str]) -> str:
            if found[1] is None:
                return found[0]
            self._quoted[name := f"_quoted_{len(self._quoted)}"] = found[1]
            return f" {name} "

        source = re.sub(r"""'[^']*'|"[^"]*"|`([^`]*)`""", stand_in, text.replace("\n", " "))
        try:
            with warnings.catch_warnings(action="ignore"):  # Python's own, on a backslash in text.
                self._tree = ast.parse(source.strip(), mode="eval").body
        except SyntaxError, ValueError, RecursionError, MemoryError:
            raise self._refusal("is not understood") from None

    def _refusal(self, problem: str) -> ValueError:
        return ValueError(f"where={self._text!r} {problem}. {_GRAMMAR}")

    def _names(self, tree: ast.AST) -> list[str]:
        found = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
        return [self._quoted.get(name, name) for name in found]

    @property
    def wanted(self) -> Wanted:
        """Its columns. Those that it compares with text hold labels."""
        texts = [
            name
            for node in ast.walk(self._tree)
            if isinstance(node, ast.Compare)
            and any(_is_label(getattr(part, "value", 0)) for part in ast.walk(node))
            for name in self._names(node)
        ]
        return Wanted(self._names(self._tree), texts)

    def rows(self, table: Table) -> Mask:
        """A comparison with a missing value is false, except by != and `not in`."""
        try:
            with np.errstate(all="ignore"):
                keep = np.broadcast_to(self._truth(self._tree, table), len(table.frame))
        except RecursionError, OverflowError:
            raise self._refusal("is too intricate") from None
        if not keep.any():
            raise ValueError(f"where={self._text!r} holds for none of the {len(keep)} rows.")
        return keep

    def _truth(self, node: ast.expr, table: Table) -> Any:
        match node:
            case ast.BoolOp(word, parts):
                join = np.logical_and if isinstance(word, ast.And) else np.logical_or
                return reduce(join, [self._truth(part, table) for part in parts])
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as word, right):
                join = np.logical_and if isinstance(word, ast.BitAnd) else np.logical_or
                return join(self._truth(left, table), self._truth(right, table))
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return np.logical_not(self._truth(operand, table))
            case ast.Compare(left, signs, rights):
                pairs = zip([left, *rights], signs, rights, strict=False)
                return reduce(np.logical_and, [self._compare(*pair, table) for pair in pairs])
            case ast.Name():
                flags = self._number(node, table)
                if np.isin(flags[~np.isnan(flags)], (0, 1)).all():
                    return flags == 1
        raise self._refusal(f"has {ast.unparse(node)!r}, which is neither true nor false")

    def _compare(self, left: ast.expr, sign: ast.cmpop, right: ast.expr, table: Table) -> Any:
        match sign, right:
            case ast.NotEq() | ast.IsNot() | ast.NotIn(), _:
                opposite = ast.In() if isinstance(sign, ast.NotIn) else ast.Eq()
                return np.logical_not(self._compare(left, opposite, right, table))
            case ast.In(), ast.List(choices) | ast.Tuple(choices) | ast.Set(choices):
                found = [self._compare(left, ast.Eq(), choice, table) for choice in choices]
                return reduce(np.logical_or, found, np.False_)
            case ast.Eq() | ast.Is(), ast.Constant(None):
                return (cells.as_text(self._column(left, table)) == "").to_numpy(bool)
            case ast.Eq() | ast.Is(), ast.Constant(int(number)) if (
                _is_label(number) and self._column(left, table).dtype.kind != "f"
            ):
                return self._compare(left, sign, ast.Constant(str(number)), table)
            case ast.Eq() | ast.Is(), _:
                return operator.eq(*self._alike(left, right, table))
        if type(sign) not in _ORDERS:
            raise self._refusal("needs a list in brackets after `in`")
        first, second = self._alike(left, right, table)
        if any(np.asarray(side).dtype.kind in "OU" for side in (first, second)):
            raise self._refusal("puts text in order, which can only be equal or not")
        return _ORDERS[type(sign)](first, second)

    def _alike(self, left: ast.expr, right: ast.expr, table: Table) -> tuple[Any, Any]:
        """Both sides as numbers; or, beside quoted text, both as dates or both as text."""
        match left, right:
            case ast.Constant(str()), ast.Name():
                return self._alike(right, left, table)[::-1]
            case ast.Name(), ast.Constant(str(text)):
                column = self._column(left, table)
                if dates.is_date(text) and marked_column(table, column.name).unit == dates.UNIT:
                    day = dates.days("where", pd.Series([text], dtype=object))
                    return self._number(left, table), np.asarray(day)[0]
                both = pd.concat([column.astype(object), pd.Series([text], dtype=object)])
                texts = cells.levels(both).astype(object).fillna("").astype(str).to_numpy(object)
                return texts[:-1], np.array(texts[-1], object)
        first, second = self._number(left, table), self._number(right, table)
        # 0.1 in single precision is not the 0.1 that was typed.
        is_single = any(
            isinstance(side, ast.Name) and str(self._column(side, table).dtype).lower() == "float32"
            for side in (left, right)
        )
        return (np.float32(first), np.float32(second)) if is_single else (first, second)

    def _column(self, node: ast.expr, table: Table) -> pd.Series:
        if not isinstance(node, ast.Name):
            raise self._refusal(f"has {ast.unparse(node)!r} in place of a column")
        return table.frame[table.find("where", self._quoted.get(node.id, node.id))]

    def _number(self, node: ast.expr, table: Table) -> Any:
        match node:
            case ast.Constant(int(value) | float(value)):
                return float(value)
            case ast.Name():
                column = self._column(node, table)
                values = marked_column(table, column.name).values
                if not cells.is_numeric(values):
                    values = cells.parse(cells.truths(column), table.notation).values
                label = f"where (column {column.name!r})"
                return RowLabels(column.index).numbers(label, values, may_be_missing=True)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self._number(operand, table) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return _ARITHMETIC[type(sign)](*(self._number(s, table) for s in (left, right)))
            case ast.Call(ast.Name("abs"), [operand], []):
                return abs(self._number(operand, table))
        raise self._refusal(f"has {ast.unparse(node)!r} in place of a number")
