"""Where scheduled expressions keep the values that outlive one pass of their loop."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayesreg.backend.compiler.expressions import REDUCTIONS, Expression, Length
from bayesreg.backend.compiler.loops import Loop, finished_at, path

_SHORTEST_VECTOR = 8


def width_along(length: Length, lanes: int) -> int:
    """A loop that is known to be short takes one element at a time."""
    size = length.root.size.value
    return 1 if size is not None and size < _SHORTEST_VECTOR else lanes


@dataclass(frozen=True)
class Storage:
    """An array in the workspace, that lives as long as one pass of the `depth` outermost loops."""

    depth: int
    positions: tuple[int, ...]
    lanes: int
    """How many numbers each element holds."""


def storage_of(body: Loop, outputs: Sequence[Expression], most: int) -> dict[Expression, Storage]:
    """For each expression that is used outside the pass that works it out, the least that holds
    it."""
    places = dict(body.walk())
    depths = dict.fromkeys(outputs, 0)
    for node, around in places.items():
        takes_arrays = node.operation in ("routine", "shift")
        if node.operation in ("routine", "collapse"):
            depths[node] = 0
        for argument in node.arguments:
            own = places.get(argument, ())
            shared = next(
                (i for i, loop in enumerate(own) if around[i : i + 1] != (loop,)), len(own)
            )
            if takes_arrays or shared < len(own):
                depths[argument] = min(shared, depths.get(argument, shared))
    found = {}
    for node in places:
        lanes = width_along(path(node.axes)[0][1], most) if node.axes else 1
        if node.operation in REDUCTIONS:
            depth = finished_at(node)
            found[node] = Storage(depth, tuple(node.detail)[depth:], lanes)
        elif node in depths and node.operation != "shift":
            found[node] = Storage(
                depths[node], tuple(node.axes)[depths[node] :], lanes if depths[node] else 1
            )
    return found
