"""Any function of x whose signature names its parameters."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesreg.algebra import Array
from bayesreg.data.columns import Rows
from bayesreg.data.data import Data
from bayesreg.means.line import check_pivot, pivots
from bayesreg.means.mean import Mean, Setting, Term, as_numbers
from bayesreg.means.tracing import Program, Recorder, UntraceableError
from bayesreg.priors.defaults import Default
from bayesreg.priors.prior import Prior

# A default prior is this many times as wide as the parameter is large.
_WIDTH = 10.0


@dataclass(frozen=True)
class Traced:
    """The form of a curve."""

    program: Program
    names: tuple[str, ...]
    columns: tuple[str, ...]

    def __call__(self, values: Mapping[str, Array], table: Mapping[str, Array]) -> Array:
        inputs = {name: values[name] for name in self.names}
        inputs |= {name: table[name] for name in self.columns}
        return self.program(inputs) + 0 * table[self.columns[0]]


@dataclass(frozen=True, eq=False)
class CurveTerm(Term):
    traced: Traced
    estimates: dict[str, float]
    """Where the search starts; once fitted by least squares, its result."""
    bounds: dict[str, tuple[float, float]]
    constants: dict[str, float]
    errors: Mapping[str, float] = field(default_factory=dict)
    """The standard errors of least squares, where they are finite and not absurd."""
    x_unit: float | None = None
    """A power law's pivot, by which x is divided."""

    @property
    def form(self) -> Traced:
        return self.traced

    def tabulate(self, x: NDArray[np.float64], data: Data) -> dict[str, NDArray[np.float64]]:
        constants = [data.constants.get(name, value) for name, value in self.constants.items()]
        columns = [*(x / (self.x_unit or 1)), *(np.full(x.shape[1:], each) for each in constants)]
        return dict(zip(self.traced.columns, columns, strict=True))

    def priors(self) -> list[Prior]:
        """Centred on least squares, and far wider than both the estimate and its error."""
        priors: list[Prior] = []
        for name, estimate in self.estimates.items():
            width = _WIDTH * (max(abs(estimate), self.errors.get(name, 0.0)) or 1.0)
            low, high = self.bounds[name]
            limits = {key: b for key, b in (("lower", low), ("upper", high)) if np.isfinite(b)}
            family = "TruncatedNormal" if limits else "Normal"
            priors.append(Default(name, family, {"mu": estimate, "sigma": width} | limits))
        return priors


@dataclass(frozen=True)
class Curve(Mean):
    """y = function(x, a, b, ...), as for `scipy.optimize.curve_fit`.

    Parameters
    ----------
    function
        Written with NumPy's elementwise functions and `np.where`. It gets x as (n,), or as (d, n)
        for several predictors. Its keyword-only arguments come from `Data(constants=...)`.
    start
        Rough values of the parameters, in order or by name. By default, the signature's or 1.
    bounds
        (low, high) by name, with None for no bound; or (lows, highs) as for `curve_fit`.
    """

    function: Callable[..., Any]
    start: Sequence[float] | Mapping[str, float] | None = field(default=None, hash=False)
    bounds: Any = field(default=None, hash=False)

    def __post_init__(self) -> None:
        names = list(self._parameters())
        start, bounds = self.start, self.bounds or {}
        if start is not None and not isinstance(start, Mapping):
            if np.size(start) != len(names):
                raise ValueError(f"start needs a value for each of {names}, but is {start!r}.")
            start = dict(zip(names, np.ravel(start), strict=True))
        if not isinstance(bounds, Mapping):
            if len(bounds) != 2 or any(np.size(each) not in (1, len(names)) for each in bounds):
                raise ValueError(f"bounds must be a dict by name, or (lows, highs) for {names}.")
            lows, highs = (np.broadcast_to(each, len(names)) for each in bounds)
            bounds = dict(zip(names, zip(lows, highs, strict=True), strict=True))
        if unknown := [name for name in (*(start or {}), *bounds) if name not in names]:
            raise ValueError(
                f"start or bounds names {unknown[0]!r}, but the parameters are {names}."
            )

        starts, ranges = {}, {}
        for name, default in self._parameters().items():
            low, high = bounds.get(name, (None, None))
            low, high = (
                float(-np.inf if low is None else low),
                float(np.inf if high is None else high),
            )
            inside = (low + high) / 2 if high - low < np.inf else np.clip(1, low + 1, high - 1)
            value = (start or {}).get(name, inside if default is None else default)
            value = as_numbers(f"start for {name}", value)
            if not (low <= value <= high and low < high):
                raise ValueError(f"start for {name} is {value}, outside its bounds {low, high}.")
            starts[name], ranges[name] = value, (low, high)
        object.__setattr__(self, "start", starts)
        object.__setattr__(self, "bounds", ranges)

    def _arguments(self) -> list[inspect.Parameter]:
        if not callable(self.function):
            raise ValueError(f"Curve takes a function f(x, a, b, ...), not {self.function!r}.")
        return list(inspect.signature(self.function).parameters.values())[1:]

    def _parameters(self) -> dict[str, Any]:
        """By name, with the signature's defaults."""
        named = [each for each in self._arguments() if each.kind < each.VAR_POSITIONAL]
        if not named or any(each.kind == each.VAR_POSITIONAL for each in self._arguments()):
            raise ValueError("Curve needs a function that names each parameter: f(x, a, b, ...).")
        return {each.name: None if each.default is each.empty else each.default for each in named}

    def bind(self, setting: Setting) -> Sequence[Term]:
        assert isinstance(self.start, Mapping)
        data = setting.data
        constants = {}
        for each in self._arguments():
            if each.kind == each.KEYWORD_ONLY and each.name in data.constants:
                constants[each.name] = data.constants[each.name]
            elif each.kind == each.KEYWORD_ONLY and each.default is each.empty:
                raise ValueError(f"The curve needs Data(..., constants={{{each.name!r}: value}}).")
        traced = trace(
            self.function, self.prefix, list(self.start), len(data.x_names), list(constants)
        )
        starts = dict(zip(traced.names, self.start.values(), strict=True))
        bounds = dict(zip(traced.names, self.bounds.values(), strict=True))
        return [CurveTerm(traced, starts, bounds, constants)]


