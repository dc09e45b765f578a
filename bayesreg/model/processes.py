"""Choose between an exact process and a basis, and size the basis to the lengths that fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from bayesreg.data.data import Data
from bayesreg.data.scales import Scales, spread
from bayesreg.means.kernels import spectrum
from bayesreg.means.process import BasisTerm, ProcessTerm, Size
from bayesreg.means.relation import Relation
from bayesreg.model.design import Design, linear_design
from bayesreg.model.ridge import ridge_evidence
from bayesreg.model.specification import Specification

FEW_ROWS, MOST_EXACT, MOST_DIMENSIONS = 100, 500, 3
# Few counts, so that one compiled model serves many data sets.
_COUNTS = np.array([16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512])
_LENGTHS = np.geomspace(3, 1 / 300, 15)
_ROWS_SCANNED = 1500


class Standard(NamedTuple):
    """What a basis must meet, for all but a share `spared` of the draws."""

    margin: float
    """Lengths from the data to the edge of its box."""
    signal: float
    """The most signal, over the noise, that the data could see at the first frequency left out."""
    spared: float


AMPLE, ENOUGH = Standard(2.0, 0.03, 0.02), Standard(1.5, 0.15, 0.05)


class Plausible(NamedTuple):
    """Draws of what sets a basis's size, in the process's own units."""

    lengths: NDArray[np.float64]
    """(draw, predictor)"""
    signals: NDArray[np.float64]
    """The amplitude², times the sum over the rows of one over their variance."""


def is_exact(specification: Specification, relation: Relation, data: Data) -> bool:
    processes = relation.processes
    features = {
        "limits": not data.detected.all(),
        "x errors": data.x_err.any(),
        "outliers": specification.outliers,
        "log scatter": specification.scatter == "log",
        f"over {MOST_EXACT} rows": len(data) > MOST_EXACT,
    }
    obstacle = next((name for name, present in features.items() if present), None)
    asked = {term.setting.exact for term in processes} - {None}
    dimensions = max(len(term.names) for term in processes)
    if len(asked) > 1:
        raise ValueError("The processes in one mean are all exact, or all on a basis.")
    if obstacle and True in asked:
        raise ValueError(f"An exact GP cannot be fitted with {obstacle}. Leave out exact=True.")
    exact = asked.pop() if asked else not obstacle and (len(data) <= FEW_ROWS or dimensions > 1)
    if not exact and dimensions > MOST_DIMENSIONS:
        raise ValueError(
            f"With {obstacle or 'exact=False'} a GP needs a basis, which takes at most "
            f"{MOST_DIMENSIONS} predictors, not {dimensions}. Choose them with predictors=."
        )
    return bool(exact)


def settle_processes(
    specification: Specification,
    relation: Relation,
    data: Data,
    scales: Scales,
    variance: NDArray[np.float64],
    fixed: Mapping[str, Any],
    sizes: Sequence[Size] = (),
) -> Relation:
    """The relation with estimates for its processes, and with a basis for each if they need one.

    `variance` is that of each row's measurement, and `sizes` overrule the bases' own.
    """
    if not relation.processes:
        return relation
    exact, given = is_exact(specification, relation, data), iter(sizes)
    design = linear_design(relation, data, scales, fixed)
    terms = []
    for term in relation.terms:
        if isinstance(term, ProcessTerm):
            used = data.detected
            for _ in range(1 + specification.outliers):
                found, plausible, residual = _scan(term, design, data, variance, used, fixed)
                used = used & (abs(residual) < 3 * spread(residual[used]))
            size = next(given, None) or needed(found, data, plausible, AMPLE)
            term = found if exact else found.on_basis(affordable(size))
            design = design._replace(target=residual)
        terms.append(term)
    return replace(relation, terms=tuple(terms))


def _scan(
    term: ProcessTerm,
    design: Design,
    data: Data,
    variance: NDArray[np.float64],
    used: NDArray[np.bool_],
    fixed: Mapping[str, Any],
) -> tuple[ProcessTerm, Plausible, NDArray[np.float64]]:
    """The evidence for each length on a grid, with Gaussian noise of a free size. It gives the
    term with its estimates, the lengths that fit, and the residuals from the best."""
    amplitude, length = term.parameters
    dimensions, x = len(term.names), data.predictors.T
    root = np.sqrt(np.median(variance) / (variance + np.median(variance)) * 2)
    rows = np.flatnonzero(used)
    rows = rows[:: -(-len(rows) // _ROWS_SCANNED)]
    free, target = design.columns[rows] * root[rows, None], design.target[rows] * root[rows]
    shortest = 0.5 * min(len(rows), _COUNTS[-1]) ** (-1 / dimensions)
    grid = np.outer(_LENGTHS[shortest < _LENGTHS], np.ones(dimensions))
    if length in fixed:
        grid = np.atleast_2d(fixed[length] / term.x_unit)

    def columns(lengths: NDArray[np.float64], at: NDArray[np.int_]) -> NDArray[np.float64]:
        estimates = {amplitude: 1.0, length: term.shaped(lengths * term.x_unit)}
        if dimensions > MOST_DIMENSIONS:  # The process is exact, so the rows are few.
            values = {name: np.asarray(each)[..., None] for name, each in estimates.items()}
            sizes, axes = np.linalg.eigh(term.covariances(values, x, x)[0])
            return (axes * np.sqrt(sizes.clip(0)))[at]
        half = _half_span(term) + AMPLE.margin * lengths
        basis = replace(term, estimates=estimates).on_basis(
            affordable(_size(term, half, 6 / lengths))
        )
        return basis.columns(x[:, at]).T * basis.unit

    found = [ridge_evidence(free, columns(each, rows) * root[rows, None], target) for each in grid]
    prior = -0.5 * np.log(5 * grid[:, 0]) ** 2
    best = int(np.argmax([logsumexp(each.log_density) for each in found] + prior))
    scale, noise = found[best].best()
    matrix = np.hstack([free, columns(grid[best], rows) * root[rows, None]])
    penalty = noise / scale * np.eye(matrix.shape[1])[free.shape[1] :]
    weights = np.linalg.lstsq(np.vstack([matrix, penalty]), np.pad(target, (0, len(penalty))))[0]
    residual = design.target - design.columns @ weights[: free.shape[1]]
    for chunk in np.array_split(np.arange(len(data)), 1 + len(data) // 10_000):
        residual[chunk] -= columns(grid[best], chunk) @ weights[free.shape[1] :]

    shares = softmax([each.log_density + own for each, own in zip(found, prior, strict=True)])
    even = (np.arange(200) + 0.5) / 200
    picks = np.searchsorted(shares.cumsum(), even).clip(0, shares.size - 1)
    ratios = np.ravel([each.scale / each.noise for each in found])[picks]
    # Each length on the grid stands for those around it.
    jitter = (_LENGTHS[0] / _LENGTHS[1]) ** (even[np.arange(200) * 77 % 200] - 0.5)
    lengths = grid[picks // shares[0].size] * (1 if length in fixed else jitter[:, None])
    plausible = Plausible(lengths, ratios**2 * np.sum(root[used] ** 2))
    estimates = {
        amplitude: fixed.get(amplitude, scale),
        length: term.shaped(grid[best] * term.x_unit),
    }
    return replace(term, estimates=estimates), plausible, residual


def fitted(term: BasisTerm, values: Mapping[str, Any], precision: NDArray[np.float64]) -> Plausible:
    """From posterior draws, and the sum at each of one over the rows' variances."""
    amplitude, length = (values[name] for name in term.process.parameters)
    step = -(-len(amplitude) // 200)
    lengths = np.atleast_2d(length).T / term.process.x_unit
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
    highest = np.quantile(
        steps[seen.sum(axis=1).clip(0, 99), None] / lengths, 1 - standard.spared, axis=0
    )
    # Where there are no rows, the prior's own variance must be there.
    highest = np.maximum(highest, 2 * standard.margin / np.median(lengths, axis=0))
    half = _half_span(term) + standard.margin * np.quantile(lengths, 1 - standard.spared, axis=0)
    return _size(term, half, highest)


def serves(size: Size, need: Size) -> bool:
    """Whether the box is as wide, and its frequencies reach as high."""
    (half, counts), (least_half, least_counts) = np.array(size), np.array(need)
    return bool(np.all((half >= least_half) & ((counts + 1) / half >= least_counts / least_half)))


def affordable(size: Size) -> Size:
    counts = np.array(size.counts)
    if len(counts) == 1:
        counts = _COUNTS[np.searchsorted(_COUNTS, counts).clip(0, len(_COUNTS) - 1)]
    shrink = min(1.0, (_COUNTS[-1] / counts.prod(dtype=float)) ** (1 / len(counts)))
    return size._replace(counts=tuple(int(max(count * shrink, 2)) for count in counts))


def _half_span(term: ProcessTerm) -> NDArray[np.float64]:
    return abs(term.served - term.middle).max(axis=0) / term.x_unit


def _size(term: ProcessTerm, half: NDArray[np.float64], highest: NDArray[np.float64]) -> Size:
    half = np.array([0.5]) if term.exact.kernel == "periodic" else half
    counts = np.ceil(2 * half * highest / np.pi).astype(int)
    return Size(tuple(half.tolist()), tuple(counts.tolist()))
