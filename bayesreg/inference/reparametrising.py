"""Give the weights of a flexible relation coordinates that follow their priors' scales."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.estimation.design import linear_design
from bayesreg.estimation.pilot import Pilot
from bayesreg.means.relation import Relation
from bayesreg.priors.defaults import Default
from bayesreg.priors.prior import Prior
from bayesreg.priors.reparametrisation import (
    UNSEEN,
    Factored,
    Principal,
    Reparametrisation,
    Separate,
)

# Factoring is cheap while the data see up to the first number of directions. Up to the second it
# still pays, where the columns' correlation matrix has an eigenvalue above the third.
_CHEAP, _MOST_FACTORED, _TANGLED = 64, 256, 8.0


def reparametrised(
    priors: list[Prior],
    relation: Relation,
    data: Data,
    scales: Scales,
    pilot: Pilot,
    start: Mapping[str, Any],
) -> list[Prior]:
    """Each block of weights is charted given the blocks before it, and with those after it
    integrated out. The blocks whose priors stretch come first, the smallest first."""
    defaults = {prior.name: prior for prior in priors if isinstance(prior, Default)}
    held = {prior.name: start.get(prior.name) for prior in priors if prior.name not in defaults}
    design = linear_design(relation, data, scales, {k: v for k, v in held.items() if v is not None})
    stretched = [name for name in design.units if defaults[name].stretch]
    if not stretched and 2 * design.is_basis.sum() < len(data):
        return priors

    # From the design's weights to each prior's scale.
    sizes = {name: len(unit) for name, unit in design.units.items()}
    pieces = np.split(design.columns, np.cumsum(list(sizes.values()))[:-1], axis=1)
    scale = {name: np.ravel(defaults[name].scale) for name in sizes}
    blocks = {
        name: piece * (scale[name] / design.units[name])
        for name, piece in zip(sizes, pieces, strict=True)
    }
    order = sorted(
        sizes, key=lambda name: (name not in stretched, sizes[name] * (name in stretched))
    )[::-1]
    used = pilot.inliers
    variance = pilot.variance[used] + (1e-3 * scales.y_spread) ** 2 * (pilot.scatter == 0)
    noise = variance if data.weights is None else variance / data.weights[used].clip(1e-12)
    table = np.column_stack([*(blocks[name] for name in order), design.target])[used]
    root = np.linalg.qr(table / np.sqrt(noise)[:, None], mode="r")
    root = np.pad(root, ((0, table.shape[1] - len(root)), (0, 0)))

    typical = 1 / np.mean(1 / variance)
    errors = max(np.median(pilot.variance[used]) - pilot.scatter**2, 0.0)
    scaling = (errors / typical, 1 / typical) if "scatter" in (p.name for p in priors) else None
    processes = [term.name for term in relation.bases]
    charts: dict[str, Reparametrisation] = {}
    for i, name in enumerate(order):
        prior, size = defaults[name], sizes[name]
        ends = np.cumsum([size, *(sizes[other] for other in order[i + 1 :])])
        own, *others, target = np.split(root[:size], ends, axis=1)
        cross = {k: each / scale[k] for k, each in zip(order[i + 1 :], others, strict=True)}
        if not prior.stretch or prior.stretch.is_shared:
            charts[name] = Principal(own, target[:, 0], cross, scaling)
        elif name in processes or _is_worth_factoring(own):
            charts[name] = Factored(own, target[:, 0], cross, scaling)
        else:
            lengths = np.linalg.norm(own, axis=0)
            charts[name] = Separate(
                np.diag(lengths), lengths * start[name] / scale[name], {}, scaling
            )
        if prior.stretch:  # To the blocks before it, this one is the larger part of the noise.
            scaling = None
        penalty = np.eye(size, root.shape[1]) / np.reshape(prior.spread_at(start), (-1, 1))
        root = np.linalg.qr(np.vstack([root, penalty]), mode="r")[size:, size:]
    charted = {
        name: replace(defaults[name], chart=chart, is_white=name in stretched)
        for name, chart in charts.items()
    }
    return [charted.get(prior.name, prior) for prior in priors]


def _is_worth_factoring(root: Floats) -> bool:
    rank = np.sum(np.linalg.svd(root, compute_uv=False) > UNSEEN)
    if not _CHEAP < rank <= _MOST_FACTORED:
        return bool(rank <= _CHEAP)
    return np.linalg.norm(root / np.linalg.norm(root, axis=0).clip(1e-150), 2) ** 2 > _TANGLED
