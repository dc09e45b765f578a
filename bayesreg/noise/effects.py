"""Parameters that change the rows themselves: their errors, their y or their x."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.priors.defaults import POSITIVE, Default
from bayesreg.priors.prior import Decisions, Prior

ERROR_SCALE = "error_scale"


@dataclass(frozen=True)
class Effect:
    """Its arrays have the row on a last axis. Given its parameters, the rows are independent."""

    is_of_relation: ClassVar[bool] = False
    """Whether it is part of the fit to a row, and not of the row's errors."""

    def apply(self, values: Values, rows: Any) -> Any:
        """The `Rows` as they are at these values."""
        return rows

    def with_wide_nodes(self) -> Self:
        """For rows whose wide nodes have taken the place of their usual ones."""
        return self

    def variance(self, values: Values) -> Array:
        """What it adds to the variance of each row's y, taken alone."""
        return 0.0

    def log_density_of_x(self, values: Values) -> Array:
        """Each row's share of the density of any measurements of x that only it describes."""
        return 0.0


@dataclass(frozen=True)
class ErrorScale(Effect):
    """Every error bar, in x and in y, is too small by one factor."""

    def apply(self, values: Values, rows: Any) -> Any:
        factor = values[ERROR_SCALE]

        def scaled(part: Any) -> Any:
            errors = {k: getattr(part, k).scaled(factor) for k in ("x_errors", "response")}
            return replace(part if part is rows else part.reweighted(factor), **errors)

        return rows.with_each_part(scaled)


def error_scale_priors(is_wanted: bool) -> list[Prior]:
    """Error bars are seldom wrong by over a factor of 7, which is two of its widths."""
    prior = Default(ERROR_SCALE, "LogNormal", {"mu": 0.0, "sigma": 1.0}, bounds=POSITIVE)
    return [prior] * is_wanted


def error_scale_start(variance: Floats, excess: float, *, has_scatter: bool) -> Decisions:
    """From the rows' `variance`, and the spread that it leaves over."""
    ratio = 0.0 if has_scatter else excess**2 / np.mean(variance)
    return {ERROR_SCALE: float(np.sqrt(1 + ratio))}


def check_error_scale(data: Data) -> None:
    if not data.has_error.any():
        raise ValueError("error_scale multiplies the error bars, but there are none. Give y_err.")
