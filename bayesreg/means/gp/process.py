"""Gaussian processes: exact, or on PyMC's Hilbert-space basis (Solin & Särkkä 2020, Statistics and
Computing 30, 419)."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, NamedTuple, get_args

import numpy as np
from pymc.gp.hsgp_approx import calc_eigenvalues

from bayesreg.backend.algebra import Array
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.means.gp.kernels import Kernel, correlation, weight_spread
from bayesreg.means.linear import LinearTerm
from bayesreg.means.mean import Mean, Setting, Term, as_numbers
from bayesreg.priors.defaults import Default, HierarchicalScale
from bayesreg.priors.prior import Prior

_POSITIVE = (0.0, np.inf)
# By default a basis serves this share of the data's range beyond each end.
_BEYOND = 0.1
_BULK = 10


@dataclass(frozen=True)
class Exact:
    """The form of an exact process. It couples the rows, and has a mean of 0."""

    kernel: Kernel
    prefix: str
    predictors: tuple[int, ...]

    def __call__(self, values: Mapping[str, Array], table: Mapping[str, Array]) -> Array:
        return 0 * table["x"][0]


class Size(NamedTuple):
    """A basis, by predictor: half the width of its box, in ranges of the data, and its count."""

    half_widths: tuple[float, ...]
    counts: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ProcessTerm(Term):
    exact: Exact
    setting: "GP"
    names: tuple[str, ...]
    middle: Floats
    x_unit: Floats
    """Each predictor's range, or the period."""
    y_unit: float
    served: Floats
    """The lowest and highest x, by predictor, at which a basis has to be right."""
    estimates: Mapping[str, Any] = field(default_factory=dict)

    @property
    def form(self) -> Exact:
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

    def priors(self) -> list[Prior]:
        amplitude, length = self.parameters
        coords = {f"{length}_along": self.names} if len(self.names) > 1 else {}
        wide = {"nu": 3.0, "sigma": 2 * self.y_unit}
        fifth = {"mu": np.log(self.shaped(self.x_unit) / 5), "sigma": 1.0}
        return [
            Default(length, "LogNormal", fifth, coords=coords, bounds=_POSITIVE),
            Default(amplitude, "HalfStudentT", wide, bounds=_POSITIVE),
        ]

    def covariances(self, values: Mapping[str, Array], left: Floats, right: Floats) -> Floats:
        """Between two sets of places, with shape (draw, left, right)."""
        amplitude, length = (values[name] for name in self.parameters)
        gaps = self.standard(left)[:, None, :, None] - self.standard(right)[:, None, None]
        length = (np.atleast_2d(length) / self.x_unit[:, None])[..., None, None]
        return amplitude[:, None, None] ** 2 * correlation(self.exact.kernel, gaps, length)

    def on_basis(self, size: Size) -> "BasisTerm":
        """The same process as a linear term, scaled to its `estimates`."""
        frequencies: Any
        phases: Any
        if self.exact.kernel == "periodic":
            orders = np.arange(size.counts[0])
            frequencies = 2 * np.pi * ((orders + 1) // 2)[:, None]
            phases, height = np.pi / 2 * (1 - orders % 2)[:, None], 1.0
        else:
            half = np.array(size.half_widths)
            frequencies = np.sqrt(calc_eigenvalues(half, size.counts))
            phases, height = frequencies * half, float(np.prod(half) ** -0.5)
        columns = partial(self._waves, frequencies, phases, height)
        numbers = {"frequencies": frequencies, "x_unit": self.shaped(self.x_unit)}
        numbers["y_unit"] = self.y_unit
        recipe = weight_spread(self.exact.kernel)
        unit = self.y_unit * recipe(numbers, *(self.estimates[name] for name in self.parameters))
        name = f"{self.exact.prefix}process"
        return BasisTerm(
            name,
            tuple(map(str, range(len(unit)))),
            columns,
            np.zeros(len(unit)),
            unit,
            axis=f"{name}_term",
            is_basis=True,
            process=self,
            size=size,
            stretch=HierarchicalScale(recipe, self.parameters, numbers, "", is_shared=False),
        )

    def _waves(
        self,
        frequencies: Floats,
        phases: Floats,
        height: float,
        x: Floats,
    ) -> Floats:
        axes = zip(frequencies.T, phases.T, self.standard(x), strict=True)
        waves = [np.sin(np.multiply.outer(at, own) + phase) for own, phase, at in axes]
        return np.moveaxis(height * np.prod(waves, axis=0), -1, 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class BasisTerm(LinearTerm):
    process: ProcessTerm
    size: Size
    stretch: HierarchicalScale

    def priors(self) -> list[Prior]:
        arguments = {"mu": 0.0, "sigma": self.process.y_unit}
        options: dict[str, Any] = {"coords": self.coords, "stretch": self.stretch}
        weights = Default(self.name, "Normal", arguments, is_quoted=False, **options)
        return [*self.process.priors(), weights]

    def start(self, weights: Floats) -> dict[str, Any]:
        return super().start(weights) | dict(self.process.estimates)


@dataclass(frozen=True)
class GP(Mean):
    """y = intercept + f(x), for a Gaussian process f with an `amplitude` and a `length`.

    Parameters
    ----------
    kernel
        "squared_exponential", "matern32", "matern52" or "periodic".
    period
        That of the periodic kernel.
    predictors
        The names of those that f depends on, each with a length of its own; by default, all.
    exact
        By default the process is exact where the noise is Gaussian and the rows are few, and is
        otherwise expanded in a basis. True or False insists on one or the other.
    span
        (low, high), or one pair a predictor: where a basis must predict rightly, beside the data.
    """

    kernel: Kernel = "squared_exponential"
    _: KW_ONLY
    period: float | None = None
    predictors: Sequence[str] | None = field(default=None, hash=False)
    exact: bool | None = None
    span: Any = field(default=None, hash=False)
    intercept: bool = True

    def __post_init__(self) -> None:
        if self.kernel not in get_args(Kernel):
            raise ValueError(f"kernel must be one of {get_args(Kernel)}, not {self.kernel!r}.")
        if (self.kernel == "periodic") != (self.period is not None):
            raise ValueError("The periodic kernel needs period=, and the others take none.")
        if self.period is not None and np.ndim(as_numbers("period", self.period, positive=True)):
            raise ValueError(f"period must be one number, not {self.period!r}.")
        if self.exact not in (None, True, False) or self.intercept not in (True, False):
            raise ValueError("exact and intercept must be True or False.")
        if self.span is not None:
            as_numbers("span", np.ravel(self.span))
        if isinstance(self.predictors, str):
            object.__setattr__(self, "predictors", (self.predictors,))

    @property
    def wants_intercept(self) -> bool:
        return bool(self.intercept)

    def bind(self, setting: Setting) -> Sequence[Term]:
        data, scales = setting.data, setting.scales
        names = tuple(self.predictors or data.x_names)
        if not set(names) <= set(data.x_names) or len(set(names)) < len(names):
            raise ValueError(f"GP's predictors must be among {list(data.x_names)}, not {names}.")
        if self.period and len(names) > 1:
            raise ValueError(f"A periodic GP needs predictors= to name one of {list(names)}.")
        own = [data.x_names.index(name) for name in names]
        x, x_err = data.predictors[:, own], data.x_err.reshape(len(data), -1)[:, own]
        low, high, reach = x.min(axis=0), x.max(axis=0), np.ptp(x, axis=0)
        if not reach.all():
            raise ValueError(
                f"In x, {names[reach.argmin()]!r} is constant, so a curve in it is not determined."
            )
        beyond = np.maximum(_BEYOND * reach, 2 * x_err)
        served = np.array([(x - beyond).min(axis=0), (x + beyond).max(axis=0)])
        if self.span is not None:
            if np.size(self.span) != served.size or np.shape(self.span)[-1] != 2:
                raise ValueError(f"span needs (low, high) for each of {list(names)}.")
            ends = np.vstack([served, np.reshape(self.span, (-1, 2)).T])
            served = np.array([ends.min(axis=0), ends.max(axis=0)])
        middle = served.mean(axis=0) if self.span is not None else (low + high) / 2
        if self.period:
            reach, served = np.array([float(self.period)]), np.array([[-np.inf], [np.inf]])
        else:  # One wild x must not set the scale of the lengths.
            reach = np.minimum(reach, _BULK * scales.x_spread[own])
        y_unit = np.hypot(scales.y_spread, scales.y_centre * (not setting.has_intercept))
        exact = Exact(self.kernel, self.prefix, tuple(own))
        return [ProcessTerm(exact, self, names, middle, reach, float(y_unit), served)]
