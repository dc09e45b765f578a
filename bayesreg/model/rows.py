"""The rows of a data set as the likelihood reads them, and what was recorded of each y."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

import numpy as np

from bayesreg.backend.algebra import Array, Probability, Values
from bayesreg.backend.arrays import Mask, Positions
from bayesreg.backend.trees import map_arrays
from bayesreg.laws.conditional import Conditional
from bayesreg.laws.gaussian import Gaussian
from bayesreg.noise.effects import Effect
from bayesreg.noise.responses import Response
from bayesreg.noise.selection import Selection
from bayesreg.true_x.bounds import Bound
from bayesreg.true_x.cuts import XCut
from bayesreg.true_x.errors import XErrors
from bayesreg.true_x.quadrature import NODES, XNodes

type Outcome = Callable[[Rows, Conditional], Probability]
"""The probability, under a law of y, of what was recorded."""


def detection(rows: Rows, law: Conditional) -> Probability:
    if rows.rounding_variance is not None:
        law = law.at_least(rows.rounding_variance)
    return law.density(rows.y)


def limit(rows: Rows, law: Conditional) -> Probability:
    return rows.selection.tail(rows.blurred(law), rows.y, rows.side)


def interval(rows: Rows, law: Conditional) -> Probability:
    return rows.selection.between(rows.blurred(law), *rows.ends)


def hidden(rows: Rows, law: Conditional) -> Probability:
    """A row whose y is left out, as in a refit: it had any value that would have been selected."""
    return rows.selection.probability(rows.blurred(law))


@dataclass(frozen=True)
class Rows:
    """Every array in it, however deep, has the row on its last axis. Beside draws of the
    parameters, that is followed by an axis of draws, usually of length 1."""

    table: Values
    """What the relation reads, x among it."""
    y: Array
    """The measured value, or the limit."""
    x_errors: XErrors
    response: Response
    selection: Selection
    side: Array = 0.0
    """1 for an upper limit, -1 for a lower one, 0 for a detection."""
    ends: tuple[Array, ...] = ()
    """The lower and the upper end of an interval in y; NaN for other rows."""
    weight: Array = 1.0
    least_variance: Array | None = None
    """What a limit keeps when nothing else blurs it."""
    rounding_variance: Array | None = None
    """What a detection keeps, in a mixture, if its y is one of many equal ones."""
    x_nodes: XNodes | None = None
    wide_nodes: XNodes | None = None
    """In their place, for the rows that are `is_wide`."""
    is_wide: Any = False
    """Mask of the rows in which an x that has nodes is a limit, or is missing."""
    population_nodes: XNodes | None = None
    """Across the whole population, where the chance of selection has no closed form."""
    bends: bool = True
    """Whether it needs its `x_nodes` even where its errors in x are Gaussian."""
    effects: tuple[Effect, ...] = ()
    scatter_nodes: dict[str, tuple[Array, Array]] | None = None
    """Where the plan sets them, the rules for the scatter: on the "whole" line, and on a "half"."""
    latent: Gaussian | None = None
    """What terms that are integrated out add to the relation, given the fitted rows."""
    levers: Values = field(default_factory=dict)
    """What a scatter that varies reads."""
    bound: Bound = field(default_factory=Bound)
    x_cut: XCut | None = None
    outcome: Outcome = detection
    """That of all its rows, once they are split `by_kind`."""

    @property
    def x(self) -> Array:
        """With the predictor on its first axis."""
        return self.table["x"]

    def take(self, index: Any) -> Self:
        return map_arrays(lambda _, column: column[..., index], self)

    def beside_draws(self) -> Self:
        return map_arrays(lambda _, column: column[..., None], self)

    def given(self, values: Values) -> Self:
        """With its `effects` applied."""
        rows = replace(self, effects=()) if self.effects else self
        for effect in self.effects:
            rows = effect.apply(values, rows)
        return rows

    def with_each_part(self, change: Callable[[Any], Any]) -> Self:
        """Changed, and so are its sets of nodes, which have errors and a table as it does."""
        nodes = {name: getattr(self, name) for name in NODES}
        return replace(
            change(self), **{name: part and change(part) for name, part in nodes.items()}
        )

    def recorded(self, law: Conditional) -> Probability:
        return self.outcome(self, law)

    def selected(self, law: Conditional) -> Probability:
        return hidden(self, law)

    def blurred(self, law: Conditional) -> Conditional:
        return law if self.least_variance is None else law.at_least(self.least_variance)

    def by_kind(self, outcome: Outcome | None = None) -> Iterator[tuple[Positions, Self]]:
        """The positions of the rows that share a formula, so that only those that need a CDF pay
        for one; and all rows, in the form for that kind. `outcome` overrules their own."""
        every = np.ones(len(self.y), bool)
        is_limit, is_x_limit = (
            every & (self.side != 0),
            every & (self.x_errors.is_limit | self.is_wide),
        )
        is_interval = ~np.isnan(self.ends[0]) if self.ends else ~every
        kinds = {detection: ~is_limit & ~is_interval, limit: is_limit, interval: is_interval}
        is_seen = every & self.bound.is_seen
        for (kind, of_kind), of_x, of_bound in product(
            kinds.items(), (~is_x_limit, is_x_limit), (~is_seen, is_seen)
        ):
            if (mask := of_kind & of_x & of_bound).any():
                yield np.flatnonzero(mask), self._simplest_for(mask, outcome or kind)

    def _simplest_for(self, mask: Mask, outcome: Outcome) -> Self:
        x_errors = self.x_errors.simplest_for(mask)
        rows = replace(
            self, outcome=outcome, x_errors=x_errors, bound=self.bound.simplest_for(mask)
        )
        nodes = self.x_nodes if self.bends or x_errors.skew else None
        if np.any(mask & self.is_wide):
            nodes, effects = (
                self.wide_nodes,
                tuple(effect.with_wide_nodes() for effect in self.effects),
            )
            rows = replace(rows, effects=effects)
        rows = replace(rows, x_nodes=nodes, wide_nodes=None, is_wide=False)
        rows = rows if outcome is interval else replace(rows, ends=())
        return rows.with_each_part(
            lambda part: replace(part, response=part.response.simplest_for(mask))
        )
