"""A sample that holds only the objects whose measured x passed a cut."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesreg.backend.algebra import Array, Values, add_up, exp, rsqrt
from bayesreg.data.data import Data
from bayesreg.laws import orthant
from bayesreg.noise.effects import Effect
from bayesreg.priors.defaults import Default
from bayesreg.priors.prior import Decisions, Prior

# An open end is put this many times the size of x away, where every gradient is still finite.
_FAR = 1e3
_ENDS = {-1: "lowest", 1: "highest"}


@dataclass(frozen=True)
class XCut:
    """Measured x lay below (side = 1) or above each of one or two ends."""

    position: int
    """The predictor's."""
    ends: dict[int, Array]
    """By side, the end less the row's own x."""
    blurs: dict[int, Array]
    """By side, where the cut is gradual: the variance of its place from row to row."""

    def log_passing(self) -> Array:
        """ln of the chance that a row passed the gradual ends, given its measured x."""
        edges = (side * self.ends[side] * rsqrt(blur) for side, blur in self.blurs.items())
        return add_up([orthant.one(edge).log() for edge in edges])


@dataclass(frozen=True)
class GradualEnd(Effect):
    """The place and the width of a gradual cut are inferred, about those that were found."""

    side: int

    def apply(self, values: Values, rows: Any) -> Any:
        if rows.population_nodes:  # Those were placed for the cut as it was found.
            return rows
        cut, side, name = rows.x_cut, self.side, _ENDS[self.side]
        end = cut.ends[side] + values[f"cut_{name}_shift"] * cut.blurs[side] ** 0.5
        blur = cut.blurs[side] * exp(values[f"cut_{name}_stretch"])
        cut = replace(cut, ends={**cut.ends, side: end}, blurs={**cut.blurs, side: blur})
        return replace(rows, x_cut=cut)


def gradual_ends(found: Decisions) -> list[GradualEnd]:
    return [GradualEnd(side) for side, name in _ENDS.items() if f"{name}_width" in found]


def cut_priors(found: Decisions) -> list[Prior]:
    """A shift is in widths, and a stretch is the logarithm of a factor on the width's square."""
    names = [
        f"cut_{_ENDS[end.side]}_{k}" for end in gradual_ends(found) for k in ("shift", "stretch")
    ]
    return [Default(name, "Normal", {"mu": 0.0, "sigma": 1.0}, is_quoted=False) for name in names]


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
    j, ends, blurs = positions[0], {}, {}
    x = data.predictors[:, j]
    far = _FAR * (abs(x).max() + data.x_err.max())
    for side, given in ((-1, data.x_selected_above), (1, data.x_selected_below)):
        name = _ENDS[side]
        end = found.get(name, side * np.inf) if given is None else given.reshape(len(x), -1)[:, j]
        if side < 0 and "multiple" in found:
            end = found["multiple"] * data.x_err.reshape(len(x), -1)[:, j]
        if width := found.get(f"{name}_width"):
            blurs[side] = np.full(len(x), width**2)
        if np.isfinite(end).any():
            ends[side] = np.clip(end, -far, far) - x
    return XCut(j, ends, blurs)


def describe_cuts(found: Decisions) -> list[str]:
    ends = [f"above {found['multiple']:.3g} errors"] if "multiple" in found else []
    for end, word in (("lowest", "above"), ("highest", "below")):
        if end in found:
            width = found.get(f"{end}_width")
            ends.append(f"{word} {found[end]:.4g}" + (f" ± {width:.2g}" if width else ""))
    text = f"x has an edge sharper than its errors, so was taken as selected {' and '.join(ends)}"
    return [text] * bool(found)
