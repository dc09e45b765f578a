"""A plan in the making, with what its pilot fit says."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayesreg.backend.arrays import Floats, Positions
from bayesreg.data.data import Data
from bayesreg.data.groups import codes_of, distinct, labels_by
from bayesreg.means.relation import Relation
from bayesreg.model.integration import integrated
from bayesreg.model.model import Model
from bayesreg.model.parameters import to_plan
from bayesreg.model.plan import Plan
from bayesreg.model.specification import Specification
from bayesreg.noise.varying_scatter import variation_priors, variation_start
from bayesreg.priors.prior import Decisions, Prior
from bayesreg.true_x.bounds import bound_priors, bound_start
from bayesreg.true_x.cuts import cut_of
from bayesreg.true_x.errors import XErrors

_ROWS_PER_STRATUM = 5  # Chosen by trial.


class Draft(NamedTuple):
    specification: Specification
    data: Data
    """With its errors as the plan corrects them."""
    relation: Relation
    plan: Plan

    @classmethod
    def of(cls, model: Model) -> Draft:
        return cls(model.specification, model.working, model.relation, model.plan)

    @property
    def heights(self) -> Floats:
        """Those of the best pilot fit."""
        table = self.relation.tabulate(self.data.predictors.T, self.data)
        return self.relation.form(self.plan.starts[0], table) + np.zeros(len(self.data))

    @property
    def slopes(self) -> Floats:
        return self.relation.slopes(self.plan.starts[0], self.data, self.plan.scales)

    @property
    def variance_from_x(self) -> Floats:
        """What each row's errors in x add to its variance in y, at those slopes."""
        return (
            XErrors.of(self.data, self.plan.scales).project(dict(enumerate(self.slopes))).variance
        )

    @property
    def strata(self) -> list[Positions]:
        """Each row's group, for each of the mean's groupings whose groups are large enough to
        show a dependence within them; or else one group for all."""
        data, groupings = self.data, self.relation.groupings(self.data).values()
        codes = [codes_of(data, distinct(labels_by(data, by)), by) for by in groupings]
        codes = [each for each in codes if len(data) >= _ROWS_PER_STRATUM * (each.max() + 1)]
        return codes or [np.zeros(len(data), int)]

    @property
    def is_projected(self) -> bool:
        """Whether errors in x pass to y exactly, with no nodes."""
        scatter, data, trends = (
            self.specification.scatter_part,
            self.data,
            self.plan.variation.get("along", ()),
        )
        options = {
            "trends": trends,
            "cut": cut_of(data, self.plan.cut),
            "is_selected": data.is_selected,
        }
        options["needs_gaussian"] = self.specification.family.is_discrete
        return not integrated(self.relation, scatter, data, **options).along

    def revised(self, **decisions: Any) -> Draft:
        return self._replace(plan=replace(self.plan, **decisions))

    def bounded(self, bound: Decisions) -> Draft:
        """With limits or thresholds that follow x so."""
        priors = bound_priors(self.data, self.plan.scales, bound)
        return self.revised(bound=bound).with_parameters(priors, bound_start(bound))

    def varied(self, variation: Decisions) -> Draft:
        """With a scatter that varies so."""
        priors = variation_priors(self.data, self.plan.scales, variation)
        return self.revised(variation=variation).with_parameters(priors, variation_start(priors))

    def with_parameters(self, priors: list[Prior], start: Decisions) -> Draft:
        return self._replace(plan=self.plan.with_priors(to_plan(priors), start))
