"""exp, log, erfcx, sin and cos on several rows at once, good to a few units in the last place.

C's library takes one number at a time, which makes a loop about four times slower.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import scipy.special

from bayesreg.backend.compiler.writer import Writer, literal, vector_type

_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in the low bits.
_LN2 = math.log(2)
# Constants in two parts, whose sum is good beyond a double (Cody & Waite 1980).
_LN2_PARTS = 2977044471 / 2.0**32, 1.9082149292705877e-10
_PI_PARTS = 105414357 / 2.0**25, 1.984187159361081e-09
_ROOT_HALF = int(np.float64(0.5**0.5).view(np.int64))
# Beyond this many half-turns, their count times the first part of π is no longer exact.
_LARGEST_ANGLE = 1e8


class _Vectors:
    """Arithmetic on vectors of doubles. An operand is a name or a number."""

    def __init__(self, writer: Writer, width: int) -> None:
        self.w, self.width = writer, width
        self.kind, self.flags, self.bits = (
            vector_type(width, element) for element in ("double", "i1", "i64")
        )

    def _named(self, x: str | float) -> str:
        return x if isinstance(x, str) else literal(x, self.width)

    def __call__(self, instruction: str, a: str | float, b: str | float) -> str:
        return self.w(f"{instruction} {self.kind} {self._named(a)}, {self._named(b)}")

    def fused(self, a: str | float, b: str | float, c: str | float) -> str:
        """a b + c."""
        return self.w.intrinsic("fmuladd", self.width, *map(self._named, (a, b, c)))

    def where(self, test: str, a: str | float, b: str | float) -> str:
        first, second = self._named(a), self._named(b)
        return self.w(f"select {self.flags} {test}, {self.kind} {first}, {self.kind} {second}")

    def on_bits(self, x: str, *steps: tuple[str, int]) -> str:
        """The double whose bits are those of x after these integer instructions."""
        bits = self.w(f"bitcast {self.kind} {x} to {self.bits}")
        for instruction, number in steps:
            operand = f"<{', '.join([f'i64 {number}'] * self.width)}>" if self.width > 1 else number
            bits = self.w(f"{instruction} {self.bits} {bits}, {operand}")
        return self.w(f"bitcast {self.bits} {bits} to {self.kind}")

    def polynomial(self, x: str, coefficients: Sequence[float]) -> str:
        """Horner's rule, on the even and the odd powers side by side to halve its latency."""
        square, halves = self("fmul", x, x), []
        for terms in (coefficients[::2], coefficients[1::2]):
            value: str | float = terms[-1]
            for term in terms[-2::-1]:
                value = self.fused(value, square, term)
            halves.append(value)
        return self.fused(halves[1], x, halves[0])

    def mended(self, value: str, is_odd: str, general: Callable[[], str]) -> str:
        """`value`, or in the rare lanes that are odd, what the `general` route gives."""
        result, whole = self.w.local(self.kind, value), f"i{self.width}"
        with self.w.when(
            self.w(f"icmp ne {whole} {self.w(f'bitcast {self.flags} {is_odd} to {whole}')}, 0")
        ):
            self.w.store(self.where(is_odd, general(), value), result, self.kind)
        return self.w.load(result, self.kind)


def _exp(v: _Vectors, x: str) -> str:
    """2ᵏ exp(r), for x = k ln 2 + r. At the two bounds, 2ᵏ has the bits of 0 and of infinity."""
    x = v.where(v("fcmp olt", x, -709.2), -709.2, x)
    x = v.where(v("fcmp ogt", x, 710.0), 710.0, x)
    rounded = v.fused(x, 1 / _LN2, _ROUNDER)
    k = v("fsub", rounded, _ROUNDER)
    r = v.fused(k, -_LN2_PARTS[1], v.fused(k, -_LN2_PARTS[0], x))
    series = v.polynomial(r, [1 / math.factorial(n) for n in range(13)])
    return v("fmul", v.on_bits(rounded, ("add", 1023), ("shl", 52)), series)


