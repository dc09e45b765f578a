"""Refuse a number, such as -999, that plainly stands for "missing".

A marker lies far from all the other values of its column, and is all nines or is repeated exactly.
"""

import re
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.columns import RowLabels
from bayesreg.data.schema import columns_of

if TYPE_CHECKING:
    from bayesreg.data.data import Data

_MOST_MARKERS = 3  # At each end of one column, such as -9999, -999 and -99.
_NEIGHBOURS = 10  # The nearest values, which show how widely a column's tail is spaced.
_FEWEST_OTHERS = 5  # With fewer distinct values, a repeat says nothing.
_MOST_DESIGN_LEVELS = 20  # A column of fewer values, most of them repeated, is a planned design.


def refuse_markers(data: Data, tolerated: str = "") -> None:
    """`tolerated` has the axes, "x" and "y", in which the fit sets wild values aside by itself.

    Several rows at one far x can outweigh all the rest, so only a single one is tolerated.
    """
    rows = RowLabels(data.index)
    is_counted = np.ones(len(data), bool) if data.multiplicity is None else data.multiplicity > 0
    for axis, label, values, is_measured, other in _variables(data):
        if axis == "y" and axis in tolerated:
            continue
        values = np.where(is_counted, values, np.nan)
        # Limits often share one value, so their repeats say nothing.
        found = find_markers(values, is_measured)
        found = [v for v in found if is_all_nines(v) or not _is_set_apart(values == v, other)]
        if not (axis in tolerated and np.isin(values, found).sum() == 1):
            _refuse(rows, label, values, found)
    for label, values, variable in _other_columns(data):
        refuse_markers_beside(rows, label, np.where(is_counted, values, np.nan), variable)


def refuse_markers_in_counts(data: Data) -> None:
    """Counts repeat and have long tails, so a marker is all nines: repeated, or from 999 up."""
    found = find_markers(data.y, np.zeros(len(data), bool))
    found = [v for v in found if v >= 999 or np.count_nonzero(data.y == v) > 1]
    _refuse(RowLabels(data.index), f"y (column {data.y_name!r})", data.y, found)


def refuse_markers_beside(rows: RowLabels, label: str, values: Floats, variable: Any) -> None:
    """In a column of errors, weights or thresholds, where real values repeat too.

    So a repeat counts only in an error, and only where that dwarfs the range of its `variable`.
    """
    may_repeat = np.zeros(len(values), bool)
    if variable is not None and np.isfinite(variable).any():
        may_repeat = abs(values) > 10 * np.ptp(variable[np.isfinite(variable)])
    _refuse(rows, label, values, find_markers(values, may_repeat))


def find_markers(values: Floats, counts_repeats: Mask) -> list[float]:
    """The markers among `values`. Only the rows in `counts_repeats` can make one a repeat."""
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_design = 0 < len(levels) < _MOST_DESIGN_LEVELS and np.median(counts) > 1

    def is_suspect(value: float) -> bool:
        if is_all_nines(value):
            return True
        # A design repeats all its levels, but none is alone below zero.
        is_odd = not is_design or value < 0 <= levels[1:].min(initial=np.inf)
        return bool(is_odd and np.count_nonzero((values == value) & counts_repeats) > 1)

    low, high = (
        next((i for i, value in enumerate(end) if not is_suspect(value)), len(end))
        for end in (levels[:_MOST_MARKERS], levels[::-1][:_MOST_MARKERS])
    )
    # One marker hides another, so first try setting aside as many as may be.
    for below, above in sorted(product(range(low + 1), range(high + 1)), key=sum, reverse=True):
        if 0 < below + above < len(levels):
            rest = levels[below : len(levels) - above]
            found = [*levels[:below], *levels[len(levels) - above :]]
            if all(_is_far(value, rest) for value in found):
                return list(map(float, found))
    return []


def is_all_nines(value: float) -> bool:
    """As -9, 99, 9.999 and -999.9 are, also after storage in single precision."""
    if not 9 < abs(value) < np.inf:
        return bool(value == -9)
    digits, exponent = f"{float(_typed(abs(value))):.11e}".replace(".", "").split("e")
    digits = digits.rstrip("0")
    # 990 and 9900 end in zeros, but those of 9.99e30 are never written.
    return bool(re.fullmatch("99+", digits)) and not len(digits) <= int(exponent) < 20


