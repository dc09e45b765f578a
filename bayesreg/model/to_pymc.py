"""A `Model` as a PyMC model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayesreg.backend.algebra import Array, Values, add_up
from bayesreg.backend.density import Density
from bayesreg.backend.graphs import double_precision
from bayesreg.backend.trees import arrays_of, map_arrays, with_arrays
from bayesreg.laws.conditional import Noise
from bayesreg.model.model import Model
from bayesreg.model.observation import Observation
from bayesreg.model.rows import Rows, hidden
from bayesreg.priors.prior import Prior

X_DENSITY = "density_of_x"


@dataclass(frozen=True)
class Inputs:
    """Every number in a model."""

    y: Array
    blocks: list[tuple[Array, Rows]]
    """The rows of each kind, with their positions."""
    constants: dict[str, Array]
    priors: dict[str, dict[str, Array]]
    coupling: dict[str, Array]

    @classmethod
    def of(cls, model: Model, hide: int | None = None) -> Self:
        """Without the y of row `hide`, but with its x."""
        shown, rows = np.arange(len(model.data)) != hide, model.rows(model.data)
        priors = {prior.name: prior.numbers for prior in model.priors}
        if model.coupling:
            blocks = [(np.flatnonzero(shown), rows.take(shown))]
            return cls(rows.y[shown], blocks, model.constants, priors, model.coupling.inputs(shown))
        # Weights are there even when unused, so that a coreset needs no compiling of its own.
        rows = replace(rows, weight=rows.weight * np.ones(len(shown)))
        kinds = [(at[shown[at]], kind) for at, kind in rows.by_kind()]
        if hide is not None and model.has_density_of_x:
            kinds += [(at[~shown[at]], kind) for at, kind in rows.by_kind(hidden)]
        blocks = [(at, kind if len(at) == len(shown) else kind.take(at)) for at, kind in kinds]
        return cls(rows.y, blocks, model.constants, priors, {})

    def density(self, like: Density) -> Density:
        """Their posterior, from the code that was compiled for others of their form."""
        return like.model.given(arrays_of(self))


def coordinates(model: Model) -> dict[str, Any]:
    """The labels along each axis. Rows keep their own where ArviZ can select by them."""
    index = model.data.index
    usable = index.is_unique and not isinstance(index, pd.MultiIndex)
    coords: dict[str, Any] = {"row": index.to_numpy() if usable else np.arange(len(index))}
    for prior in model.priors:
        coords |= {dim: list(labels) for dim, labels in prior.coords.items()}
    return coords


@double_precision
def to_pymc(model: Model, inputs: Inputs | None = None) -> pm.Model:
    """The priors; one observed variable `y`, whose density is p(y | x); and with a population, the
    potential `density_of_x`.

    Given `inputs`, each of them is a `pm.Data` named by its path, so that the graph serves any data
    of that form; and those two are one potential, which is built in a third of the time. Otherwise
    they are constants, which `pm.sample` compiles much sooner.
    """
    is_reusable = inputs is not None
    inputs = inputs or Inputs.of(model)
    # model=None keeps it apart from any model that the caller has open.
    kind = pm.Model if double_precision.chosen == "float64" else _DoubleModel
    with kind(coords=coordinates(model), model=None) as built:
        inputs = map_arrays(placeholder if is_reusable else lambda _, a: pt.constant(a), inputs)
        values = build_priors(model.priors, inputs.constants, inputs.priors)
        if is_reusable:
            add_likelihood(model, values, inputs)
        elif model.coupling:
            rows = model.gaussian_rows(values, inputs.blocks[0][1])
            model.coupling.observe(values, rows, inputs.coupling, "row")
        else:
            _observe(model.observation, values, inputs)
        if model.has_density_of_x and not is_reusable:
            terms = [model.observation.log_term(values, rows) for _, rows in inputs.blocks]
            built.potentials = _Potentials()
            pm.Potential(X_DENSITY, add_up([pt.sum(term.of_x) for term in terms]))
        if extension := model.specification.extension:
            extension.apply(built, {prior.title: values[prior.name] for prior in model.priors})
    return built


def add_likelihood(model: Model, values: Values, inputs: Inputs) -> None:
    """To the current PyMC model, in the form that is quickest to build."""
    if model.coupling:
        rows = model.gaussian_rows(values, inputs.blocks[0][1])
        model.coupling.observe(values, rows, inputs.coupling, None)
    else:
        terms = [model.observation.log_term(values, rows) for _, rows in inputs.blocks]
        pm.Potential("likelihood", add_up([term.total.sum() for term in terms]))


def build_priors(priors: list[Prior], constants: Values, numbers: dict[str, Any]) -> Values:
    """Add the parameters to the current PyMC model. This gives them, beside the `constants`."""
    values, by_name = dict(constants), {prior.name: prior for prior in priors}
    for name in TopologicalSorter({prior.name: prior.reads for prior in priors}).static_order():
        values[name] = by_name[name].build(numbers[name], values)
    return values


class _DoubleModel(pm.Model):
    """For a user of floatX=float32, under which PyMC cannot sample a model in double precision.
    Its `with` block lifts that setting."""

    def __enter__(self) -> Self:
        double_precision.__enter__()
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        double_precision.__exit__()


class _Potentials(list):
    """PyMC warns that predictive draws ignore the potentials, if there are any. Draws of y given x
    should ignore the density of x, so that one does not count. (As a second observed variable, it
    would stop `az.loo`.)"""

    def __bool__(self) -> bool:
        return any(potential.name != X_DENSITY for potential in self)


def _observe(observation: Observation, values: Values, inputs: Inputs) -> None:
    tree = values, inputs.blocks, inputs.y
    flat = arrays_of(tree)

    def by_row(arrays: tuple[Array, ...], part: Callable[[Array, Values, Rows], Array]) -> Array:
        """PyMC hands a distribution its inputs as one list. Each kind has a loop of its own."""
        values, blocks, y = with_arrays(tree, dict(zip(flat, arrays, strict=False)))
        whole = pt.zeros_like(y)
        for positions, rows in blocks:
            whole = whole[positions].inc(part(positions, values, rows))
        return whole

    def logp(y: Array, *arrays: Array) -> Array:
        return by_row(
            arrays,
            lambda at, values, rows: observation.log_term(values, replace(rows, y=y[at])).of_y,
        )

    def draw(*arrays: Array) -> Array:
        def part(at: Array, values: Values, rows: Rows) -> Array:
            noise = Noise(*(law.dist(size=at.shape) for law in (pm.Uniform, pm.Normal, pm.Uniform)))
            return observation.law(values, rows).draw(noise)

        return by_row(arrays, part)

    pm.CustomDist("y", *flat.values(), dist=draw, logp=logp, observed=inputs.y, dims="row")


def placeholder(path: str, array: Any) -> Array:
    """The numbers of rows, of nodes and of directions that the data see are left free."""
    shape = list(array.shape)
    if path.startswith((".y", ".blocks", ".coupling")):
        free = min(array.ndim, 2 if "_nodes." in path or path.startswith(".coupling") else 1)
        shape[-free:] = [None] * free
    elif ".reparametrisation_seen_" in path:
        shape[0] = None
    return pm.Data(path, np.array(array), shape=tuple(shape))
