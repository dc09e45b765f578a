"""Integrate over true x numerically, for a relation that bends.

A few Gauss-Hermite nodes serve where y's own blur hides how the relation moves within x's error.
Elsewhere the nodes are evenly spaced. For a smooth integrand that rule converges exponentially once
the spacing is below the width of its peaks, wherever they lie and however many there are, and it
serves a limit's step as well as a detection's peak.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats
from bayesreg.backend.trees import map_arrays
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.laws.quadrature import REACH, RESOLVED, rule
from bayesreg.means.relation import Relation
from bayesreg.noise.responses import Response
from bayesreg.true_x.errors import XErrors

FEWEST, MOST = 41, 601  # Nodes. Chosen by trial.
MOST_NUMBERS = 100_000_000
"""Rows times nodes times columns: 800 MB."""
_ROWS_TRIED = 300
# The share of a row's error in x that may lie outside a curve's domain. Chosen by trial.
_MOST_LOST = 1e-3


@dataclass(frozen=True)
class XNodes:
    """The rows at nodes in true x. Arrays have an axis of nodes before the row's."""

    true_x: Array
    log_weight: Array
    response: Response
    """y's error, given x's."""
    table: Values
    least_variance: Array = 0.0

    @classmethod
    def of(
        cls,
        relation: Relation,
        data: Data,
        x: Floats,
        errors: XErrors,
        response: Response,
        count: int,
    ) -> Self:
        (j,), (t, log_weight) = errors.uncertain, rule(count)
        x_err, x = np.sqrt(errors.variance), np.repeat(x[:, None], count, axis=1)
        x[j] -= t * x_err
        if j in errors.with_y:
            shared = errors.with_y[j] / np.where(x_err > 0, x_err, 1)
            variance = np.maximum(response.variance - shared**2, 1e-12 * response.variance)
            response = replace(response, mean=t * shared, variance=variance)
        log_weight = np.broadcast_to(log_weight, x.shape[1:])
        return cls(x[j], log_weight, response, relation.tabulate(x, data))


def place_nodes(
    relation: Relation,
    data: Data,
    errors: XErrors,
    response: Response,
    count: int,
    reference: Values,
) -> XNodes:
    """Those outside a curve's domain get no weight.

    A peak that is too narrow for the nodes, at the `reference` parameters, is widened to what they
    resolve. Otherwise the likelihood would break into spikes as the scatter went to 0.
    """
    one_row = relation.tabulate(data.predictors[:1].T, data.take([0]))
    if (size := count * len(data) * (3 + sum(map(np.size, one_row.values())))) > MOST_NUMBERS:
        raise ValueError(
            f"x errors on this curved mean need {size:.1e} numbers for {count} nodes a row, and "
            f"the most is {MOST_NUMBERS:.0e}. Use fewer rows or terms."
        )
    nodes = XNodes.of(relation, data, data.predictors.T, errors, response, count)
    if (outside := ~np.isfinite(relation.form(reference, nodes.table))).any():
        RowLabels(data.index).refuse(
            (outside * np.exp(nodes.log_weight)).sum(axis=0) > _MOST_LOST,
            "x_err in {row} reaches to where the mean is not defined. Fit in a variable that stays "
            "in its domain, such as log x.",
        )
        # Each moves to its nearest neighbour inside, so that the steps between nodes stay small.
        position, middle = np.arange(count)[:, None], count // 2
        first = np.where(outside & (position < middle), position + 1, 0).max(axis=0)
        last = np.where(outside & (position > middle), position - 1, count - 1).min(axis=0)
        nearest = position.clip(first, last)
        table = relation.tabulate(np.take_along_axis(nodes.table["x"], nearest[None], axis=1), data)
        log_weight = np.where(nearest == position, nodes.log_weight, -1e4)
        nodes = replace(nodes, table=table, log_weight=log_weight)
    heights = relation.form(reference, nodes.table) + nodes.response.mean
    return replace(nodes, least_variance=(RESOLVED * np.gradient(heights, axis=0)) ** 2)


def count_nodes(
    relation: Relation,
    data: Data,
    errors: XErrors,
    response: Response,
    reference: Values,
    scatter_at: Callable[[Floats], Floats],
) -> int:
    """Enough to resolve each row's peak at the `reference` parameters, with a margin, and the
    population's narrowest component. `scatter_at` gives the scatter in y at a height."""
    x_err = np.sqrt(errors.variance)
    tried = np.argsort(-x_err)[:: -(-len(data) // _ROWS_TRIED)]
    some = map_arrays(lambda _, column: column[..., tried], (data.predictors.T, errors, response))
    nodes, t = XNodes.of(relation, data.take(tried), *some, MOST), rule(MOST)[0][:, 0]
    heights = relation.form(reference, nodes.table)
    slopes = np.diff(heights + nodes.response.mean, axis=0) / (t[1] - t[0])
    # The scatter may turn out well below its reference value.
    blur = np.sqrt(nodes.response.variance + (scatter_at(heights[1:]) / 3) ** 2)
    sharpest = np.nan_to_num(abs(slopes) / blur)[abs(t[1:]) < 3].max()
    steps = max(RESOLVED * sharpest, x_err.max() / np.min(reference.get("population_sd", np.inf)))
    return int(np.clip(3 * REACH * steps, FEWEST, MOST)) | 1
