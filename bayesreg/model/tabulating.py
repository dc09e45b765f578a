"""A data set as a model's likelihood reads it: its columns, its nodes and its effects."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesreg.backend.algebra import Values
from bayesreg.backend.arrays import Positions
from bayesreg.backend.trees import map_arrays
from bayesreg.data.data import Data
from bayesreg.laws.quadrature import HALF_LINE_NODES, REACH, legendre, rule
from bayesreg.means.relation import Relation
from bayesreg.model.integration import Integrated, integrated
from bayesreg.model.observation import Observation
from bayesreg.model.plan import Nodes, Plan
from bayesreg.model.rows import Rows
from bayesreg.noise.effects import ERROR_SCALE, Effect, ErrorScale
from bayesreg.noise.error_skew import error_skew_of
from bayesreg.noise.families import AMPLE_NODES
from bayesreg.noise.linear_errors import LinearError
from bayesreg.noise.responses import Response, response_of
from bayesreg.noise.selection import selection_of
from bayesreg.noise.shared_errors import WEIGHTS, alone, shifts_of
from bayesreg.noise.varying_scatter import levers_of
from bayesreg.priors.prior import Decisions
from bayesreg.true_x.bounds import bound_of
from bayesreg.true_x.covariates import covariates_of
from bayesreg.true_x.cuts import cut_of, gradual_ends
from bayesreg.true_x.displacement import XShift, powers_of
from bayesreg.true_x.errors import XErrors
from bayesreg.true_x.group_means import groups_of
from bayesreg.true_x.population import Population
from bayesreg.true_x.quadrature import Integral
from bayesreg.true_x.shared_x import GroupX, at_group_x, groups_at

# Nodes across the population reach this many more of its widths, over the root of the rows, since
# the posterior holds wider populations than the reference one.
_UNCERTAIN_WIDTHS = 20.0
_COUNTS = {"x_nodes": "x", "wide_nodes": "unmeasured", "population_nodes": "population"}


@dataclass(frozen=True, eq=False)
class Tabulation:
    plan: Plan
    relation: Relation
    observation: Observation
    whole: Data
    """With each row's errors taken alone, shared ones included."""
    is_fitted: bool
    """Bounds, cuts and shared errors stay out of the law of other rows."""
    has_error_scale: bool
    family: Any

    @cached_property
    def _own(self) -> tuple[Data, Any]:
        if self.is_fitted:
            return alone(self.whole, self.plan.shared)
        of_group = self.plan.errors.get("shared_x")
        return at_group_x(self.whole, of_group, self._group_codes) if of_group else self.whole, 0.0

    @cached_property
    def _group_codes(self) -> Positions:
        """Under `shared_x`, the group whose true x each row has."""
        of_group = self.plan.errors["shared_x"]
        return of_group["codes"] if self.is_fitted else groups_at(self.whole, of_group)

    @property
    def data(self) -> Data:
        return self._own[0]

    @property
    def _y_rule(self) -> Decisions:
        """What the rule for errors in y holds for each row is of the fitted rows alone."""
        return self.plan.errors.get("y", {}) if self.is_fitted else {}

    @cached_property
    def measurements(self) -> Rows:
        """The rows without the relation's columns and the nodes, which are the costly part."""
        data, plan, is_fitted = self.data, self.plan, self.is_fitted
        x_errors = replace(
            XErrors.of(data, plan.scales),
            covariates=covariates_of(self.whole, plan.true_x.get("covariates", {})),
            groups=groups_of(data, plan.true_x.get("groups", {})),
        )
        return Rows(
            {"x": data.predictors.T},
            data.y,
            x_errors,
            self._response(),
            selection_of(data, {**plan.selection, **self._y_rule.get("selection", {})}),
            side=data.upper.astype(float) - data.lower if (data.upper | data.lower).any() else 0.0,
            ends=tuple(np.ascontiguousarray(data.y_between.T)) if data.is_interval.any() else (),
            weight=1.0 if data.multiplicity is None else data.multiplicity,
            least_variance=plan.floors.limit_variance(data),
            rounding_variance=plan.floors.rounding_variance(data),
            levers=levers_of(data, plan.scales, plan.variation),
            bound=bound_of(data, plan.scales, plan.bound if is_fitted else {}),
            x_cut=cut_of(data, plan.cut) if is_fitted and plan.true_x else None,
        )

    @cached_property
    def integrated(self) -> Integrated:
        plan, observation = self.plan, self.observation
        has_chance = self.is_fitted and bool(plan.true_x)
        return integrated(
            self.relation,
            observation.scatter,
            self.data,
            observation.true_x.uncertain,
            trends=plan.variation.get("along", ()),
            cut=cut_of(self.data, plan.cut) if has_chance else None,
            is_selected=has_chance and self.data.is_selected and not plan.selection["given_x"],
            needs_gaussian=self.family.is_discrete,
        )

    @cached_property
    def ample_nodes(self) -> Nodes:
        scatter, nodes = self.observation.scatter, Nodes(0, 0, 0)
        width = partial(scatter.width_in_y, self.plan.reference)
        for name, integral in self._integrals.items():
            across = max(nodes.across, integral.ample_across)
            nodes = nodes._replace(across=across, **{_COUNTS[name]: integral.ample(width)})
        if self.family.is_discrete:
            is_projected = (
                len(self.integrated.along) < self.data.uncertain.sum() or not self.integrated.bends
            )
            spreads = scatter.parameters, self.observation.background.parameters
            is_spread = any(spreads) or (is_projected and self.data.uncertain.any())
            return nodes._replace(scatter=AMPLE_NODES * bool(is_spread))
        has_sides = scatter.ample_nodes and self.measurements.response.truncations
        return nodes._replace(scatter=scatter.ample_nodes, sides=HALF_LINE_NODES * bool(has_sides))

    @property
    def nodes(self) -> Nodes:
        return (self.is_fitted and self.plan.nodes) or self.ample_nodes

    @property
    def rows(self) -> Rows:
        data, nodes = self.data, self.nodes
        table = self.relation.tabulate(np.ascontiguousarray(data.predictors.T), data)
        rows = replace(self.measurements, table=table, bends=self.integrated.bends)
        for name, integral in self._integrals.items():
            placed = integral.nodes(getattr(nodes, _COUNTS[name]), nodes.across)
            at = placed.table["x"], integral.along
            levers = levers_of(data, self.plan.scales, self.plan.variation, *at)
            rows = replace(rows, **{name: replace(placed, levers=levers)})  # type: ignore[arg-type]
        if rows.wide_nodes:
            rows = replace(
                rows, is_wide=data.x_unmeasured[:, self.integrated.unmeasured].any(axis=1)
            )
        if nodes.scatter:
            rules = {"whole": rule(nodes.scatter)}
            rules |= {"half": legendre(nodes.sides)} if rows.response.truncations else {}
            every = map_arrays(lambda _, a: np.broadcast_to(a, (len(a), len(data))), rules)
            rows = replace(rows, scatter_nodes=every).with_each_part(
                lambda part: replace(part, response=part.response.with_rule(every["whole"]))
            )
        return replace(rows, effects=self._effects(rows))

    def _response(self) -> Response:
        if response := self.family.response(self.data):
            return response
        data, variance = self.data, self.plan.floors.error_variance(self.data)
        if self.plan.errors.get("is_linear") and data.y_name in data.linear_errors:
            return LinearError(variance, y=data.y)
        return response_of(data, variance, self._own[1])

    @cached_property
    def _integrals(self) -> dict[str, Integral]:
        """Those that are needed, by the field of `Rows` that holds their nodes."""
        along, unmeasured, bends, is_anywhere = self.integrated
        if not along:
            return {}
        rows, plan, true_x = self.measurements, self.plan, self.observation.true_x
        reference: Values = {**plan.true_x.get("constants", {}), **plan.reference}
        extent = {}
        if isinstance(true_x, Population):
            reach = REACH + _UNCERTAIN_WIDTHS / len(plan.pilot["inliers"]) ** 0.5
            extent = true_x.extent(reference, rows.x, rows.x_errors, reach)
        scale = float(reference[ERROR_SCALE]) if self.has_error_scale else None
        arguments = rows.x_errors, rows.response, reference, extent, rows.x_cut, scale
        integral = Integral(self.relation, self.data, along, *arguments)
        found = {"x_nodes": integral} if bends or rows.x_errors.skew else {}
        found |= {"wide_nodes": replace(integral, unmeasured=unmeasured)} if unmeasured else {}
        return found | (
            {"population_nodes": replace(integral, is_anywhere=True)} if is_anywhere else {}
        )

    def _effects(self, rows: Rows) -> tuple[Effect, ...]:
        effects: list[Effect] = [ErrorScale()] * self.has_error_scale
        shared, of_group = self.plan.shared, self.plan.errors.get("shared_x")

        def powers(j: int, unit: Any) -> dict[str, Any]:
            tabulate = partial(self.relation.tabulate, data=self.data)
            places = {name: getattr(rows, name).table["x"] for name in self._integrals}
            at_nodes = {name: powers_of(tabulate, x, j, unit) for name, x in places.items()}
            return {"powers": powers_of(tabulate, rows.x, j, unit), "at_nodes": at_nodes}

        if self.is_fitted:
            effects += [*error_skew_of(self._y_rule), *gradual_ends(self.plan.cut)]
            effects += shifts_of(self.whole, shared, self.plan.errors.get("shares", {}))
        if self.is_fitted and "of_x" in shared:
            unit = np.linalg.norm(shared["of_x"], axis=0)
            loadings = shared["of_x"] / np.where(unit > 0, unit, 1)
            effects.append(XShift(name=WEIGHTS, loadings=loadings, **powers(0, unit)))
        if of_group and np.any(self._group_codes >= 0):
            columns = GroupX.columns(of_group, self._group_codes)
            effects.append(GroupX(**columns, **powers(of_group["position"], columns["error"])))
        return tuple(effects)
