"""Choose between exact processes and bases, and find their starting values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales, locating, spread
from bayesreg.estimation.design import linear_design
from bayesreg.means.gp import sizing
from bayesreg.means.gp.process import Size
from bayesreg.means.gp.scanning import Scan
from bayesreg.means.relation import Relation
from bayesreg.model.compatibility import conflict, features
from bayesreg.model.specification import Specification

FEW_ROWS, MOST_DIMENSIONS = 100, 3


def _obstacle(specification: Specification, data: Data) -> str | None:
    """What rules out an exact process."""
    for name in features(specification, data):
        if conflict([name, "an exact GP"]):
            return name
    return f"over {sizing.MOST_EXACT} rows" if len(data) > sizing.MOST_EXACT else None


def _must_be_exact(specification: Specification, relation: Relation, data: Data) -> bool | None:
    """None where that depends on whether a basis would be affordable."""
    obstacle = _obstacle(specification, data)
    asked = {term.setting.exact for term in relation.processes} - {None}
    dimensions = max(len(term.names) for term in relation.processes)
    if len(asked) > 1:
        raise ValueError("The processes in one mean are all exact, or all on a basis.")
    if obstacle and True in asked:
        raise ValueError(f"An exact GP cannot be fitted with {obstacle}. Leave out exact=True.")
    if not obstacle and False not in asked:
        is_intricate = dimensions > 1 or len(relation.processes) > 1
        return True if asked or len(data) <= FEW_ROWS or is_intricate else None
    if dimensions > MOST_DIMENSIONS:
        raise ValueError(
            f"With {obstacle or 'exact=False'} a GP needs a basis, which takes at most "
            f"{MOST_DIMENSIONS} predictors, not {dimensions}. Choose them with predictors=."
        )
    return False


def settle_processes(
    specification: Specification,
    relation: Relation,
    data: Data,
    scales: Scales,
    variance: Floats,
    fixed: Mapping[str, Any],
    sizes: Sequence[Size] | None,
) -> Relation:
    """The relation with estimates for its processes, and with a basis for each if they need one.

    `variance` is that of each row's measurement. `sizes` overrule the bases' own; an empty list
    makes the processes exact.
    """
    if not (processes := relation.processes):
        return relation
    exact = _must_be_exact(specification, relation, data)
    root = np.sqrt(2 * np.median(variance) / (variance + np.median(variance)))
    given = {**(specification.priors or {}), **fixed}
    scan = Scan(linear_design(relation, data, scales, fixed), data, root, locating(data), given)
    found = scan.of_all(processes)
    if specification.outliers:
        residual = scan.residuals(found)
        used = scan.used & (abs(residual) <= 3 * spread(residual[scan.used]))
        found = replace(scan, used=used).of_all(processes)

    if sizes is None and not exact:
        needs = [sizing.needed(each.term, data, each.plausible, sizing.AMPLE) for each in found]
        is_too_large = any(size.counts[0] > sizing.MOST for size in needs)
        sizes = [] if exact is None and is_too_large else list(map(sizing.affordable, needs))
    settled = {
        id(term): found[i].term.on_basis(sizes[i]) if sizes else found[i].term
        for i, term in enumerate(processes)
    }
    return replace(relation, terms=tuple(settled.get(id(term), term) for term in relation.terms))
