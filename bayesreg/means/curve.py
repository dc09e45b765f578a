"""Any function of x whose signature names its parameters."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.optimize import Bounds

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.means.mean import Fitted, Form, Mean, Setting, Term, as_numbers
from bayesreg.notation import latex
from bayesreg.priors.defaults import Default, HierarchicalScale
from bayesreg.priors.prior import Decisions, Prior
from bayesreg.tracing.program import Program
from bayesreg.tracing.recording import UntraceableError, check, record

_ROWS_CHECKED, _TRIALS = 300, 4  # Bounds on the time that checking a record takes.
# A posterior that fills this share of a Gaussian prior's width owes it 0.17² = 3% of its precision.
_FELT_SHARE = 0.17


@dataclass(frozen=True)
class Traced(Form):
    """The form of a curve."""

    program: Program
    names: tuple[str, ...]
    columns: tuple[str, ...]

    def __call__(self, values: Values, table: Values) -> Array:
        inputs = {name: values[name] for name in self.names}
        return self.program(inputs | {name: table[name] for name in self.columns}, self.names)


@dataclass(frozen=True)
class AnchoredAmplitude:
    """For a × exp(rate × v(x)): the factor that keeps the height at one x as the rates change.

    Moving the origin of x, or a power law's pivot, multiplies a by a function of the rate. A prior
    on a itself would then favour other rates; one on the height within the data does not.
    """

    curve: Traced
    amplitude: str
    rates: tuple[str, ...]

    def __call__(self, numbers: Values, *rates: Array) -> Array:
        inputs = {name: numbers[f"at_{name}"] for name in (*self.curve.names, *self.curve.columns)}
        heights = [
            self.curve.program.gradient(point, [self.amplitude])[1][0]
            for point in (inputs, inputs | dict(zip(self.rates, rates, strict=True)))
        ]
        return heights[0] / heights[1]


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
    has_start: ClassVar[bool] = True
    """Whether the user chose where the search starts."""

    traced: Traced
    estimates: dict[str, float]
    """Where the search starts; once fitted by least squares, its result."""
    bounds: dict[str, tuple[float, float]]
    constants: dict[str, float]
    _: KW_ONLY
    labels: Mapping[str, str] = field(default_factory=dict)
    """The user's names for the parameters that the model knows under others."""
    prefix: str = ""
    defaults: Mapping[str, Prior] = field(default_factory=dict)
    """The priors that least squares scaled."""
    searched: Searched = field(default_factory=Searched)

    @property
    def form(self) -> Traced:
        return self.traced

    @property
    def known_values(self) -> Mapping[str, Any]:
        return self.estimates

    @property
    def refinements(self) -> Decisions:
        anchors = {
            name: {"rates": scale.inputs, "at": scale.constants, "text": scale.description}
            for name in self.estimates
            if (scale := getattr(self.defaults.get(name), "hierarchy", None))
        }
        searched = self.searched._asdict()
        return {"estimates": self.estimates, "searched": searched, "anchors": anchors}

    def tabulate(self, x: Floats, data: Data) -> dict[str, Floats]:
        constants = [data.constants.get(name, value) for name, value in self.constants.items()]
        columns = [*x, *(np.full(x.shape[1:], value) for value in constants)]
        return dict(zip(self.traced.columns, columns, strict=True))

    def priors(self) -> list[Prior]:
        """Until least squares has scaled them, they are flat."""
        priors = {k: self.defaults.get(k) or Default(k, "Flat", {}) for k in self.estimates}
        return [
            replace(prior, label=self.labels.get(name, ""), cut=self.bounds[name])
            for name, prior in priors.items()
        ]

    def restored(self, decisions: Decisions) -> Self:
        """With what `refinements` recorded. The plan has the priors' own numbers."""
        defaults = {}
        for name, anchor in decisions.get("anchors", {}).items():
            recipe = AnchoredAmplitude(self.traced, name, tuple(anchor["rates"]))
            scale = HierarchicalScale(
                recipe, recipe.rates, anchor["at"], anchor["text"], is_model=False
            )
            defaults[name] = Default(name, "Flat", {}, hierarchy=scale)
        return replace(self, defaults=defaults, searched=Searched(**decisions.get("searched", {})))

    def latex(self, values: Values, x_names: Sequence[str]) -> tuple[list[str], list[str]]:
        asides = [latex.equation(latex.name(self._title(k)), values[k]) for k in self.estimates]
        return [f"{self._symbol}({latex.names(x_names)})"], asides

    def cautions(self, fitted: Fitted) -> list[str]:
        """Its parameters are quoted one by one, so each interval must be the data's own."""
        found = []
        if loose := [name for name in self.estimates if _is_loose(fitted.priors[name], fitted)]:
            found.append(
                f"The data say little about {self._titles(loose)}: the interval has a long tail, "
                "or depends on the default prior. Give a prior or bounds, or fit the logarithm."
            )
        if names := self._titles(self.searched.too_wide):
            found.append(
                f"The range of {names} holds more solutions than can be tried, so the best may "
                "have been missed. Give it narrower bounds or a narrower prior."
            )
        return found

    def notes(self, fitted: Fitted) -> list[str]:
        if not (names := self._titles(self.searched.near_start)):
            return []
        note, better = "This is the solution near `start`. ", self.searched.better or {}
        places = [f"{self._title(k)} near {better[k]:.6g}" for k in self.estimates if k in better]
        if places:
            note += f"Another fits far better, with {' and '.join(places)}. "
        return [f"{note}To search a whole range, give {names} both bounds or a prior."]

    @property
    def _symbol(self) -> str:
        return f"f_{{{latex.name(self.prefix.rstrip('_'))}}}" if self.prefix else "f"

    def _title(self, name: str) -> str:
        return self.labels.get(name, name)

    def _titles(self, names: Sequence[str]) -> str:
        return ", ".join(self._title(name) for name in self.estimates if name in names)

    def refuse_undefined(self, values: Mapping[str, Any], data: Data, where: str) -> None:
        """Name the first row at which the curve is not finite, and the operation at fault."""
        table = self.tabulate(data.predictors.T, data)
        parameters = {name: float(values[name]) for name in self.traced.names}
        if (bad := ~np.isfinite(self.traced(parameters, table))).any():
            row = {name: column[bad.argmax()] for name, column in table.items()}
            step = self.traced.program.explain(parameters | row)
            RowLabels(data.index).refuse(
                bad,
                f"The curve is not finite in {{row}} {where}: {step}. Give it another start, or "
                "guard that step with np.where.",
            )


