"""A specification applied to one data set under a plan: its parameters and its likelihood."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesreg.adaptation.errors import corrected, describe_errors
from bayesreg.adaptation.group_offsets import describe_offsets
from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Mask
from bayesreg.data.data import Data
from bayesreg.laws.coupling import Coupling, GaussianRows
from bayesreg.means.relation import Relation
from bayesreg.model.checks import check_described
from bayesreg.model.observation import Observation
from bayesreg.model.parameters import apply_given, with_planned
from bayesreg.model.plan import Nodes, Plan
from bayesreg.model.rows import Rows
from bayesreg.model.specification import Specification
from bayesreg.model.tabulating import Tabulation
from bayesreg.noise.covariance import CorrelatedErrors
from bayesreg.noise.effects import error_scale_priors
from bayesreg.noise.error_skew import error_skew_priors
from bayesreg.noise.selection import selection_of
from bayesreg.noise.shared_errors import covariance_of, shared_priors
from bayesreg.noise.varying_scatter import Variation, variation_priors, variation_units
from bayesreg.priors.added import with_added
from bayesreg.priors.prior import Prior
from bayesreg.true_x.along_exact import describe_ramps
from bayesreg.true_x.bounds import bound_priors, describe_bound
from bayesreg.true_x.covariates import describe_covariates
from bayesreg.true_x.cuts import cut_priors, describe_cuts
from bayesreg.true_x.group_spreads import describe_stretches
from bayesreg.true_x.population import Population
from bayesreg.true_x.shared_x import shared_x_priors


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
        relation = Relation.bound(specification.mean, data, plan.means, specification.family.link)
        scatter, true_x = specification.scatter_part, specification.true_x_part(plan.true_x)
        background, clump = (
            specification.background_part(plan.background),
            plan.background.get("population"),
        )
        outlier_x = Population.of(clump) if clump else None
        defaults = relation.priors(scales) + scatter.priors(scales, plan.scatter)
        defaults += variation_priors(data, scales, plan.variation) + background.priors(scales)
        defaults += true_x.priors(data) + (outlier_x.priors(data) if outlier_x else [])
        defaults += bound_priors(data, scales, plan.bound) + cut_priors(plan.cut)
        defaults += error_skew_priors(plan.errors.get("y", {}))
        defaults += error_scale_priors(is_scaled := specification.error_scale)
        defaults += shared_priors(data, plan.shared, is_scaled=is_scaled)
        defaults += shared_x_priors(plan.errors.get("shared_x", {}), is_scaled=is_scaled)
        priors = apply_given(specification.priors or {}, with_planned(defaults, plan.priors))
        priors = with_added(priors, plan.added)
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

    @cached_property
    def shown(self) -> Data:
        """The recorded rows, with counts as the rates or the shares that the mean predicts."""
        return self.specification.family.shown(self.recorded)

    @cached_property
    def working(self) -> Data:
        """`data`, with counts as rough measurements on the link's scale."""
        return self.specification.family.working(self.data)

    def revised(self, **decisions: Any) -> Self:
        """With other nodes, or other reference parameters, which change no prior."""
        return replace(self, plan=replace(self.plan, **decisions))

    @cached_property
    def coupling(self) -> Coupling | None:
        """What gives the rows one joint density, if anything does."""
        if self.data.shares_errors and not self.plan.shared:
            return CorrelatedErrors(covariance_of(self.data))
        return self.relation.coupling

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
        return [prior.name for prior in self.quoted if np.isnan(prior.fixed_values).any()]

    @property
    def units(self) -> dict[str, Any]:
        """By name, and shaped like the parameter, where they follow from those of the data."""
        y, *x = (self.data.units.get(name, "") for name in (self.data.y_name, *self.data.x_names))
        y = "" if self.relation.link.function else y  # The mean is then not in y's units.
        units = self.observation.scatter.units(y) | self.observation.background.units(y)
        known = units | variation_units(x, self.plan.variation) | self.relation.units(y, x)
        shapes = {prior.name: prior.shape for prior in self.quoted}
        return {k: np.resize(np.array(known.get(k, ""), object), shapes[k]) for k in shapes}

    @property
    def hard_limits(self) -> Mask:
        """Mask of the limits that nothing blurs."""
        has_scatter = bool(self.observation.scatter.parameters)
        own = self.specification.family.working(self._tabulation.data)
        return ~(own.detected | own.has_error | has_scatter)

    @property
    def form(self) -> Hashable:
        """With the structure of its inputs, equal for models that one compiled function serves."""
        return self.observation, *((prior.name, prior.shape, prior.form) for prior in self.priors)

    def tabulation(self, data: Data) -> Tabulation:
        """Of these or other data."""
        if data is self.data:
            return self._tabulation
        self.relation.check_rows(data)
        other = replace(self._tabulation, whole=data, is_fitted=False)
        check_described(other.data, self.observation)
        return other

    @cached_property
    def _tabulation(self) -> Tabulation:
        settings = self.specification.error_scale, self.specification.family
        return Tabulation(self.plan, self.relation, self.observation, self.data, True, *settings)

    def nodes(self, data: Data) -> Nodes:
        return self.tabulation(data).nodes

    def measurements(self, data: Data) -> Rows:
        return self.tabulation(data).measurements

    def rows(self, data: Data) -> Rows:
        return self.tabulation(data).rows

    @property
    def ample_nodes(self) -> Nodes:
        return self._tabulation.ample_nodes

    @property
    def is_whole(self) -> bool:
        """Whether it holds all of its posterior's density, so that it can be sampled again."""
        return not self.plan.added or self.specification.extension is not None

    @property
    def has_density_of_x(self) -> bool:
        errors = self.plan.errors
        has_effects = "shared_x" in errors or "as_factors" in errors.get("shares", {})
        return self.observation.true_x.has_density or has_effects

    @property
    def adaptations(self) -> list[str]:
        """In plain words, where it departs from the textbook model."""
        plan, observation, data = self.plan, self.observation, self.data
        found = describe_errors(plan.errors) + describe_covariates(
            data, plan.true_x.get("covariates", {})
        )
        found += describe_stretches(plan.true_x.get("groups", {})) + describe_offsets(plan.means)
        found += describe_ramps(data, plan.true_x)
        found += describe_cuts(plan.cut) + describe_bound(plan.bound)
        found += selection_of(data, plan.selection).description
        if self.specification.scatter is True and plan.variation:
            along = " and ".join(data.x_names[j] for j in plan.variation["along"])
            found.append(f"the scatter varies along {along}, and is quoted at the median")
        found += observation.background.describe()
        return found + ["outliers have a population of their own"] * bool(observation.outlier_x)

    def gaussian_rows(self, values: Values, rows: Rows) -> GaussianRows:
        """The rows as a `coupling` takes them."""
        variances = (
            rows.given(values).response.variance,
            self.observation.scatter.gaussian_variance(values),
        )
        return GaussianRows(self.observation.mean, rows.table, rows.y, *variances)
