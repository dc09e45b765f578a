"""The likelihood of the latent weights as a least-squares problem, about the plan's first start.

Those are the weights that have no columns in the design matrix: the effects of many groups, the
errors that rows share, and the groups' places in x.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from bayesreg.backend.algebra import Values
from bayesreg.backend.arrays import Floats
from bayesreg.estimation.many_groups import many_groups
from bayesreg.means.group_effects import PooledTerm
from bayesreg.means.relation import Relation
from bayesreg.model.model import Model
from bayesreg.noise import shared_errors
from bayesreg.true_x import group_means, shared_x
from bayesreg.true_x.population import CENTRE, Population

type Sensitivities = dict[str, Any]
"""By parameter, how each row's height changes with its elements: a dense or a sparse matrix."""

_FEWEST = 8  # Groups. With fewer, the intercept's width depends much on their spread.
_STEP = 1e-6  # Of a finite difference, as a share of the parameter's size.


class Problem(NamedTuple):
    """target ≈ Σ columns @ parameter, over the `blocks` and the `others`."""

    blocks: Sensitivities
    """In the order in which to eliminate them."""
    others: Sensitivities
    target: Floats
    levers: Sensitivities | None = None
    """Where the first block's one entry in each row changes with the `others`, how it does."""


def has_latent_blocks(model: Model) -> bool:
    shared = shared_errors.loadings_of(model.data, model.plan.shared)
    return bool(many_groups(model.relation) or shared or "shared_x" in model.plan.errors)


def of_y(model: Model) -> Problem:
    plan, relation, data = model.plan, model.relation, model.working
    if not has_latent_blocks(model):
        return Problem({}, {}, data.y)
    x, values = data.predictors.T.copy(), {**model.constants, **plan.starts[0]}
    blocks: Sensitivities = {}
    levers = None
    if "of_x" in plan.shared:
        x[0] -= values[shared_errors.WEIGHTS] @ plan.shared["of_x"]
    if of_group := plan.errors.get("shared_x"):
        codes, step = of_group["codes"], np.zeros(x.shape)
        step[of_group["position"]] = of_group["errors"][codes]
        x += step * values[shared_x.WEIGHTS][codes]
        high, low = (relation.tabulate(x + sign * step / 2, data) for sign in (1, -1))
        rises = np.nan_to_num(relation.form(values, high) - relation.form(values, low)) + 0 * data.y
        blocks[shared_x.WEIGHTS] = scipy.sparse.csr_array((rises, (np.arange(len(data)), codes)))
        above, below = (_sensitivities(relation, values, table) for table in (high, low))
        levers = {k: above[k] - below[k] for k in above if np.any(above[k] != below[k])}

    table = relation.tabulate(x, data)
    # A correlated slope is conditioned on its offset, and a nested group on its parent.
    groups = sorted(many_groups(relation), key=lambda term: len(term.labels))[::-1]
    groups = groups or _offsets_beside(relation, of_group)
    blocks |= {term.name: term.sparse_matrix(table) for term in groups}
    residual = data.y + plan.pilot.get("working", 0.0) - relation.form(values, table)
    for name, shifts in shared_errors.loadings_of(data, plan.shared).items():
        residual = residual - values[name] @ shifts
        if name == shared_errors.WEIGHTS and "of_x" in plan.shared:
            shifts = shifts - relation.slopes(values, data, plan.scales)[0] * plan.shared["of_x"]
        blocks[name] = shifts.T
    others = {k: v for k, v in _sensitivities(relation, values, table).items() if k not in blocks}
    linear = sum(columns @ np.ravel(values[name]) for name, columns in (others | blocks).items())
    return Problem(blocks, others, residual + linear, levers)


def _offsets_beside(relation: Relation, of_group: Any) -> list[PooledTerm]:
    """A group's offset and its true x move its rows alike, so they are eliminated together."""
    pooled = [term for term in relation.terms if isinstance(term, PooledTerm)]
    return pooled if of_group and len(pooled) == 1 and len(pooled[0].labels) >= _FEWEST else []


def _sensitivities(relation: Relation, values: Values, table: Values) -> Sensitivities:
    """Those of the relation's parameters that are not latent."""
    found: Sensitivities = {t.name: t.matrix(table).T for t in relation.linear if t.is_in_design}
    found |= {relation.intercept: np.ones((table["x"].shape[1], 1))} if relation.intercept else {}
    for curve in relation.curves:
        heights = relation.form(values, table)
        for name in curve.estimates:
            value = np.asarray(values[name], float)
            steps = _STEP * np.where(value == 0, 1, abs(value)).ravel()
            trials = (
                {**values, name: value + step.reshape(value.shape)} for step in np.diag(steps)
            )
            rises = np.array([relation.form(trial, table) - heights for trial in trials])
            found[name] = np.nan_to_num(rises.T / steps)
    return found


def of_x(model: Model) -> Iterator[tuple[Problem, Floats]]:
    """For the groups' shifts in each predictor: x ≈ the population's mean + its trend + those
    shifts. With each problem comes its rows' variance."""
    population, plan, data = model.observation.true_x, model.plan, model.data
    if not (isinstance(population, Population) and population.groupings):
        return
    start, errors = plan.starts[0], model.measurements(data).x_errors
    members = group_means.memberships(data, plan.true_x["groups"])
    order = sorted(members, key=lambda name: -members[name].shape[1])
    odds = np.exp(np.append(0, start.get("population_log_odds", [])))
    shares = odds / odds.sum()
    for i, j in enumerate(population.uncertain):
        is_own, means = np.arange(len(population.uncertain)) == i, start["population_mean"][:, i]
        others = {"population_mean": np.tile(np.outer(shares, is_own).ravel(), (len(data), 1))}
        if population.exact:
            offsets = data.predictors[:, list(population.exact)] - model.constants[CENTRE]
            others["population_trend"] = np.kron(is_own, offsets)
        width = shares @ (start["population_sd"][:, i] ** 2 + (means - shares @ means) ** 2)
        blocks = {group_means.shift_name(name, i): members[name] for name in order}
        yield Problem(blocks, others, data.predictors[:, j]), width + errors.covariance[j, j]
