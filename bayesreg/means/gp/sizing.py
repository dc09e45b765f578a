"""How large a process's basis must be, for the lengths that fit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.means.gp.kernels import spectrum
from bayesreg.means.gp.process import ProcessTerm, Size

MOST, MOST_EXACT = 512, 500
"""Basis functions; and rows under an exact process. Both bound a fit's time."""
# Few counts, so that one compiled model serves many data sets.
_COUNTS = np.array([16, 24, 32, 48, 64, 96, 128, 192, 256, 384, MOST])


class Standard(NamedTuple):
    """What a basis must meet, for all but a share `spared` of the draws."""

    margin: float
    """Lengths from the data to the edge of its box."""
    signal: float
    """The most signal, over the noise, that the data could see at the first frequency left out."""
    spared: float


AMPLE, ENOUGH = Standard(2.0, 0.03, 0.02), Standard(1.5, 0.15, 0.05)  # Chosen by trial.


class Plausible(NamedTuple):
    """Draws of what sets a basis's size, in the process's own units."""

    lengths: Floats
    """(draw, predictor)"""
    signals: Floats
    """The amplitude², times the sum over the rows of one over their variance."""


def fitted(term: ProcessTerm, values: Mapping[str, Any], precision: float) -> Plausible:
    """From posterior draws, and the sum of one over the rows' variances."""
    amplitude, length = (values[name] for name in term.parameters)
    step = -(-len(amplitude) // 200)
    lengths = np.atleast_2d(length).T / term.x_unit
    return Plausible(lengths[::step], amplitude[::step] ** 2 * precision)


def needed(term: ProcessTerm, data: Data, plausible: Plausible, standard: Standard) -> Size:
    """The smallest basis that meets the `standard`."""
    lengths, signals = plausible
    dimensions = lengths.shape[1]
    # Crowded rows see finer detail than rows spread evenly.
    x = term.standard(data.predictors.T)
    crowding = 1 / np.prod((2 * np.ptp(np.quantile(x, [0.25, 0.75], axis=1), axis=0)).clip(0.1, 1))
    steps = np.geomspace(0.1, 1000, 100)
    kernel = "squared_exponential" if term.exact.kernel == "periodic" else term.exact.kernel
    shape = spectrum(kernel)(np.outer(steps, np.eye(dimensions)[0]), np.ones(dimensions))
    seen = (signals * crowding * lengths.prod(axis=1))[:, None] * shape > standard.signal
    frequencies = steps[seen.sum(axis=1).clip(0, 99), None] / lengths
    highest = np.quantile(frequencies, 1 - standard.spared, axis=0)
    # Where there are no rows, the prior's own variance must be there.
    highest = np.maximum(highest, 2 * standard.margin / np.median(lengths, axis=0))
    half = _half_span(term) + standard.margin * np.quantile(lengths, 1 - standard.spared, axis=0)
    return _size(term, half, highest)


def for_lengths(term: ProcessTerm, lengths: Floats) -> Size:
    """One that holds nearly all of the prior's variance, whatever the data."""
    return _size(term, _half_span(term) + AMPLE.margin * lengths, 6 / lengths)


def serves(size: Size, need: Size) -> bool:
    """Whether the box is as wide, and its frequencies reach as high."""
    (half, counts), (least_half, least_counts) = np.array(size), np.array(need)
    return bool(np.all((half >= least_half) & ((counts + 1) / half >= least_counts / least_half)))


def affordable(size: Size) -> Size:
    counts = np.array(size.counts)
    if len(counts) == 1:
        counts = _COUNTS[np.searchsorted(_COUNTS, counts).clip(0, len(_COUNTS) - 1)]
    else:
        counts = -(-counts // 4) * 4
    shrink = min(1.0, (_COUNTS[-1] / counts.prod(dtype=float)) ** (1 / len(counts)))
    return size._replace(counts=tuple(int(max(count * shrink, 2)) for count in counts))


def _half_span(term: ProcessTerm) -> Floats:
    return abs(term.served - term.middle).max(axis=0) / term.x_unit


def _size(term: ProcessTerm, half: Floats, highest: Floats) -> Size:
    half = np.array([0.5]) if term.exact.kernel == "periodic" else half
    counts = np.ceil(2 * half * highest / np.pi).astype(int)
    return Size(tuple(half.tolist()), tuple(counts.tolist()))