def _is_far(value: float, rest: Floats) -> bool:
    """Whether `value` stands apart from the sorted distinct values `rest`, on any usual scale."""
    is_nines = is_all_nines(value)
    if not is_nines and len(rest) < _FEWEST_OTHERS:
        return False
    nearest = (rest if value < rest[0] else rest[::-1])[:_NEIGHBOURS]
    gap, span = abs(value - nearest[0]), rest[-1] - rest[0]
    if value < 0 <= rest[0]:  # The only negative value of a positive quantity.
        if len(rest) == 1:
            return value < -9
        if is_nines and value < -9:
            return bool(gap > 2 * np.diff(nearest).min())
        return bool(gap > 3 * np.ptp(nearest) or rest[0] > 100 * -value)
    if 0 < 100 * value <= rest[0] and np.log(rest[0] / value) > 2 * np.log(rest[-1] / rest[0]):
        return True  # Far below in the logarithm, as 1e-30 is below fluxes.
    if gap <= (1 if is_nines else 2) * span:
        return False
    sizes = np.sort(abs(rest))
    if 3 * abs(value) <= sizes[0]:  # Such as 0 among logarithms of masses.
        return True
    if abs(value) < 3 * sizes[-1] or not sizes[-1]:
        return False
    # In data that span decades the largest value is often several times the next. The logarithm of
    # that ratio is about exponential, and Hill's (1975) estimator gives its mean.
    tail = np.log(sizes[sizes > 0][-min(_NEIGHBOURS, max(_FEWEST_OTHERS, len(sizes) // 2)) :])
    usual_step = np.sum(tail - tail[0]) / max(len(tail) - 1, 1)
    return bool(np.log(abs(value)) - tail[-1] > (3 if is_nines else 6) * usual_step)


def _is_set_apart(rows: Mask, others: Floats) -> bool:
    """Rows that are really far in one variable, such as blanks, are far in another too."""
    inside, outside = others[rows], others[~rows]
    is_beyond = (inside.min(0) > outside.max(0)) | (inside.max(0) < outside.min(0))
    return bool(np.any(is_beyond & (np.ptp(inside, axis=0) > 0)))


def _variables(data: Data) -> Iterator[tuple[str, str, Floats, Mask, Floats]]:
    """Each one's axis, label and values as they were tabulated; its detections; and the others."""

    def tabulated(name: str, values: Floats) -> Floats:
        is_logarithm = name.startswith("log10(") and abs(values).max() < 300
        return 10**values if is_logarithm else values

    for j, name in enumerate(data.x_names[: data.indicates.count(None)]):
        values = tabulated(name, data.predictors[:, j])
        is_measured = ~data.x_unmeasured[:, j]
        yield "x", f"x (column {name!r})", values, is_measured, data.y[:, None]
    label = f"y (column {data.y_name!r})"
    yield "y", label, tabulated(data.y_name, data.y), data.detected, data.predictors


def _other_columns(data: Data) -> Iterator[tuple[str, Floats, Any]]:
    """Each one's label and values, and for an error the variable that it belongs to."""
    # These come first, since y_err includes them.
    for j, name in enumerate(data.systematic_names if data.systematics is not None else ()):
        yield f"systematics (column {name!r})", data.systematics[:, j], None
    for axis, variables in (("x", data.predictors), ("y", data.y[:, None])):
        errors = columns_of(axis, "error")
        has_sides = getattr(data, errors[1]) is not None
        for argument in (*(errors[1:] if has_sides else errors), *columns_of(axis, "threshold")):
            if (columns := getattr(data, argument)) is not None:
                for j, column in enumerate(columns.reshape(len(data), -1).T):
                    of = f" for {data.x_names[j]!r}" if variables.shape[1] > 1 else ""
                    yield argument + of, column, variables[:, j] if argument in errors else None
    for argument in columns_of("", "weight", "size"):
        if (column := getattr(data, argument)) is not None:
            yield argument, column, None
    for column in () if data.x_cov is None else data.x_cov.reshape(len(data), -1).T:
        yield "x_cov", column, None


def _refuse(rows: RowLabels, label: str, values: Floats, markers: list[float]) -> None:
    if not markers:
        return
    is_marker = np.isin(values, markers)
    first, listed = values[is_marker][0], ", ".join(map(_typed, markers))
    rows.refuse(
        is_marker,
        f"{label} is {_typed(first)} in {{row}}, far from all its other values, and seems to stand "
        f'for "missing". Remove such rows, or read the table with missing=[{listed}] and '
        "drop_missing=True.",
    )


def _typed(value: float) -> str:
    """Without the digits that single precision or a logarithm has added."""
    is_single = abs(value) < float(np.finfo(np.float32).max) and float(np.float32(value)) == value
    is_exact = value.is_integer() and abs(value) < 1e10
    short = float(str(np.float32(value))) if is_single and not is_exact else value
    return f"{short:.12g}"
