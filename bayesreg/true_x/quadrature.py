"""Place the nodes on which x errors on a curved relation, and log scatter, are integrated."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.laws.quadrature import REACH, RESOLVED, node_rows, rule
from bayesreg.means.relation import Relation
from bayesreg.model.rows import take
from bayesreg.true_x.projection import uncertain_predictors

FEWEST, MOST = 41, 601
AMPLE_FOR_SCATTER = 25
MOST_NUMBERS = 100_000_000
"""RowLabels times nodes times columns: 800 MB."""
_ROWS_TRIED = 300
_MOST_LOST = 1e-3

type Arrays = dict[str, NDArray[Any]]


class Nodes(NamedTuple):
    """How many nodes each integral has; 0 where there is no such integral."""

    x: int
    scatter: int


def tabulate_scatter(size: int, count: int) -> Arrays:
    nodes, log_weights = (np.broadcast_to(each, (count, size)) for each in rule(count))
    return {"scatter_nodes": nodes, "scatter_log_weights": log_weights}


def tabulate_nodes(
    relation: Relation, data: Data, rows: Arrays, count: int, guide: Mapping[str, Any]
) -> Arrays:
    """The rows' entries at the nodes. Those outside a curve's domain get no weight.

    A peak that is too narrow for the nodes, under the relation at `guide`, is widened to what they
    resolve. Otherwise the likelihood would break into spikes as the scatter went to 0.
    """
    (predictor,) = uncertain_predictors(rows, len(data.x_names))
    size = count * sum(each.size for each in rows.values())
    if size > MOST_NUMBERS:
        raise ValueError(
            f"x errors on this curved mean need {size:.1e} numbers for {count} nodes a row, and "
            f"the most is {MOST_NUMBERS:.0e}. Use fewer rows or terms."
        )
    x, entries = node_rows(rows, predictor, count)
    table = relation.tabulate(x, data)
    outside = ~np.isfinite(relation.shape(guide, table | {"x": x}))
    if outside.any():
        lost = (outside * np.exp(entries["node_log_weight"])).sum(axis=0)
        RowLabels(data.index).refuse(
            lost > _MOST_LOST,
            "x_err in {row} reaches to where the mean is not defined. Fit in a variable that stays "
            "in its domain, such as log x.",
        )
        # Each moves to its nearest neighbour inside, so that the steps between nodes stay small.
        position, middle = np.arange(count)[:, None], count // 2
        first = np.where(outside & (position < middle), position + 1, 0).max(axis=0)
        last = np.where(outside & (position > middle), position - 1, count - 1).min(axis=0)
        nearest = position.clip(first, last)
        table = relation.tabulate(np.take_along_axis(x, nearest[None], axis=1), data)
        entries["node_log_weight"] = np.where(nearest == position, entries["node_log_weight"], -1e4)
    heights = relation.shape(guide, table | {"x": x}) + entries.get("node_shift", 0.0)
    entries["node_least_variance"] = (RESOLVED * np.gradient(heights, axis=0)) ** 2
    return entries | {f"node_{name}": each for name, each in table.items()}


def count_nodes(
    relation: Relation, data: Data, rows: Arrays, guide: Mapping[str, Any], *, is_log: bool
) -> int:
    """Enough to resolve each row's peak under the relation at `guide`, with a margin, and the
    population's narrowest component."""
    narrowest = np.min(guide.get("population_sd", np.inf))
    (predictor,) = uncertain_predictors(rows, len(data.x_names))
    x_err = data.x_err.reshape(len(data), -1)[:, predictor]
    some = take(rows, np.argsort(-x_err)[:: -(-len(data) // _ROWS_TRIED)])
    x, entries = node_rows(some, predictor, MOST)
    t = rule(MOST)[0][:, 0]
    heights = relation.shape(guide, relation.tabulate(x, data) | {"x": x})
    # The scatter may turn out well below the guide's.
    scatter = guide.get("scatter", 0.0) / 3 * (np.log(10) * heights[1:] if is_log else 1)
    slopes = np.diff(heights + entries.get("node_shift", 0.0), axis=0) / (t[1] - t[0])
    sharpness = np.nan_to_num(abs(slopes) / np.sqrt(entries["node_variance"] + scatter**2))
    steps = max(RESOLVED * sharpness[abs(t[1:]) < 3].max(), x_err.max() / narrowest)
    return int(np.clip(3 * REACH * steps, FEWEST, MOST)) | 1
