"""The `Data` container."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesreg.data.categories import Categories, decode, encode
from bayesreg.data.columns import Rows, as_array, describe
from bayesreg.data.covariances import check_possible, correlations, covariances
from bayesreg.data.predictors import Columns, as_columns, split_like_x, split_x
from bayesreg.data.units import converted, error_factor, unit_of

MOST_ROWS, MOST_PREDICTORS = 10_000_000, 1000


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Data:
    """What was measured. The values are checked, copied and read-only.

    Parameters
    ----------
    x
        Shape (n,), or (n, d) for several predictors; or a data frame, which names them.
    y
        Shape (n,). For a limit, the value of the limit.
    y_err
        Standard deviations: one number, or one a row. A limit's may be NaN or 0, which means
        that it has no error bar.
    x_err
        Standard deviations: one number, one a predictor, an array shaped like x, or a dict by
        predictor's name. A predictor that is left out, or has errors of 0, is exact.
    xy_corr
        Correlation between the errors in x and in y: shaped like x, or a dict by name.
    x_cov
        In place of `x_err`, where the predictors' errors are correlated: shape (n, d, d), or
        (d, d) for all rows.
    upper, lower
        Masks of the rows whose y is an upper or a lower limit.
    categorical
        The names of predictors that are labels, not numbers; or a dict of their levels. pandas
        categoricals need no naming. Each level but the first becomes an indicator, after the
        numeric predictors. `x_err`, `xy_corr` and `x_cov` describe the numeric ones alone.
    units
        By column's name. astropy quantities bring their own, and their errors are converted.
    constants
        Numbers that belong to the whole data set, such as a redshift, by name. They fill the
        keyword-only arguments of a `Curve`.

    Attributes
    ----------
    x, x_err, xy_corr
        Shape (n,) for one predictor, else (n, d). What was not given is 0.
    y, y_err, upper, lower
        Shape (n,).
    x_names, y_name, index
        The names of the columns and the labels of the rows, taken from pandas objects.
    """

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    y_err: NDArray[np.float64]
    x_err: NDArray[np.float64]
    xy_corr: NDArray[np.float64]
    x_cov: NDArray[np.float64] | None
    upper: NDArray[np.bool_]
    lower: NDArray[np.bool_]
    x_names: tuple[str, ...]
    categories: Categories
    y_name: str
    units: dict[str, str]
    constants: Mapping[str, float]
    index: pd.Index

    def __init__(
        self,
        x: Any,
        y: Any,
        *,
        y_err: Any = None,
        x_err: Any = None,
        xy_corr: Any = None,
        x_cov: Any = None,
        upper: Any = None,
        lower: Any = None,
        categorical: Any = None,
        units: Mapping[str, Any] | None = None,
        constants: Mapping[str, float] | None = None,
    ) -> None:
        if x_err is not None and x_cov is not None:
            raise ValueError("Give x_err or x_cov, not both: x_cov holds x_err² on its diagonal.")
        if xy_corr is not None and (y_err is None or (x_err is None and x_cov is None)):
            raise ValueError("xy_corr correlates the errors in x and y: give x_err and y_err too.")
        x = as_columns(x)

        rows = _rows(y, x, y_err, x_err, xy_corr, upper, lower)
        count = len(rows.labels)
        columns = split_x(x)
        for label, column in columns.values():
            if np.ndim(column) == 0:
                raise ValueError(f"{label} must have one value a row, but is a single value.")
        categories, indicators = encode(rows, columns, categorical)
        numeric = [name for name in columns if name not in categories]
        columns = {name: columns[name] for name in numeric}
        columns |= {name: (name, column) for name, column in indicators.items()}
        names = list(columns)
        if len(names) > MOST_PREDICTORS:
            raise ValueError(f"x has {len(names)} predictors, and the most is {MOST_PREDICTORS}.")

        def like_x(argument: str, values: Any) -> Columns:
            given = {} if values is None else split_like_x(argument, values, numeric, count)
            return {name: given.get(name, (argument, 0.0)) for name in names}

        values: dict[str, Any] = {
            "x": _side_by_side([rows.numbers(*column) for column in columns.values()]),
            "y": rows.numbers(describe("y", y), y),
            "upper": rows.mask(describe("upper", upper), False if upper is None else upper),
            "lower": rows.mask(describe("lower", lower), False if lower is None else lower),
        }
        rows.refuse(
            values["upper"] & values["lower"],
            "upper and lower are both set in {row}, but a row can be only one kind of limit.",
        )
        limit = values["upper"] | values["lower"]
        values["y_err"] = rows.errors(
            describe("y_err", y_err), 0.0 if y_err is None else y_err, may_be_missing=limit
        )
        if x_cov is None:
            errors = [rows.errors(*column) for column in like_x("x_err", x_err).values()]
            values["x_err"] = _side_by_side(errors)
        elif unit_of(x_cov):
            raise ValueError("x_cov takes plain numbers, in the units of x.")
        else:
            x_cov = covariances(rows, x_cov, len(numeric))
            x_cov = np.pad(x_cov, ((0, 0), *[(0, len(indicators))] * 2))
            values["x_err"] = np.sqrt(np.diagonal(x_cov, axis1=1, axis2=2))
        values["xy_corr"] = np.zeros(values["x"].shape)
        if xy_corr is not None:
            no_error_bar = limit & (values["y_err"] == 0)
            each = like_x("xy_corr", xy_corr).values()
            values["xy_corr"] = _side_by_side(
                [correlations(rows, *own, no_error_bar) for own in each]
            )
        if xy_corr is not None or x_cov is not None:
            check_possible(rows, values["x_err"], x_cov, values["xy_corr"], values["y_err"])

        y_name = "y" if getattr(y, "name", None) is None else str(y.name)
        arguments = {"x": x, "y": y, "x_err": x_err, "y_err": y_err}
        values["units"] = _to_units(values, arguments, [*numeric, y_name], units or {})
        for name in ("x", "x_err", "xy_corr"):
            values[name] = values[name][:, 0] if len(names) == 1 else values[name]
        values["constants"] = _constants({} if constants is None else constants)
        values["categories"] = categories
        self.__setstate__(
            values
            | {"x_cov": x_cov, "x_names": tuple(names), "index": rows.labels}
            | {"y_name": y_name}
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        for value in state.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(state)

    def __len__(self) -> int:
        return len(self.y)

    def __repr__(self) -> str:
        return f"Data({self.describe()})"

    def title(self, name: str) -> str:
        """A column's name, with its unit if it has one."""
        return f"{name} [{self.units[name]}]" if name in self.units else name

    def describe(self) -> str:
        """One line on what the data hold."""
        y, *x = map(self.title, (self.y_name, *self.x_names))
        against = ", ".join(x) if len(x) <= 12 else f"{len(x)} predictors"
        parts = [f"{len(self)} rows of {y} against {against}"]
        with_errors = [name for name in ("x", "y") if getattr(self, f"{name}_err").any()]
        if with_errors:
            parts.append(f"errors in {' and '.join(with_errors)}")
        for kind in ("upper", "lower"):
            if count := getattr(self, kind).sum():
                parts.append(f"{count} {kind} limit{'s' * int(count > 1)}")
        return "; ".join(parts)

    @property
    def detected(self) -> NDArray[np.bool_]:
        """Mask of the rows that are not limits."""
        return ~(self.upper | self.lower)

    @property
    def has_error(self) -> NDArray[np.bool_]:
        """Mask of the rows that have an error bar in y or in any predictor."""
        return (self.y_err > 0) | self.x_err.reshape(len(self), -1).any(axis=1)

    @property
    def predictors(self) -> NDArray[np.float64]:
        """x with shape (n, d), also for one predictor."""
        return self.x.reshape(len(self), -1)

    @property
    def indicates(self) -> list[str | None]:
        """For each predictor, the categorical column that it is an indicator of, if any."""
        own = [name for name, levels in self.categories.items() for _ in levels[1:]]
        return [None] * (len(self.x_names) - len(own)) + own

    @property
    def column_names(self) -> list[str]:
        """The predictors as they were given, with each categorical one once."""
        return [*self.x_names[: self.indicates.count(None)], *self.categories]

    def take(self, rows: Any) -> "Data":
        """Some of the rows, by position or by mask."""
        state = vars(self) | {"index": self.index[rows]}
        state |= {k: each[rows] for k, each in state.items() if isinstance(each, np.ndarray)}
        some = object.__new__(Data)
        some.__setstate__(state)
        return some

    def keywords(self) -> dict[str, Any]:
        """The arguments that give these data again."""
        x = pd.DataFrame(self.predictors, self.index, self.x_names)
        given = {
            "x": decode(x, self.categories),
            "y": pd.Series(self.y, self.index, name=self.y_name),
        }
        given |= {name: getattr(self, name) for name in ("y_err", "upper", "lower", "constants")}
        if d := self.indicates.count(None):
            given["xy_corr"] = self.xy_corr.reshape(len(self), -1)[:, :d]
            if self.x_cov is None:
                given["x_err"] = self.x_err.reshape(len(self), -1)[:, :d]
            else:
                given["x_cov"] = self.x_cov[:, :d, :d]
        return given | {"categorical": self.categories, "units": self.units}

    def error_covariance(self) -> dict[tuple[int, int], NDArray[np.float64]]:
        """Entries j ≤ k of each row's covariance of (x₀, ..., y); those all 0 are left out.

        The variance of y, at (d, d), is always there.
        """
        d = len(self.x_names)
        x_err, xy_corr = self.x_err.reshape(-1, d), self.xy_corr.reshape(-1, d)
        uncertain = np.flatnonzero(x_err.any(axis=0)).tolist()
        entries = {(j, j): x_err[:, j] ** 2 for j in uncertain}
        entries |= {(j, d): xy_corr[:, j] * x_err[:, j] * self.y_err for j in uncertain}
        if self.x_cov is not None:
            entries |= {(j, k): self.x_cov[:, j, k] for j in uncertain for k in uncertain if j < k}
        return {at: entry for at, entry in entries.items() if entry.any()} | {(d, d): self.y_err**2}


