"""A mean bound to one data set: its terms, and the one intercept that they share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

import numpy as np

from bayesreg.backend.algebra import Array, Values, add_up
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.laws.coupling import Coupling
from bayesreg.laws.links import Link
from bayesreg.means.curve_term import CurveTerm, Traced
from bayesreg.means.linear import TAILS, WIDTH, LinearTerm
from bayesreg.means.mean import Fitted, Form, Mean, Setting, Term
from bayesreg.notation import latex
from bayesreg.priors.defaults import Default
from bayesreg.priors.derived import Derived
from bayesreg.priors.prior import Decisions, Prior

_IDENTITY = Link()


@dataclass(frozen=True)
class RelationForm:
    """The arithmetic of a whole relation."""

    intercept: str | None
    terms: tuple[Form, ...]
    is_straight: bool
    predictors: int
    link: Link = _IDENTITY

    def __call__(self, values: Values, table: Values) -> Array:
        """On the link's scale. Curves add up to what the link is taken of."""
        curves = [
            term for term in self.terms if self.link != _IDENTITY and isinstance(term, Traced)
        ]
        heights = [term(values, table) for term in self.terms if term not in curves]
        heights += [self.link(add_up([curve(values, table) for curve in curves]))] if curves else []
        heights = heights or [0 * table["x"][0]]
        return add_up([values[self.intercept], *heights] if self.intercept else heights)

    def slopes(self, values: Values, table: Values, predictors: Sequence[int]) -> dict[int, Array]:
        """At each row, along predictors in which it is straight. One that is 0 is left out."""
        every = {j: [term.slope(values, table, j) for term in self.terms] for j in predictors}
        kept = {j: [slope for slope in slopes if slope is not None] for j, slopes in every.items()}
        return {j: add_up(slopes) for j, slopes in kept.items() if slopes}

    def rotated(self, values: Values, table: Values, axes: Array) -> Array:
        """The heights @ `axes`, with at most one such product for each set of values."""
        parts = {term: term.rotated(values, table, axes) for term in self.terms}
        heights = [part for part in parts.values() if part is not None]
        if others := [term(values, table) for term, part in parts.items() if part is None]:
            heights.append(add_up(others) @ axes)
        if self.intercept:
            heights.append(values[self.intercept] * axes.sum(axis=0))
        return add_up(heights)


def _at_pivot(numbers: Values, intercept: Array, *weights: Array) -> Array:
    return intercept + add_up([(numbers[str(i)] * block).sum() for i, block in enumerate(weights)])


