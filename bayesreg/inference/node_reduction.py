"""For the sampler, sum each row over a few of its nodes in true x, with new weights.

Nodes span a row's whole error in x, as finely as the steepest row needs. But across the posterior,
what they add to a row's likelihood varies in only a few ways: the leading singular vectors of its
table of (probe, node). By Carathéodory's theorem, k nodes with positive weights give the same sum
along k of those, and non-negative least squares finds them. This is empirical quadrature (Patera &
Yano 2017, C. R. Math. 355, 1161). Like a coreset, it is checked at the draws, never assumed.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from bayesreg.backend.algebra import Probability, total
from bayesreg.backend.arrays import Floats, Positions
from bayesreg.backend.compiler.emitting import WIDTH
from bayesreg.backend.density import Density
from bayesreg.backend.threads import in_parallel, one_thread
from bayesreg.backend.trees import arrays_of, map_arrays
from bayesreg.inference.agreement import Probes, agrees_well
from bayesreg.laws.law import Event
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.model.rows import Rows
from bayesreg.model.to_pymc import Inputs
from bayesreg.true_x.quadrature import XNodes

# Chosen by trial: the counts of nodes to try; the least and the likely most factor by which they
# are fewer; the probes, typical and far; and the fewest rows that give a narrow enough posterior.
_LADDER, _GAINS, _PROBES, _ROWS_PER_PARAMETER = (7, 11, 17, 25, 36, 54), (1.8, 15), (24, 40), 5
# On the steepest rows the peak moves among the nodes. Where those are many, this share of the rows
# keeps them, which repays the code for one more kind of row. So do all rows that lack one of
# several x, and so may lie anywhere along a curve. Chosen by trial.
_MANY, _HARD, _MANY_IF_UNMEASURED = 100, 0.03, 1000
_NEGLIGIBLE, _NO_WEIGHT = 1e-5, 1e-100


class _Reducible(NamedTuple):
    positions: Positions
    rows: Rows
    moments: dict[str, Floats]
    """By the name of each set of nodes that is to be reduced: what each node adds to a row's sum
    along its main directions, as (row, direction, node)."""

    def take(self, index: Positions) -> _Reducible:
        moments = {name: table[index] for name, table in self.moments.items()}
        return _Reducible(self.positions[index], self.rows.take(index), moments)

    def with_nodes(self, count: int) -> tuple[Positions, Rows]:
        rows = self.rows
        for name, table in self.moments.items():
            if count <= table.shape[1]:
                rows = replace(rows, **{name: _reweighted(rows, name, *_rule(table[:, :count]))})  # type: ignore[arg-type]
        return self.positions, rows


@one_thread()
def fewer_nodes(
    model: Model, inputs: Inputs, compiled: Callable[[Inputs], Density], probes: Probes
) -> Inputs | None:
    """`inputs` with fewer nodes, or None if those would not serve."""
    counts = [count for _, rows in inputs.blocks for _, count in _reducible(rows)]
    if not counts or len(model.data) < _ROWS_PER_PARAMETER * (whole := compiled(inputs)).size:
        return None
    draws = Draws(model, whole.constrain(probes(*_PROBES)[None]))
    blocks = [
        part
        for at, rows in inputs.blocks
        for part in _without_hardest(_Reducible(at, rows, dict(_moments(draws, rows))))
    ]
    least, most = min(max(counts) / _GAINS[1], _LADDER[-3]), max(counts) / _GAINS[0]
    for count in (count for count in _LADDER if least <= count <= most):
        fewer = replace(inputs, blocks=[block.with_nodes(count) for block in blocks])
        if agrees_well(whole, compiled(fewer), probes):
            return fewer
    return None


def _reducible(rows: Rows) -> Iterator[tuple[str, int]]:
    """Such sets of nodes, with their sizes. Shared errors would move a row among its own."""
    for name in () if rows.effects or not len(rows.y) else ("x_nodes", "population_nodes"):
        if (nodes := getattr(rows, name)) and len(nodes.log_weight) >= _GAINS[0] * _LADDER[0]:
            yield name, len(nodes.log_weight)


def _moments(draws: Draws, rows: Rows) -> Iterator[tuple[str, Floats]]:
    def of_block(name: str, most: int, block: tuple[Positions, Rows]) -> Floats:
        with np.errstate(all="ignore"):
            table = np.nan_to_num(_shares(draws, block[1], name), posinf=0.0).transpose(1, 2, 0)
        directions = np.linalg.eigh(table @ table.mT)[1][..., : -most - 1 : -1]
        return (directions.mT @ table).astype(np.float32)

    for name, count in _reducible(rows):
        function = partial(of_block, name, min(_LADDER[-1], int(count / _GAINS[0])))
        blocks = draws.in_blocks(rows, np.arange(len(rows.y)))
        yield name, np.concatenate(list(in_parallel(function, blocks)))


def _shares(draws: Draws, rows: Rows, name: str) -> Floats:
    """Each node's share of what it is summed into, as (node, row, probe)."""
    observation, values = draws.model.observation, draws.values
    event: Event
    if name == "x_nodes":
        law, event = observation.law(values, rows), rows.recorded
        summed = law.branches if observation.sums_every_branch(rows) else law.branches[:1]
    else:
        law = observation.summed(values, rows, getattr(rows, name))
        summed = law.branches
        event = rows.selected if rows.selection.is_over_population else lambda _: Probability()
    by_node = total([branch._replace(axes=branch.axes - 1).term(event) for branch in summed])
    return by_node.share_of(total(law.terms(event)))


