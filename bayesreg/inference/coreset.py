"""A few weighted rows that give the log-density of all rows, wherever the posterior has mass.

Across the narrow posterior of many rows, each one's log-likelihood is nearly a polynomial of low
degree in the parameters. So the sum over all of them is a weighted sum over a few hundred: these
serve as sufficient statistics, for any likelihood. It is checked at the draws, never assumed.
"""

from dataclasses import replace
from math import comb

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import Density, Whitening
from bayesreg.inference.agreement import agrees, density_gap
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.model.rows import Rows
from bayesreg.model.to_pymc import Inputs

# Probes number half as many again as the terms of a cubic in the parameters, and the rows that are
# kept outnumber them so that their weights need change little. The limits were chosen by trial.
_MOST_PROBES, _MOST_PARAMETERS, _ROWS_PER_PROBE, _LEAST_GAIN = 600, 22, 2.5, 3
_RIDGE = 1e-5


def coreset(
    model: Model, inputs: Inputs, exact: Density, whitening: Whitening, rng: np.random.Generator
) -> Inputs | None:
    """`inputs` with fewer rows, about the mode of `whitening`; None if they would not serve."""
    # One choice of rows in ten fails by chance, and another is much quicker than all rows.
    arguments = model, inputs, exact, whitening, rng
    return _from_random_rows(*arguments) or _from_random_rows(*arguments)


def _from_random_rows(
    model: Model, inputs: Inputs, exact: Density, whitening: Whitening, rng: np.random.Generator
) -> Inputs | None:
    count, size = len(model.data), exact.size
    probes = min(comb(size + 3, 3) * 3 // 2 + 20, _MOST_PROBES)
    kept = int(_ROWS_PER_PROBE * probes)
    is_apt = size <= _MOST_PARAMETERS and not (model.coupling or exact.model.white.any())
    if not is_apt or count < _LEAST_GAIN * kept:
        return None
    index = np.sort(rng.choice(count, kept, replace=False))
    picks = [np.flatnonzero(np.isin(at, index)) for at, _ in inputs.blocks]
    blocks = [rows.take(picked) for (_, rows), picked in zip(inputs.blocks, picks, strict=True)]
    even = np.concatenate([rows.weight for rows in blocks]) * count / kept

    def weighted(weight: Floats) -> Inputs:
        parts = np.split(np.arange(kept), np.cumsum(list(map(len, picks)))[:-1])
        some = [
            (at, replace(rows, weight=weight[at])) for at, rows in zip(parts, blocks, strict=True)
        ]
        y = np.concatenate([rows.y for rows in blocks])
        return replace(inputs, y=y, blocks=some)

    # Probes reach beyond the posterior, and count for less the further out they are.
    reach = rng.uniform(0.7, 1.8, (probes, 1))
    points = whitening.to_points(reach * rng.standard_normal((probes, size)))
    draws = Draws(model, exact.constrain(points[None]))
    gap = density_gap(exact, weighted(even).density(exact), points)
    with np.errstate(all="ignore"):
        table = np.column_stack([_terms(draws, blocks).T * count / kept, gap])
    if not np.isfinite(table).all():
        return None
    table = (table - np.average(table, 0, reach[:, 0] ** -8)) * reach**-4
    terms, gap = table[:, :-1], table[:, -1]
    change = np.linalg.solve(terms @ terms.T + _RIDGE * np.eye(probes), gap) @ terms
    fewer = weighted(even * (1 + change))
    return fewer if agrees(exact, fewer.density(exact), whitening, rng) else None


def _terms(draws: Draws, blocks: list[Rows]) -> Floats:
    """What each row adds to the log-density, with shape (row, draw)."""
    pieces = (
        piece for rows in blocks for _, piece in draws.in_blocks(rows, np.arange(len(rows.y)))
    )
    return np.vstack(
        [draws.model.observation.log_term(draws.values, rows).total for rows in pieces]
    )
