"""Copy a user's prior into a form that the sampler can compile, in double precision."""

from functools import cache
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.custom import CustomSymbolicDistRV
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import change_dist_size
from pymc.distributions.truncated import TruncatedRV
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Cast
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from bayesreg.priors.tabulated import tabulated


def rebuilt(expression: TensorVariable) -> TensorVariable:
    """`expression` itself, unless it was made under floatX=float32 or has a `pm.Interpolated`."""
    if not any(map(_needs_rebuilding, ancestors([expression]))):
        return expression

    @cache
    def copy(variable: Any) -> Any:
        if isinstance(variable, Constant) and _is_single(variable):
            return pt.constant(variable.data.astype(float), dtype="float64")
        if not (node := variable.owner):
            return variable
        if isinstance(node.op, CustomSymbolicDistRV):  # Resizing runs its `dist` function again.
            return change_dist_size(variable, variable.type.shape)
        inputs = [copy(source) for source in node.inputs]
        if isinstance(node.op, RandomVariable | SymbolicRandomVariable):
            return _distribution(node.op, inputs)
        if isinstance(getattr(node.op, "scalar_op", None), Cast) and _is_single(variable):
            return inputs[0].astype("float64")
        return node.clone_with_new_inputs(inputs, strict=False).outputs[variable.index]

    return copy(expression)


def _is_single(variable: Any) -> bool:
    return getattr(variable, "dtype", None) in ("float32", "float16")


def _needs_rebuilding(variable: Any) -> bool:
    op = variable.owner and variable.owner.op
    is_random = isinstance(op, RandomVariable | SymbolicRandomVariable)
    return isinstance(op, pm.Interpolated) or (is_random and _is_single(variable))


def _distribution(op: Any, inputs: list[Any]) -> TensorVariable:
    """A draw from `op`, whose `inputs` are already in double precision."""
    if isinstance(op, pm.Interpolated):
        return tabulated(*inputs)
    if isinstance(op, RandomVariable):
        dtype = "float64" if op.dtype.startswith("float") else op.dtype
        return type(op)(**op._props_dict() | {"dtype": dtype}).make_node(*inputs).outputs[1]
    if isinstance(op, TruncatedRV):
        *inner, lower, upper = inputs
        return pm.Truncated.dist(_distribution(op.base_rv_op, inner), lower, upper)
    if isinstance(op, pm.Mixture):
        return op.rv_op(*inputs[1:])
    (_, size, parameters), _ = op.get_input_output_type_idxs(op.extended_signature)
    options = {} if size is None else {"size": inputs[size]}
    return op.rebuild_rv(*(inputs[i] for i in parameters), **options)