def _log(v: _Vectors, x: str) -> str:
    """k ln 2 + 2 atanh((m - 1) / (m + 1)), for x = 2ᵏ m with m near 1. Subnormals count as 0."""
    offset = "add", (1023 << 52) - _ROOT_HALF
    k = v("fsub", v.on_bits(x, offset, ("lshr", 52), ("or", 1075 << 52)), 2.0**52 + 1023)
    m = v.on_bits(x, offset, ("and", (1 << 52) - 1), ("add", _ROOT_HALF))
    s = v("fdiv", v("fsub", m, 1.0), v("fadd", m, 1.0))
    series = v.polynomial(v("fmul", s, s), [2 / (2 * n + 1) for n in range(10)])
    value = v.where(v("fcmp olt", x, math.inf), v.fused(k, _LN2, v("fmul", s, series)), x)
    below = v.where(v("fcmp olt", x, 0.0), math.nan, -math.inf)
    return v.where(v("fcmp olt", x, float(np.finfo(float).tiny)), below, value)


def _log1p(v: _Vectors, x: str) -> str:
    """ln u, corrected to first order for the rounding in u = 1 + x."""
    u = v("fadd", x, 1.0)
    correction = v("fdiv", v("fsub", x, v("fsub", u, 1.0)), u)
    correction = v.where(v("fcmp ord", correction, correction), correction, 0.0)
    return v("fadd", _log(v, u), correction)


@cache
def _erfcx_series() -> list[float]:
    def over_t(s: Any) -> Any:
        return scipy.special.erfcx(8 / (s + 1) - 4) * 2 / (s + 1)

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(over_t, 21)).tolist()


def _erfcx(v: _Vectors, x: str) -> str:
    """For x ≥ 0, erfcx(x) / t is smooth in t = 4 / (4 + x). Below, it is 2 exp(x²) - erfcx(-x)."""
    t = v("fdiv", 4.0, v("fadd", v.w.intrinsic("fabs", v.width, x), 4.0))
    value = v("fmul", t, v.polynomial(v.fused(t, 2.0, -1.0), _erfcx_series()))
    below = v("fcmp olt", x, 0.0)
    return v.mended(
        value, below, lambda: v("fsub", v("fmul", _slowly(v, "exp", v("fmul", x, x)), 2.0), value)
    )


def _sine(name: str, v: _Vectors, x: str) -> str:
    """±sin(r), for x = kπ + r; or for the cosine, x = (k - ½)π + r."""
    phase = 0.5 if name == "cos" else 0.0
    rounded = v("fadd", v.fused(x, 1 / math.pi, phase), _ROUNDER)
    k = v("fsub", v("fsub", rounded, _ROUNDER), phase)
    r = v.fused(k, -_PI_PARTS[1], v.fused(k, -_PI_PARTS[0], x))
    series = v.polynomial(
        v("fmul", r, r), [(-1) ** n / math.factorial(2 * n + 1) for n in range(11)]
    )
    sign = v.on_bits(rounded, ("shl", 63), ("or", 1023 << 52))
    is_large = v("fcmp ogt", v.w.intrinsic("fabs", v.width, x), _LARGEST_ANGLE)
    return v.mended(v("fmul", v("fmul", r, sign), series), is_large, lambda: _slowly(v, name, x))


def _slowly(v: _Vectors, name: str, x: str) -> str:
    """By C's function, one lane at a time."""
    return _called(v, f"slow.{name}", lambda inner, x: inner.w.by_lane(name, v.width, [x]), x)


def _called(v: _Vectors, name: str, body: Callable[[_Vectors, str], str], x: str) -> str:
    """`body` as a function of its own. Written out at each use, it would run no quicker, and a
    long likelihood would take twice as long to compile."""
    label = f"{name}.vector{v.width}"
    if label not in v.w.declarations:
        inner = Writer(f"internal {v.kind} @{label}({v.kind} %x) nounwind", v.w.declarations)
        inner.do(f"ret {v.kind} {body(_Vectors(inner, v.width), '%x')}")
        v.w.declarations[label] = str(inner)
    return v.w.call(label, v.kind, (v.kind, x))


FUNCTIONS: dict[str, Callable[[_Vectors, str], str]] = {
    "exp": _exp,
    "log": _log,
    "log1p": _log1p,
    "erfcx": _erfcx,
    "sin": lambda v, x: _sine("sin", v, x),
    "cos": lambda v, x: _sine("cos", v, x),
}


def elementary(writer: Writer, name: str, width: int, x: str) -> str:
    """One of the `FUNCTIONS`. A single number goes to C's library, where that has it."""
    if width == 1 and name != "erfcx":
        return writer.by_lane(name, 1, [x])
    return _called(_Vectors(writer, width), name, FUNCTIONS[name], x)