@dataclass(frozen=True, eq=False)
class Relation:
    mean: Mean
    decided: Sequence[Decisions]
    terms: tuple[Term, ...]
    owners: tuple[int, ...]
    """For each term, the position of its part of the mean."""
    predictors: int
    link: Link = _IDENTITY

    @classmethod
    def of(cls, mean: Mean, setting: Setting, insisted: Sequence[Decisions] = ()) -> Self:
        pairs, data = zip_longest(mean.parts, insisted), setting.data
        shared = {j for part in mean.parts if part.is_shared for j in part.columns(data)}
        setting = setting._replace(shared=shared)
        decisions = [part.decide(setting, fixed or {}) for part, fixed in pairs]
        return cls.bound(mean, setting.data, decisions, setting.link)

    @classmethod
    def bound(
        cls, mean: Mean, data: Data, decisions: Sequence[Decisions], link: Link = _IDENTITY
    ) -> Self:
        pairs = zip(mean.parts, decisions, strict=True)
        parts = [part.bind(data, decided) for part, decided in pairs]
        owners = tuple(i for i, terms in enumerate(parts) for _ in terms)
        terms = tuple(term for terms in parts for term in terms)
        return cls(mean, decisions, terms, owners, len(data.x_names), link)

    @property
    def decisions(self) -> tuple[Decisions, ...]:
        """Those that give this relation again."""
        return self._by_part([term.refinements for term in self.terms], self.decided)

    @property
    def linear(self) -> list[LinearTerm]:
        return [term for term in self.terms if isinstance(term, LinearTerm)]

    @property
    def curves(self) -> list[CurveTerm]:
        return [term for term in self.terms if isinstance(term, CurveTerm)]

    @property
    def linked(self) -> list[CurveTerm]:
        """The curves that pass through a link."""
        return [] if self.link == _IDENTITY else self.curves

    @property
    def intercept(self) -> str | None:
        """The name under which it is sampled. A curve that is itself a rate sets the level."""
        if not self.mean.wants_intercept or self.linked:
            return None
        is_converted = any(term.at_pivot is not None for term in self.linear)
        return "intercept_base" if is_converted else "intercept"

    @property
    def form(self) -> RelationForm:
        forms = tuple(term.form for term in self.terms)
        return RelationForm(
            self.intercept, forms, self.mean.is_straight, self.predictors, self.link
        )

    @property
    def coupling(self) -> Coupling | None:
        return next(filter(None, (term.coupling(self.terms) for term in self.terms)), None)

    @property
    def model_constants(self) -> dict[str, Floats]:
        return {name: value for term in self.terms for name, value in term.model_constants.items()}

    @property
    def group_labels(self) -> tuple[str, ...]:
        """Those of the groups that it tells apart; otherwise none."""
        return next(filter(None, (term.group_labels for term in self.terms)), ())

    def groupings(self, data: Data) -> dict[str, tuple[str, ...]]:
        """The ways in which it tells groups apart, by name: each one's columns of labels."""
        return {name: by for part in self.mean.parts for name, by in part.groupings(data).items()}

    def bent_among(self, predictors: Collection[int]) -> list[int]:
        """The fewest of these to hold fixed, taken in turn, for it to be straight in the rest."""
        straight: list[int] = []
        linked = {j for curve in self.linked for j in curve.traced.predictors}
        for j in (j for j in predictors if j not in linked):
            if all(term.is_straight_in([*straight, j]) for term in self.terms):
                straight.append(j)
        return [j for j in predictors if j not in straight]

    def tabulate(self, x: Floats, data: Data) -> dict[str, Floats]:
        """What `form` reads at `x`, whose first axis is the predictor."""
        return {"x": x} | {k: v for term in self.terms for k, v in term.tabulate(x, data).items()}

    def slopes(self, values: Values, data: Data, scales: Scales) -> Floats:
        """In each uncertain predictor at each row, as (predictor, row), by central differences."""
        steps, x = 1e-3 * scales.x_spread, data.predictors.T
        slopes = np.zeros(x.shape)
        for j in np.flatnonzero(data.uncertain):
            step = (steps * (np.arange(len(x)) == j))[:, None]
            low, high = (self.form(values, self.tabulate(at, data)) for at in (x - step, x + step))
            slopes[j] = np.nan_to_num((high - low) / (2 * steps[j]))
        return slopes

    def check_rows(self, data: Data) -> None:
        for term in self.terms:
            term.check_rows(data)

    def finer(self, fitted: Fitted) -> tuple[Decisions, ...] | None:
        """Decisions to insist on, if the posterior shows a term's approximation too coarse."""
        found = [term.finer(fitted) for term in self.terms]
        if not any(is_new for _, is_new in found):
            return None
        return self._by_part([decisions for decisions, _ in found], [{}] * len(self.decided))

    def latex(self, values: Values, x_names: Sequence[str]) -> tuple[list[str], list[str]]:
        pieces = [term.latex(values, x_names) for term in self.terms]
        if curves := [pieces[self.terms.index(curve)][0] for curve in self.linked]:
            inside = " + ".join(texts.pop() for texts in curves)
            curves[0].append(rf"{self.link.function}\left[{inside}\right]")
        summands, asides = ([text for piece in pieces for text in piece[i]] for i in (0, 1))
        return summands + (
            [latex.weight(values["intercept"], x_names)] if self.intercept else []
        ), asides

    def units(self, y: str, x: Sequence[str]) -> dict[str, Any]:
        units = {name: unit for term in self.terms for name, unit in term.units(y, x).items()}
        return units | ({"intercept": y} if self.intercept else {})

    def notes(self, fitted: Fitted) -> list[str]:
        found, values = [note for term in self.terms for note in term.notes(fitted)], fitted.values
        if self.intercept and any(term.pivot is not None for term in self.linear):
            rises = [term.centre @ np.atleast_2d(values[term.name]) for term in self.linear]
            if values["intercept"].std() > 10 * (values[self.intercept] + sum(rises)).std():
                found.append(
                    "The intercept is quoted far from the data, so rounded values will not "
                    "reproduce the relation. Quote it about a pivot: pivot='median'."
                )
        return found

    def _by_part(self, found: list[Decisions], base: Sequence[Decisions]) -> tuple[Decisions, ...]:
        merged = [dict(decisions) for decisions in base]
        for owner, decisions in zip(self.owners, found, strict=True):
            merged[owner] |= decisions
        return tuple(merged)

    def priors(self, scales: Scales) -> list[Prior]:
        """The terms', then one on the relation's height where its columns are typical."""
        priors = [prior for term in self.terms for prior in term.priors()]
        if not self.intercept:
            return priors
        # Beside a curve, the intercept may be an offset from 0 instead of the middle of y.
        width = np.hypot(scales.y_reach, scales.y_centre) if self.curves else scales.y_spread
        arguments = {"nu": TAILS, "mu": scales.y_centre, "sigma": WIDTH * width}
        common = [term for term in self.linear if not term.group_labels]
        levers = {term.name: -term.shaped(term.centre) for term in common}
        remark = "in the middle of the data" if levers else ""
        options: dict[str, Any] = {"remark": remark, "is_quoted": self.intercept == "intercept"}
        priors.append(Default(self.intercept, "StudentT", arguments, follows=levers, **options))
        if converted := [(t, t.at_pivot) for t in self.linear if t.at_pivot is not None]:
            inputs = self.intercept, *(term.name for term, _ in converted)
            shifts = {str(i): term.shaped(shift) for i, (term, shift) in enumerate(converted)}
            priors.append(Derived("intercept", _at_pivot, inputs, shifts, priors[-1].describe(())))
        return priors
