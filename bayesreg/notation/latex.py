"""Pieces of a formula, in forms that both LaTeX and Matplotlib's mathtext read."""

import re
from collections.abc import Sequence

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.notation.rounding import to_errors

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%_{} "}
    | {"\\": r"\backslash{}", "^": r"\hat{\ }", "~": r"\sim{}", "&": r"\text{\&}", "\n": r"\ "}
)


def name(text: str) -> str:
    return text if re.fullmatch("[A-Za-z]", text) else rf"\mathrm{{{text.translate(_ESCAPES)}}}"


def names(texts: Sequence[str]) -> str:
    return ", ".join(map(name, texts))


def about(text: str, pivot: float) -> str:
    """A predictor less its pivot."""
    sign = "-" if pivot > 0 else "+"
    return f"({name(text)} {sign} {exact(abs(pivot))})" if pivot else name(text)


def monomial(factors: Sequence[str], powers: Sequence[int]) -> str:
    pairs = zip(factors, powers, strict=True)
    return r"\,".join(f"{x}^{{{k}}}" if k > 1 else x for x, k in pairs if k)


def exact(value: float) -> str:
    digits, _, power = f"{value:.15g}".partition("e")
    return rf"{digits} \times 10^{{{int(power)}}}" if power else digits


def measured(draws: Floats, *, alone: bool = False) -> str:
    """The median and 68% interval; in brackets, unless it stands `alone`."""
    lower, median, upper = np.quantile(draws, [0.16, 0.5, 0.84])
    return interval(lower, median, upper, alone=alone)


def equation(symbol: str, draws: Floats) -> str:
    """symbol = value, or a list of values for a vector."""
    return f"{symbol} = {', '.join(measured(row, alone=True) for row in np.atleast_2d(draws))}"


def interval(lower: float, median: float, upper: float, *, alone: bool) -> str:
    """With one error where the two sides agree to a fifth."""
    minus, plus = median - lower, upper - median
    if lower == upper:
        return exact(median) if median >= 0 else f"({exact(median)})"
    if abs(plus - minus) < 0.2 * max(plus, minus):
        rounded = to_errors(median, (minus + plus) / 2, (minus + plus) / 2)
        text = rf"{rounded.value} \pm {rounded.plus}"
    else:
        rounded = to_errors(median, minus, plus)
        text = f"{rounded.value}^{{+{rounded.plus}}}_{{-{rounded.minus}}}"
    if rounded.power:
        return rf"({text}) \times 10^{{{rounded.power}}}"
    return text if alone else f"({text})"
