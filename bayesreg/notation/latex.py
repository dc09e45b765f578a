"""Pieces of a formula, in forms that both LaTeX and Matplotlib's mathtext read."""

import re
from collections.abc import Sequence
from typing import Self

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.notation.rounding import rounded_up, to_errors
from bayesreg.notation.symbols import GREEK, LETTERS, SIGNS

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%_{} "}
    | {"\\": r"\backslash{}", "^": r"\hat{\ }", "~": r"\sim{}", "&": r"\text{\&}", "\n": r"\ "}
)
# A letter, then perhaps a subscript: x1, Omega_m, x_break.
_SYMBOL = re.compile(rf"({'|'.join([*GREEK, *LETTERS])}|[A-Za-z])(?:(\d+)|_([A-Za-z0-9]+))?", re.A)
_FEWEST_DIGITS = 3
_ROUNDING = 1e-14  # An interval as narrow as this share of its value comes of arithmetic alone.


class Variable(str):
    """A column's name, with the user's `label` in LaTeX, and a change in it too small to matter."""

    label: str | None
    harmless: float
    extra: int
    """The further digits that the weights of a formula in it need."""

    def __new__(cls, name: str, label: str | None, harmless: float, extra: int = 0) -> Self:
        self = super().__new__(cls, name)
        self.label, self.harmless, self.extra = label, harmless, extra
        return self


def is_symbol(text: str) -> bool:
    return bool(_SYMBOL.fullmatch(text))


def is_greek(text: str) -> bool:
    found = _SYMBOL.fullmatch(text)
    return bool(found and LETTERS.get(found[1], found[1]) in GREEK)


def upright(text: str) -> str:
    """Text, as it stands, inside mathematics."""
    escaped = re.sub(r"[^\x00-\x7f]", _character, text.translate(_ESCAPES))
    return rf"\mathrm{{{escaped}}}"


def _character(found: re.Match[str]) -> str:
    return f"{{{SIGNS[found[0]]}}}" if found[0] in SIGNS else rf"\text{{{found[0]}}}"


def symbol(text: str, label: str | None = None) -> str:
    """A name as mathematics, or its `label`. If that has dollar signs, the rest of it is text."""
    if label and len(pieces := re.split(r"(?<!\\)\$", label)) % 2:
        plain = slice(0 if len(pieces) > 1 else 1, None, 2)
        pieces[plain] = [piece and upright(piece) for piece in pieces[plain]]
        return "".join(pieces)
    if label:
        return upright(label)
    if not (found := _SYMBOL.fullmatch(text)):
        return upright(text)
    head, subscript = LETTERS.get(found[1], found[1]), found[2] or found[3]
    head = f"\\{head}" if head in GREEK else head
    return rf"{{{head}_\mathrm{{{subscript}}}}}" if subscript else head


def name(text: str) -> str:
    """As a factor: a label that is a sum is put in brackets."""
    label = text.label if isinstance(text, Variable) else None
    found = outermost = symbol(text, label)
    while (shorter := re.sub(r"\{[^{}]*\}|\([^()]*\)|\[[^\[\]]*\]", "", outermost)) != outermost:
        outermost = shorter
    return f"({found})" if re.search("(?<![_^])[-+/]", outermost) else found


def names(texts: Sequence[str]) -> str:
    return ", ".join(map(name, texts))


def unit(text: str) -> str:
    """With its powers raised, whether they are written cm2, s-1 or m^2."""
    pieces = re.split(r"(?:\^|(?<=[A-Za-z)]))(-?\d+)(?![\w.])", text.replace(" / ", "/"))
    pieces[::2] = [piece and upright(piece) for piece in pieces[::2]]
    pieces[1::2] = [f"{{}}^{{{power}}}" for power in pieces[1::2]]
    return "".join(pieces).replace("solMass", r"M_\odot{}").replace("solLum", r"L_\odot{}")


def pivot(text: str, value: float) -> str:
    """That of the predictor `text`. A long one loses the digits that do not matter."""
    harmless = text.harmless if isinstance(text, Variable) else 0.0
    if float(f"{value:.{_FEWEST_DIGITS + 1}g}") == value:
        return exact(value)
    shorter = (float(f"{value:.{digits}g}") for digits in range(_FEWEST_DIGITS, 16))
    return exact(next((short for short in shorter if abs(short - value) <= harmless), value))


def about(text: str, origin: float) -> str:
    """A predictor less its pivot."""
    sign = "-" if origin > 0 else "+"
    return f"({name(text)} {sign} {pivot(text, abs(origin))})" if origin else name(text)


def monomial(factors: Sequence[str], powers: Sequence[int]) -> str:
    def raised(x: str, k: int) -> str:
        is_whole = re.fullmatch(r"\\?[A-Za-z]+|\\mathrm\{[^{}]*\}|\{.*\}\}|\([^()]*\)", x)
        return f"{x if is_whole else f'({x})'}^{{{k}}}"

    pairs = zip(factors, powers, strict=True)
    return r"\,".join(raised(x, k) if k > 1 else x for x, k in pairs if k)


def below(bound: float) -> str:
    return f"< {exact(rounded_up(bound))}"


def exact(value: float) -> str:
    digits, _, power = f"{value:.15g}".partition("e")
    return rf"{digits} \times 10^{{{int(power)}}}" if power else digits


def measured(draws: Floats, *, alone: bool = False) -> str:
    """The median and 68% interval; in brackets, unless it stands `alone`."""
    lower, median, upper = np.quantile(draws, [0.16, 0.5, 0.84])
    return interval(lower, median, upper, alone=alone)


def weight(draws: Floats, variables: Sequence[str]) -> str:
    """As `measured`, for a term of a sum in these `variables`. Where terms nearly cancel, their
    medians do not add up to the relation's, so it is moved to its mean."""
    extra = max((x.extra for x in variables if isinstance(x, Variable)), default=0)
    quantiles = np.quantile(draws, [0.16, 0.5, 0.84])
    shift = draws.mean() - quantiles[1] if extra and np.ptp(draws) else 0.0
    return interval(*quantiles + shift, alone=False, extra=extra)


def equation(left: str, draws: Floats) -> str:
    """left = value, or a list of values for a vector."""
    return f"{left} = {', '.join(measured(row, alone=True) for row in np.atleast_2d(draws))}"


def interval(lower: float, median: float, upper: float, *, alone: bool, extra: int = 0) -> str:
    """With one error where the two sides agree to a fifth."""
    minus, plus = median - lower, upper - median
    if upper - lower <= _ROUNDING * abs(median):
        median = float(f"{median:.13g}") if upper > lower else median
        return exact(median) if median >= 0 or alone else f"({exact(median)})"
    if abs(plus - minus) < 0.2 * max(plus, minus):
        rounded = to_errors(median, (minus + plus) / 2, (minus + plus) / 2, extra)
        text = rf"{rounded.value} \pm {rounded.plus}"
    else:
        rounded = to_errors(median, minus, plus, extra)
        text = f"{rounded.value}^{{+{rounded.plus}}}_{{-{rounded.minus}}}"
    if rounded.power:
        return rf"({text}) \times 10^{{{rounded.power}}}"
    return text if alone else f"({text})"
