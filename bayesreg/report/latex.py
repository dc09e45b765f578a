"""The fitted relation in LaTeX."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.backend.arrays import Floats
from bayesreg.means.linear import LinearTerm
from bayesreg.model.posterior import Posterior
from bayesreg.report.rounding import to_errors

# Forms that both LaTeX and Matplotlib's mathtext read.
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%_{} "}
    | {"\\": r"\backslash{}", "^": r"\hat{\ }", "~": r"\sim{}", "&": r"\text{\&}", "\n": r"\ "}
)
_TEXT = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
)


def relation(posterior: Posterior) -> str:
    data, values = posterior.problem.data, posterior.values
    relation = posterior.problem.relation
    linear = [term for term in relation.linear if term not in (*relation.bases, *relation.groups)]
    terms = [text for term in linear for text in _linear(term, values, data.x_names)]
    asides = []
    for process in (*relation.processes, *(term.process for term in relation.bases)):
        terms.append(rf"\mathrm{{GP}}({', '.join(map(_name, process.names))})")
        for name in process.parameters:
            numbers = [_measured(each, alone=True) for each in np.atleast_2d(values[name])]
            asides.append(f"{_name(name)} = {', '.join(numbers)}")
    for term, letter in zip(relation.curves, "fghijklmnopqrstuvw", strict=False):
        parameters = [values[name] for name in term.estimates]
        x = ", ".join(map(_name, data.x_names))
        if term.x_unit:
            base = x if term.x_unit == 1 else f"({x} / {_exact(term.x_unit)})"
            terms.append(
                rf"{_measured(parameters[0])}\,{base}^{{{_measured(parameters[1], alone=True)}}}"
            )
        else:
            terms.append(f"{letter}({x})")
            asides += [
                f"{_name(term.labels.get(name, name))} = {_measured(values[name], alone=True)}"
                for name in term.estimates
            ]
    for effect in relation.groups:
        lever = ""
        if (j := effect.predictor) is not None:
            lever = rf"\,{_about(data.x_names[j], posterior.problem.scales.x_centre[j])}"
        terms.append(f"{_name(effect.name)}_g{lever}")
        spread = effect.spread_name
        asides.append(f"{_name(spread)} = {_measured(values[spread], alone=True)}")
    if relation.intercept:
        terms.append(_measured(values["intercept"]))
    text = f"{_name(data.y_name)} = {' + '.join(terms)}"
    text += "".join(rf",\quad {aside}" for aside in asides)
    if "scatter" in values:
        text += rf",\quad \sigma_\mathrm{{int}} = {_measured(values['scatter'], alone=True)}"
        text += r"\,\mathrm{dex}" * posterior.problem.likelihood.log_scatter
    if posterior.problem.likelihood.student:
        text += rf",\quad \nu = {_measured(values['nu'], alone=True)}"
    return f"${text}$"


def _linear(term: LinearTerm, values: Mapping[str, Any], names: Sequence[str]) -> list[str]:
    x = ", ".join(map(_name, names))
    name = term.name.removesuffix("_base")
    if term.pivot is None and term.is_basis:
        return [rf"\sum_{{j=1}}^{{{len(term.labels)}}} {_name(name)}_j\,\phi_j({x})"]
    if term.pivot is None:
        columns = [f"{_name(label)}({x})" for label in term.labels]
    else:
        about = list(map(_about, names, term.pivot))
        columns = [
            r"\,".join(
                f"{each}^{{{k}}}" if k > 1 else each
                for each, k in zip(about, row, strict=True)
                if k
            )
            for row in (np.eye(len(names), dtype=int) if term.powers is None else term.powers)
        ]
    weights = np.atleast_2d(values[name])
    return [rf"{_measured(each)}\,{column}" for each, column in zip(weights, columns, strict=True)]


def _about(name: str, pivot: float) -> str:
    sign = "-" if pivot > 0 else "+"
    return f"({_name(name)} {sign} {_exact(abs(pivot))})" if pivot else _name(name)


def _name(name: str) -> str:
    return name if re.fullmatch("[A-Za-z]", name) else rf"\mathrm{{{name.translate(_ESCAPES)}}}"


def _exact(value: float) -> str:
    digits, _, power = f"{value:.15g}".partition("e")
    return rf"{digits} \times 10^{{{int(power)}}}" if power else digits


def _measured(draws: Floats, alone: bool = False) -> str:
    """The median and 68% interval, with one error where the two sides agree to a fifth."""
    lower, median, upper = np.quantile(draws, [0.16, 0.5, 0.84])
    return _interval(lower, median, upper, alone)


def _interval(lower: float, median: float, upper: float, alone: bool) -> str:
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


def table(summary: pd.DataFrame) -> str:
    """A tabular of the medians and their 68% intervals."""
    lines = [
        r"\begin{tabular}{ll}",
        r"\hline",
        r"Parameter & Median and 68\% interval \\",
        r"\hline",
    ]
    for label, row in summary.iterrows():
        value = _interval(row["lower"], row["median"], row["upper"], alone=True)
        unit = f" {str(row.get('unit', '')).translate(_TEXT)}".rstrip()
        lines.append(rf"{{{str(label).translate(_TEXT)}}} & ${value}${unit} \\")
    return "\n".join([*lines, r"\hline", r"\end{tabular}"])
