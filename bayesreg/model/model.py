"""A specification applied to one data set under a plan: its parameters and its likelihood."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bayesreg.adaptation.errors import corrected, describe_errors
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
from bayesreg.noise.linear_errors import LinearError
from bayesreg.noise.responses import Response, response_of
from bayesreg.noise.selection import selection_of
from bayesreg.noise.varying_scatter import Variation, levers_of, variation_priors, variation_units
from bayesreg.priors.prior import Fixed, Prior
from bayesreg.true_x.bounds import bound_of, bound_priors, describe_bound
from bayesreg.true_x.covariates import covariates_of, describe_covariates
from bayesreg.true_x.cuts import cut_of, describe_cuts
from bayesreg.true_x.errors import XErrors
from bayesreg.true_x.population import Population
from bayesreg.true_x.quadrature import count_nodes, place_nodes


@dataclass(frozen=True, eq=False)
class Model:
    specification: Specification
    recorded: Data
    data: Data
    """The same rows, with their errors as the plan corrects them."""
    plan: Plan
    relation: Relation
    observation: Observation
    priors: list[Prior]

    @classmethod
    def of(cls, specification: Specification, recorded: Data, plan: Plan) -> Self:
        """It decides nothing, and fits and compiles nothing."""
        data, scales = corrected(recorded, plan.errors), plan.scales
        relation = Relation.bound(specification.mean, data, plan.means)
        scatter, true_x = specification.scatter_part, specification.true_x_part(plan.true_x)
        background, clump = (
            specification.background_part(plan.background),
            plan.background.get("population"),
        )
        outlier_x = Population.of(clump) if clump else None
        defaults = relation.priors(scales) + scatter.priors(scales, plan.scatter)
        defaults += variation_priors(data, scales, plan.variation) + background.priors(scales)
        defaults += true_x.priors(data) + (outlier_x.priors(data) if outlier_x else [])
        defaults += bound_priors(data, scales, plan.bound)
        priors = apply_given(specification.priors or {}, with_planned(defaults, plan.priors))
        parts = true_x, scatter, Variation.of(plan.variation), background, outlier_x
        return cls(
            specification,
            recorded,
            data,
            plan,
            relation,
            Observation(relation.form, *parts),
            priors,
        )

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
        wild = {f"wild_{k}": np.array(v) for k, v in self.plan.background.get("wild", {}).items()}
        return self.plan.true_x.get("constants", {}) | wild | self.relation.model_constants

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
        known = units | variation_units(x, self.plan.variation) | self.relation.units(y, x)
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
        """The rows without the relation's columns and the nodes, which are the costly part.
        Bounds and cuts stay out of the pointwise values, so only the fitted rows have them."""
        is_fitted = data is self.data
        return Rows(
            {"x": data.predictors.T},
            data.y,
            replace(
                XErrors.of(data),
                covariates=covariates_of(data, self.plan.true_x.get("covariates", {})),
            ),
            self._response(data),
            selection_of(data, self.plan.selection),
            side=0.0 if data.detected.all() else data.upper.astype(float) - data.lower,
            weight=1.0 if data.multiplicity is None else data.multiplicity,
            least_variance=self.plan.floors.limit_variance(data),
            rounding_variance=self.plan.floors.rounding_variance(data),
            levers=levers_of(data, self.plan.scales, self.plan.variation),
            bound=bound_of(data, self.plan.scales, self.plan.bound if is_fitted else {}),
            x_cut=cut_of(data, self.plan.cut) if is_fitted and self.plan.true_x else None,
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

    @property
    def adaptations(self) -> list[str]:
        """In plain words, where it departs from the textbook model."""
        plan, observation, data = self.plan, self.observation, self.data
        found = describe_errors(plan.errors) + describe_covariates(
            data, plan.true_x.get("covariates", {})
        )
        found += describe_cuts(plan.cut) + describe_bound(plan.bound)
        found += selection_of(data, plan.selection).description
        if self.specification.scatter is True and plan.variation:
            along = " and ".join(data.x_names[j] for j in plan.variation["along"])
            found.append(f"the scatter varies along {along}, and is quoted at the median")
        found += observation.background.describe()
        return found + ["outliers have a population of their own"] * bool(observation.outlier_x)

    def gaussian_rows(self, values: Values, rows: Rows) -> GaussianRows:
        """The rows as a `coupling` takes them."""
        variances = rows.response.variance, self.observation.scatter.gaussian_variance(values)
        return GaussianRows(self.observation.mean, rows.table, rows.y, *variances)

    def _response(self, data: Data) -> Response:
        variance = self.plan.floors.error_variance(data)
        if self.plan.errors.get("is_linear") and data.y_name in data.linear_errors:
            return LinearError(variance, y=data.y)
        return response_of(data, variance)
