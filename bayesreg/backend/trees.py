"""Arrays nested in dataclasses, dicts, lists and tuples, treated as one (as JAX treats pytrees)."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from pytensor.graph import Variable


def map_arrays[Tree](function: Callable[[str, Any], Any], tree: Tree, path: str = "") -> Tree:
    """A copy with function(path, array) in place of each array. A path is such as ".rows.0.y"."""
    node: Any = tree
    if isinstance(node, np.ndarray | Variable):
        return function(path, node)
    if is_dataclass(node):
        children = {field.name: getattr(node, field.name) for field in fields(node)}
        node = type(node)(**map_arrays(function, children, path))  # type: ignore[misc]
    elif isinstance(node, dict):
        node = {key: map_arrays(function, child, f"{path}.{key}") for key, child in node.items()}
    elif type(node) in (list, tuple):
        node = type(node)(map_arrays(function, dict(enumerate(node)), path).values())
    return node


def arrays_of(tree: Any) -> dict[str, Any]:
    """By path."""
    found: dict[str, Any] = {}
    map_arrays(found.setdefault, tree)
    return found


def with_arrays[Tree](tree: Tree, arrays: Mapping[str, Any]) -> Tree:
    return map_arrays(lambda path, _: arrays[path], tree)


def structure(tree: Any) -> str:
    """Equal for trees that differ only in their arrays' values and lengths."""
    return repr(map_arrays(lambda _, array: array.ndim, tree))
