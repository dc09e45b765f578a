"""Give the weights of a flexible relation coordinates that follow their priors' scales."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.groups import codes_of
from bayesreg.estimation.design import linear_design
from bayesreg.inference import linearising
from bayesreg.inference.draft import Draft
from bayesreg.inference.eliminating import eliminate
from bayesreg.model.model import Model
from bayesreg.noise.varying_scatter import OF_GROUP
from bayesreg.priors.defaults import Default
from bayesreg.priors.reparametrisation import (
    UNSEEN,
    Factored,
    OnScatter,
    Principal,
    Reparametrisation,
    Separate,
)

# Factoring is cheap while the data see up to the first number of directions. Up to the second it
# still pays, where the columns' correlation matrix has an eigenvalue above the third. All chosen by
# trial.
_CHEAP, _MOST_FACTORED, _TANGLED = 64, 256, 8.0


def reparametrised(model: Model) -> Model:
    """The same posterior, in coordinates that remove the funnel between weights and their scale.

    Near the pilot fit the likelihood is exp(-½ |target - Σ X[b] u[b]|²), for blocks b of weights u
    in their priors' scales. Factor [X[1] ... X[B] target] = QR. The first block's rows of R then
    say all that the data do about u[1] given the later blocks: they make its `Reparametrisation`.
    Append its prior's rows, I / spread, and factor again: the lower right of the new R is the
    likelihood of the later blocks with u[1] integrated out, so the step repeats. The order leaves
    the blocks with a hierarchical scale for last, so that their coordinates depend on no other
    weights. Weights that are not in the design matrix come first, as `eliminating` has it.
    """
    priors, relation, data, scales = model.priors, model.relation, model.working, model.plan.scales
    pilot, start = model.plan.pilot, model.plan.starts[0]
    is_hierarchical = any(getattr(prior, "hierarchy", None) for prior in priors)
    if not (is_hierarchical or any(term.is_basis for term in relation.linear)):
        return model
    used = pilot["inliers"]
    variance = pilot["variance"][used] + (1e-3 * scales.y_spread) ** 2 * (pilot["scatter"] == 0)
    noise = variance / (1 if data.multiplicity is None else data.multiplicity[used].clip(1e-12))
    typical = 1 / np.mean(1 / variance)
    errors = max(np.median(pilot["variance"][used]) - pilot["scatter"] ** 2, 0.0)
    # Where each group has a factor on it, the scatter is free to move, and the rows' noise is not.
    is_common = model.observation.scatter.parameters and not model.observation.variation.by_group
    scaling = (errors / typical, 1 / typical) if is_common else None

    latent = eliminate(linearising.of_y(model), model, used, noise, scaling)
    scaling = None if latent.found else scaling
    found: dict[str, Reparametrisation] = dict(latent.found)
    for problem, of_rows in linearising.of_x(model):
        found |= eliminate(problem, model, np.ones(len(data), bool), of_rows, None).found
    model = _with(model, _of_group_scatter(model), ())
    defaults = {prior.name: prior for prior in priors if isinstance(prior, Default)}
    fixed = {prior.name: start.get(prior.name) for prior in priors if prior.name not in defaults}
    fixed = {name: value for name, value in fixed.items() if value is not None}
    fixed |= {t.name: start[t.name] for t in relation.linear if t.is_in_design and t.name in found}
    design = linear_design(relation, data, scales, fixed)
    model = _with(model, found, found)
    hierarchical = [name for name in design.units if defaults[name].hierarchy]
    if not hierarchical and 2 * design.is_basis.sum() < len(data):
        return model

    # From the design's weights to each prior's scale.
    sizes = {name: len(unit) for name, unit in design.units.items()}
    pieces = np.split(design.columns, np.cumsum(list(sizes.values()))[:-1], axis=1)
    scale = {name: np.ravel(defaults[name].scale) for name in sizes}
    blocks = {
        name: piece * (scale[name] / design.units[name])
        for name, piece in zip(sizes, pieces, strict=True)
    }
    plain = [name for name in sizes if name not in hierarchical]
    order = [*sorted(hierarchical, key=sizes.__getitem__), *plain][::-1]
    target = design.target + pilot.get("working", 0.0)
    table = np.column_stack([*(blocks[name] for name in order), target])[used]
    root = np.linalg.qr(latent.integrated_out(table / np.sqrt(noise)[:, None]), mode="r")
    root = np.pad(root, ((0, table.shape[1] - len(root)), (0, 0)))

    correlated = [term.name for term in relation.linear if term.is_always_correlated]
    found = {}
    for i, name in enumerate(order):
        prior, size = defaults[name], sizes[name]
        ends = np.cumsum([size, *(sizes[other] for other in order[i + 1 :])])
        diagonal, *others, target = np.split(root[:size], ends, axis=1)
        cross = {k: block / scale[k] for k, block in zip(order[i + 1 :], others, strict=True)}
        if not prior.hierarchy or prior.hierarchy.is_shared:
            found[name] = Principal(diagonal, target[:, 0], cross, scaling)
        elif name in correlated or _is_worth_factoring(diagonal):
            found[name] = Factored(diagonal, target[:, 0], cross, scaling)
        else:
            lengths = np.linalg.norm(diagonal, axis=0)
            at_start = lengths * start[name] / scale[name]
            found[name] = Separate(lengths, at_start, {}, scaling)
        # Once it is integrated out, the blocks that follow see mostly its variance as noise, which
        # does not grow with the scatter.
        if prior.hierarchy:
            scaling = None
        penalty = np.eye(size, root.shape[1]) / np.reshape(prior.spread_at(start), (-1, 1))
        root = np.linalg.qr(np.vstack([root, penalty]), mode="r")[size:, size:]
    return _with(model, found, hierarchical)


def _of_group_scatter(model: Model) -> dict[str, Reparametrisation]:
    """A group's n residuals give ln scatter with the information 2 n (its share of their
    variance)². The rest of that variance is their errors'."""
    plan, data = model.plan, model.working
    if not (labels := plan.variation.get("labels")):
        return {}
    draft, used = Draft.of(model), plan.pilot["inliers"]
    codes, noise = codes_of(data, labels)[used], (data.y_err**2 + draft.variance_from_x)[used]
    sizes = np.bincount(codes, minlength=len(labels)) + 1e-9
    whole, errors = (
        np.bincount(codes, squares, len(labels)) / sizes + 1e-100
        for squares in ((data.y - draft.heights)[used] ** 2, noise)
    )
    excess = np.maximum(whole - errors, errors / (sizes + 1) ** 0.5)
    root = np.sqrt(2 * sizes) * excess / (excess + errors)
    return {OF_GROUP: OnScatter(root, root * np.log(excess) / 2, {}, None)}


def _with(model: Model, found: Mapping[str, Reparametrisation], white: Collection[str]) -> Model:
    def changed(prior: Any) -> Any:
        return replace(prior, reparametrisation=found[prior.name], is_white=prior.name in white)

    return replace(model, priors=[changed(p) if p.name in found else p for p in model.priors])


def _is_worth_factoring(root: Floats) -> bool:
    rank = np.sum(np.linalg.svd(root, compute_uv=False) > UNSEEN)
    if not _CHEAP < rank <= _MOST_FACTORED:
        return bool(rank <= _CHEAP)
    return np.linalg.norm(root / np.linalg.norm(root, axis=0).clip(1e-150), 2) ** 2 > _TANGLED
