"""Units, held as text. astropy is imported only where some value has one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesreg.data.schema import columns_of


def unit_of(values: Any) -> str | None:
    """That of an astropy quantity or column."""
    unit = getattr(values, "unit", None) if isinstance(values, np.ndarray) else None
    return None if unit is None else str(unit) or None


def parse(text: str, *, strict: bool = False) -> Any:
    """As astropy writes units, or else as the CDS does."""
    import astropy.units as u

    unit = u.Unit(text, parse_strict="silent")
    if isinstance(unit, u.UnrecognizedUnit):
        unit = u.Unit(text, format="cds", parse_strict="raise" if strict else "silent")
    return unit


def error_factor(label: str, unit: str | None, wanted: str | None) -> float:
    """What turns errors in `unit` into the `wanted` unit of their value; 1 if they have none."""
    if unit is None or unit == wanted or (wanted is None and unit != "%"):
        return 1.0
    if wanted is not None:
        # An error in a logarithm is in plain dex or mag, whatever is inside the logarithm.
        pair = parse(unit), parse(wanted)
        source, target = (getattr(side, "function_unit", side) for side in pair)
        insides = {side.physical_unit for side in pair if hasattr(side, "physical_unit")}
        if source.is_equivalent(target) and len(insides) < 2:
            return float(source.to(target))
    wanted = wanted or "lack of unit"
    raise ValueError(f"{label} is in {unit}, which cannot be converted to its value's {wanted}.")


def converted(label: str, values: Any, unit: str | None, wanted: str | None) -> Any:
    """Plain `values` converted from `unit` to the `wanted` one."""
    if None in (unit, wanted) or unit == wanted:
        return values
    try:
        return parse(str(unit)).to(parse(str(wanted)), values)
    except ValueError as error:
        raise ValueError(f"{label} is in {unit}, which cannot be converted to {wanted}.") from error


def to_units(
    values: dict[str, Any], given: Mapping[str, Any], names: list[str], wanted: Mapping[str, Any]
) -> dict[str, str]:
    """Convert the columns in `values`, in place, from the units of `Data`'s `given` arguments.

    NumPy drops an astropy unit without a word, which would rescale the error bars.
    """
    found = {}
    for j, name in enumerate(names):
        axis = "y" if j == len(names) - 1 else "x"
        at: Any = np.s_[:] if axis == "y" else np.s_[:, j]
        errors, units = columns_of(axis, "error"), {}
        for argument in (axis, *columns_of(axis, "threshold"), *errors):
            column = given[argument]
            units[argument] = unit_of(column.get(name) if isinstance(column, Mapping) else column)
        if unit := wanted.get(name, units[axis]):
            found[name] = str(unit)
        for argument, unit in units.items():
            if unit and argument in errors:
                factor = error_factor(argument, unit, found.get(name))
                # Where another predictor has two sides, a symmetric error is stored as both.
                is_split = argument == errors[0] and errors[1] in values
                for stored in errors[1:] if is_split else [argument]:
                    values[stored][at] *= factor
            elif unit:
                label = repr(name) if argument == axis else argument
                values[argument][at] = converted(label, values[argument][at], unit, found.get(name))
    return found
