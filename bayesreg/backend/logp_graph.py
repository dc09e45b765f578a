"""Take a PyMC model's log-density apart: what depends on the data alone, and the rest."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile import SharedVariable
from pytensor.graph import FunctionGraph, Variable
from pytensor.graph.rewriting.basic import MergeOptimizer
from pytensor.graph.traversal import ancestors, toposort
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.math import Sum
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
)


class SplitLogp(NamedTuple):
    """logp is a function of the value variables and of `slots`, which `prepared` fills."""

    logp: Variable
    slots: list[Variable]
    prepared: list[Variable]


def rebuild(
    outputs: Sequence[Variable],
    replace: dict[Variable, Variable],
    change: Callable[[Variable], Variable] = lambda variable: variable,
) -> list[Variable]:
    """A copy of a graph with `replace` applied, and every new variable passed through `change`."""
    new = dict(replace)
    for node in toposort(outputs, blockers=list(replace)):
        copy = node.clone_with_new_inputs(
            [new.get(source, source) for source in node.inputs], strict=False
        )
        for old, output in zip(node.outputs, copy.outputs, strict=True):
            new.setdefault(old, change(output))
    return [new.get(output, output) for output in outputs]


def data_placeholders(model: pm.Model) -> dict[Variable, Variable]:
    """A plain input to stand for each `pm.Data`."""
    return {shared: shared.type(name=shared.name) for shared in model.data_vars}


def split_logp(model: pm.Model, data: dict[Variable, Variable]) -> SplitLogp:
    """The log-density, with all work on the data alone moved out of it, to be done once a fit."""
    terms = rebuild(model.logp(sum=False), data, _unchecked)
    inputs = [*model.value_vars, *data.values()]
    graph = FunctionGraph(inputs, terms, clone=False)
    MergeOptimizer().rewrite(graph)
    logp = _total(graph.outputs)
    assert not any(isinstance(variable, SharedVariable) for variable in ancestors([logp]))

    varying, known = set(model.value_vars), set(data.values())
    prepared: dict[Variable, Variable] = {}
    for node in toposort([logp]):
        if varying.intersection(node.inputs):
            varying.update(node.outputs)
            for source in node.inputs:
                if source in known and source not in prepared:
                    prepared[source] = source.type()
        elif known.intersection(node.inputs):
            known.update(node.outputs)
    return SplitLogp(rebuild([logp], prepared)[0], list(prepared.values()), list(prepared))


def _unchecked(variable: Variable) -> Variable:
    """The priors' parameters are constants, and were checked when they were given."""
    is_check = isinstance(variable.owner.op, CheckParameterValue)
    return variable.owner.inputs[0] if is_check else variable


def _total(terms: Sequence[Variable]) -> Variable:
    """The sum of all elements of `terms`, without forming arrays that would only be summed.

    Values scattered into an array are summed where they are made, and an array that one term
    adds and another subtracts is not computed at all.
    """
    counts: Counter[Variable] = Counter()
    for term in terms:
        for piece, sign in _pieces(term, 1):
            counts[piece] += sign
    return pt.add(*(count * piece.sum() for piece, count in counts.items() if count))


def _pieces(term: Variable, sign: int) -> Iterator[tuple[Variable, int]]:
    """Arrays whose elements, with these signs, add up to the sum of `term`'s."""
    node = term.owner
    op = node.op if node else None
    signs, places = [], []
    if isinstance(op, Sum):
        signs, places = [1], node.inputs
    elif isinstance(op, IncSubtensor) and not op.set_instead_of_inc:
        signs, places = [1, 1], [term, Subtensor(op.idx_list)(term, *node.inputs[2:])]
    elif isinstance(op, AdvancedIncSubtensor) and not op.set_instead_of_inc:
        signs, places = [1, 1], [term, AdvancedSubtensor(op.idx_list)(term, *node.inputs[2:])]
    elif isinstance(op, Elemwise) and isinstance(op.scalar_op, ps.Add | ps.Sub):
        signs = [1, -1] if isinstance(op.scalar_op, ps.Sub) else [1] * len(node.inputs)
        places = [term] * len(signs)
    parts = node.inputs[: len(signs)] if signs else []
    # A part that is broadcast into its place counts more than once.
    if not parts or any(
        a.broadcastable != b.broadcastable for a, b in zip(parts, places, strict=True)
    ):
        yield term, sign
        return
    for part, part_sign in zip(parts, signs, strict=True):
        yield from _pieces(part, sign * part_sign)
