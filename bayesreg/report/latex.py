"""The fitted relation, and tables of fits, in LaTeX."""

from collections.abc import Mapping, Sequence

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.model.posterior import Posterior
from bayesreg.notation import latex, text
from bayesreg.results.prediction import interval
from bayesreg.results.quoted import BOUND_LEVEL, Element, Quoted

_BOUND = rf"\ ({BOUND_LEVEL * 100:g}\%)"
_HARMLESS = 0.05  # Rounding a pivot may move the relation by this many standard deviations.
_SAFE_RATIO = 10  # Two digits of an error round by up to 0.05 of it, and so by half of a tenth.
_ROWS_TRIED, _DRAWS_TRIED = 50, 100


def relation(posterior: Posterior, quoted: Quoted) -> str:
    """Without dollar signs, or anything derived."""
    model, values, labels = posterior.model, posterior.values, posterior.model.data.labels
    pairs = zip(model.data.x_names, _harmless_shifts(posterior), strict=True)
    extra = _extra_digits(posterior)
    x_names = [latex.Variable(name, labels.get(name), shift, extra) for name, shift in pairs]
    summands, asides = model.relation.latex(values, x_names)
    asides += model.observation.scatter.latex(values) + model.observation.variation.latex(values)
    for element in quoted.elements():
        if (bound := element.upper_bound) is not None:
            value = f"= {latex.measured(element.draws, alone=True)}"
            for i in (i for i, aside in enumerate(asides) if value in aside):
                asides[i] = asides[i].replace(value, latex.below(bound)) + _BOUND
    y = latex.symbol(model.data.y_name, labels.get(model.data.y_name))
    y = rf"{link.function}\,{link.symbol}" if (link := model.relation.link).function else y
    return r",\quad ".join([f"{y} = {' + '.join(summands)}", *asides])


def with_derived(formula: str, quoted: Quoted) -> str:
    """Between dollar signs."""
    asides = [
        f"{latex.name(element.label)} {'= ' * (element.upper_bound is None)}{value(element)}"
        for element in quoted.elements()
        if element.quantity.is_derived
    ]
    return "$" + r",\quad ".join([formula, *asides]) + "$"


def value(element: Element, level: float = 0.68) -> str:
    if (bound := element.upper_bound) is not None:
        return latex.below(bound) + _BOUND
    low, high = interval(level)
    lower, median, upper = np.quantile(element.draws, [low, 0.5, high])
    return latex.interval(lower, median, upper, alone=True)


def _extra_digits(posterior: Posterior) -> int:
    """Where the terms of a line or a polynomial nearly cancel, a weight is known far better given
    the others than alone, and the formula holds only if it is printed so. That ratio of the two
    standard deviations is the root of the variance inflation factor."""
    relation = posterior.model.relation
    names = [term.reported for term in relation.linear if term.powers is not None]
    rows = (
        np.atleast_2d(posterior.values[k]) for k in names + ["intercept"] * bool(relation.intercept)
    )
    draws = np.array([row - row.mean() for table in rows for row in table if np.ptp(row)])
    if not 1 < len(draws) < posterior.size / 4:
        return 0
    root = np.linalg.qr(draws.T / np.linalg.norm(draws, axis=1), mode="r")
    ratio = np.linalg.norm(np.linalg.pinv(root), axis=1).max()
    return int(np.clip(np.ceil(np.log10(ratio / _SAFE_RATIO)), 0, 12))


def _harmless_shifts(posterior: Posterior) -> Floats:
    """For each predictor, a change in x that hardly moves the relation at any row."""
    data, draws = posterior.model.data, posterior.thinned(_DRAWS_TRIED)
    x = data.predictors[:: -(-len(data) // _ROWS_TRIED)]
    steps = 1e-4 * posterior.model.plan.scales.x_spread
    if len(steps) > _ROWS_TRIED:  # No formula of so many is printed to be read.
        return 0 * steps
    places = np.vstack([x, *(x + step for step in np.diag(steps))])
    heights = np.empty((len(places), draws.size))
    with np.errstate(all="ignore"):
        for index, rows in draws.blocks(Data(places, np.zeros(len(places)))):
            heights[index] = posterior.model.observation.relation(draws.values, rows)
        here, *moved = heights.reshape(-1, len(x), draws.size)
        rises = abs(np.mean(moved - here, axis=-1))
        shifts = np.fmin.reduce(_HARMLESS * here.std(axis=-1) / rises, axis=-1) * steps
    return np.nan_to_num(shifts, posinf=0.0)


def table(
    columns: Mapping[str, tuple[Quoted, Data]], names: Sequence[str] | None, level: float
) -> str:
    """A tabular with a row for each parameter, and a column for each fit."""
    elements = [{each.label: each for each in quoted.elements()} for quoted, _ in columns.values()]
    every = {label: each for found in elements for label, each in found.items()}
    chosen = list(every) if names is None else []
    for name in [names] if isinstance(names, str) else names or ():
        if not (named := [label for label, each in every.items() if name in (label, each.title)]):
            raise ValueError(f"names has {name!r}, but the fits have {list(every)[:30]}.")
        chosen += named
    labels = {k: v for _, data in columns.values() for k, v in data.labels.items()}
    rows = []
    for label in chosen:
        cells = [_cell(found[label], level) if label in found else "--" for found in elements]
        rows.append([_heading(every[label], labels), *cells])
    sizes = ["Rows", *(str(len(data)) for _, data in columns.values())]
    head, *body, foot = (
        " & ".join(cells) + r" \\"
        for cells in (["Parameter", *map(text.escaped, map(str, columns))], *rows, sizes)
    )
    lines = [rf"\begin{{tabular}}{{l{'c' * len(columns)}}}", r"\hline", head, r"\hline", *body]
    caption = f"% Medians and central {level * 100:g} per cent intervals."
    return "\n".join([caption, *lines, r"\hline", foot, r"\hline", r"\end{tabular}"])


def _cell(element: Element, level: float) -> str:
    return f"${value(element, level)}$" + f" ${latex.unit(element.unit)}$" * bool(element.unit)


def _heading(element: Element, labels: Mapping[str, str]) -> str:
    """In braces, as a bracket after the line break would be read as its argument."""
    title, inside = element.title, element.label.removeprefix(element.title)[1:-1]
    head = f"${latex.name(title)}$" if latex.is_symbol(title) else text.escaped(title)
    if inside in labels:
        return f"{{{head}[${latex.symbol(inside, labels[inside])}$]}}"
    return f"{{{head}{f'[{text.escaped(inside)}]' * (element.label != title)}}}"
