"""Place the nodes at which a curved relation is evaluated for rows with x errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesreg.data.columns import Rows
from bayesreg.data.data import Data
from bayesreg.likelihood.projection import uncertain_predictors
from bayesreg.likelihood.quadrature import REACH, RESOLVED, node_errors, node_rows
from bayesreg.likelihood.rows import take
from bayesreg.means.relation import Relation

FEWEST, MOST = 41, 301
MOST_NUMBERS = 100_000_000
"""Rows times nodes times columns: 800 MB."""
_ROWS_TRIED = 300
_MOST_LOST = 1e-3

type Arrays = dict[str, NDArray[Any]]


def tabulate_nodes(
    relation: Relation, data: Data, rows: Arrays, count: int, start: Mapping[str, Any]
) -> Arrays:
    """The rows' entries at the nodes. Those outside a curve's domain get no weight."""
    (predictor,) = uncertain_predictors(rows, len(data.x_names))
    size = count * sum(each.size for each in rows.values())
    if size > MOST_NUMBERS:
        raise ValueError(
            f"x errors on this curved mean need {size:.1e} numbers for {count} nodes a row, and "
            f"the most is {MOST_NUMBERS:.0e}. Use fewer rows or terms."
        )
    x, entries = node_rows(rows, predictor, count)
    table = relation.tabulate(x, data)
    outside = ~np.isfinite(relation.shape(start, table))
    if outside.any():
        lost = (outside * np.exp(entries["node_log_weight"])).sum(axis=0)
        Rows(data.index[: len(lost)]).refuse(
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
    return entries | {f"node_{name}": each for name, each in table.items()}


def count_nodes(relation: Relation, data: Data, rows: Arrays, start: Mapping[str, Any]) -> int:
    """Enough to resolve each row's peak under the starting curve, with a margin, and the
    population's narrowest component."""
    narrowest = np.min(start.get("population_sd", np.inf))
    (predictor,) = uncertain_predictors(rows, len(data.x_names))
    x_err = data.x_err.reshape(len(data), -1)[:, predictor]
    some = take(rows, np.argsort(-x_err)[:: -(-len(data) // _ROWS_TRIED)])
    x, entries = node_rows(some, predictor, MOST)
    t = node_errors(MOST)[:, 0]
    heights = (relation.shape(start, relation.tabulate(x, data)) + entries["node_shift"])[
        abs(t) < 3
    ]
    steepest = np.nan_to_num(abs(np.diff(heights, axis=0))).max(axis=0) / (t[1] - t[0])
    # The scatter may turn out well below its starting value.
    blur = np.sqrt(entries["node_variance"] + (start.get("scatter", 0.0) / 3) ** 2)
    steps = (
        2
        * REACH
        * max(1.5 * RESOLVED * np.max(steepest / blur.clip(1e-300)), 1.5 * x_err.max() / narrowest)
    )
    return int(np.clip(steps, FEWEST, MOST)) | 1
