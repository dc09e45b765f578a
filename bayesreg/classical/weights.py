"""A mean as a function of one vector of coefficients, and the `Estimate` that reports them."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.classical.estimate import Estimate
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.estimation.design import design_matrix
from bayesreg.estimation.nonlinear import CurveFit
from bayesreg.means.mean import Mean, Setting
from bayesreg.means.polynomial import LegendreTerm
from bayesreg.means.relation import Relation
from bayesreg.model.checks import check_levels

# Columns are collinear if their condition number exceeds 1 / this: under six digits would survive.
COLLINEAR = 1e-10


@dataclass(frozen=True, eq=False)
class Weights:
    """The vector is the curves' parameters, the linear weights, then any intercept.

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
        if relation.coupling:
            raise ValueError("A GP has no least-squares fit. Its counterpart is KernelRidge().")
        if relation.group_labels:
            raise ValueError("Groups has no least-squares fit. Use a categorical predictor.")
        names = [term.name for term in relation.linear]
        names += [name for curve in relation.curves for name in curve.estimates]
        if len({*names, relation.intercept}) <= len(names):
            raise ValueError(f"A name is used twice among {names}. Give a mean a prefix=.")
        centre = np.hstack([[], *(term.centre for term in relation.linear)])
        return cls(data, relation, centre * bool(relation.intercept))

    @property
    def starts(self) -> dict[str, float]:
        """The starting values of the curves' parameters."""
        return {k: v for curve in self.relation.curves for k, v in curve.estimates.items()}

    def matrix(self, x: Floats) -> Floats:
        blocks = (term.columns(x) for term in self.relation.linear)
        return design_matrix(blocks, self.centre, x.shape[1], bool(self.relation.intercept))

    def at(self, x: Floats) -> CurveFit:
        """The whole mean at x, whose first axis is the predictor."""
        curves, columns = self.relation.curves, self.matrix(x).T
        rows = {"columns": columns, "offset": np.zeros(x.shape[1])}
        for curve in curves:
            rows |= curve.tabulate(x, self.data)
        bounds = [pair for curve in curves for pair in curve.bounds.values()]
        limits = np.reshape(bounds + [(-np.inf, np.inf)] * len(columns), (-1, 2)).T
        forms, is_linear = [curve.form for curve in curves], np.zeros(limits.shape[1], bool)
        return CurveFit(forms, list(self.starts), {}, limits, is_linear, rows, None)

    def heights(self, vector: Floats, x: Floats) -> Floats:
        return self.at(x).heights(vector[None])[0]

    def spread(self, vector: Floats, covariance: Floats, x: Floats) -> Floats:
        """The standard error of the heights, by the delta method."""
        slopes = np.nan_to_num(self.at(x).linearise(vector[None], np.ones(len(vector), bool))[1][0])
        return np.sqrt(((covariance @ slopes) * slopes).sum(axis=0).clip(0))

    def estimate(self, vector: Floats, covariance: Any, **extras: Any) -> Estimate:
        """With the intercept at x = 0 or the pivot, and polynomials in powers of x."""
        identity, start = np.eye(len(vector)), len(self.starts)
        # Each reported parameter is a linear map of the vector.
        maps: dict[str, Floats] = {}
        labels: dict[str, tuple[str, ...]] = {}
        if self.relation.intercept:
            maps["intercept"] = identity[-1] - self.centre @ identity[start:-1]
        for term in self.relation.linear:
            block = identity[start : (start := start + len(term.labels))]
            if isinstance(term, LegendreTerm) and term.at_pivot is not None:
                maps["intercept"] += term.at_pivot @ block
                block = term.to_powers @ block
            name = term.name.removesuffix("_base")
            maps[name] = term.shaped(block)
            labels |= {name: term.labels} if term.coords else {}
        maps |= zip(self.starts, identity, strict=False)
        report = np.vstack(list(maps.values()))
        return Estimate(
            self.data,
            partial(self.heights, vector),
            {name: row @ vector for name, row in maps.items()},
            None if covariance is None else report @ covariance @ report.T,
            None if covariance is None else partial(self.spread, vector, covariance),
            labels=labels,
            **extras,
        )
