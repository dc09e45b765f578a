"""Any function of x whose signature names its parameters."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds

from bayesreg.backend.algebra import Array
from bayesreg.backend.arrays import Floats
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.means.line import check_pivot, pivots
from bayesreg.means.mean import Mean, Setting, Term, as_numbers
from bayesreg.priors.defaults import Default
from bayesreg.priors.prior import Prior
from bayesreg.tracing.program import Program
from bayesreg.tracing.recording import UntraceableError, check, record

_ROWS_CHECKED, _TRIALS = 300, 4


@dataclass(frozen=True)
class Traced:
    """The form of a curve."""

    program: Program
    names: tuple[str, ...]
    columns: tuple[str, ...]

    def __call__(self, values: Mapping[str, Array], table: Mapping[str, Array]) -> Array:
        inputs = {name: values[name] for name in self.names}
        return self.program(inputs | {name: table[name] for name in self.columns}, self.names)


class Searched(NamedTuple):
    """What a reader should know of the search for a curve's solutions."""

    near_start: tuple[str, ...] = ()
    """The parameters that had no range to search."""
    too_wide: tuple[str, ...] = ()
    """Those whose range could not be searched in full."""
    better: Mapping[str, float] | None = None
    """Where a solution that `start` did not pick fits far better."""


@dataclass(frozen=True, eq=False)
class CurveTerm(Term):
    traced: Traced
    estimates: dict[str, float]
    """Where the search starts; once fitted by least squares, its result."""
    bounds: dict[str, tuple[float, float]]
    constants: dict[str, float]
    _: KW_ONLY
    labels: Mapping[str, str] = field(default_factory=dict)
    """The user's names for the parameters that the model knows under others."""
    defaults: Mapping[str, Prior] = field(default_factory=dict)
    """The priors that least squares scaled."""
    searched: Searched = field(default_factory=Searched)
    x_unit: float | None = None
    """A power law's pivot, by which x is divided."""

    @property
    def form(self) -> Traced:
        return self.traced

    @property
    def has_start(self) -> bool:
        """Whether the user chose where the search starts."""
        return self.x_unit is None

    def tabulate(self, x: Floats, data: Data) -> dict[str, Floats]:
        constants = [data.constants.get(name, value) for name, value in self.constants.items()]
        columns = [*(x / (self.x_unit or 1)), *(np.full(x.shape[1:], each) for each in constants)]
        return dict(zip(self.traced.columns, columns, strict=True))

    def priors(self) -> list[Prior]:
        """Until least squares has scaled them, they are flat."""
        return [
            replace(
                self.defaults.get(name) or Default(name, "Flat", {}),
                label=self.labels.get(name, ""),
                cut=self.bounds[name],
            )
            for name in self.estimates
        ]

    def refuse_undefined(self, values: Mapping[str, Any], data: Data, where: str) -> None:
        """Name the first row at which the curve is not finite, and the operation at fault."""
        table = self.tabulate(data.predictors.T, data)
        own = {name: float(values[name]) for name in self.traced.names}
        if (bad := ~np.isfinite(self.traced(own, table))).any():
            row = {name: each[bad.argmax()] for name, each in table.items()}
            RowLabels(data.index).refuse(
                bad,
                f"The curve is not finite in {{row}} {where}: "
                f"{self.traced.program.explain(own | row)}. Give it another start, or guard that "
                "step with np.where.",
            )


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
        (low, high) by name, with None for no bound; or (lows, highs) or `scipy.optimize.Bounds`,
        as for `curve_fit`. A parameter with both bounds, or a prior, is searched across that range.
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
        if isinstance(bounds, Bounds):
            bounds = bounds.lb, bounds.ub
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

    @property
    def chosen_names(self) -> list[str]:
        return [self.prefix + name for name in self._parameters()]

    def bind(self, setting: Setting) -> Sequence[Term]:
        assert isinstance(self.start, Mapping)
        data = setting.data
        constants = {}
        for each in self._arguments():
            if each.kind == each.KEYWORD_ONLY and each.name in data.constants:
                constants[each.name] = data.constants[each.name]
            elif each.kind == each.KEYWORD_ONLY and each.default is each.empty:
                raise ValueError(f"The curve needs Data(..., constants={{{each.name!r}: value}}).")
        labels = self.chosen_names
        names = [setting.free_name(label, labels) for label in labels]
        starts = dict(zip(names, self.start.values(), strict=True))
        bounds = dict(zip(names, self.bounds.values(), strict=True))
        traced = trace(self.function, data.predictors.T, starts, bounds, constants)
        renamed = {name: label for name, label in zip(names, labels, strict=True) if name != label}
        return [CurveTerm(traced, starts, bounds, constants, labels=renamed)]


def trace(
    function: Callable[..., Any],
    x: Floats,
    starts: Mapping[str, float],
    bounds: Mapping[str, tuple[float, float]],
    constants: Mapping[str, float],
) -> Traced:
    """Record function(x, *parameters, **constants), and check the record at some of these x, for
    parameters at `starts` and around them."""
    names = tuple(starts)
    columns = tuple(f"input.{next(iter(names), '')}.{j}" for j in range(len(x) + len(constants)))

    def call(inputs: Mapping[str, Any]) -> Any:
        given = [inputs[name] for name in columns]
        places: Any = given[: len(x)]
        # The real function gets one array, as from `curve_fit`.
        places = np.array(places) if isinstance(places[0], np.ndarray) else tuple(places)
        keywords = dict(zip(constants, given[len(x) :], strict=True))
        return function(places if len(x) > 1 else places[0], *map(inputs.get, names), **keywords)

    some = x[:, :: -(-x.shape[1] // _ROWS_CHECKED)]
    table = dict(zip(columns, [*some, *map(np.float64, constants.values())], strict=True))
    rng, trials = np.random.default_rng(0), []
    for spread in np.linspace(0, 1, _TRIALS) ** 2:
        values = {k: v * np.exp(spread * rng.normal()) or spread for k, v in starts.items()}
        trials.append(table | {k: np.clip(v, *bounds[k]) for k, v in values.items()})
    try:
        program = record(call, columns[: len(x)], [*columns[len(x) :], *names])
        check(program, call, trials)
    except (TypeError, AttributeError, IndexError, ValueError) as error:
        reason = str(error)
        if not isinstance(error, UntraceableError):
            reason += (
                ". Write it with NumPy's elementwise functions, taking predictors as x[0], x[1]"
            )
        name = getattr(function, "__name__", "the curve")
        raise ValueError(f"The gradient of {name} cannot be followed: {reason}.") from error
    return Traced(program, names, columns)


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
        RowLabels(data.index).refuse(
            data.x <= 0, "PowerLaw needs x > 0, but x is {value} in {row}.", data.x
        )
        (pivot,) = pivots(check_pivot(self.pivot), setting)
        sign = -1.0 if np.median(data.y) < 0 else 1.0
        usable = data.detected & (sign * data.y > 0)
        design = np.column_stack([np.ones(len(data)), np.log(data.x / pivot)])[usable]
        height, index = np.linalg.lstsq(design, np.log(sign * data.y[usable]))[0]
        names = self.prefix + "amplitude", self.prefix + "index"
        starts = dict(zip(names, (sign * np.exp(height), index), strict=True))
        unbounded = dict.fromkeys(starts, (-np.inf, np.inf))
        traced = trace(_power_law, data.predictors.T / pivot, starts, unbounded, {})
        return [CurveTerm(traced, starts, unbounded, {}, x_unit=pivot)]