def _side_by_side(columns: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    return np.column_stack(columns) if len(columns) > 1 else columns[0][:, None]


def _rows(y: Any, *others: Any) -> Rows:
    if isinstance(y, Sized) and getattr(y, "ndim", True) and len(y) > MOST_ROWS:
        raise ValueError(f"y has {len(y):,} rows, and the most is {MOST_ROWS:,}.")
    shape = as_array("y", y).shape
    if len(shape) != 1 or shape[0] == 0:
        raise ValueError(f"y must have one value a row and at least one row, not shape {shape}.")
    columns = [
        c for each in others for c in (each.values() if isinstance(each, Mapping) else [each])
    ]
    for values in (y, *columns):
        if isinstance(values, pd.Series | pd.DataFrame) and len(values) == shape[0]:
            return Rows(values.index.copy())
    return Rows(pd.RangeIndex(shape[0]))


def _constants(constants: Any) -> dict[str, float]:
    if not isinstance(constants, Mapping):
        raise ValueError(f"constants must be a dict of numbers by name, not {constants!r}.")
    for name, value in constants.items():
        if not (isinstance(value, Real) and np.isfinite(float(value))):
            raise ValueError(f"constants[{name!r}] must be one finite number, not {value!r}.")
    return {name: float(value) for name, value in constants.items()}


def _to_units(
    values: dict[str, Any], given: Mapping[str, Any], names: list[str], wanted: Mapping[str, Any]
) -> dict[str, str]:
    """Convert x, y and their errors in `values`, in place, from the units of the `given` arguments.

    NumPy drops an astropy unit without a word, which would rescale the error bars.
    """
    found = {}
    for j, name in enumerate(names):
        axis = "y" if j == len(names) - 1 else "x"
        own, of_errors = (
            unit_of(each.get(name) if isinstance(each, Mapping) else each)
            for each in (given[axis], given[f"{axis}_err"])
        )
        at: Any = np.s_[:] if axis == "y" else np.s_[:, j]
        if unit := wanted.get(name, own):
            found[name] = str(unit)
        if own:
            values[axis][at] = converted(repr(name), values[axis][at], own, found[name])
        if of_errors:
            values[f"{axis}_err"][at] *= error_factor(f"{axis}_err", of_errors, found.get(name))
    return found
