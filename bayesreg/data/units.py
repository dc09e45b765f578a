"""Units, held as text. astropy is imported only where some value has one."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from bayesreg.data import dates
from bayesreg.data.predictors import by_name
from bayesreg.data.schema import columns_of

_SPELLINGS = {"[-]": "dex", "[---]": "dex", "---": "", "ppm": "1e-6", dates.UNIT: "d"}


def unit_of(values: Any) -> str | None:
    """That of an astropy quantity or column. A quantity that is a pure number has the unit ""."""
    unit = getattr(values, "unit", None) if isinstance(values, np.ndarray) else None
    if unit is None:
        return None
    # To astropy's tables, an empty unit is one that was left out.
    return as_text(unit) or (None if hasattr(values, "name") else "")


def as_text(unit: Any) -> str:
    """astropy prints the CDS's --- and [-] in a form that it cannot read back."""
    return str(unit).replace("(---)", "").removeprefix("---")


def parse(text: str, *, strict: bool = False) -> Any:
    """As astropy writes units, or else as the CDS does."""
    import astropy.units as u

    unit = u.Unit(_SPELLINGS.get(text, text), parse_strict="silent")
    if isinstance(unit, u.UnrecognizedUnit):
        unit = u.Unit(text, format="cds", parse_strict="raise" if strict else "silent")
    return unit


def square_root(unit: str) -> str:
    """That of an error, from that of its variance. An unknown unit stays as it is."""
    try:
        return str(parse(unit) ** 0.5)
    except TypeError, ValueError:
        return unit


def is_pure_number(unit: str) -> bool:
    """As %, ppm and 1e-6 are."""
    return bool(parse(unit).is_equivalent(parse(""))) and not per_dex(unit)


def are_alike(first: str, second: str) -> bool:
    """Whether both are known units, and of one kind."""
    try:
        return bool(parse(first, strict=True).is_equivalent(parse(second, strict=True)))
    except ValueError:
        return False


def per_dex(unit: str | None) -> float | None:
    """How many of a logarithmic unit make a factor of 10: 1 dex, or 2.5 mag. None for any other."""
    if not unit:
        return None
    import astropy.units as u

    parsed = parse(unit)
    parsed = getattr(parsed, "function_unit", parsed)
    if isinstance(parsed, u.UnrecognizedUnit):
        return None
    # A surface brightness is a logarithm too: its "per square arcsecond" lies inside.
    for candidate in (parsed, parsed * u.arcsec**2, parsed * u.arcmin**2):
        plain = u.Unit(str(candidate), parse_strict="silent")  # The CDS's mag is not astropy's.
        if plain.is_equivalent(u.dex):
            return abs(float(u.dex.to(plain)))
    return None


def error_factor(label: str, unit: str | None, wanted: str | None) -> float:
    """What turns errors in `unit` into the `wanted` unit of their value; 1 if they have none."""
    if unit is None or unit == wanted:
        return 1.0
    if wanted is None and unit != "%":  # Beside a bare number, % may be relative or absolute.
        return float(parse(unit).to(parse(""))) if unit and is_pure_number(unit) else 1.0
    if wanted is not None:
        # An error in a logarithm is in plain dex or mag, whatever is inside the logarithm.
        pair, steps = (parse(unit), parse(wanted)), (per_dex(unit), per_dex(wanted))
        insides = {str(getattr(side, "physical_unit", "")) for side in pair} - {""}
        if steps[1] and len(insides) < 2 and (steps[0] or not unit):
            return steps[1] / (steps[0] or steps[1])
        if not any(steps) and pair[0].is_equivalent(pair[1]):
            return float(pair[0].to(pair[1]))
    advice = " For shares of the value, read the table with errors='percent'." * (unit == "%")
    raise ValueError(
        f"{label} is {f'in {unit}' if unit else 'a pure number'}, which cannot be converted to its "
        f"value's {wanted or 'lack of unit'}.{advice}"
    )


def covariance_factor(label: str, unit: str | None, first: str | None, second: str | None) -> float:
    """What turns a covariance in `unit` into the product of its two values' units."""
    if not unit or unit == first == second or not (first or second):
        return 1.0
    pair = [getattr(u := parse(text or ""), "function_unit", u) for text in (first, second)]
    try:
        return float(parse(unit).to(pair[0] * pair[1]))
    except TypeError, ValueError:
        if not (first and second):  # One that has no unit may share this one's.
            return 1.0
    raise ValueError(f"{label} is in {unit}, which cannot be converted to {first} × {second}.")


def background_counts(background: Any, unit: str | None, exposure: Any, of_exposure: Any) -> Any:
    """As counts, from a `background` whose `unit` may say that it is a rate."""
    if not unit or min(getattr(parse(unit), "powers", ()), default=0) >= 0:
        return background
    for count in ("", "ct", "ph") if of_exposure else ():
        with suppress(TypeError, ValueError):
            return background * exposure * (parse(unit) * parse(of_exposure)).to(parse(count))
    raise ValueError(
        f"background is a rate, in {unit}. Give an exposure whose unit turns that into counts, or "
        "give the counts that are expected."
    )


def converted(label: str, values: Any, unit: str | None, wanted: str | None) -> Any:
    """Plain `values` converted from `unit` to the `wanted` one."""
    if None in (unit, wanted) or unit == wanted:
        return values
    if not unit and not is_pure_number(str(wanted)):  # Such as the logarithm of a ratio.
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
    if unit := unit_of(given["background"]):
        exposure = values.get("exposure"), unit_of(given["exposure"])
        values["background"] = background_counts(values["background"], unit, *exposure)
    for j, name in enumerate(names):
        axis = "y" if j == len(names) - 1 else "x"
        at: Any = np.s_[:] if axis == "y" else np.s_[:, j]
        errors, units = columns_of(axis, "error"), {}
        for argument in (axis, *columns_of(axis, "threshold"), *errors):
            column = by_name(given[argument]) if axis == "x" else given[argument]
            if isinstance(column, Mapping):  # The only column serves the only predictor.
                is_only = len(column) == len(names) - 1 == 1
                column = next(iter(column.values())) if is_only else column.get(name)
            units[argument] = unit_of(column)
        target = wanted.get(name, units[axis])
        target = None if target is None else str(target)
        if target:
            found[name] = target
        for argument, unit in units.items():
            if unit is not None and argument in errors:
                factor = error_factor(argument, unit, target)
                # Where another predictor has two sides, a symmetric error is stored as both.
                is_split = argument == errors[0] and errors[1] in values
                for stored in errors[1:] if is_split else [argument]:
                    values[stored][at] *= factor
            elif unit is not None:
                label = repr(name) if argument == axis else argument
                values[argument][at] = converted(label, values[argument][at], unit, target)
    return found
