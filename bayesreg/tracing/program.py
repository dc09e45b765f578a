"""The recorded steps of a function, and their derivatives.

Each step treats every row alone, so a program holds for arrays of any shape.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pytensor.graph import Variable

from bayesreg.backend.algebra import Array, Values, add_up, stop_gradient, where
from bayesreg.tracing.operations import OPERATIONS


class Call(NamedTuple):
    operation: Any
    """A key of `OPERATIONS`, or an object that has `value` and `partials` as they do."""
    arguments: tuple[int, ...]
    """The positions of earlier steps."""

    @property
    def rule(self) -> Any:
        return OPERATIONS[self.operation] if isinstance(self.operation, str) else self.operation


type Step = str | float | Call
"""An input's name, a constant or an operation."""


@dataclass(frozen=True)
class Program:
    """Its result is that of its last step."""

    steps: tuple[Step, ...]

    def __call__(self, inputs: Values, varying: Sequence[str] = ()) -> Array:
        """The result. On PyTensor variables, its gradient in the `varying` inputs is `gradient`."""
        if not any(isinstance(inputs[name], Variable) for name in varying):
            return self._values(inputs)[-1]
        value, slopes = self.gradient(inputs, varying)
        # Each added term is 0, and has the derivative that belongs to its input.
        offsets = [inputs[name] - stop_gradient(inputs[name]) for name in varying]
        terms = [stop_gradient(slope) * step for slope, step in zip(slopes, offsets, strict=True)]
        return add_up([stop_gradient(value), *terms])

    def gradient(self, inputs: Values, names: Sequence[str]) -> tuple[Array, list[Array]]:
        """The result, and at each row its derivatives in the inputs `names`, in reverse mode.

        A product in the chain rule that is not finite counts as 0. That is right for 0 ** k, for
        1 / (1 + exp(1000)) and for the branch that `where` does not take, at all of which automatic
        differentiation gives NaN. A slope that is truly infinite is so only at single points.
        """
        values, varies = self._values(inputs), self._depending_on(names)
        adjoints: dict[int, list[Array]] = {len(values) - 1: [1.0]}
        with np.errstate(all="ignore"):
            for i, step in reversed(list(enumerate(self.steps))):
                if not (isinstance(step, Call) and varies[i] and i in adjoints):
                    continue
                adjoint = add_up(adjoints[i])
                partials = step.rule.partials(values[i], *(values[j] for j in step.arguments))
                for j, partial in zip(step.arguments, partials, strict=True):
                    if varies[j] and partial is not None:
                        adjoints.setdefault(j, []).append(_chained(adjoint, partial))
            positions = [self.steps.index(name) if name in self.steps else -1 for name in names]
            return values[-1], [add_up(adjoints.get(i, [])) for i in positions]

    def is_linear_in(self, names: Collection[str]) -> bool:
        """Whether the result is a constant plus Σ name × something that holds none of `names`."""
        degrees: list[int] = []
        for step in self.steps:
            inputs = [degrees[j] for j in step.arguments] if isinstance(step, Call) else []
            match step:
                case Call("add" | "subtract" | "negative"):
                    degree = max(inputs)
                case Call("zeros_like"):
                    degree = 0
                case Call("multiply"):
                    degree = sum(inputs)
                case Call("divide"):
                    degree = inputs[0] + 2 * inputs[1]
                case Call("where"):
                    degree = max(2 * inputs[0], *inputs[1:])
                case Call():
                    degree = 2 * max(inputs)
                case _:
                    degree = int(step in names)
            degrees.append(min(degree, 2))
        return degrees[-1] < 2

    def explain(self, inputs: Mapping[str, float]) -> str:
        """For one row's numbers, the operation at which the result stops being finite."""
        values, at = self._values(inputs), len(self.steps) - 1
        while isinstance(step := self.steps[at], Call):
            causes = list(step.arguments)
            if step.operation == "where":
                causes = [causes[1] if values[causes[0]] else causes[2]]
            if not (causes := [j for j in causes if not np.isfinite(values[j])]):
                arguments = ", ".join(f"{values[j]:.6g}" for j in step.arguments)
                return f"{step.operation}({arguments}) is {values[at]}"
            at = causes[0]
        return f"it uses {values[at]}"

    def _values(self, inputs: Values) -> list[Array]:
        values: list[Array] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, Call):
                    values.append(step.rule.value(*(values[j] for j in step.arguments)))
                else:
                    value = inputs[step] if isinstance(step, str) else step
                    values.append(np.float64(value) if isinstance(value, float) else value)
        return values

    def _depending_on(self, names: Collection[str]) -> list[bool]:
        varies: list[bool] = []
        for step in self.steps:
            if isinstance(step, Call):
                varies.append(any(varies[j] for j in step.arguments))
            else:
                varies.append(step in names)
        return varies


def _chained(adjoint: Array, partial: Array) -> Array:
    product = adjoint * partial
    if isinstance(partial, float) and np.isfinite(partial) and partial:
        return product
    # False serves as the 0. Given a literal, PyTensor would move later factors inside the test.
    is_finite = abs(product) < np.inf
    return where(is_finite, product, is_finite)
