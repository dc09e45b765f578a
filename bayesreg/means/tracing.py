"""Record what a user's NumPy function does, as steps that NumPy or PyTensor can repeat.

The record is all that is kept, so a later change to the function's globals cannot alter a fit.
Only steps that treat each row alone are recorded, which makes it valid for arrays of any shape.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
import scipy.special
from numpy.lib.mixins import NDArrayOperatorsMixin

from bayesreg.algebra import Array, either, where

_SAME_NAME = (
    "exp exp2 expm1 log log2 log10 log1p sqrt square reciprocal sin cos tan arcsin arccos arctan "
    "arctan2 sinh cosh tanh arcsinh arccosh arctanh sign floor ceil maximum minimum logaddexp "
    "deg2rad rad2deg"
)
_OPERATORS = {
    "add": "add", "subtract": "sub", "multiply": "mul", "divide": "truediv", "power": "pow",
    "float_power": "pow", "negative": "neg", "absolute": "abs", "fabs": "abs", "remainder": "mod",
    "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge", "invert": "invert",
    "bitwise_and": "and_", "bitwise_or": "or_", "logical_and": "and_", "logical_or": "or_",
}  # fmt: skip
_STEPS: dict[str, Callable[..., Array]] = {
    **{name: either(getattr(pt, name), getattr(np, name)) for name in _SAME_NAME.split()},
    **{name: getattr(operator, same) for name, same in _OPERATORS.items()},
    **{
        name: either(getattr(pt, name), getattr(scipy.special, name))
        for name in ("erf", "erfc", "expit", "gamma", "gammaln")
    },
    "positive": lambda x: x,
    "hypot": lambda a, b: (a**2 + b**2) ** 0.5,
    "radians": lambda x: x * (np.pi / 180),
    "degrees": lambda x: x * (180 / np.pi),
    "where": where,
}
# NumPy's functions that are not ufuncs, in terms of those that are.
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.clip: lambda x, low, high: np.minimum(
        np.maximum(x, -np.inf if low is None else low), np.inf if high is None else high
    ),
    np.zeros_like: lambda x, **_: 0 * x,
    np.ones_like: lambda x, **_: 0 * x + 1,
    np.full_like: lambda x, value, **_: 0 * x + value,
    np.polyval: lambda terms, x: sum(c * x**k for k, c in enumerate(reversed(terms))),
}


class UntraceableError(TypeError):
    """Its message says what the function did, and what to write."""


@dataclass(frozen=True)
class Program:
    """Each step is an input's name, a number, or an operation with earlier steps' positions."""

    steps: tuple[Any, ...]

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        done: list[Array] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, tuple):
                    done.append(_STEPS[step[0]](*(done[i] for i in step[1:])))
                else:
                    done.append(inputs[step] if isinstance(step, str) else np.float64(step))
        return done[-1]


class Recorder:
    def __init__(self) -> None:
        self._steps: list[Any] = []

    def record(self, step: Any) -> "_Traced":
        self._steps.append(step)
        return _Traced(self, len(self._steps) - 1)

    def apply(self, name: str, arguments: Sequence[Any]) -> "_Traced":
        if name not in _STEPS:
            raise UntraceableError(f"it calls {name}, which has no known gradient here")
        for each in arguments:
            if not isinstance(each, _Traced) and np.ndim(each):
                raise UntraceableError(
                    "it uses an array of its own, which would not match new x; pass values that "
                    "vary by row as further predictors"
                )
        traced = [
            each if isinstance(each, _Traced) else self.record(float(each)) for each in arguments
        ]
        return self.record((name, *(each.position for each in traced)))

    def finish(self, result: Any) -> Program:
        self.apply("positive", [result])
        return Program(tuple(self._steps))


def _refuse(reason: str) -> Callable[..., Any]:
    def method(*arguments: Any, **keywords: Any) -> Any:
        raise UntraceableError(reason)

    return method


class _Traced(NDArrayOperatorsMixin):
    def __init__(self, recorder: Recorder, position: int) -> None:
        self.recorder, self.position = recorder, position

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        # `a += b` passes `out`; giving a new value in its place rebinds the name alike.
        if method != "__call__" or set(keywords) - {"out"}:
            raise UntraceableError(f"it calls {ufunc.__name__} across rows or with options")
        return self.recorder.apply(ufunc.__name__, inputs)

    def __array_function__(self, function: Any, types: Any, inputs: Any, keywords: Any) -> Any:
        if function is np.where:
            return self.recorder.apply("where", inputs)
        if function not in _FUNCTIONS:
            raise UntraceableError(
                f"it calls np.{function.__name__}; use functions that treat each row alone, "
                "and np.where for pieces"
            )
        return _FUNCTIONS[function](*inputs, **keywords)

    __bool__ = _refuse(
        "it uses `if`, `min` or `max` on x or a parameter; write np.where(test, a, b)"
    )
    __float__ = _refuse("it calls float() or the math module; write np.exp, np.log and so on")
    __array__ = _refuse(
        "it turns x or a parameter into an array; leave out np.array and np.asarray"
    )
    __getitem__ = __setitem__ = __len__ = _refuse(
        "it indexes x; write np.where(test, a, b) for pieces"
    )
