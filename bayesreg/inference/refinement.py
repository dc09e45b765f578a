"""Fit a problem's approximations, its nodes and its bases, to where its posterior lies."""

from dataclasses import replace

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.means.gp import sizing
from bayesreg.model.draws import Draws
from bayesreg.model.model import Problem
from bayesreg.model.rows import take
from bayesreg.true_x.quadrature import Nodes

_LADDER = (3, 5, 7, 11, 15, 21, 31, 45, 65, 95, 141, 201, 301, 441)
# The most that fewer nodes may change any row's log-likelihood, and that they may change the
# differences of its sum between draws. Nodes are chosen to a third of each.
_ROW_ERROR, _SUM_ERROR = 0.008, 0.3
_DRAWS_TRIED = 8
_ROWS_TRIED = 500


def with_fewest_nodes(draws: Draws) -> Problem:
    """The problem with as few nodes as give its likelihood at these draws."""
    guide = {name: each[..., 0] for name, each in draws.values.items()}
    problem = replace(draws.problem, guide=guide, nodes=None)
    few = _telling(replace(draws, problem=problem))
    expected, nodes = _pointwise(few, None), problem.ample_nodes(problem.data)
    for name, most in nodes._asdict().items():
        trials = (nodes._replace(**{name: count}) for count in _LADDER if count < most)
        nodes = next((each for each in trials if _error(few, each, expected) < 1 / 3), nodes)
    return replace(problem, nodes=nodes)


def revised(draws: Draws) -> Problem | None:
    """A finer problem, if these draws of its posterior show this one too coarse and one exists."""
    problem = draws.problem
    if coarse_bases(draws):
        sizes = [
            sizing.affordable(sizing.needed(term.process, problem.data, own, sizing.AMPLE))
            for term, own in zip(problem.relation.bases, _plausible(draws), strict=True)
        ]
        # At the largest size that is allowed, another fit would be no better.
        counts = [
            [np.prod(size.counts) for size in each]
            for each in (sizes, (t.size for t in problem.relation.bases))
        ]
        if any(new > old or old < 0.8 * sizing.MOST for new, old in zip(*counts, strict=True)):
            return Problem.of(problem.specification, problem.data, sizes)
    if problem.nodes:
        few = _telling(draws)
        if _error(few, problem.nodes, _pointwise(few, None)) > 1:
            return with_fewest_nodes(draws)
    return None


def coarse_bases(draws: Draws) -> list[str]:
    """The lengths that their processes' bases cannot represent."""
    problem = draws.problem
    return [
        term.process.parameters[1]
        for term, own in zip(problem.relation.bases, _plausible(draws), strict=True)
        if not sizing.serves(
            term.size, sizing.needed(term.process, problem.data, own, sizing.ENOUGH)
        )
    ]


def _plausible(draws: Draws) -> list[sizing.Plausible]:
    problem, data = draws.problem, draws.problem.data
    if not problem.relation.bases:
        return []
    index = np.arange(len(data))[:: -(-len(data) // _ROWS_TRIED)]
    rows = {name: each[..., None] for name, each in take(problem.rows(data), index).items()}
    variance = problem.likelihood.offset_variance(_telling(draws).values, rows).mean(axis=-1)
    precision = np.mean(1 / variance) * len(data)
    return [sizing.fitted(term, draws.values, precision) for term in problem.relation.bases]


def _telling(draws: Draws) -> Draws:
    """A few of the draws, with one of the least scatters, at which peaks are narrowest."""
    order = np.argsort(draws.values.get("scatter", np.zeros(draws.size)), kind="stable")
    picks = order[np.linspace(0.005 * draws.size, 0.995 * draws.size, _DRAWS_TRIED).astype(int)]
    return draws.at(picks)


def _pointwise(draws: Draws, nodes: Nodes | None) -> Floats:
    blocks = replace(draws, problem=replace(draws.problem, nodes=nodes)).log_likelihood()
    with np.errstate(all="ignore"):
        return np.concatenate([block for _, block in blocks])


def _error(draws: Draws, nodes: Nodes, expected: Floats) -> float:
    """As a share of what is allowed. Draws outside a curve's domain do not count."""
    error = (_pointwise(draws, nodes) - expected)[:, np.isfinite(expected).all(axis=0)]
    if not error.size:
        return np.inf
    return max(abs(error).max() / _ROW_ERROR, np.ptp(error.sum(axis=0)) / _SUM_ERROR)
