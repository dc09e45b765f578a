"""Which predictors' true values are summed over nodes. The errors in the rest pass to y exactly."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from bayesreg.data.data import Data
from bayesreg.means.relation import Relation
from bayesreg.noise.scatter import ScatterLaw
from bayesreg.true_x.cuts import XCut
from bayesreg.true_x.quadrature import MOST_INTEGRATED


class Integrated(NamedTuple):
    along: list[int]
    unmeasured: list[int]
    """Those of them that are a limit, or are missing, in some row."""
    bends: bool
    """Whether rows with plain Gaussian errors need the nodes too."""
    is_anywhere: bool
    """Whether the chance of selection needs nodes across the population."""


def integrated(
    relation: Relation,
    scatter: ScatterLaw,
    data: Data,
    described: Collection[int] = (),
    *,
    trends: Collection[int] = (),
    cut: XCut | None = None,
    is_selected: bool = False,
    needs_gaussian: bool = False,
) -> Integrated:
    """`described` are the population's predictors, and `trends` those along which the scatter
    varies. `is_selected` says that the chance of selection in y is taken over the population, and
    `needs_gaussian` that the response can follow only a Gaussian law of true y."""
    uncertain = np.flatnonzero(data.uncertain).tolist()
    if not uncertain:
        return Integrated([], [], False, False)
    skew, side = (
        np.zeros(len(data.x_names), bool) if c is None else c.reshape(len(data), -1).any(axis=0)
        for c in (data.skew("x"), data.x_side)
    )
    unmeasured = np.flatnonzero(data.x_unmeasured.any(axis=0)).tolist()
    partly = [j for j in uncertain if skew[j] or side[j]]
    # Those that need nodes anyway come last, so that they take the bends that they share.
    bent = (
        uncertain
        if not scatter.is_additive
        else relation.bent_among(sorted(uncertain, key=partly.__contains__))
    )
    bent = [*bent, *(j for j in trends if is_selected and j in uncertain)]
    is_anywhere = bool(
        (is_selected and (bent or (cut and needs_gaussian))) or (cut and skew[cut.position])
    )
    along = (
        {*bent, *partly}
        if bent or cut or needs_gaussian or len({*uncertain, *described}) > 1
        else set()
    )
    if cut and (is_anywhere or cut.position in unmeasured):
        along.add(cut.position)
    if len(along) > MOST_INTEGRATED:
        raise ValueError(
            f"The true values of {[data.x_names[j] for j in sorted(along)]} would each need an "
            f"integral, and the most is {MOST_INTEGRATED}. One is needed for errors in a predictor "
            "in which the mean bends, for two-sided errors and for limits."
        )
    return Integrated(sorted(along), sorted(along & set(unmeasured)), bool(bent), is_anywhere)
