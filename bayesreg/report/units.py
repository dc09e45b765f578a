"""The units of the parameters, where they follow from those of the data."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from bayesreg.means.line import LineTerm
from bayesreg.model.model import Problem


def parameter_units(problem: Problem) -> dict[str, NDArray[np.object_]]:
    """By name, and shaped like the parameter. Those of a user's own function are not known."""
    data, relation = problem.data, problem.relation
    y, x = data.units.get(data.y_name, ""), [data.units.get(name, "") for name in data.x_names]
    units: dict[str, str | list[str]] = {"intercept": y, "mu_b": y, "V_b": _power(y, 2)}
    units["scatter"] = "dex" if problem.likelihood.log_scatter else y
    for term in relation.linear:
        powers = np.eye(len(x), dtype=int) if isinstance(term, LineTerm) else term.powers
        if powers is not None:
            units[term.name.removesuffix("_base")] = [_ratio(y, x, row) for row in powers]
        elif not term.name.endswith("feature"):
            units[term.name] = y
    for effect in relation.groups:
        unit = _ratio(y, x, [j == effect.predictor for j in range(len(x))])
        units |= {effect.name: unit, effect.spread_name: unit}
    for process in (*relation.processes, *(term.process for term in relation.bases)):
        amplitude, length = process.parameters
        units |= {amplitude: y, length: [x[j] for j in process.exact.predictors]}
    units |= {curve.traced.names[0]: y for curve in relation.curves if curve.x_unit}
    return {
        prior.name: np.resize(np.array(units[prior.name], object), prior.shape)
        for prior in problem.quoted
        if prior.name in units
    }


def _power(unit: str, power: int) -> str:
    grouped = unit if unit.isalnum() else f"({unit})"
    return unit and (grouped if power == 1 else f"{grouped}^{power}")


def _ratio(y: str, x: Sequence[str], powers: Iterable[int]) -> str:
    below = [_power(unit, power) for unit, power in zip(x, powers, strict=True) if unit and power]
    return " / ".join([_power(y, 1) or "1", *below]) if below else y
