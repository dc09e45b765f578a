"""The rows of a data set as the likelihood reads them, and what was recorded of each y."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayesreg.backend.algebra import Array, Probability, Values
from bayesreg.backend.arrays import Positions
from bayesreg.backend.trees import map_arrays
from bayesreg.laws.conditional import Conditional
from bayesreg.laws.gaussian import Gaussian
from bayesreg.noise.responses import Response
from bayesreg.noise.selection import Selection
from bayesreg.true_x.bounds import Bound
from bayesreg.true_x.cuts import XCut
from bayesreg.true_x.errors import XErrors
from bayesreg.true_x.quadrature import XNodes

type Outcome = Callable[[Rows, Conditional], Probability]
"""The probability, under a law of y, of what was recorded."""


def detection(rows: "Rows", law: Conditional) -> Probability:
    if rows.rounding_variance is not None:
        law = law.at_least(rows.rounding_variance)
    return law.density(rows.y)


def limit(rows: "Rows", law: Conditional) -> Probability:
    return rows.selection.tail(rows.blurred(law), rows.y, rows.side)


def hidden(rows: "Rows", law: Conditional) -> Probability:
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
    weight: Array = 1.0
    least_variance: Array | None = None
    """What a limit keeps when nothing else blurs it."""
    rounding_variance: Array | None = None
    """What a detection keeps, in a mixture, if its y is one of many equal ones."""
    x_nodes: XNodes | None = None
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
        is_limit, is_x_limit = every & (self.side != 0), every & self.x_errors.is_limit
        for kind, of_kind in (outcome or detection, ~is_limit), (outcome or limit, is_limit):
            for mask in filter(np.any, (of_kind & ~is_x_limit, of_kind & is_x_limit)):
                x_errors, nodes = self.x_errors.simplest_for(mask), self.x_nodes
                if nodes:
                    nodes = replace(nodes, response=nodes.response.simplest_for(mask))
                rows = replace(self, outcome=kind, x_errors=x_errors, x_nodes=nodes)
                rows = replace(rows, bound=self.bound.simplest_for(mask))
                yield np.flatnonzero(mask), replace(rows, response=self.response.simplest_for(mask))