def _is_loose(prior: Prior, fitted: Fitted) -> bool:
    """Whether it strays far enough to feel its default prior, or trails off along a ridge."""
    if not (isinstance(prior, Default) and "sigma" in prior.arguments):
        return False
    draws, numbers = fitted.values[prior.name] / prior.spread_at(fitted.values), prior.numbers
    first, low, median, high, last = np.quantile(draws, [0.005, 0.16, 0.5, 0.84, 0.995])
    short, long = sorted([median - first, last - median])
    is_felt = np.mean((draws - numbers["mu"]) ** 2) ** 0.5 > _FELT_SHARE * numbers["sigma"]
    return bool(is_felt or (long > 3 * max(short, high - low) and not fitted.is_multimodal))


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
            if len(bounds) != 2 or any(np.size(ends) not in (1, len(names)) for ends in bounds):
                raise ValueError(f"bounds must be a dict by name, or (lows, highs) for {names}.")
            lows, highs = (np.broadcast_to(ends, len(names)) for ends in bounds)
            bounds = dict(zip(names, zip(lows, highs, strict=True), strict=True))
        if unknown := [name for name in (*(start or {}), *bounds) if name not in names]:
            raise ValueError(
                f"start or bounds names {unknown[0]!r}, but the parameters are {names}."
            )

        starts, ranges = {}, {}
        for name, default in self._parameters().items():
            low, high = bounds.get(name, (None, None))
            low = float(-np.inf if low is None else low)
            high = float(np.inf if high is None else high)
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
        named = [arg for arg in self._arguments() if arg.kind < arg.VAR_POSITIONAL]
        if not named or any(arg.kind == arg.VAR_POSITIONAL for arg in self._arguments()):
            raise ValueError("Curve needs a function that names each parameter: f(x, a, b, ...).")
        return {arg.name: None if arg.default is arg.empty else arg.default for arg in named}

    @property
    def chosen_names(self) -> list[str]:
        return [self.prefix + name for name in self._parameters()]

    def decide(self, setting: Setting, insisted: Decisions) -> Decisions:
        assert isinstance(self.start, Mapping)
        names = [setting.free_name(label, self.chosen_names) for label in self.chosen_names]
        return {"estimates": dict(zip(names, self.start.values(), strict=True))}

    def bind(self, data: Data, decisions: Decisions) -> Sequence[Term]:
        assert isinstance(self.start, Mapping)
        names, labels = list(decisions["estimates"]), self.chosen_names
        if len(names) != len(labels) or not all(map(str.startswith, names, labels)):
            raise ValueError(f"The function has the parameters {labels}, but the fit has {names}.")
        constants = {}
        for arg in self._arguments():
            if arg.kind == arg.KEYWORD_ONLY and arg.name in data.constants:
                constants[arg.name] = data.constants[arg.name]
            elif arg.kind == arg.KEYWORD_ONLY and arg.default is arg.empty:
                raise ValueError(f"The curve needs Data(..., constants={{{arg.name!r}: value}}).")
        starts = dict(zip(names, self.start.values(), strict=True))
        bounds = dict(zip(names, self.bounds.values(), strict=True))
        traced = trace(self.function, data.predictors.T, starts, bounds, constants)
        renamed = {name: label for name, label in zip(names, labels, strict=True) if name != label}
        term = CurveTerm(
            traced, decisions["estimates"], bounds, constants, labels=renamed, prefix=self.prefix
        )
        return [term.restored(decisions)]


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
        advice = ". Write it with NumPy's elementwise functions, taking predictors as x[0], x[1]"
        reason = str(error) + ("" if isinstance(error, UntraceableError) else advice)
        name = getattr(function, "__name__", "the curve")
        raise ValueError(f"The gradient of {name} cannot be followed: {reason}.") from error
    return Traced(program, names, columns)
