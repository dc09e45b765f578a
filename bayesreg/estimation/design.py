"""A relation as a least-squares problem, for checks and starting points."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.means.curve import CurveTerm
from bayesreg.means.gp.process import ProcessTerm
from bayesreg.means.relation import Relation


class Design(NamedTuple):
    """target ≈ columns @ weights, with columns of order one."""

    columns: Floats
    names: list[str]
    is_basis: Mask
    """Mask of the columns that need their priors to be determined."""
    target: Floats
    parameters: Callable[[Floats], dict[str, Any]]
    """From weights to the relation's parameters."""
    units: dict[str, Floats]
    """By parameter, in the order of the columns: its change for each unit of their weights."""


def linear_design(
    relation: Relation, data: Data, scales: Scales, fixed: Mapping[str, Any]
) -> Design:
    """In the linear weights that are not `fixed`, with any curves held at their estimates."""
    table = relation.tabulate(data.predictors.T, data)
    has_height = relation.intercept is not None and relation.intercept not in fixed
    height = scales.y_centre if has_height else fixed.get(relation.intercept or "", 0.0)
    free = [term for term in relation.linear if term.name not in fixed]
    known: dict[str, Any] = {}
    target = data.y - height
    for term in relation.terms:
        if term not in free:
            known |= {prior.name: np.zeros(prior.shape) for prior in term.priors()}
            known |= term.estimates if isinstance(term, CurveTerm | ProcessTerm) else {}
            known |= {name: known[name] * 0 + fixed[name] for name in fixed if name in known}
            target = target - term.form(known, table | {"x": data.predictors.T})

    columns, is_basis, units = [np.empty((0, len(data)))], [], []
    names: list[str] = []
    for term in free:
        unit = term.unit / scales.y_spread
        if relation.intercept and not has_height:
            unit = 1 / np.hypot(1 / unit, term.centre)
        centred = term.matrix(table) - has_height * term.centre[:, None]
        columns.append(centred * unit[:, None])
        units.append(unit)
        names += map(repr, term.labels)
        is_basis += [term.is_basis] * len(unit)
    if has_height:
        columns.append(np.ones((1, len(data))))
        names.append("the intercept")
        is_basis.append(False)

    def parameters(weights: Floats) -> dict[str, Any]:
        *pieces, last = np.split(weights, np.cumsum([len(unit) for unit in units], dtype=int))
        values, intercept = dict(known), height + last.sum()
        for term, unit, piece in zip(free, units, pieces, strict=True):
            values |= term.start(piece * unit)
            intercept -= has_height * (piece * unit) @ term.centre
        return values | ({relation.intercept: intercept} if relation.intercept else {})

    by_name = {term.name: unit for term, unit in zip(free, units, strict=True)}
    by_name |= {relation.intercept: np.ones(1)} if relation.intercept and has_height else {}
    matrix = np.concatenate(columns).T
    return Design(matrix, names, np.array(is_basis, bool), target, parameters, by_name)
