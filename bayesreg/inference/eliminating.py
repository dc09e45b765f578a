"""Coordinates for blocks of latent Gaussian weights.

Each block is whitened given the parameters that are left, and is then integrated out of their
likelihood, as in Gaussian elimination. For a block with columns Z = Q diag(sizes) Vᵀ and a prior of
spread τ, that multiplies every other column by I - Q diag(θ) Qᵀ, with θ = 1 - 1 / √(1 + sizes² τ²).
For groups this is the quasi-demeaning of panel data.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import diags_array, issparse

from bayesreg.backend.algebra import Values
from bayesreg.backend.arrays import Floats, Mask
from bayesreg.inference.linearising import Problem, Sensitivities
from bayesreg.means.group_effects import FEW_GROUPS
from bayesreg.model.model import Model
from bayesreg.priors.defaults import Default
from bayesreg.priors.reparametrisation import (
    BesideLevered,
    Levered,
    Principal,
    Reparametrisation,
    Separate,
)

# Up to this many columns are turned to their principal axes, if their correlations have this norm.
# Others are taken to be orthogonal.
_MOST_FACTORED, _TANGLED = 400, 0.3


@dataclass
class Eliminated:
    found: dict[str, Reparametrisation] = field(default_factory=dict)
    steps: list[tuple[Any, Any]] = field(default_factory=list)
    """Of each block, Z and the M for which Q diag(θ) Qᵀ = Z M Zᵀ."""

    def integrated_out(self, columns: Any, first: int = 0) -> Any:
        for block, middle in self.steps[first:]:
            columns = columns - block @ (middle @ (block.T @ columns))
        return columns


def eliminate(
    problem: Problem, model: Model, used: Mask, noise: Floats, scaling: Any
) -> Eliminated:
    """`noise` is the variance of the rows `used`, and `scaling` how that follows the scatter."""
    result, start, levers = Eliminated(), model.plan.starts[0], problem.levers
    priors: Mapping[str, Any] = {prior.name: prior for prior in model.priors}
    per_sd, target = diags_array(noise**-0.5), problem.target[used] * noise**-0.5
    left = {k: per_sd @ columns[used] for k, columns in (problem.blocks | problem.others).items()}
    beside: dict[str, Reparametrisation] = {}
    for name in (name for name in problem.blocks if isinstance(priors[name], Default)):
        prior = priors[name]
        columns, spread = left.pop(name) * np.ravel(prior.scale), prior.spread_at(start)
        kind, root, sizes, to_axes = _factored(columns, is_shared=not np.ndim(spread))
        if levers is None:
            result.found[name] = kind(root, *_seen(to_axes, columns, target, left), scaling)
        else:
            levers = {k: per_sd @ lever[used] for k, lever in levers.items()}
            seen = partial(_levered, columns, prior, levers, target, scaling, start)
            result.found[name] = Levered(*seen(columns, left))
            twin = priors[next(iter(left))]
            if isinstance(twin, Default) and _moves_same_rows(left[twin.name], columns):
                own = left[twin.name] * np.ravel(twin.scale)
                arguments = seen(own, {k: v for k, v in left.items() if k != twin.name})
                beside[twin.name] = BesideLevered(*arguments, _lengths(own), prior.hierarchy)  # type: ignore[call-arg]
        shares = diags_array(1 - (1 + (sizes * spread) ** 2) ** -0.5)
        result.steps.append((columns, to_axes.T @ shares @ to_axes))
        left = {other: result.integrated_out(matrix, -1) for other, matrix in left.items()}
        if not set(prior.reads) & set(left):  # Otherwise its location moves with what is left.
            target = target - columns @ (prior.location_at(start) / np.ravel(prior.scale))
        target, scaling, levers = result.integrated_out(target, -1), None, None
    result.found |= beside
    return result


def _seen(to_axes: Any, columns: Any, target: Floats, left: Sensitivities) -> tuple[Floats, Any]:
    """The target and the other blocks, on a block's axes."""
    cross = {other: _simplest(to_axes @ (columns.T @ matrix)) for other, matrix in left.items()}
    return to_axes @ (columns.T @ target), cross


def _levered(
    columns: Any,
    prior: Default,
    levers: Sensitivities,
    target: Floats,
    scaling: Any,
    start: Values,
    axes: Any,
    left: Sensitivities,
) -> tuple[Any, ...]:
    """The fields of `Levered` for these `columns`, as seen along those of `axes`."""
    lengths = _lengths(axes)
    to_axes = diags_array(1 / np.where(lengths > 0, lengths, 1)).tocsr()
    sizes, gains = (
        (to_axes @ (axes.T @ columns)).diagonal(),
        _seen(to_axes, axes, target, levers)[1],
    )
    at_zero = sizes - sum(gain @ np.ravel(start[k]) for k, gain in gains.items())
    return sizes, *_seen(to_axes, axes, target, left), scaling, gains, at_zero, start[prior.name]


def _moves_same_rows(first: Any, second: Any) -> bool:
    """Whether each column of one block meets only that of the other."""
    if not (issparse(first) and first.shape == second.shape):
        return False
    return bool(np.equal(*(first.T @ second).nonzero()).all())


def _lengths(columns: Any) -> Floats:
    return np.sqrt((columns**2).sum(axis=0))


def _factored(columns: Any, *, is_shared: bool) -> tuple[Any, Floats, Floats, Any]:
    """The kind of coordinates for a block Z, and their root; its sizes; and T, for Qᵀ = T Zᵀ."""
    sizes = _lengths(columns)
    if is_shared and len(sizes) <= _MOST_FACTORED:
        gram = (columns.T @ columns).toarray() if issparse(columns) else columns.T @ columns
        lengths = np.sqrt(1 + sizes**2)
        if np.linalg.norm((gram - np.diag(sizes**2)) / lengths / lengths[:, None], 2) > _TANGLED:
            squares, axes = np.linalg.eigh(gram)
            sizes = np.sqrt(squares.clip(1e-12 * squares[-1]))
            return Principal, sizes[:, None] * axes.T, sizes, axes.T / sizes[:, None]
    return Separate, sizes, sizes, diags_array(1 / np.where(sizes > 0, sizes, 1)).tocsr()


def _simplest(matrix: Any) -> Any:
    return matrix.toarray() if issparse(matrix) and matrix.shape[1] <= FEW_GROUPS else matrix
