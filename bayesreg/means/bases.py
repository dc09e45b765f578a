"""Flexible bases in one predictor, and the user's own functions of x."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from bayesreg.backend.arrays import Floats, Positions
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.means.freezing import frozen
from bayesreg.means.linear import Basis, Linear, LinearTerm
from bayesreg.means.mean import Setting, as_numbers, check_count, check_positive
from bayesreg.priors.prior import Decisions

_MOST_WEIGHTS = 500  # A bound on a fit's time.
_PLACES_TRIED = 400


@dataclass(frozen=True)
class _OfOnePredictor(Linear):
    """`predictor`, like `predictors`, names the one that the basis is a function of."""

    _: KW_ONLY
    predictor: str | None = None

    def columns(self, data: Data) -> list[int]:
        if self.predictor is not None and self.predictors is not None:
            raise ValueError("Give predictor= or predictors=, not both: they mean the same.")
        if self.predictor is None:
            return super().columns(data)
        return [j for j, name in enumerate(data.x_names) if name == self.predictor]

    def _along(self, setting: Setting) -> tuple[int, Floats]:
        names = list(setting.data.x_names) * setting.data.has_x
        if len(columns := self.columns(setting.data)) != 1:
            raise ValueError(
                f"{type(self).__name__} needs predictor= to name one of {names}, not "
                f"{self.predictor or self.predictors!r}."
            )
        x, name = setting.data.predictors[:, columns[0]], names[columns[0]]
        if not np.ptp(x):
            raise ValueError(f"In x, {name!r} is constant, so a curve in it is not determined.")
        return columns[0], x


def _count_or_places(name: str, value: Any, least: int) -> int | tuple[float, ...]:
    if not np.ndim(value):
        check_count(name, value, least, _MOST_WEIGHTS)
        return int(value)
    places = as_numbers(name, value)
    check_count(f"The number of {name}", len(places), least, _MOST_WEIGHTS)
    if np.any(np.diff(places) <= 0):
        raise ValueError(f"{name} must increase, but are {places}.")
    return places


def _labels(places: Floats) -> tuple[str, ...]:
    """The places, with as many digits as tell them apart."""
    rounded = (tuple(f"{place:z.{digits}g}" for place in places) for digits in range(4, 18))
    return next(labels for labels in rounded if len(set(labels)) == len(places))


@dataclass(frozen=True)
class RadialBasis(_OfOnePredictor):
    """y = intercept + Σ radial[j] exp(-(x - centre[j])² / (2 width²)).

    `centres` are their places, or a count to spread evenly across the data. `width` is a
    standard deviation, by default their mean spacing. Beyond them, y returns to the intercept.
    """

    centres: int | Sequence[float]
    width: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("width", self.width)
        least = 1 if self.width and np.ndim(self.centres) else 2
        object.__setattr__(self, "centres", _count_or_places("centres", self.centres, least))

    def _place(self, setting: Setting) -> Decisions:
        j, x = self._along(setting)
        centres = np.array(self.centres)
        if isinstance(self.centres, int):
            centres = np.linspace(x.min(), x.max(), self.centres)
        return {"predictor": j, "centres": centres, "width": self.width or np.diff(centres).mean()}

    def _unscaled(self, data: Data, places: Decisions) -> LinearTerm:
        columns = partial(_gaussians, places["predictor"], places["centres"], places["width"])
        return LinearTerm(
            "radial", _labels(places["centres"]), columns, is_basis=True, bent=[places["predictor"]]
        )


def _gaussians(j: int, centres: Floats, width: float, x: Floats) -> Floats:
    # Cut off long before the subnormal numbers, on which arithmetic is slow.
    exponent = -0.5 * (np.subtract.outer(centres, x[j]) / width) ** 2
    return np.exp(np.where(exponent < -100, -np.inf, exponent))


@dataclass(frozen=True)
class Fourier(_OfOnePredictor):
    """y = intercept + Σ fourier[cos k] cos(2πkx / period) + fourier[sin k] sin(2πkx / period),
    for k from 1 to `harmonics`.

    Without a `period` it is twice the range of x, so that the two ends need not match.
    """

    harmonics: int
    period: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("harmonics", self.harmonics, 1, _MOST_WEIGHTS // 2)
        check_positive("period", self.period)

    def _place(self, setting: Setting) -> Decisions:
        j, x = self._along(setting)
        return {"predictor": j, "period": self.period or 2 * np.ptp(x)}

    def _unscaled(self, data: Data, places: Decisions) -> LinearTerm:
        orders = np.arange(1, self.harmonics + 1)
        labels = tuple(f"{wave} {k}" for wave in ("cos", "sin") for k in orders)
        columns = partial(_waves, places["predictor"], orders, places["period"])
        bent, remarks = [places["predictor"]], (f"period {places['period']:.8g}",)
        return LinearTerm("fourier", labels, columns, is_basis=True, bent=bent, remarks=remarks)


def _waves(j: int, orders: Positions, period: float, x: Floats) -> Floats:
    angles = np.multiply.outer(orders, 2 * np.pi / period * (x[j] % period))
    return np.concatenate([np.cos(angles), np.sin(angles)])


@dataclass(frozen=True)
class Spline(_OfOnePredictor):
    """y = intercept + the natural cubic spline whose heights at the knots are spline[j].

    `knots` are their places, or a count to put at even quantiles of the distinct x. Beyond
    the outer ones it is straight.
    """

    knots: int | Sequence[float] = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "knots", _count_or_places("knots", self.knots, 2))

    def _place(self, setting: Setting) -> Decisions:
        j, x = self._along(setting)
        knots = np.array(self.knots)
        if isinstance(self.knots, int):
            knots = np.quantile(np.unique(x), np.linspace(0, 1, self.knots))
        return {"predictor": j, "knots": knots}

    def _unscaled(self, data: Data, places: Decisions) -> LinearTerm:
        knots = places["knots"]
        spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
        columns = partial(_natural, places["predictor"], spline)
        return LinearTerm(
            "spline", _labels(knots), columns, is_basis=True, bent=[places["predictor"]]
        )


def _natural(j: int, spline: CubicSpline, x: Floats) -> Floats:
    inside = x[j].clip(spline.x[0], spline.x[-1])
    return np.moveaxis(spline(inside) + spline(inside, 1) * (x[j] - inside)[..., None], -1, 0)


@dataclass(frozen=True, init=False)
class Features(Linear):
    """y = intercept + Σ feature[j] functionⱼ(x).

    Each function takes x as (n,), or as (d, n) for several predictors, and gives one number a
    row that depends on that row alone. Its `__name__` labels its weight.
    """

    functions: tuple[Callable[..., Any], ...]

    def __init__(self, *functions: Callable[..., Any], **settings: Any) -> None:
        if not functions or not all(map(callable, functions)):
            raise ValueError(f"Features takes functions of x, such as np.sin, not {functions!r}.")
        object.__setattr__(self, "functions", functions)
        Linear.__init__(self, **settings)

    def _place(self, setting: Setting) -> Decisions:
        chosen = self.some_columns(setting.data)
        x, labels = setting.data.predictors.T, self._labels
        columns = partial(_apply, dict(zip(labels, self.functions, strict=True)), chosen)
        together = columns(x)
        halves = [half for half in np.array_split(x, 2, axis=1) if half.size]
        apart = np.concatenate([columns(half) for half in halves], axis=1)
        rows = RowLabels(setting.data.index)
        for label, one, other in zip(labels, together, apart, strict=True):
            rows.refuse(~np.isfinite(one), f"The feature {label} is not finite in {{row}}.")
            rows.refuse(
                abs(one - other) > 1e-9 * abs(one).max(),
                f"The feature {label} depends on the other rows, as x - x.mean() does, so it would "
                "mean something else at new x. Write in its constants.",
            )
        return {"sloped": _straight_predictors(columns, setting, chosen)}

    def _unscaled(self, data: Data, places: Decisions) -> LinearTerm:
        pairs, chosen = zip(self._labels, self.functions, strict=True), self.columns(data)
        x, sloped = data.predictors.T[chosen], places.get("sloped", ())
        columns = partial(_apply, {label: frozen(f, x, label) for label, f in pairs}, chosen)
        bent = [j for j in chosen if j not in sloped]
        return _FeatureTerm("feature", self._labels, columns, bent=bent, sloped=sloped)

    @property
    def _labels(self) -> tuple[str, ...]:
        names = [getattr(function, "__name__", "") for function in self.functions]
        return tuple(
            name if name.isidentifier() and names.count(name) == 1 else f"f{j + 1}"
            for j, name in enumerate(names)
        )


class _FeatureTerm(LinearTerm):
    def units(self, y: str, x: Sequence[str]) -> dict[str, Any]:
        return {}  # Those of a user's own function are not known.


def _straight_predictors(columns: Basis, setting: Setting, chosen: list[int]) -> list[int]:
    """The uncertain predictors in which the `columns` are linear together, by second differences
    from a fraction of their spread to far beyond the data."""
    data, rng, straight = setting.data, np.random.default_rng(0), list[int]()
    x = data.predictors[rng.integers(len(data), size=_PLACES_TRIED)].T
    sizes = np.geomspace(0.1, 30, _PLACES_TRIED) * (setting.scales.x_spread + 1 + abs(x.T)).T
    sizes[:, ::2] = np.geomspace(0.1, 30, _PLACES_TRIED)[::2] * setting.scales.x_spread[:, None]
    for j in (j for j in chosen if data.uncertain[j]):
        steps = sizes * rng.normal(size=x.shape) * np.isin(range(len(x)), [*straight, j])[:, None]
        low, middle, high = (columns(x + sign * steps) for sign in (-1, 0, 1))
        with np.errstate(all="ignore"):
            is_level = abs(low + high - 2 * middle) < 1e-10 * (abs(low) + abs(high)) + 1e-300
        straight += [j] * bool(is_level.all())
    return straight


def _apply(functions: dict[str, Callable[..., Any]], chosen: list[int], x: Floats) -> Floats:
    x = x[chosen]
    flat = x.reshape(len(x), -1)
    columns = []
    for label, function in functions.items():
        with np.errstate(all="ignore"):
            column = np.asarray(function(flat[0].copy() if len(x) == 1 else flat.copy()), float)
        if column.shape != flat.shape[1:]:
            raise ValueError(
                f"The feature {label} must give shape {flat.shape[1:]}, but gave {column.shape}."
            )
        columns.append(column.reshape(x.shape[1:]))
    return np.array(columns)
