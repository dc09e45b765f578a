"""Predictive draws of y as it would have been recorded: selected, and censored."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.data.data import Data
from bayesreg.laws.conditional import random_noise
from bayesreg.model.draws import Draws
from bayesreg.model.predictive import log_tail, predictive_law
from bayesreg.model.rows import Rows

_REDRAWS = 20
# A quantile is sought at y + width × sinh(t), which spans 2e8 widths and ends within 1e-6 of one.
_REACH, _HALVINGS = 20.0, 25
_NEIGHBOURS, _LEAST_CHANCE = 10, 0.05  # Chosen by trial.


def selected_draws(draws: Draws, rng: np.random.Generator) -> Iterator[tuple[Positions, Floats]]:
    """Blocks of (row, draw), each within its row's thresholds of selection."""
    data = draws.model.data
    lowest, highest = (
        np.full(len(data), far) if ends is None else ends
        for ends, far in ((data.selected_above, -np.inf), (data.selected_below, np.inf))
    )
    for index, rows in draws.blocks():
        law, shape = predictive_law(draws, rows), (len(index), draws.size)
        low, high = lowest[index, None], highest[index, None]
        y, is_lost = np.zeros(shape), np.ones(shape, bool)
        for _ in range(_REDRAWS):
            y = np.where(is_lost, law.draw(random_noise(rng, shape)), y)
            is_lost = (y < low) | (y > high)
            if not is_lost.any():
                break
        if (rare := is_lost.any(axis=1)).any():  # Rows that are seldom selected.
            rows = rows.take(0).take(np.flatnonzero(rare)[:, None])
            y[rare] = _by_inversion(draws, rows, (low[rare], high[rare]), rng)
        yield index, y.clip(low, high)


def _by_inversion(
    draws: Draws, rows: Rows, ends: tuple[Floats, Floats], rng: np.random.Generator
) -> Floats:
    width = np.sqrt(draws.model.observation.offset_variance(draws.values, rows))
    target = np.log(rng.random((len(rows.y), draws.size)))
    t = np.zeros(target.shape)
    for halving in range(1, _HALVINGS + 1):
        y = rows.y + width * np.sinh(t)
        is_short = log_tail(draws, replace(rows, y=y.clip(*ends)), 1.0) < target
        t += np.where(is_short, _REACH, -_REACH) / 2**halving
    return rows.response.rounded(rows.y + width * np.sinh(t))


def censor(table: Floats, data: Data, rng: np.random.Generator) -> None:
    """In place, for draws of shape (row, draw): one that passes its row's limit takes that value.

    ArviZ spreads such a tie evenly over the probability beyond the limit, which makes the PIT
    uniform. The limit that a detection would have had was not recorded. It is drawn from those of
    the limits with a like prediction that it passed, so its own PIT is not changed.
    """
    for row in np.flatnonzero(data.is_interval):  # An interval's tie is at its middle.
        low, high = data.y_between[row]
        table[row, (low < table[row]) & (table[row] < high)] = data.y[row]
    typical = np.median(table[:, :: max(1, table.shape[1] // 200)], axis=1)
    for sign, is_limit in (1.0, data.upper), (-1.0, data.lower):
        if is_limit.any():
            mirrored = sign * table
            _censor_below(mirrored, sign * data.y, is_limit, data.detected, typical, rng)
            table[:] = sign * mirrored


def _censor_below(
    table: Floats,
    y: Floats,
    is_limit: Mask,
    detected: Mask,
    typical: Floats,
    rng: np.random.Generator,
) -> None:
    limits, places = y[is_limit], typical[is_limit]
    # A threshold is recorded only if y fell below it, so each stands for 1 / that chance.
    weights = 1 / np.mean(table[is_limit] < limits[:, None], axis=1).clip(_LEAST_CHANCE)
    table[is_limit] = np.maximum(table[is_limit], limits[:, None])
    for row in np.flatnonzero(detected & (y > limits.min())):
        passed = np.flatnonzero(limits < y[row])
        distances = abs(places[passed] - typical[row])
        near = passed[np.argpartition(distances, min(_NEIGHBOURS, len(passed)) - 1)[:_NEIGHBOURS]]
        drawn = rng.choice(limits[near], table.shape[1], p=weights[near] / weights[near].sum())
        table[row] = np.maximum(table[row], drawn)