def _without_hardest(block: _Reducible) -> list[_Reducible]:
    """With the rows that vary in the most ways set apart, each with all its nodes that matter."""
    table = block.moments.get("x_nodes")
    if table is None or table.shape[2] < _MANY:
        return [block]
    order = np.argsort(np.linalg.norm(table[:, _LADDER[1] :], axis=(1, 2)))
    count = WIDTH * ceil(_HARD * len(table) / WIDTH)  # So many rows are taken at a time anyway.
    errors = block.rows.x_errors
    if (errors.side or errors.unknown) and table.shape[2] > _MANY_IF_UNMEASURED:
        count = len(table)
    easy, (positions, rows, moments) = block.take(order[:-count]), block.take(order[-count:])
    sizes = _sizes(moments["x_nodes"]).T
    kept = np.argsort(-sizes, axis=0)[: np.sum(sizes >= _NEGLIGIBLE, axis=0).max()]
    rows = replace(rows, x_nodes=_reweighted(rows, "x_nodes", kept, np.ones(kept.shape)))
    return [easy] * bool(len(easy.positions)) + [_Reducible(positions, rows, {})]


def _sizes(moments: Floats) -> Floats:
    """How much each node matters, as a share of the most that one in its row does."""
    sizes = np.linalg.norm(moments, axis=1).clip(np.finfo(moments.dtype).tiny)
    return sizes / sizes.max(axis=1, keepdims=True)


def _rule(moments: Floats) -> tuple[Positions, Floats]:
    """As many nodes as there are directions, and the factors on their weights, as (node, row)."""
    factors = np.zeros((moments.shape[2], len(moments)))
    for row, (table, matters) in enumerate(
        zip(moments, _sizes(moments) >= _NEGLIGIBLE, strict=True)
    ):
        factors[matters, row] = nnls(table[:, matters], table.sum(1, float), maxiter=10_000)[0]
    kept = np.argsort(-factors, axis=0)[: moments.shape[1]]
    return kept, np.take_along_axis(factors, kept, axis=0).clip(_NO_WEIGHT)


def _reweighted(rows: Rows, name: str, kept: Positions, factors: Floats) -> XNodes:
    nodes, plain = getattr(rows, name), arrays_of(rows)

    def take(path: str, array: Floats) -> Floats:
        # An array that varies over the nodes has one axis more than the rows' own of that name.
        varies = array.shape[-2:-1] == (len(nodes.log_weight),)
        if not varies or array.ndim <= np.ndim(plain.get(path, 0)):
            return array
        return array[..., kept, np.arange(kept.shape[1])]

    few = map_arrays(take, nodes)
    return replace(few, log_weight=few.log_weight + np.log(factors))
