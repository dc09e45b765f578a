"""Correlated errors, in the forms in which tables list them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bayesreg.data import units
from bayesreg.data.columns import describe
from bayesreg.tables.conventions import Conventions
from bayesreg.tables.errors import standard_shift
from bayesreg.tables.keywords import listed
from bayesreg.tables.limits import Marked
from bayesreg.tables.measured import Measured
from bayesreg.tables.side_columns import numbers, unit_of_column
from bayesreg.tables.table import Table


def x_covariance(
    table: Table,
    named: Sequence[Sequence[Any]],
    predictors: list[Measured],
    conventions: Conventions,
) -> list[list[Any]]:
    """Its entries, in the predictors' units. A column on the diagonal is squared if `errors` says
    that it holds errors."""
    wanted = dict(enumerate(variable.unit for variable in predictors))

    def entry(j: int, k: int, name: Any) -> Any:
        values, convention = numbers(table, "x_cov", name), j == k and conventions.named(name)
        label, unit = describe("x_cov", values), unit_of_column(table, name)
        if not convention or convention.form == "variance":
            return values * units.covariance_factor(label, unit, wanted.get(j), wanted.get(k))
        if convention.form:
            raise ValueError(f"x_cov has {name!r} on its diagonal, so it is no {convention.form}.")
        size = values * units.error_factor(label, unit, wanted.get(j)) / convention.sigmas
        return size * abs(size)  # A negative error stays negative, and is refused.

    return [[entry(j, k, name) for k, name in enumerate(row)] for j, row in enumerate(named)]


def with_correlations(
    table: Table,
    predictors: list[Measured],
    response: Measured,
    x_cov: list[list[Any]],
    conventions: Conventions,
) -> list[Measured]:
    """The predictors, with each xy_corr that `errors` calls a covariance divided by both errors."""
    found = []
    for j, variable in enumerate(predictors):
        # x_cov has the errors of x, whatever its cells say.
        parts = {
            k: part
            for k, part in variable.parts.items()
            if not (x_cov and _is_in_cell(part, variable))
        }
        name = getattr(parts.get("xy_corr"), "name", None)
        if name is not None and (convention := conventions.named(name)):
            if convention.form != "covariance":
                raise ValueError(
                    f"{name!r} is in xy_corr, so errors can only call it 'covariance'."
                )
            is_square = len(x_cov) == len(predictors) and len(x_cov[j]) > j
            x_err = abs(x_cov[j][j]) ** 0.5 if is_square else parts.get("x_err")
            if x_err is None or "y_err" not in response.parts:
                raise ValueError(f"The covariance {name!r} needs x_err, or x_cov, and y_err.")
            covariance = parts["xy_corr"] * units.covariance_factor(
                f"The covariance {name!r}",
                unit_of_column(table, name),
                variable.unit,
                response.unit,
            )
            ratio = covariance / (x_err * response.parts["y_err"])
            parts["xy_corr"] = ratio.mask(covariance == 0, 0.0).rename(name)
        found.append(replace(variable, parts=parts))
    return found


def _is_in_cell(part: Any, variable: Measured) -> bool:
    return bool(getattr(part, "name", None) == variable.name)


def read_shifts(
    table: Table, names: Any, response: Measured, conventions: Conventions
) -> dict[str, Any]:
    """The columns of `systematics`, in y's unit."""
    marked = Marked(response.values, response.unit, response.side)
    named = listed(() if names is None else names)
    return {str(name): standard_shift(table, marked, name, conventions) for name in named}
