"""Which parameters the parts of a joint fit can share, and whose prior each then takes."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.data.data import Data
from bayesreg.means.group_effects import GroupTerm
from bayesreg.means.groups import Groups
from bayesreg.model.model import Model
from bayesreg.model.specification import Specification
from bayesreg.noise.effects import ERROR_SCALE
from bayesreg.priors.defaults import Default
from bayesreg.priors.derived import Derived
from bayesreg.priors.prior import Decisions, Fixed, Prior


def common_origins(
    specification: Specification, data: Data, every: Collection[Data], shared: Collection[str]
) -> list[Decisions]:
    """For each part of the mean, what is insisted on. A group's offset is its height where its
    slope turns, so parts that share offsets turn at the median x of the one with the most rows."""
    if not any(title.endswith("_offset") for title in shared):
        return []
    centres: dict[str, float] = {}
    for rows in sorted(every, key=len):
        centres |= zip(rows.x_names, np.median(rows.predictors, axis=0).tolist(), strict=True)
    origin = {"origin": [centres[name] for name in data.x_names]}
    return [origin if isinstance(part, Groups) else {} for part in specification.mean.parts]


def with_spreads(models: Mapping[str, Model], shared: Collection[str]) -> list[str]:
    """The `shared` parameters, and those that govern only them, such as the spread of shared
    offsets. A part's own copy of that would be left at its prior."""

    def governing(model: Model, is_shared: bool) -> set[str]:
        priors = (prior for prior in model.priors if (prior.title in shared) == is_shared)
        laws = (getattr(getattr(prior, "rest", prior), "hierarchy", None) for prior in priors)
        return {name for law in laws if law for name in law.inputs}

    titles: list[str] = []
    for model in models.values():
        of_rows = {*model.observation.scatter.parameters, ERROR_SCALE}
        names = governing(model, True) - governing(model, False) - of_rows
        priors = [p for p in model.priors if p.name in names and p.title not in shared]
        # A correlation with effects that are each part's own stays each part's own.
        if not any(prior.is_listed_last for prior in priors):
            titles += [base for p in priors if isinstance(p, Derived) for base in p.inputs]
        titles += [
            p.title for p in priors if not (isinstance(p, Fixed | Derived) or p.is_listed_last)
        ]
    return list(dict.fromkeys([*shared, *(title for title in titles if titles.count(title) > 1)]))


def owners_of(models: Mapping[str, Model], shared: Collection[str]) -> dict[str, str]:
    """For each shared parameter, the part whose prior it takes: the first that was given one, else
    one that bounds it, or else the one with the most rows."""
    owners = {}
    for title in shared:
        having = {k: p for k, model in models.items() for p in model.priors if p.title == title}
        if len(having) < 2:
            names = {k: [prior.title for prior in model.quoted] for k, model in models.items()}
            raise ValueError(
                f"shared names {title!r}, which two parts must have. They have {names}."
            )
        if any(isinstance(prior, Fixed | Derived) for prior in having.values()):
            raise ValueError(
                f"{title!r} is fixed, or follows from other parameters, so it cannot be shared. "
                "Give it a distribution in each part's priors."
            )
        meanings = {k: _meaning(models[k], prior) for k, prior in having.items()}
        if len(set(map(repr, meanings.values()))) > 1:
            raise ValueError(
                f"{title!r} does not mean the same in each part: {meanings}. Give them the same "
                "predictors, pivots, knots and groups."
            )
        units = {k: unit for k, prior in having.items() if (unit := _unit(models[k], prior))}
        if len({unit.replace(" ", "") for unit in units.values()}) > 1:
            raise ValueError(
                f"{title!r} has different units in each part: {units}. Convert the data to the "
                "same units, or leave it out of shared."
            )
        given = {
            k: _given_names(models[k], title) for k in having if _given_names(models[k], title)
        }
        if len(set(map(tuple, given.values()))) > 1:
            raise ValueError(
                f"{title!r} is shared, so it takes one part's priors, but they are given for "
                f"{given}. Give them all in one part."
            )
        ranks = {
            k: (isinstance(prior, Default), -np.isfinite(prior.cut).sum(), -len(models[k].data))
            for k, prior in having.items()
        }
        owners[title] = min(ranks, key=ranks.__getitem__)
        low, high = having[owners[title]].cut
        if any(prior.cut[0] > low or prior.cut[1] < high for prior in having.values()):
            bounds = {k: tuple(map(float, prior.cut)) for k, prior in having.items()}
            raise ValueError(
                f"{title!r} has other bounds in each part: {bounds}. Give it the same."
            )
    return owners


def _given_names(model: Model, title: str) -> list[str]:
    """Those under which the user gave a prior for this parameter, or for its elements."""
    return sorted(name for name in model.specification.priors or {} if name.split("[")[0] == title)


def _meaning(model: Model, prior: Prior) -> list[Any]:
    """Its elements' labels; and for a height, where that is quoted."""
    is_height = prior.title.endswith(("intercept", "amplitude", "coefficient"))
    pivots = [t for term in model.relation.terms for t in term.describe() if t.startswith("pivot")]
    # A population may follow the errors.
    adapted = model.adaptations * (not prior.is_quoted and not prior.title.endswith("_base"))
    slopes = (
        t for t in model.relation.terms if isinstance(t, GroupTerm) and t.predictor is not None
    )
    origins = [f"at {term.origin:g}" for term in slopes] * prior.title.endswith("_offset")
    return [*prior.coords.values(), *pivots * is_height, *adapted, *origins]


def _unit(model: Model, prior: Prior) -> str:
    """Empty where it is not known."""
    if prior.name in model.observation.scatter.parameters and model.relation.link.function:
        return "natural logarithms"
    return ", ".join(filter(None, np.ravel(model.units.get(prior.name, ""))))


def as_part(model: Model, models: Mapping[str, Model], owners: Mapping[str, str]) -> Model:
    """One of the `models`, with the priors that its shared parameters were sampled under."""
    given, planned = dict(model.specification.priors or {}), dict(model.plan.priors)
    for prior in (prior for prior in model.priors if prior.title in owners):
        owner = models[owners[prior.title]]
        source = next(p for p in owner.priors if p.title == prior.title)
        given = {k: v for k, v in given.items() if k not in _given_names(model, prior.title)}
        given |= {
            k: (owner.specification.priors or {})[k] for k in _given_names(owner, prior.title)
        }
        if source.name in owner.plan.priors:
            planned[prior.name] = owner.plan.priors[source.name]
    added = {"joined": list(models), "shared": list(owners)}
    plan = replace(model.plan, priors=planned, added=added)
    return Model.of(replace(model.specification, priors=given or None), model.recorded, plan)
