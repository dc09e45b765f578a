"""A mean as one vector of weights: its matrix, its Jacobian, and the parameters as reported."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayesreg.backend.algebra import add_up
from bayesreg.backend.arrays import Floats
from bayesreg.classical.estimate import Estimate
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.means.curve import Traced
from bayesreg.means.mean import Mean, Setting
from bayesreg.means.polynomial import LegendreTerm
from bayesreg.means.relation import Relation
from bayesreg.model.checks import check_levels

# Columns whose correlation matrix has a smaller eigenvalue than this are collinear.
COLLINEAR = 1e-20


@dataclass(frozen=True, eq=False)
class Weights:
    """The vector is any intercept, the linear weights, then the curves' parameters.

    With an intercept, the columns are taken about `centre`.
    """

    data: Data
    relation: Relation
    centre: Floats

    @classmethod
    def of(cls, mean: Mean, data: Data) -> Self:
        if not isinstance(mean, Mean):
            raise ValueError(f"mean must be a mean function such as br.Line(), not {mean!r}.")
        check_levels(data)
        has_pivot = any(getattr(part, "pivot", 0) == "median" for part in mean.parts)
        scales = Scales.rough(data, has_pivot=has_pivot)
        relation = Relation.of(mean, Setting(data, scales, mean.wants_intercept, {}))
        if relation.processes:
            raise ValueError("A GP has no least-squares fit. Its counterpart is KernelRidge().")
        if relation.groups:
            raise ValueError("Groups has no least-squares fit. Use a categorical predictor.")
        names = [term.name for term in relation.linear]
        names += [name for curve in relation.curves for name in curve.estimates]
        if len({*names, relation.intercept}) <= len(names):
            raise ValueError(f"A name is used twice among {names}. Give a mean a prefix=.")
        centre = np.hstack([[], *(term.centre for term in relation.linear)])
        return cls(data, relation, centre * bool(relation.intercept))

    def linear_only(self, estimator: str) -> Self:
        if self.relation.curves or any(term.shrinkage for term in self.relation.linear):
            raise ValueError(f"{estimator} needs a mean that is linear, with no shrinkage.")
        return self

    def about(self, centre: Floats) -> Self:
        return replace(self, centre=centre)

    def matrix(self, x: Floats | None = None) -> Floats:
        """The linear columns, as (row, weight), at x or at the fitted rows."""
        x = self.data.predictors.T if x is None else x
        first = int(bool(self.relation.intercept))
        matrix, start = np.empty((first + len(self.centre), x.shape[1])), first
        matrix[:first] = 1
        for term in self.relation.linear:
            own = slice(start, start := start + len(term.labels))
            centre = self.centre[own.start - first : own.stop - first, None]
            np.subtract(term.columns(x), centre, out=matrix[own])
        return matrix.T

    def _curves(self, vector: Floats, x: Floats) -> list[tuple[Traced, dict[str, Any]]]:
        own = iter(vector[len(self.centre) + bool(self.relation.intercept) :])
        return [
            (
                curve.traced,
                {name: next(own) for name in curve.estimates} | curve.tabulate(x, self.data),
            )
            for curve in self.relation.curves
        ]

    def heights(self, vector: Floats, x: Floats) -> Floats:
        parts = [curve(inputs, inputs) for curve, inputs in self._curves(vector, x)]
        if (matrix := self.matrix(x)).size:
            parts.append(matrix @ vector[: matrix.shape[1]])
        return add_up(parts)

    def jacobian(self, vector: Floats, x: Floats) -> Floats:
        columns = [self.matrix(x)]
        for curve, inputs in self._curves(vector, x):
            slopes = curve.program.gradient(inputs, curve.names)[1]
            columns += [np.broadcast_to(each, x.shape[1]) for each in slopes]
        return np.nan_to_num(np.column_stack(columns))

    def spread(self, vector: Floats, covariance: Floats, x: Floats) -> Floats:
        """The standard error of the heights, to first order."""
        slopes = self.jacobian(vector, x)
        return np.sqrt(((slopes @ covariance) * slopes).sum(axis=1).clip(0))

    def estimate(self, vector: Floats, covariance: Any, **extras: Any) -> Estimate:
        report, first = np.eye(len(vector)), int(bool(self.relation.intercept))
        report[:first, first : first + len(self.centre)] = -self.centre
        places: dict[str, Any] = {"intercept": 0} if first else {}
        labels: dict[str, tuple[str, ...]] = {}
        start = first
        for term in self.relation.linear:
            own = slice(start, start := start + len(term.labels))
            if isinstance(term, LegendreTerm):
                report[0, own] += term.at_pivot
                report[own, own] = term.to_powers
            name = term.name.removesuffix("_base")
            places[name] = own if term.coords else own.start
            labels |= {name: term.labels} if term.coords else {}
        curves = [name for curve in self.relation.curves for name in curve.estimates]
        places |= {name: start + i for i, name in enumerate(curves)}
        reported = report @ vector
        return Estimate(
            self.data,
            partial(self.heights, vector),
            {name: reported[at] for name, at in places.items()},
            None if covariance is None else report @ covariance @ report.T,
            None if covariance is None else partial(self.spread, vector, covariance),
            labels=labels,
            **extras,
        )
