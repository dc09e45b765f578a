"""`np.interp` and SciPy's interpolators, as tables of polynomial pieces."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from threading import RLock
from typing import Any, Self
from unittest.mock import patch

import numpy as np
import pytensor.tensor as pt
from scipy import interpolate

from bayesreg.backend.algebra import Array, either
from bayesreg.backend.arrays import Floats

_HIGHEST_DEGREE = 5  # That of SciPy's `UnivariateSpline`.
# Each of SciPy's classes, with the places at which its polynomial may change.
_BREAKS: dict[type, Callable[[Any], Floats]] = {
    interpolate.PPoly: lambda spline: spline.x,
    interpolate.BPoly: lambda spline: spline.x,
    interpolate.BSpline: lambda spline: spline.t[spline.k : len(spline.t) - spline.k],
    interpolate.UnivariateSpline: lambda spline: spline.get_knots(),
    interpolate.interp1d: lambda spline: np.r_[spline.x, (spline.x[1:] + spline.x[:-1]) / 2],
}
_patching = RLock()

_find = either(
    lambda edges, x: pt.searchsorted(edges, x.ravel(), side="right").reshape(x.shape),
    lambda edges, x: np.searchsorted(edges, x, side="right"),
)
_take = either(lambda column, piece: pt.constant(column)[piece], np.take)


@dataclass(frozen=True)
class Piecewise:
    """A polynomial between each pair of `edges`, and one beyond each end. NaN where undefined."""

    edges: Floats = field(compare=False)
    table: Floats = field(compare=False)
    """By piece: its origin, one over its width, and its coefficients from the highest down."""
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return f"the table from {self.edges[0]:.6g} to {self.edges[-1]:.6g} at "

    @classmethod
    def of(cls, function: Callable[[Floats], Any], breaks: Any) -> Self:
        """From `function`'s values inside each piece, at the lowest degree that gives them."""
        edges = np.unique(np.asarray(breaks, float))
        span = np.ptp(edges) or 1.0
        origins, widths = np.r_[edges[0], edges], np.r_[-span, np.diff(edges), span]
        # Chebyshev's nodes, which keep clear of the ends, where a step function is ambiguous.
        nodes = (1 + np.polynomial.chebyshev.chebpts1(_HIGHEST_DEGREE + 2)) / 2
        x = origins + np.outer(nodes, widths)
        values = np.hstack([_tried(function, part) for part in np.split(x, [1, -1], axis=1)])
        defined = np.isfinite(values).all(axis=0)
        # Rounding x moves a value by this share of its range across the piece.
        rounding = 1e-14 * abs(x).max(axis=0) / abs(widths)
        allowed = 1e-11 * abs(values).max(axis=0) + rounding * np.ptp(values, axis=0)
        coefficients = np.zeros((_HIGHEST_DEGREE + 1, len(origins)))
        pending = defined.copy()
        for degree in range(_HIGHEST_DEGREE + 1):
            powers = np.vander(nodes, degree + 1)
            fitted = np.linalg.pinv(powers) @ np.nan_to_num(values[:, pending])
            coefficients[-degree - 1 :, pending] = fitted
            misses = abs(powers @ fitted - values[:, pending])
            pending[pending] = np.any(misses > allowed[pending], axis=0)
            if not pending.any():
                break
        coefficients[-1, ~defined] = np.nan
        table = np.vstack([origins, 1 / widths, coefficients[-degree - 1 :]])
        edges[-1] = np.nextafter(edges[-1], np.inf)  # The last place belongs to the last piece.
        return cls(edges, table, table.tobytes())

    def value(self, x: Array) -> Array:
        return self._horner(x)[0]

    def partials(self, value: Array, x: Array) -> list[Array]:
        return [self._horner(x)[1]]

    def _horner(self, x: Array) -> tuple[Array, Array]:
        piece = _find(self.edges, x)
        origin, per_width, value, *coefficients = (_take(column, piece) for column in self.table)
        t, slope = (x - origin) * per_width, 0.0
        for coefficient in coefficients:
            value, slope = value * t + coefficient, slope * t + value
        return value, slope * per_width


def _tried(function: Callable[[Floats], Any], x: Floats) -> Floats:
    """NaN where the interpolator refuses to extrapolate."""
    try:
        values = np.asarray(function(x.ravel()), float)
    except ValueError:
        return np.full(x.shape, np.nan)
    if values.shape != (x.size,):
        raise TypeError("it interpolates several columns at once; make one interpolator for each")
    return values.reshape(x.shape)


@contextmanager
def intercepting(kind: type, record: Callable[[Piecewise, Any], Any]) -> Iterator[None]:
    """Meanwhile, an interpolator that is called on a `kind` of object gives `record(table, it)`.

    SciPy's classes offer no hook like NumPy's `__array_function__`. Other calls pass through.
    """

    def diverted(original: Callable[..., Any], breaks_of: Callable[[Any], Floats]) -> Any:
        def call(self: Any, x: Any, *arguments: Any, **keywords: Any) -> Any:
            if not isinstance(x, kind):
                return original(self, x, *arguments, **keywords)
            breaks: Any = breaks_of(self)
            table = Piecewise.of(lambda at: original(self, at, *arguments, **keywords), breaks)
            if getattr(self, "extrapolate", None) == "periodic":
                x = breaks[0] + (x - breaks[0]) % (breaks[-1] - breaks[0])
            return record(table, x)

        return call

    with _patching, ExitStack() as stack:
        for cls, breaks_of in _BREAKS.items():
            stack.enter_context(patch.object(cls, "__call__", diverted(cls.__call__, breaks_of)))
        yield
