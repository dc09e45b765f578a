"""The units of parameters, as text, from those of the data. An empty text is no unit."""

from collections.abc import Iterable, Sequence


def power(unit: str, exponent: int) -> str:
    grouped = unit if unit.isalnum() else f"({unit})"
    return unit and (grouped if exponent == 1 else f"{grouped}^{exponent}")


def ratio(y: str, x: Sequence[str], exponents: Iterable[int]) -> str:
    """That of y / Π x[j]^exponents[j]."""
    below = [power(unit, k) for unit, k in zip(x, exponents, strict=True) if unit and k]
    return " / ".join([power(y, 1) or "1", *below]) if below else y
