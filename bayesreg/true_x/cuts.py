"""A sample that holds only the objects whose measured x passed a cut."""

from dataclasses import dataclass

import numpy as np

from bayesreg.backend.algebra import Array
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions

# An open end is put this many times the size of x away, where every gradient is still finite.
_FAR = 1e3


@dataclass(frozen=True)
class XCut:
    """Measured x lay below (side = 1) or above each of one or two ends."""

    position: int
    """The predictor's."""
    ends: dict[int, Array]
    """By side, the end less the row's own x."""


def cut_predictors(data: Data) -> list[int]:
    """Those with errors and a given cut. A cut in an exact predictor changes no p(y | x)."""
    ends = [end for end in (data.x_selected_above, data.x_selected_below) if end is not None]
    is_cut = [np.isfinite(end).reshape(len(data), -1).any(axis=0) for end in ends]
    return np.flatnonzero(np.any(is_cut, axis=0) & data.uncertain).tolist()


def cut_of(data: Data, found: Decisions) -> XCut | None:
    """From the cuts that are given, and those `found` in the one uncertain predictor."""
    if not (
        positions := np.flatnonzero(data.uncertain).tolist() if found else cut_predictors(data)
    ):
        return None
    j, ends = positions[0], {}
    x = data.predictors[:, j]
    far = _FAR * (abs(x).max() + data.x_err.max())
    for side, name, given in (
        (-1, "lowest", data.x_selected_above),
        (1, "highest", data.x_selected_below),
    ):
        end = found.get(name, side * np.inf) if given is None else given.reshape(len(x), -1)[:, j]
        if np.isfinite(end).any():
            ends[side] = np.clip(end, -far, far) - x
    return XCut(j, ends)


def describe_cuts(found: Decisions) -> list[str]:
    words = {"lowest": "above", "highest": "below"}
    ends = " and ".join(f"{words[end]} {value:.4g}" for end, value in found.items())
    return [f"x has an edge sharper than its errors, so was taken as selected {ends}"] * bool(found)
