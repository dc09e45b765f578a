"""A specification applied to one data set under a plan: its parameters and its likelihood."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Mask
from bayesreg.backend.trees import map_arrays
from bayesreg.data.data import Data
from bayesreg.laws.coupling import Coupling, GaussianRows
from bayesreg.laws.quadrature import HALF_LINE_NODES, legendre, rule
from bayesreg.means.relation import Relation
from bayesreg.model.checks import check_uncertain
from bayesreg.model.observation import Observation
from bayesreg.model.parameters import apply_given, with_planned
from bayesreg.model.plan import Nodes, Plan
from bayesreg.model.rows import Rows
from bayesreg.model.specification import Specification
from bayesreg.noise.covariance import correlated_errors
from bayesreg.noise.responses import Response, response_of
from bayesreg.noise.selection import selection_of
from bayesreg.priors.prior import Fixed, Prior
from bayesreg.true_x.errors import XErrors
from bayesreg.true_x.quadrature import count_nodes, place_nodes


@dataclass(frozen=True, eq=False)
class Model:
    specification: Specification
    data: Data
    plan: Plan
    relation: Relation
    observation: Observation
    priors: list[Prior]

    @classmethod
    def of(cls, specification: Specification, data: Data, plan: Plan) -> Self:
        """It decides nothing, and fits and compiles nothing."""
        relation = Relation.bound(specification.mean, data, plan.means)
        scatter, background = specification.scatter_part, specification.background_part
        true_x = specification.true_x_part(plan.true_x)
        defaults = relation.priors(plan.scales) + scatter.priors(plan.scales, plan.scatter)
        defaults += background.priors(plan.scales) + true_x.priors(data)
        priors = apply_given(specification.priors or {}, with_planned(defaults, plan.priors))
        observation = Observation(relation.form, true_x, scatter, background)
        return cls(specification, data, plan, relation, observation, priors)

    def revised(self, **decisions: Any) -> Self:
        """With other nodes, or other reference parameters, which change no prior."""
        return replace(self, plan=replace(self.plan, **decisions))

    @cached_property
    def coupling(self) -> Coupling | None:
        """What gives the rows one joint density, if anything does."""
        return correlated_errors(self.data) or self.relation.coupling

    @property
    def constants(self) -> dict[str, Array]:
        """Numbers that the likelihood reads beside the parameters."""
        return self.plan.true_x.get("constants", {}) | self.relation.model_constants

    @property
    def quoted(self) -> list[Prior]:
        """The parameters that a user quotes, in that order."""
        priors = [prior for prior in self.priors if prior.is_quoted]
        return sorted(priors, key=lambda prior: (prior.name != "intercept", prior.is_listed_last))

    @property
    def monitored(self) -> list[str]:
        """Those by which convergence is judged."""
        return [prior.name for prior in self.quoted if not isinstance(prior, Fixed)]

    @property
    def units(self) -> dict[str, Any]:
        """By name, and shaped like the parameter, where they follow from those of the data."""
        y, *x = (self.data.units.get(name, "") for name in (self.data.y_name, *self.data.x_names))
        units = self.observation.scatter.units(y) | self.observation.background.units(y)
        known = units | self.relation.units(y, x)
        shapes = {prior.name: prior.shape for prior in self.quoted}
        return {k: np.resize(np.array(known.get(k, ""), object), shapes[k]) for k in shapes}

    @property
    def hard_limits(self) -> Mask:
        """Mask of the limits that nothing blurs."""
        has_scatter = bool(self.observation.scatter.parameters)
        return ~(self.data.detected | self.data.has_error | has_scatter)

    @property
    def form(self) -> Hashable:
        """With the structure of its inputs, equal for models that one compiled function serves."""
        return self.observation, *((prior.name, prior.shape, prior.form) for prior in self.priors)

    def nodes(self, data: Data) -> Nodes:
        return (data is self.data and self.plan.nodes) or self.ample_nodes(data)

    def ample_nodes(self, data: Data) -> Nodes:
        scatter, reference, along_x = self.observation.scatter, self.plan.reference, 0
        if data.x_err.any() and not self.observation.is_projected:
            errors = XErrors.of(data), self._response(data)
            width = partial(scatter.width_in_y, reference)
            along_x = count_nodes(self.relation, data, *errors, reference, width)
        has_sides = scatter.ample_nodes and self._response(data).truncations
        return Nodes(along_x, scatter.ample_nodes, HALF_LINE_NODES if has_sides else 0)

    def measurements(self, data: Data) -> Rows:
        """The rows without the relation's columns and the nodes, which are the costly part."""
        return Rows(
            {"x": data.predictors.T},
            data.y,
            XErrors.of(data),
            self._response(data),
            selection_of(data, self.plan.selection),
            side=0.0 if data.detected.all() else data.upper.astype(float) - data.lower,
            weight=1.0 if data.weights is None else data.weights,
            least_variance=self.plan.floors.limit_variance(data),
            rounding_variance=self.plan.floors.rounding_variance(data),
        )

    def rows(self, data: Data) -> Rows:
        """These or other data, as the likelihood reads them."""
        if data is not self.data:
            self.relation.check_rows(data)
            check_uncertain(data, self.observation)
        table = self.relation.tabulate(np.ascontiguousarray(data.predictors.T), data)
        rows, nodes = replace(self.measurements(data), table=table), self.nodes(data)
        if nodes.x:
            arguments = rows.x_errors, rows.response, nodes.x, self.plan.reference
            rows = replace(rows, x_nodes=place_nodes(self.relation, data, *arguments))
        if nodes.scatter:
            rules = {"whole": rule(nodes.scatter)}
            rules |= {"half": legendre(nodes.sides)} if rows.response.truncations else {}
            every = map_arrays(lambda _, a: np.broadcast_to(a, (len(a), len(data))), rules)
            rows = replace(rows, scatter_nodes=every)
        return rows

    def gaussian_rows(self, values: Values, rows: Rows) -> GaussianRows:
        """The rows as a `coupling` takes them."""
        variances = rows.response.variance, self.observation.scatter.gaussian_variance(values)
        return GaussianRows(self.observation.mean, rows.table, rows.y, *variances)

    def _response(self, data: Data) -> Response:
        return response_of(data, self.plan.floors.error_variance(data))
