"""What a table's errors mean, as `errors=` says: 2σ, per cent, variances, or intervals' ends."""

import re
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any, NamedTuple, Self

from bayesreg.tables.table import Table

_FORM = re.compile(
    r"(?:(?P<sigmas>\d{1,2}(?:\.\d+)?) ?sigma|(?P<level>\d\d(?:\.\d+)?) ?%)?"
    r" ?(?P<form>percent|variance|ends|covariance|)"
)


class Convention(NamedTuple):
    form: str = ""
    """percent, variance, ends or covariance; or empty, for a distance from the value."""
    sigmas: float = 1.0

    @classmethod
    def of(cls, text: Any) -> Self:
        found = _FORM.fullmatch(text.strip().lower()) if isinstance(text, str) else None
        if found and found[0]:
            level = found["level"] and NormalDist().inv_cdf(0.5 + float(found["level"]) / 200)
            sigmas = float(found["sigmas"] or 1) if level is None else float(level)
            if sigmas > 0 and (sigmas == 1 or "variance" not in found["form"]):
                return cls(found["form"], sigmas)
        raise ValueError(
            "errors must be '1sigma', '2sigma', '95%', 'percent', 'variance' or 'ends', a pair "
            f"such as '95% ends', or a dict of those by column; but has {text!r}."
        )


class Conventions:
    """The convention of each column, from one for all or from a dict by column."""

    def __init__(self, table: Table, errors: Any) -> None:
        self._table = table
        self._unused = dict(errors) if isinstance(errors, Mapping) else {}
        self._by_name = {name: Convention.of(text) for name, text in self._unused.items()}
        self.for_all = (
            None if errors is None or isinstance(errors, Mapping) else Convention.of(errors)
        )
        self._applied: set[str] = set()

    def named(self, *names: Any) -> Convention | None:
        """That of the first of these columns or keywords that the dict has."""
        for name in names:
            for key, convention in self._by_name.items():
                found = self._table.matches(key)
                if key == name or (len(found) == 1 and found == self._table.matches(name)):
                    self._unused.pop(key, None)
                    return convention
        return None

    def of_error(self, argument: str, column: Any, variable: Any) -> Convention | None:
        """None where nothing was said. Plain "ends" for all leaves a single error as it is."""
        if convention := self.named(column, variable, argument):
            return convention
        if self.for_all == Convention("ends") and not argument.endswith(("_low", "_high")):
            return None
        self._applied.add(argument)
        return self.for_all

    def of_shift(self, column: Any) -> Convention | None:
        """That of a column of `systematics`, which is a distance even where errors are ends."""
        convention = self.of_error("systematics", column, None)
        return (
            Convention("", convention.sigmas)
            if convention and convention.form == "ends"
            else convention
        )

    def refuse_unused(self) -> None:
        if self._unused:
            raise ValueError(
                f"errors names {next(iter(self._unused))!r}, which is neither a column of errors "
                "nor an x or y that has any."
            )
        if self.for_all and not self._applied and self.for_all != Convention():
            needed = (
                "ends: give y_err_low and y_err_high" if self.for_all.form == "ends" else "errors"
            )
            raise ValueError(f"errors is given, but neither x nor y has {needed}.")
