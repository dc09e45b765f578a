"""A `Plan` as JSON with one vector of numbers, and back."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.scales import Scales
from bayesreg.model.floors import Floors
from bayesreg.model.plan import Nodes, Plan

_ARRAY = "numbers from"


def encode_plan(plan: Plan) -> tuple[dict[str, Any], Floats]:
    """In the JSON, an array is its place in the vector, its shape and its type."""
    pieces: list[Floats] = []

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            value = {field.name: getattr(value, field.name) for field in fields(value)}
        if isinstance(value, Mapping):
            return {name: plain(entry) for name, entry in value.items()}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        if isinstance(value, np.ndarray):
            start = sum(map(len, pieces))
            pieces.append(value.ravel())
            return {_ARRAY: start, "shape": value.shape, "type": value.dtype.name}
        return value.item() if isinstance(value, np.generic) else value

    return plain(plan), np.concatenate(pieces, dtype=float)


def decode_plan(encoded: Mapping[str, Any], numbers: Floats) -> Plan:
    def built(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(built, value))
        if not isinstance(value, dict):
            return value
        if _ARRAY not in value:
            return {name: built(entry) for name, entry in value.items()}
        piece = numbers[value[_ARRAY] :][: int(np.prod(value["shape"]))]
        return piece.reshape(value["shape"]).astype(value["type"])

    plan = built(encoded)
    plan |= {"scales": Scales(**plan["scales"]), "floors": Floors(**plan["floors"])}
    return Plan(**plan | {"nodes": plan["nodes"] and Nodes(*plan["nodes"])})
