"""A mean bound to one data set: its terms, and the one intercept that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesreg.backend.algebra import Array, add_up
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.means.curve import CurveTerm
from bayesreg.means.gp.process import BasisTerm, Exact, ProcessTerm
from bayesreg.means.groups import GroupTerm
from bayesreg.means.line import LineTerm
from bayesreg.means.linear import TAILS, WIDTH, LinearTerm, Weighted
from bayesreg.means.mean import Form, Mean, Setting, Term
from bayesreg.means.polynomial import LegendreTerm
from bayesreg.priors.defaults import Default
from bayesreg.priors.derived import Derived
from bayesreg.priors.prior import Prior


@dataclass(frozen=True)
class Shape:
    """The form of a whole relation."""

    intercept: str | None
    terms: tuple[Form, ...]
    is_straight: bool

    def __call__(self, values: Mapping[str, Array], table: Mapping[str, Array]) -> Array:
        heights = [term(values, table) for term in self.terms] or [0 * table["x"][0]]
        return add_up([values[self.intercept], *heights] if self.intercept else heights)

    @property
    def processes(self) -> list[Exact]:
        return [term for term in self.terms if isinstance(term, Exact)]

    def slopes(self, values: Mapping[str, Array], predictors: Sequence[int]) -> dict[int, Array]:
        """Those of a straight relation; none for a constant."""
        lines = [term for term in self.terms if isinstance(term, Weighted)]
        return {j: add_up([line.weights(values)[j] for line in lines]) for j in predictors if lines}


def _at_pivot(numbers: Mapping[str, Array], intercept: Array, *weights: Array) -> Array:
    return intercept + add_up([(numbers[str(i)] * each).sum() for i, each in enumerate(weights)])


@dataclass(frozen=True, eq=False)
class Relation:
    terms: tuple[Term, ...]
    intercept: str | None
    """The name under which it is sampled."""

    @classmethod
    def of(cls, mean: Mean, setting: Setting) -> Self:
        terms = tuple(mean.bind(setting))
        is_converted = any(isinstance(term, LegendreTerm) for term in terms)
        name = "intercept_base" if is_converted else "intercept"
        return cls(terms, name if setting.has_intercept else None)

    @property
    def linear(self) -> list[LinearTerm]:
        return [term for term in self.terms if isinstance(term, LinearTerm)]

    @property
    def curves(self) -> list[CurveTerm]:
        return [term for term in self.terms if isinstance(term, CurveTerm)]

    @property
    def processes(self) -> list[ProcessTerm]:
        """Those that are exact."""
        return [term for term in self.terms if isinstance(term, ProcessTerm)]

    @property
    def bases(self) -> list[BasisTerm]:
        """The other processes."""
        return [term for term in self.terms if isinstance(term, BasisTerm)]

    @property
    def groups(self) -> list[GroupTerm]:
        return [term for term in self.terms if isinstance(term, GroupTerm)]

    def served(self, predictors: int) -> Floats:
        """The lowest and the highest x, by predictor, at which the relation is right."""
        low, high = np.full(predictors, -np.inf), np.full(predictors, np.inf)
        for process in (term.process for term in self.bases):
            np.maximum.at(low, list(process.exact.predictors), process.served[0])
            np.minimum.at(high, list(process.exact.predictors), process.served[1])
        return np.array([low, high])

    @property
    def shape(self) -> Shape:
        is_straight = all(isinstance(term, LineTerm) for term in self.terms)
        return Shape(self.intercept, tuple(term.form for term in self.terms), is_straight)

    def tabulate(self, x: Floats, data: Data) -> dict[str, Floats]:
        """What `shape` reads at `x`, whose first axis is the predictor."""
        return {name: each for term in self.terms for name, each in term.tabulate(x, data).items()}

    def gradient(self, values: Mapping[str, Array], data: Data, scales: Scales) -> Floats:
        """The slope along each predictor that has errors, at each row; roughly."""
        x = data.predictors.T
        slopes = np.zeros(x.shape)
        for j in np.flatnonzero(data.uncertain):
            step = 1e-3 * scales.x_spread[j] * (np.arange(len(x)) == j)[:, None]
            low, high = (
                self.shape(values, self.tabulate(at, data) | {"x": at})
                for at in (x - step, x + step)
            )
            slopes[j] = np.nan_to_num((high - low) / (2 * step[j]))
        return slopes

    def priors(self, scales: Scales) -> list[Prior]:
        """The terms', then one on the relation's height where its columns are typical."""
        priors = [prior for term in self.terms for prior in term.priors()]
        if not self.intercept:
            return priors
        # Beside a curve, the intercept may be an offset from 0 instead of the middle of y.
        width = np.hypot(scales.y_reach, scales.y_centre) if self.curves else scales.y_spread
        arguments = {"nu": TAILS, "mu": scales.y_centre, "sigma": WIDTH * width}
        levers = {term.name: -term.shaped(term.centre) for term in self.linear}
        remark = "in the middle of the data" if levers else ""
        priors.append(
            Default(
                self.intercept,
                "StudentT",
                arguments,
                follows=levers,
                remark=remark,
                is_quoted=self.intercept == "intercept",
            )
        )
        if converted := [term for term in self.terms if isinstance(term, LegendreTerm)]:
            inputs = self.intercept, *(term.name for term in converted)
            shifts = {str(i): term.shaped(term.at_pivot) for i, term in enumerate(converted)}
            priors.append(Derived("intercept", _at_pivot, inputs, shifts, priors[-1].describe(())))
        return priors
