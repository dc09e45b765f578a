"""The `Data` container."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesreg.data.columns import Rows, as_array, describe
from bayesreg.data.predictors import Columns, split_like_x, split_x

# Catalogues round their covariances, and float32 holds about this much.
_ROUNDING = 1e-6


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
    y_name: str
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
        constants: Mapping[str, float] | None = None,
    ) -> None:
        if x_err is not None and x_cov is not None:
            raise ValueError("Give x_err or x_cov, not both: x_cov holds x_err² on its diagonal.")
        if xy_corr is not None and (y_err is None or (x_err is None and x_cov is None)):
            raise ValueError("xy_corr correlates the errors in x and y: give x_err and y_err too.")
        _check_units("x", x, x_err)
        _check_units("y", y, y_err)

        rows = _rows(y, x, y_err, x_err, xy_corr, upper, lower)
        count = len(rows.labels)
        columns = split_x(x)
        names = list(columns)
        for label, column in columns.values():
            if np.ndim(column) == 0:
                raise ValueError(f"{label} must have one value a row, but is a single value.")

        def like_x(argument: str, values: Any) -> Columns:
            given = {} if values is None else split_like_x(argument, values, names, count)
            return {name: given.get(name, (argument, 0.0)) for name in names}

        values: dict[str, Any] = {
            "x": np.column_stack([rows.numbers(*column) for column in columns.values()]),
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
            values["x_err"] = np.column_stack(errors)
        else:
            x_cov = _covariances(rows, x_cov, len(names))
            values["x_err"] = np.sqrt(np.diagonal(x_cov, axis1=1, axis2=2))
        no_error_bar = limit & (values["y_err"] == 0)
        values["xy_corr"] = np.column_stack(
            [
                _correlations(rows, *column, no_error_bar)
                for column in like_x("xy_corr", xy_corr).values()
            ]
        )
        _check_possible(rows, values["x_err"], x_cov, values["xy_corr"], values["y_err"])

        for name in ("x", "x_err", "xy_corr"):
            values[name] = values[name][:, 0] if len(names) == 1 else values[name]
        values["constants"] = _constants({} if constants is None else constants)
        y_name = getattr(y, "name", None)
        self.__setstate__(
            values
            | {"x_cov": x_cov, "x_names": tuple(names), "index": rows.labels}
            | {"y_name": "y" if y_name is None else str(y_name)}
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

    def describe(self) -> str:
        """One line on what the data hold."""
        parts = [f"{len(self)} rows of {self.y_name} against {', '.join(self.x_names)}"]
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


def _rows(y: Any, *others: Any) -> Rows:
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


def _check_units(name: str, values: Any, errors: Any) -> None:
    """NumPy drops an astropy unit without a word, which would rescale the error bars."""
    unit, error_unit = getattr(values, "unit", None), getattr(errors, "unit", None)
    if isinstance(values, np.ndarray) and None not in (unit, error_unit) and unit != error_unit:
        raise ValueError(
            f"{name} is in {unit} but {name}_err in {error_unit}: convert one of them."
        )


def _correlations(
    rows: Rows, label: str, values: Any, may_be_missing: NDArray[np.bool_]
) -> NDArray[np.float64]:
    array = np.nan_to_num(rows.numbers(label, values, may_be_missing=may_be_missing))
    rows.refuse(
        abs(array) > 1,
        f"{label} is a correlation and must lie between -1 and 1, but is {{value}} in {{row}}.",
        array,
    )
    return array


def _covariances(rows: Rows, x_cov: Any, d: int) -> NDArray[np.float64]:
    array = as_array("x_cov", x_cov)
    shape = (len(rows.labels), d, d)
    if array.shape not in (shape, (d, d)):
        raise ValueError(f"x_cov must have shape {shape} or {(d, d)}, not {array.shape}.")
    entries = np.broadcast_to(array, shape).reshape(-1, d * d).T
    matrices = np.column_stack([rows.numbers("x_cov", entry) for entry in entries]).reshape(shape)
    variances = np.diagonal(matrices, axis1=1, axis2=2)
    rows.refuse((variances < 0).any(axis=1), "x_cov has a negative variance in {row}.")
    largest = np.sqrt(variances[:, :, None]) * np.sqrt(variances[:, None, :])
    rows.refuse(
        (abs(matrices - matrices.mT) > _ROUNDING * largest).any(axis=(1, 2)),
        "x_cov is not symmetric in {row}.",
    )
    rows.refuse(
        (abs(matrices) > (1 + _ROUNDING) * largest).any(axis=(1, 2)),
        "x_cov implies a correlation beyond ±1 in {row}, which no covariance can have.",
    )
    return matrices


def _check_possible(
    rows: Rows,
    x_err: NDArray[np.float64],
    x_cov: NDArray[np.float64] | None,
    xy_corr: NDArray[np.float64],
    y_err: NDArray[np.float64],
) -> None:
    """Correlations that are each within ±1 can still be impossible together."""
    with_y = xy_corr * (x_err > 0) * (y_err > 0)[:, None]
    if x_cov is None:
        smallest = 1 - (with_y**2).sum(axis=1)
    else:
        d = x_err.shape[1]
        scale = np.where(x_err > 0, x_err, 1.0)
        matrices = np.ones((len(x_err), d + 1, d + 1))
        matrices[:, :d, :d] = x_cov / scale[:, :, None] / scale[:, None, :]
        matrices[:, :d, d] = matrices[:, d, :d] = with_y
        smallest = np.asarray(np.linalg.eigvalsh(matrices)[:, 0], float)
    given = ["x_cov"] * (x_cov is not None) + ["xy_corr"] * bool(xy_corr.any())
    rows.refuse(
        smallest < -_ROUNDING,
        f"The correlations in {' and '.join(given)} are impossible together in {{row}}: "
        "no covariance matrix has them.",
    )