def trace(
    function: Callable[..., Any],
    prefix: str,
    names: list[str],
    predictors: int,
    keywords: list[str],
) -> Traced:
    recorder = Recorder()
    names = [prefix + name for name in names]
    columns = [f"input_{names[0]}_{j}" for j in range(predictors + len(keywords))]
    given = [recorder.record(name) for name in columns]
    x = given[0] if predictors == 1 else tuple(given[:predictors])
    try:
        constants = dict(zip(keywords, given[predictors:], strict=True))
        program = recorder.finish(function(x, *map(recorder.record, names), **constants))
    except (TypeError, AttributeError, IndexError, ValueError) as error:
        reason = str(error)
        if not isinstance(error, UntraceableError):
            reason += (
                ". Write it with NumPy's elementwise functions, taking predictors as x[0], x[1]"
            )
        name = getattr(function, "__name__", "the curve")
        raise ValueError(f"The gradient of {name} cannot be followed: {reason}.") from error
    return Traced(program, tuple(names), tuple(columns))


def _power_law(x: Any, amplitude: Any, index: Any) -> Any:
    return amplitude * np.exp(index * np.log(x))


@dataclass(frozen=True)
class PowerLaw(Mean):
    """y = amplitude (x / pivot)^index, for one positive predictor.

    It is fitted to y as measured, so a faint or negative value counts as it should. `pivot` is
    a positive number or "median".
    """

    _: KW_ONLY
    pivot: float | str = 1.0

    def __post_init__(self) -> None:
        pivot = check_pivot(self.pivot)
        if pivot != "median" and np.ndim(as_numbers("pivot", pivot, positive=True)):
            raise ValueError(f"pivot must be one number, not {self.pivot!r}.")

    def bind(self, setting: Setting) -> Sequence[Term]:
        data = setting.data
        if len(data.x_names) != 1:
            raise ValueError(f"PowerLaw takes one predictor, but x has {list(data.x_names)}.")
        Rows(data.index).refuse(
            data.x <= 0, "PowerLaw needs x > 0, but x is {value} in {row}.", data.x
        )
        (pivot,) = pivots(check_pivot(self.pivot), setting)
        sign = -1.0 if np.median(data.y) < 0 else 1.0
        usable = data.detected & (sign * data.y > 0)
        design = np.column_stack([np.ones(len(data)), np.log(data.x / pivot)])[usable]
        height, index = np.linalg.lstsq(design, np.log(sign * data.y[usable]))[0]
        traced = trace(_power_law, self.prefix, ["amplitude", "index"], 1, [])
        starts = dict(zip(traced.names, (sign * np.exp(height), index), strict=True))
        unbounded = dict.fromkeys(starts, (-np.inf, np.inf))
        return [CurveTerm(traced, starts, unbounded, {}, x_unit=pivot)]
