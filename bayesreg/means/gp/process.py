"""A Gaussian process bound to data. As it stands it is exact, and couples the rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.laws.coupling import Coupling
from bayesreg.means.gp.exact import ExactProcesses
from bayesreg.means.gp.kernels import Kernel, correlation
from bayesreg.means.mean import Form, Term
from bayesreg.notation import latex
from bayesreg.priors.defaults import POSITIVE, Default
from bayesreg.priors.prior import Decisions, Prior


@dataclass(frozen=True)
class ProcessForm(Form):
    """The form of an exact process. It couples the rows, and has a mean of 0."""

    kernel: Kernel
    prefix: str
    predictors: tuple[int, ...]

    def __call__(self, values: Values, table: Values) -> Array:
        return 0 * table["x"][0]


class Size(NamedTuple):
    """A basis, by predictor: half the width of its box, in ranges of the data, and its count."""

    half_widths: tuple[float, ...]
    counts: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ProcessTerm(Term):
    exact: ProcessForm
    wants_exact: bool | None
    """What the user asked for, if anything."""
    names: tuple[str, ...]
    middle: Floats
    x_unit: Floats
    """Each predictor's range, or the period."""
    y_unit: float
    served: Floats
    """The lowest and highest x, by predictor, at which a basis has to be right."""
    estimates: Mapping[str, Any] = field(default_factory=dict)
    size: Size | None = None
    """That of a basis, where one is insisted on."""

    @property
    def form(self) -> ProcessForm:
        return self.exact

    @property
    def parameters(self) -> tuple[str, str]:
        return f"{self.exact.prefix}amplitude", f"{self.exact.prefix}length"

    def shaped(self, lengths: Floats) -> Any:
        return lengths if len(self.names) > 1 else lengths[0]

    def standard(self, x: Floats) -> Floats:
        """Its own predictors, from the middle and in `x_unit`."""
        return ((x[list(self.exact.predictors)].T - self.middle) / self.x_unit).T

    def tabulate(self, x: Floats, data: Data) -> dict[str, Floats]:
        return {f"place_{self.exact.prefix}": self.standard(x)}

    def is_straight_in(self, predictors: Collection[int]) -> bool:
        return not set(predictors) & set(self.exact.predictors)

    def priors(self) -> list[Prior]:
        amplitude, length = self.parameters
        coords = {f"{length}_along": self.names} if len(self.names) > 1 else {}
        wide = {"nu": 3.0, "sigma": 2 * self.y_unit}
        fifth = {"mu": np.log(self.shaped(self.x_unit) / 5), "sigma": 1.0}
        return [
            Default(length, "LogNormal", fifth, coords=coords, bounds=POSITIVE),
            Default(amplitude, "HalfStudentT", wide, bounds=POSITIVE),
        ]

    def covariances(self, values: Values, left: Floats, right: Floats) -> Floats:
        """Between two sets of places, with shape (draw, left, right)."""
        amplitude, length = (values[name] for name in self.parameters)
        gaps = self.standard(left)[:, None, :, None] - self.standard(right)[:, None, None]
        length = (np.atleast_2d(length) / self.x_unit[:, None])[..., None, None]
        return amplitude[:, None, None] ** 2 * correlation(self.exact.kernel, gaps, length)

    @property
    def known_values(self) -> Mapping[str, Any]:
        return self.estimates

    @property
    def model_constants(self) -> dict[str, Floats]:
        return {f"{self.parameters[1]}_unit": self.x_unit}

    @property
    def refinements(self) -> Decisions:
        return {"estimates": self.estimates}

    def coupling(self, terms: Sequence[Term]) -> Coupling:
        return ExactProcesses([term for term in terms if isinstance(term, ProcessTerm)])

    def check_rows(self, data: Data) -> None:
        if data.shares_errors or data.uncertain.sum() > 1:
            raise ValueError(
                "An exact GP predicts with errors in one x at most, and none that rows share. Fit "
                "with GP(exact=False)."
            )

    def span(self, predictor: int) -> tuple[float, float]:
        """Far from the data it returns to its mean."""
        ends = dict(zip(self.form.predictors, self.served.T.tolist(), strict=True))
        return tuple(ends.get(predictor, (-np.inf, np.inf)))

    def latex(self, values: Values, x_names: Sequence[str]) -> tuple[list[str], list[str]]:
        asides = [latex.equation(latex.name(name), values[name]) for name in self.parameters]
        inputs = [x_names[j] for j in self.form.predictors]
        return [rf"\mathrm{{GP}}({latex.names(inputs)})"], asides

    def units(self, y: str, x: Sequence[str]) -> dict[str, Any]:
        amplitude, length = self.parameters
        return {amplitude: y, length: [x[j] for j in self.form.predictors]}

    def describe(self) -> list[str]:
        return ["exact GP"]
