"""One variable of a table, with the columns that describe it: errors, limits and thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesreg.backend.arrays import Mask
from bayesreg.data import units
from bayesreg.data.columns import RowLabels, describe
from bayesreg.data.schema import COLUMNS, columns_of
from bayesreg.tables.conventions import Conventions
from bayesreg.tables.errors import check_markers, standard_errors
from bayesreg.tables.limit_noise import noise_of_limits
from bayesreg.tables.limits import marked_column, with_limits
from bayesreg.tables.side_columns import numbers, unit_of_column
from bayesreg.tables.table import Table

# A lower bar that reaches 0 has no end in the logarithm. It ends at this share of the value.
_LEAST_SHARE = 0.01
_ADVICE = (
    "Give such rows as upper limits, or fit plain values with PowerLaw() and scatter='log'. If it "
    "stands for a missing value, list it in missing=."
)


@dataclass(frozen=True)
class Measured:
    values: pd.Series
    unit: str | None
    side: NDArray[np.float32]
    """As in `Marked`."""
    parts: dict[str, Any]
    """By the argument of `Data`: a column, or a constant."""
    has_linear_errors: bool = False
    """Whether it is a logarithm, of values with Gaussian errors."""

    @classmethod
    def of(
        cls,
        table: Table,
        axis: str,
        name: str,
        named: Mapping[str, Any],
        conventions: Conventions,
        limit_value: Any = None,
    ) -> Self:
        """`named` has the columns that describe it, by the argument of `Data`."""

        def having(*roles: str) -> dict[str, Any]:
            given = {k: column for k, column in named.items() if column is not None}
            return {k: column for k, column in given.items() if COLUMNS[k].role in roles}

        marked = marked_column(table, table.find(axis, name))
        flags = {argument: table.find(argument, flag) for argument, flag in having("limit").items()}
        limits = None if limit_value is None else table.find("limit_value", limit_value)
        marked = with_limits(table, marked, flags, limits)
        parts = standard_errors(table, marked, axis, having("error"), conventions)
        for argument, column in having("error").items():
            if limits is not None and table.matches(column) == [limits]:
                parts[argument] = parts[argument].mask(marked.side != 0)  # Limits are no errors.
        for argument, column in having("correlation", "threshold").items():
            parts[argument] = part = numbers(table, argument, column)
            if COLUMNS[argument].role == "threshold" and isinstance(part, pd.Series):
                unit = unit_of_column(table, column)
                plain = units.converted(
                    describe(argument, part), part.to_numpy(), unit, marked.unit
                )
                parts[argument] = pd.Series(plain, part.index, name=column)
        return cls(marked.values.rename(name), marked.unit, marked.side, parts)

    @property
    def name(self) -> Any:
        return self.values.name

    def masks(self, axis: str) -> dict[str, Any]:
        """Those of its limits, by the argument of `Data`."""
        return {name: self.side == COLUMNS[name].side for name in columns_of(axis, "limit")}

    @property
    def errors(self) -> dict[str, Any]:
        return {name: part for name, part in self.parts.items() if COLUMNS[name].role == "error"}

    def _limits_for(self, option: str, value: Any) -> Mask:
        """The rows that are limits, for an option that says how they were quoted."""
        if not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise ValueError(f"{option} must be a positive number, not {value!r}.")
        if not (is_limit := abs(self.side) == 1).any():
            raise ValueError(f"{option} is given, but no row is marked as a limit.")
        return is_limit

    def with_noise_of_limits(self, sigma: Any) -> Self:
        """y, whose limits are `sigma` times their noise."""
        is_limit, rows = self._limits_for("limit_sigma", sigma), RowLabels(self.values.index)
        values = rows.numbers(describe("y", self.values), self.values, may_be_missing=True)
        quoted = np.broadcast_to(next(iter(self.errors.values()), 0.0), len(values))
        noise = noise_of_limits(values, self.unit, is_limit, quoted, float(sigma), str(self.name))
        rows.refuse(
            is_limit & (noise <= 0),
            "limit_sigma needs limits above 0, unlike {row}. For magnitudes or logarithms, say "
            f"units={{{self.name!r}: 'mag'}} or 'dex'.",
        )
        errors = {}
        for argument, error in (self.errors or {"y_err": 0.0}).items():
            sign = -1 if argument.endswith("_low") and np.any(error < 0) else 1
            column = np.where(is_limit, sign * noise, error)
            errors[argument] = pd.Series(column, rows.labels, name=getattr(error, "name", None))
        return replace(self, parts=self.parts | errors)

    def with_limits_measured(self, offset: Any) -> Self:
        """y, whose limits lie `offset` errors beyond the measured values."""
        is_limit, rows = self._limits_for("limit_offset", offset), RowLabels(self.values.index)
        error = np.asarray(self.parts.get("y_err", np.nan), float)
        rows.refuse(is_limit & ~(error > 0), "limit_offset needs the y_err of the limit in {row}.")
        values = rows.numbers(describe("y", self.values), self.values, may_be_missing=True)
        values -= np.where(is_limit, float(offset) * self.side * error, 0.0)
        measured = pd.Series(values, rows.labels, name=self.name)
        return replace(self, values=measured, side=np.where(is_limit, 0, self.side))

    def take(self, keep: Any) -> Self:
        parts = {argument: take(part, keep) for argument, part in self.parts.items()}
        return replace(self, values=self.values[keep], side=self.side[keep], parts=parts)

    def logarithm(self, *, has_gaps: bool = False) -> Self:
        rows, name, unit = RowLabels(self.values.index), self.name, self.unit
        values = rows.numbers(f"The column {name!r}", self.values, may_be_missing=has_gaps)
        problem = f"{name!r} is {{value}} in {{row}}, and has no log10. {_ADVICE}"
        rows.refuse(values <= 0, problem, values)
        parts = dict(self.parts)
        for argument, error in self.errors.items():
            check_markers(describe(argument, error), error, self.values)
            relative = (error / self.values).rename(getattr(error, "name", None))
            if argument.endswith("_low"):  # The ends of a two-sided bar stay where they are.
                relative = -np.sign(relative) * np.log(np.maximum(1 - abs(relative), _LEAST_SHARE))
            elif argument.endswith("_high"):
                relative = np.sign(relative) * np.log1p(abs(relative))
            parts[argument] = relative / np.log(10)
        for argument in (name for name in parts if COLUMNS[name].role == "threshold"):
            if np.any((parts[argument] < 0) & np.isfinite(parts[argument])):
                raise ValueError(f"{argument} is a value of {name!r} itself, not of its log10.")
            with np.errstate(divide="ignore"):
                parts[argument] = np.log10(np.maximum(parts[argument], 0))
        inside = f"{name} / {unit if unit.isalnum() else f'({unit})'}" if unit else name
        logarithm = pd.Series(np.log10(values), rows.labels, name=f"log10({inside})")
        is_linear = any(argument.endswith("_err") for argument in self.errors)
        return replace(self, values=logarithm, unit=None, parts=parts, has_linear_errors=is_linear)


def take(column: Any, keep: Any) -> Any:
    return column[keep] if isinstance(column, pd.Series) else column
