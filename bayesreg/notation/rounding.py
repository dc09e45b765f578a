"""Round a value to the precision of its errors."""

from math import ceil, floor, log10
from typing import NamedTuple


class Rounded(NamedTuple):
    """Numbers as text, to be multiplied by 10 to the `power`."""

    value: str
    minus: str
    plus: str
    power: int


def to_errors(value: float, minus: float, plus: float, extra: int = 0) -> Rounded:
    """Two significant digits of the smaller error and any `extra`, and as many decimals of the
    others."""
    error = float(f"{min(minus, plus) or max(minus, plus):.{1 + extra}e}")
    size = max(abs(value), minus, plus)
    last = floor(log10(error)) - 1 - extra if error else floor(log10(size or 1)) - 5
    power = floor(log10(size)) if size and (last > 2 or size < 1e-3) else 0
    value_text, minus_text, plus_text = (
        f"{round(number, -last) / 10.0**power:z.{max(power - last, 0)}f}"
        for number in (value, minus, plus)
    )
    return Rounded(value_text, minus_text, plus_text, power)


def plus_minus(lower: float, median: float, upper: float) -> str:
    """As plain text: 2.24 -0.11 +0.12."""
    rounded = to_errors(median, median - lower, upper - median)
    unit = f"e{rounded.power}" if rounded.power else ""
    return f"{rounded.value}{unit} -{rounded.minus}{unit} +{rounded.plus}{unit}"


def rounded_up(bound: float) -> float:
    """A positive upper bound to two digits, never below what it was."""
    step = 10.0 ** (floor(log10(bound)) - 1)
    return float(f"{ceil(bound / step - 1e-9) * step:.2g}")
