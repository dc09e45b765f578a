"""The model's one observed variable: independent rows, or rows that are coupled."""

from collections.abc import Callable, Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesreg.backend.algebra import Array, add_up
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.law import OUTCOMES, is_selected
from bayesreg.means.gp.kernels import covariance
from bayesreg.means.linear import Weighted
from bayesreg.model.observation import Likelihood, Values
from bayesreg.model.rows import Kind, Rows
from bayesreg.model.specification import POPULATION_NAMES
from bayesreg.priors.defaults import Factor

type Indices = Mapping[str, Array]
"""By the name of a `Kind`, the positions of its rows. The outcome "any" takes in all of them."""


class _Flat:
    """PyMC hands a distribution its inputs as one list; this puts them back in their dicts."""

    def __init__(self, *groups: Mapping[str, Array]) -> None:
        self._names = [list(group) for group in groups]
        self.inputs = [value for group in groups for value in group.values()]

    def regroup(self, inputs: tuple[Array, ...]) -> list[dict[str, Array]]:
        remaining = iter(inputs)
        return [{name: next(remaining) for name in names} for names in self._names]


def _by_kind(
    rows: Rows, indices: Indices, of_any: bool, part: Callable[[Kind, Rows], Array]
) -> Array:
    """One value a row. Each kind has a loop of its own."""
    whole = pt.zeros_like(rows["x"][0])
    for name, index in indices.items():
        kind = Kind.named(name)
        if (kind.outcome == "any") == of_any and index.type.shape != (0,):
            whole = whole[index].inc(part(kind, kind.take(rows, index)))
    return whole


def _given(likelihood: Likelihood, values: Values, rows: Rows, indices: Indices) -> Array:
    """ln p(x, selected)."""

    def part(kind: Kind, some: Rows) -> Array:
        return some["weight"] * likelihood.log_given(values, some)

    return _by_kind(rows, indices, True, part)


def x_factor(
    likelihood: Likelihood, values: Values, rows: Rows, indices: Indices, carrier: str
) -> Factor:
    """ln p(x | selected), as a factor of the parameter `carrier`."""
    read = {k: v for k, v in values.items() if k in POPULATION_NAMES or is_selected(rows)}
    flat = _Flat(read, rows, indices)

    def logp(value: Array, *inputs: Array) -> Array:
        values, rows, indices = flat.regroup(inputs)
        values |= {carrier: value}
        given = _given(likelihood, values, rows, indices)
        if not is_selected(rows):
            return given
        return given - rows["weight"] * likelihood.log_chance(values, rows)

    return Factor(logp, flat.inputs)


def observe(likelihood: Likelihood, values: Values, rows: Rows, indices: Indices, y: Array) -> None:
    flat = _Flat(values, rows, indices)

    def logp(value: Array, *inputs: Array) -> Array:
        values, rows, indices = flat.regroup(inputs)

        def joint(kind: Kind, some: Rows) -> Array:
            law = likelihood.law(values, some)
            return some["weight"] * law.log_joint(OUTCOMES[kind.outcome], some)

        whole = _by_kind(rows | {"y": value}, indices, False, joint)
        if not (likelihood.population or is_selected(rows)):
            return whole
        return whole - _given(likelihood, values, rows, indices)

    def draw(*inputs: Array) -> Array:
        values, rows, indices = flat.regroup(inputs)
        size = rows["x"].shape[-1:]
        noise = {"uniform": pm.Uniform.dist(size=size), "normal": pm.Normal.dist(size=size)}

        def part(kind: Kind, some: Rows) -> Array:
            return likelihood.law(values, some).draw(some["uniform"], some["normal"])

        return _by_kind(rows | noise, indices, True, part)

    pm.CustomDist("y", *flat.inputs, dist=draw, logp=logp, observed=y, dims="row")


def observe_correlated(
    likelihood: Likelihood, values: Values, rows: Rows, y: Array, dims: str | None
) -> None:
    """Along the axes of `y_cov` the rows are independent. Linear columns are turned only once."""
    axes, shape = rows["y_axes"], likelihood.mean
    turned = {name: each @ axes for name, each in rows.items() if name.startswith("basis_")}
    parts = [term(values, turned) for term in shape.terms if isinstance(term, Weighted)]
    if others := [term(values, rows) for term in shape.terms if not isinstance(term, Weighted)]:
        parts.append(add_up(others) @ axes)
    if shape.intercept:
        parts.append(values[shape.intercept] * axes.sum(axis=0))

    def logp(value: Array, mean: Array, variance: Array, axes: Array) -> Array:
        return Gaussian(mean, variance).density(value @ axes).log().sum()

    def draw(mean: Array, variance: Array, axes: Array, size: Array) -> Array:
        return pm.MvNormal.dist(axes @ mean, (axes * variance) @ axes.T, size=size)

    inputs = add_up(parts), rows["y_variances"] + likelihood.uncoupled_variance(values), axes
    signature = "(n),(n),(n,n)->(n)"
    pm.CustomDist("y", *inputs, dist=draw, logp=logp, signature=signature, observed=y, dims=dims)


def observe_processes(
    likelihood: Likelihood, values: Values, rows: Rows, y: Array, dims: str | None
) -> None:
    """The rows under exact processes, each of which reads its own columns of one table."""
    processes = likelihood.mean.processes
    places = pt.concatenate([rows[f"place_{term.prefix}"] for term in processes]).T
    ends = np.cumsum([len(term.predictors) for term in processes])
    kernels = []
    for term, end in zip(processes, ends, strict=True):
        length = values[f"{term.prefix}length"] / values[f"{term.prefix}length_unit"]
        columns = range(end - len(term.predictors), end)
        kernel = covariance(term.kernel, length, ends[-1], columns)
        kernels.append(values[f"{term.prefix}amplitude"] ** 2 * kernel)
    noise = pt.sqrt(rows[likelihood.y_variance] + likelihood.uncoupled_variance(values))
    process = pm.gp.Marginal(
        mean_func=lambda _: likelihood.relation(values, rows), cov_func=add_up(kernels)
    )
    process.marginal_likelihood("y", places, y, sigma=noise, jitter=0.0, dims=dims)
