"""Fit a model's approximations, its nodes and its bases, to where its posterior lies."""

from dataclasses import replace

import numpy as np

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.inference.planning import with_finer_bases
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.model.plan import Nodes

# Counts of nodes to try: odd, and each about half as large again as the last.
_LADDER = (3, 5, 7, 11, 15, 21, 31, 45, 65, 95, 141, 201, 301, 441)
# The most that fewer nodes may change any row's log-likelihood, and that they may change the
# differences of its sum between draws. Nodes are chosen to a third of each. Chosen by trial.
_ROW_ERROR, _SUM_ERROR = 0.008, 0.3
_ROUGH = {"across": 3, "scatter": 5}
# Pointwise values of counts are right to 1e-6. This leaves a margin for the rows and draws untried.
_FOR_RESULTS, _RESULT_ERROR, _ROWS_TRIED = (7, 11, 15, 31), 5e-8, 200


def with_rough_nodes(model: Model) -> Model:
    """Enough to find the modes, where ample ones are very many."""
    ample, is_discrete = model.ample_nodes, model.specification.family.is_discrete
    if model.plan.nodes or not (ample.across or (ample.scatter and (ample.x or is_discrete))):
        return model
    rough = {name: min(count, getattr(ample, name)) for name, count in _ROUGH.items()}
    return model.revised(nodes=ample._replace(**rough))


def with_nodes_for_results(draws: Draws) -> Model:
    """Few nodes serve the sampler for counts, but their pointwise values get as many as change
    them. That is tried on a sample of the rows, with the lowest and the highest counts."""
    model, y = draws.model, draws.model.data.y
    if not (model.specification.family.is_discrete and model.plan.nodes):
        return model
    few, tried, order = draws.spanning(), np.zeros(len(y), bool), np.argsort(y)
    tried[np.r_[order[:: -(-len(y) // _ROWS_TRIED)], order[:10], order[-10:]]] = True
    ample = model.plan.nodes._replace(scatter=model.ample_nodes.scatter)
    expected = _pointwise(few, ample, tried)
    trials = (ample._replace(scatter=count) for count in _FOR_RESULTS if count < ample.scatter)
    exact = (t for t in trials if abs(_pointwise(few, t, tried) - expected).max() < _RESULT_ERROR)
    return model.revised(nodes=next(exact, ample))


def with_fewest_nodes(draws: Draws) -> Model:
    """The model with as few nodes as give its likelihood at these draws."""
    reference = {name: values[..., 0] for name, values in draws.values.items()}
    model = draws.model.revised(reference=reference, nodes=None)
    few = replace(draws, model=model).spanning()
    expected, nodes = _pointwise(few, None), model.ample_nodes
    fewest = model.specification.family.fewest_nodes(model.data, lambda: few.precision)
    for name, most in nodes._asdict().items():
        least = fewest if name == "scatter" else 0
        trials = (nodes._replace(**{name: count}) for count in _LADDER if least <= count < most)
        nodes = next((trial for trial in trials if _error(few, trial, expected) < 1 / 3), nodes)
    return model.revised(nodes=nodes)


def revised(draws: Draws) -> Model | None:
    """A finer model, if these draws of its posterior show this one too coarse and one exists."""
    model = draws.model
    if finer := model.relation.finer(draws.fitted()):
        return with_finer_bases(model, finer)
    if model.plan.nodes:
        few = draws.spanning()
        if _error(few, model.plan.nodes, _pointwise(few, None)) > 1:
            return with_fewest_nodes(draws)
    return None


def _pointwise(draws: Draws, nodes: Nodes | None, only: Mask | bool = True) -> Floats:
    """As (row, part, draw): ln p(y | x), and all that a row adds to the log-posterior."""
    draws = replace(draws, model=draws.model.revised(nodes=nodes))
    blocks = draws.of_terms(lambda term: np.stack([term.of_y, term.total], axis=1), only=only)
    with np.errstate(all="ignore"):
        return np.concatenate([block for _, block in blocks])


def _error(draws: Draws, nodes: Nodes, expected: Floats) -> float:
    """As a share of what is allowed. Draws outside a curve's domain do not count."""
    error = (_pointwise(draws, nodes) - expected)[..., np.isfinite(expected).all(axis=(0, 1))]
    if not error.size:
        return np.inf
    return max(abs(error).max() / _ROW_ERROR, np.ptp(error.sum(axis=0), axis=-1).max() / _SUM_ERROR)
