"""Integrate over true x numerically, in the predictors whose errors cannot pass to y exactly.

At each node those predictors are exact, and the errors in any others are projected as usual.

A few Gauss-Hermite nodes serve where y's own blur hides how the relation moves within x's error.
Elsewhere the nodes are evenly spaced. For a smooth integrand that rule converges exponentially once
the spacing is below the width of its peaks, wherever they lie and however many there are, and it
serves a limit's step as well as a detection's peak. In several predictors, each row's nodes are
turned so that one axis runs up the relation's slope, and only that one needs many.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayesreg.backend.algebra import Array, Values, log
from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.backend.trees import map_arrays
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.laws.quadrature import REACH, RESOLVED, rule
from bayesreg.means.relation import Relation
from bayesreg.noise.responses import Response
from bayesreg.true_x import node_rules
from bayesreg.true_x.correlated_cut import past_cut
from bayesreg.true_x.cuts import XCut
from bayesreg.true_x.errors import UNINFORMATIVE, XErrors

NODES = "x_nodes", "wide_nodes", "population_nodes"
"""The fields of `Rows` that may hold a set of nodes."""
FEWEST = 41  # Nodes. This and the next two were chosen by trial.
_MOST = {1: 601, 2: 61, 3: 21}
"""On each axis, by the number of axes that need many."""
_ACROSS = {1: 0, 2: 7, 3: 5}
"""On each of the other axes, by the number of Gaussian errors."""
MOST_INTEGRATED = 3
MOST_NUMBERS = 100_000_000
"""Rows times nodes times columns: 800 MB."""
_ROWS_TRIED = 300
# The share of a row's error in x that may lie outside a curve's domain. Chosen by trial.
_MOST_LOST = 1e-3


@dataclass(frozen=True)
class XNodes:
    """The rows at nodes in true x. Arrays have an axis of nodes before the row's, if they vary."""

    log_weight: Array
    table: Values
    x_errors: XErrors
    """Those of the other predictors, given the errors that a node stands for; as is y's."""
    response: Response
    levers: Values = field(default_factory=dict)
    least_variance: Array = 0.0
    stretch: tuple[Array, Array] | None = None
    """For errors with an unknown factor s, the weights hold exp(-a / s²) / sᵇ too. These are a and
    b."""

    def reweighted(self, factor: Array) -> Self:
        if self.stretch is None:
            return self
        change = self.stretch[0] / factor**2 + self.stretch[1] * log(factor)
        return replace(self, log_weight=self.log_weight - change)


class _Rule(NamedTuple):
    """One axis of nodes. Each array is (node, row)."""

    errors: Floats
    """The measured value less the true one, in units of its error."""
    log_weight: Floats
    squares: Floats
    true_x: Any = None
    """In place of `errors`, for the rows that have no measured value; NaN for the rest."""


