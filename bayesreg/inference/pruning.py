"""For the sampler, keep only those nodes in true x at which a row could lie.

Nodes span a row's whole error in x, as finely as the steepest row needs. Once the posterior is
located, y rules most of them out. Like a coreset, this is checked at the draws, never assumed.
"""

from dataclasses import replace

import numpy as np

from bayesreg.backend.algebra import total
from bayesreg.backend.arrays import Floats, Positions
from bayesreg.backend.density import Density, Whitening
from bayesreg.backend.trees import arrays_of, map_arrays
from bayesreg.inference.agreement import agrees
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.model.rows import Rows
from bayesreg.model.to_pymc import Inputs

# Chosen by trial: the fewest nodes that repay the search; its probes, and their reach in standard
# deviations of the posterior; and the probability that all rows together may lose.
_FEWEST, _PROBES, _REACH, _MOST_LOST = 21, 16, 2.0, 0.005
# With fewer, the posterior has tails that the probes miss, and the check at the draws often fails.
_ROWS_PER_PARAMETER = 20


def pruned(
    model: Model, inputs: Inputs, exact: Density, whitening: Whitening, rng: np.random.Generator
) -> Density | None:
    """`exact` from fewer nodes, about the mode of `whitening`; None if it would not serve."""
    is_narrow = len(model.data) >= _ROWS_PER_PARAMETER * exact.size
    if not (is_narrow and any(_is_apt(rows) for _, rows in inputs.blocks)):
        return None
    points = whitening.to_points(_REACH * rng.standard_normal((1, _PROBES, exact.size)))
    draws = Draws(model, exact.constrain(points))
    blocks = [
        (at, _likeliest(draws, rows) if _is_apt(rows) else rows) for at, rows in inputs.blocks
    ]
    density = exact.model.given(arrays_of(replace(inputs, blocks=blocks)))
    return density if agrees(exact, density, whitening, rng) else None


def _is_apt(rows: Rows) -> bool:
    """Shared errors move a row among its nodes. A limit in x leaves most of them open."""
    is_free = rows.effects or rows.x_errors.side or rows.x_errors.unknown
    return bool(rows.x_nodes and len(rows.x_nodes.log_weight) >= _FEWEST and not is_free)


def _likeliest(draws: Draws, rows: Rows) -> Rows:
    """The rows, each with its own likeliest nodes, and all with as many."""
    blocks = draws.in_blocks(rows, np.arange(len(rows.y)))
    shares = np.hstack([_shares(draws, block) for _, block in blocks])
    lost = np.sort(shares, axis=0).sum(axis=1).cumsum()
    dropped = min(int(np.searchsorted(lost, _MOST_LOST)), len(shares) - 1)
    return _at_nodes(rows, np.argsort(shares, axis=0)[dropped:], len(shares))


def _shares(draws: Draws, rows: Rows) -> Floats:
    """The probability that a row lies on the relation at each node, as (node, row)."""
    with np.errstate(all="ignore"):
        law = draws.model.observation.law(draws.values, rows)
        relation = law.branches[0]
        by_node = relation._replace(axes=relation.axes - 1).term(rows.recorded)
        shares = by_node.share_of(total(law.terms(rows.recorded)))
    return np.nan_to_num(shares).mean(axis=-1)


def _at_nodes(rows: Rows, kept: Positions, count: int) -> Rows:
    plain = arrays_of(rows)

    def take(path: str, array: Floats) -> Floats:
        # An array that varies over the nodes has one axis more than the rows' own of that name.
        if array.ndim <= np.ndim(plain.get(path, 0)) or array.shape[-2:-1] != (count,):
            return array
        return array[..., kept, np.arange(kept.shape[1])]

    return replace(rows, x_nodes=map_arrays(take, rows.x_nodes))
