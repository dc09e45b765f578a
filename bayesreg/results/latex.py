"""The fitted relation in LaTeX."""

import re

import numpy as np
from numpy.typing import NDArray

from bayesreg.results.posterior import Posterior
from bayesreg.results.rounding import to_errors

# Forms that both LaTeX and Matplotlib's mathtext read.
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%_{} "}
    | {"\\": r"\backslash{}", "^": r"\hat{\ }", "~": r"\sim{}", "&": r"{+}", "\n": r"\ "}
)


def relation(posterior: Posterior) -> str:
    data, values = posterior.problem.data, posterior.values
    terms = []
    slopes, pivots = np.atleast_2d(values["slope"]), posterior.problem.constants["pivot"]
    for name, slope, pivot in zip(data.x_names, slopes, pivots, strict=True):
        variable = _name(name)
        if pivot:
            variable = f"({variable} {'-' if pivot > 0 else '+'} {_exact(abs(pivot))})"
        terms.append(rf"{_measured(slope)}\,{variable}")
    if "intercept" in values:
        terms.append(_measured(values["intercept"]))
    text = f"{_name(data.y_name)} = {' + '.join(terms)}"
    if "scatter" in values:
        text += rf",\quad \sigma_\mathrm{{int}} = {_measured(values['scatter'], alone=True)}"
    return f"${text}$"


def _name(name: str) -> str:
    return name if re.fullmatch("[A-Za-z]", name) else rf"\mathrm{{{name.translate(_ESCAPES)}}}"


def _exact(value: float) -> str:
    digits, _, power = f"{value:.15g}".partition("e")
    return rf"{digits} \times 10^{{{int(power)}}}" if power else digits


def _measured(draws: NDArray[np.float64], alone: bool = False) -> str:
    """The median and 68% interval, with one error where the two sides agree to a fifth."""
    lower, median, upper = np.quantile(draws, [0.16, 0.5, 0.84])
    minus, plus = median - lower, upper - median
    if lower == upper:
        return _exact(median) if median >= 0 else f"({_exact(median)})"
    if abs(plus - minus) < 0.2 * max(plus, minus):
        rounded = to_errors(median, (minus + plus) / 2, (minus + plus) / 2)
        text = rf"{rounded.value} \pm {rounded.plus}"
    else:
        rounded = to_errors(median, minus, plus)
        text = f"{rounded.value}^{{+{rounded.plus}}}_{{-{rounded.minus}}}"
    if rounded.power:
        return rf"({text}) \times 10^{{{rounded.power}}}"
    return text if alone else f"({text})"