@dataclass(frozen=True, eq=False)
class Integral:
    """That of each row over the true values of the predictors `along`."""

    relation: Relation
    data: Data
    along: Sequence[int]
    errors: XErrors
    response: Response
    reference: Values
    """Typical values of the parameters."""
    extent: Mapping[int, Floats]
    """By predictor, the lowest and the highest true x that each row's population holds."""
    cut: XCut | None
    error_scale: float | None = None
    """Where the errors have an unknown factor, its typical value."""
    unmeasured: Sequence[int] = ()
    """The predictors whose limits and missing values it allows for. Those need many more nodes."""
    is_anywhere: bool = False
    """Whether it is over the whole population, as for an object that was not yet measured."""

    @property
    def _order(self) -> tuple[list[int], list[int]]:
        """The predictors that need a rule of their own; and those with plain Gaussian errors."""
        odd = [
            j for j in self.along if j in (*self.errors.skew, *self.unmeasured) or self.is_anywhere
        ]
        return odd, [j for j in self.along if j not in odd]

    @property
    def ample_across(self) -> int:
        return _ACROSS.get(len(self._order[1]), 0)

    def ample(self, scatter_at: Callable[[Floats], Floats]) -> int:
        """Enough nodes to resolve each row's peak, with a margin, and the population's narrowest
        component. `scatter_at` gives the scatter in y at a height."""
        odd, plain = self._order
        axes, most, steps = len(odd) + bool(plain), _MOST[1], 0.0
        widths = np.diagonal(self.errors.matrix(self.along, len(self.data)), axis1=1, axis2=2)
        tried = np.argsort(-widths[:, 0])
        if self.unmeasured:
            tried = tried[self.data.x_unmeasured[tried].any(axis=1)]
        some = self._take(tried[:: -(-len(tried) // _ROWS_TRIED)])
        t, narrowest = rule(most)[0][:, 0], self.reference.get("population_sd", np.full(1, np.inf))
        for axis in range(axes):
            nodes = some._nodes([most if k == axis else 1 for k in range(len(self.along))])
            heights = self.relation.form(self.reference, nodes.table) + 0 * nodes.log_weight
            slopes = np.diff(heights + nodes.response.mean, axis=0) / (t[1] - t[0])
            # The scatter may turn out well below its reference value.
            blur = np.sqrt(nodes.response.variance + (scatter_at(heights[1:]) / 3) ** 2)
            sharpest = np.nan_to_num(abs(slopes) / blur)[abs(t[1:]) < 3].max()
            steps = max(steps, RESOLVED * sharpest)
            for i, j in enumerate(self.extent):
                stride = abs(np.diff(nodes.table["x"][j], axis=0)).max() / (t[1] - t[0])
                steps = max(steps, stride / np.min(np.atleast_2d(narrowest).T[i]))
        return int(np.clip(3 * REACH * steps, min(FEWEST, _MOST[axes]), _MOST[axes])) | 1

    def nodes(self, count: int, across: int) -> XNodes:
        """A peak that is too narrow for them, at the reference parameters, is widened to what they
        resolve. Otherwise the likelihood would break into spikes as the scatter went to 0."""
        (odd, plain), data = self._order, self.data
        counts = [count] * (len(odd) + bool(plain)) + [across] * (len(plain) - 1)
        one_row = self.relation.tabulate(data.predictors[:1].T, data.take([0]))
        total = int(np.prod(counts))
        if (size := total * len(data) * (3 + sum(map(np.size, one_row.values())))) > MOST_NUMBERS:
            raise ValueError(
                f"x errors on this curved mean need {size:.1e} numbers for {total} nodes a row, "
                f"and the most is {MOST_NUMBERS:.0e}. Use fewer rows or terms."
            )
        nodes = self._inside_domain(self._nodes(counts), count)
        heights = self.relation.form(self.reference, nodes.table) + nodes.response.mean
        heights = (heights + 0 * nodes.log_weight).reshape(*counts, -1)
        axes = range(len(odd) + bool(plain))
        steps = np.max([np.gradient(heights, axis=axis) ** 2 for axis in axes], axis=0)
        return replace(nodes, least_variance=RESOLVED**2 * steps.reshape(total, -1))

    def _take(self, rows: Positions) -> Self:
        parts = {k: getattr(self, k) for k in ("errors", "response", "extent", "cut")}
        parts = map_arrays(lambda _, column: column[..., rows], parts)
        return replace(self, data=self.data.take(rows), **parts)

    def _unmeasured(self, j: int) -> Mask:
        return self.data.x_unmeasured[:, j] & (j in self.unmeasured) | self.is_anywhere

    def _axis(self, j: int, count: int, error: Floats) -> _Rule:
        t, log_weight = (np.broadcast_to(a, (count, len(self.data))) for a in rule(count))
        axis, skew = _Rule(t, log_weight, t**2), self.errors.skew.get(j, 0.0)
        if j in self.errors.skew:
            axis = _Rule(*node_rules.two_sided(count, skew))
        if not (rows := self._unmeasured(j)).any():
            return axis
        x, side = self.data.predictors[:, j], self.errors.side.get(j, 0) * (not self.is_anywhere)
        ends = np.array([np.where(side < 0, x, -np.inf), np.where(side > 0, x, np.inf)]) + 0 * x
        for cut, end in self.cut.ends.items() if self.cut and self.cut.position == j else ():
            ends = np.maximum(ends, x + end) if cut < 0 else np.minimum(ends, x + end)
        if self.cut and self.cut.position == j and self.cut.blurs:
            error = np.sqrt(error**2 + np.max(list(self.cut.blurs.values()), axis=0))
        true_x, log_weight = node_rules.within(count, ends, self.extent[j], error, skew)
        log_weight = np.where(rows, log_weight, axis.log_weight)
        return _Rule(
            axis.errors * ~rows, log_weight, axis.squares * ~rows, np.where(rows, true_x, np.nan)
        )

    def _nodes(self, counts: Sequence[int]) -> XNodes:
        (odd, plain), size = self._order, len(self.data)
        along, scale = [*odd, *plain], self.error_scale or 1.0
        sd = self.data.x_err.reshape(size, -1)[:, along]
        per_sd = np.where(self.data.x_unmeasured[:, along], 0, 1 / np.where(sd > 0, sd, np.inf))
        correlation = self.errors.matrix(along, size) * per_sd[..., None] * per_sd[:, None]
        is_diagonal = np.eye(len(along), dtype=bool)
        root = np.linalg.cholesky(np.where(is_diagonal, 1.0, correlation * (1 - 1e-12)))
        root = root @ self._rotation(root * sd[..., None], along, len(odd))

        places = np.indices(counts).reshape(len(counts), -1)
        axes = [
            self._axis(j, n, scale * sd[:, i])
            for i, (j, n) in enumerate(zip(along, counts, strict=True))
        ]
        t, log_weights, squares = (
            np.array([axis[k][at] for axis, at in zip(axes, places, strict=True)]) for k in range(3)
        )
        x = np.repeat(self.data.predictors.T[:, None], places.shape[1], axis=1)
        x[along] -= scale * np.einsum("rij,jnr->inr", root * sd[..., None], t)
        for j, axis, at in zip(along, axes, places, strict=True):
            if axis.true_x is not None:
                x[j] = np.where(np.isnan(axis.true_x[at]), x[j], axis.true_x[at])
        nodes = self._given(along, np.linalg.inv(root) * per_sd[:, None], scale * t, x)
        nodes = replace(nodes, log_weight=nodes.log_weight + log_weights.sum(axis=0))
        if self.error_scale is None or self.is_anywhere:
            return nodes
        half, count = 0.5 * squares.sum(axis=0) * (per_sd > 0).any(axis=1), (per_sd > 0).sum(axis=1)
        log_weight = nodes.log_weight + half + count * np.log(scale)
        return replace(nodes, log_weight=log_weight, stretch=(half * scale**2, 1.0 * count))

    def _rotation(self, root: Floats, along: list[int], fixed: int) -> Floats:
        """For each row, the reflection that turns the first axis after those `fixed` up the slope
        of the relation (Householder 1958, J. ACM 5, 339)."""
        identity = np.eye(len(along))
        if len(along) - fixed < 2:
            return identity
        rises = np.zeros(root.shape[:2])
        for i in range(fixed, len(along)):
            x = np.repeat(self.data.predictors.T[:, None], 2, axis=1)
            x[along] += root[:, :, i].T[:, None] * np.array([[0.5], [-0.5]])
            with np.errstate(all="ignore"):
                heights = self.relation.form(self.reference, self.relation.tabulate(x, self.data))
            rises[:, i] = np.nan_to_num(heights[0] - heights[1], posinf=0.0, neginf=0.0)
        length = np.linalg.norm(rises, axis=1, keepdims=True)
        sign = np.where(rises[:, [fixed]] < 0, -1, 1)
        normal = identity[fixed] + sign * rises / np.where(length > 0, length, 1)
        normal /= np.linalg.norm(normal, axis=1, keepdims=True)
        return identity - 2 * normal[:, :, None] * normal[:, None]

    def _given(self, along: list[int], whitener: Floats, t: Floats, x: Floats) -> XNodes:
        """The other errors, given that those `along` are root @ t."""
        errors, response, size = self.errors, self.response, len(self.data)
        rest = [j for j in errors.uncertain if j not in along]
        if self.is_anywhere:
            widths = {j: UNINFORMATIVE * abs(self.extent[j] - x[j, 0]).max(axis=0) for j in rest}
            errors = replace(
                errors, covariance={(j, j): w**2 for j, w in widths.items()}, with_y={}
            )
            log_weight = sum(map(np.log, widths.values()), np.zeros(size))
            table = self.relation.tabulate(x, self.data)
            if self.cut and (j := self.cut.position) in self.errors.with_y:
                of_x = self.errors.covariance[j, j], self.errors.with_y[j]
                offsets = x[j] - self.data.predictors[:, j]
                response = past_cut(self.cut, offsets, *of_x, response.variance)
            return XNodes(
                log_weight, table, replace(errors, side={}, skew={}, unknown={}), response
            )

        def loading(entries: list[Any]) -> Floats | None:
            """The covariance with t, from that with the errors."""
            if all(entry is None for entry in entries):
                return None
            stacked = np.array([np.zeros(size) if entry is None else entry for entry in entries])
            return np.einsum("rij,jr->ir", whitener, stacked)

        pairs = {j: [errors.covariance.get((min(j, k), max(j, k))) for k in along] for j in rest}
        found = {j: loading(entries) for j, entries in pairs.items()}
        loadings = {j: value for j, value in found.items() if value is not None}
        covariance = {at: v for at, v in errors.covariance.items() if set(at) <= set(rest)}
        with_y = {j: entry for j, entry in errors.with_y.items() if j in rest}
        of_y = loading([errors.with_y.get(j) for j in along])
        for j, first in loadings.items():
            x[j] -= (first[:, None] * t).sum(axis=0)
            for k in (k for k in loadings if j <= k):
                covariance[j, k] = covariance.get((j, k), 0) - (first * loadings[k]).sum(axis=0)
            if of_y is not None:
                with_y[j] = with_y.get(j, 0) - (first * of_y).sum(axis=0)
        if of_y is not None:
            left = np.maximum(response.variance - (of_y**2).sum(axis=0), 1e-12 * response.variance)
            response = replace(response, mean=(of_y[:, None] * t).sum(axis=0), variance=left)
        errors = replace(errors, covariance=covariance, with_y=with_y, side={}, skew={})
        return XNodes(0.0, self.relation.tabulate(x, self.data), errors, response)

    def _inside_domain(self, nodes: XNodes, count: int) -> XNodes:
        """Nodes outside a curve's domain get no weight. Where they span the population, which may
        well reach outside, they keep it, and have the height at the domain's edge."""
        x, shape = nodes.table["x"], nodes.log_weight.shape
        with np.errstate(all="ignore"):
            outside = np.broadcast_to(
                ~np.isfinite(self.relation.form(self.reference, nodes.table)), shape
            )
        if not outside.any():
            return nodes
        is_lost = outside & ~np.any([self._unmeasured(j) for j in self.along], axis=0)
        RowLabels(self.data.index).refuse(
            (is_lost * np.exp(nodes.log_weight)).sum(axis=0) > _MOST_LOST,
            "x_err in {row} reaches to where the mean is not defined. Fit in a variable that stays "
            "in its domain, such as log x.",
        )
        # Each moves to its nearest neighbour inside, so that the steps between nodes stay small.
        is_inside, position = ~outside.reshape(count, -1), np.arange(count)[:, None]
        before = np.maximum.accumulate(np.where(is_inside, position, -count), axis=0)
        after = np.minimum.accumulate(np.where(is_inside, position, 3 * count)[::-1], axis=0)[::-1]
        nearest = np.where(position - before <= after - position, before, after).clip(0, count - 1)
        moved = np.take_along_axis(x.reshape(len(x), count, -1), nearest[None], axis=1).reshape(
            x.shape
        )
        is_stranded = np.broadcast_to(~is_inside.any(axis=0), is_inside.shape).reshape(shape)
        moved = np.where(is_stranded, self.data.predictors.T[:, None], moved)
        table = self.relation.tabulate(moved, self.data) | {"x": x}
        return replace(nodes, table=table, log_weight=np.where(is_lost, -1e4, nodes.log_weight))
