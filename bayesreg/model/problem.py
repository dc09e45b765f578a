"""A specification applied to one data set: everything that its model is built from."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.likelihood.likelihood import Likelihood
from bayesreg.likelihood.rows import tabulate
from bayesreg.means.mean import Setting
from bayesreg.means.relation import Relation
from bayesreg.model.checks import check_data, check_determined, check_fit, check_uncertain
from bayesreg.model.design import linear_design
from bayesreg.model.floors import Floors
from bayesreg.model.nodes import Arrays, count_nodes, tabulate_nodes
from bayesreg.model.parameters import apply_given, noise_priors
from bayesreg.model.population import anchor_population
from bayesreg.model.specification import Specification
from bayesreg.model.starts import smallest_detectable_scatter, survey
from bayesreg.priors.prior import Fixed, Prior


@dataclass(frozen=True, eq=False)
class Problem:
    specification: Specification
    data: Data
    scales: Scales
    relation: Relation
    likelihood: Likelihood
    priors: list[Prior]
    constants: Arrays
    """Numbers that the likelihood reads beside the parameters."""
    starts: list[dict[str, Any]]
    floors: Floors

    @classmethod
    def of(cls, specification: Specification, data: Data) -> Self:
        """Check the data, scale the priors to them and find starting points. Compiles nothing."""
        check_data(specification, data)
        check_fit(specification, data)
        mean, given = specification.mean, specification.priors or {}
        scales = Scales.of(data)
        noise = noise_priors(specification, scales, smallest_detectable_scatter(data, scales))
        relation = Relation.of(mean, Setting(data, scales, mean.wants_intercept, given))
        priors = apply_given(given, relation.priors(scales), noise)
        fixed = {prior.name: prior.value for prior in priors if isinstance(prior, Fixed)}
        known = {prior.name: 0.0 for prior in priors if prior.is_informative}
        check_determined(linear_design(relation, data, scales, known))

        relation, pilot, starts = survey(specification, relation, data, scales, fixed)
        if relation.curves:  # Their default priors are centred on their estimates.
            priors = apply_given(given, relation.priors(scales), noise)
        constants: Arrays = {}
        population = None
        if specification.true_x == "population" and data.x_err.any():
            slopes = relation.gradient(starts[0], data, scales)
            population, defaults, constants, start = anchor_population(
                data, tabulate(data), scales, specification.components, pilot, slopes
            )
            priors += defaults
            starts = [other | start for other in starts]

        perpendicular = specification.true_x == "perpendicular"
        likelihood = Likelihood(
            relation.shape, len(data.x_names), specification.outliers, population, perpendicular
        )
        floors = Floors.of(data, scales, pilot, is_mixture=specification.outliers)
        return cls(
            specification, data, scales, relation, likelihood, priors, constants, starts, floors
        )

    @property
    def quoted(self) -> list[Prior]:
        """The parameters that a user quotes, in that order."""
        priors = [prior for prior in self.priors if prior.is_quoted]
        return sorted(priors, key=lambda prior: prior.name != "intercept")

    def walls(self, data: Data) -> NDArray[np.bool_]:
        """Mask of the limits that nothing blurs."""
        return ~(data.detected | data.has_error | self.specification.scatter)

    def rows(self, data: Data) -> Arrays:
        """These or other data, as the likelihood reads them."""
        rows = tabulate(data) | self.floors.tabulate(data)
        rows |= self.relation.tabulate(rows["x"], data)
        if data.x_err.any() and not self.relation.shape.is_straight:
            check_uncertain(data, self.likelihood.population)
            start = self.starts[0] | ({} if self.specification.scatter else {"scatter": 0.0})
            rows |= tabulate_nodes(
                self.relation, data, rows, count_nodes(self.relation, data, rows, start), start
            )
        return rows

    def inputs(self, hide: int | None = None) -> dict[str, Arrays]:
        """The model's data, in groups; with the y of row `hide` left out."""
        shown = np.arange(len(self.data)) != hide
        kinds = {"detected": self.data.detected & shown, "hidden": ~shown}
        if not self.data.detected.all():
            kinds["limit"] = ~self.data.detected & shown
        return {
            "data": self.rows(self.data),
            "rows": {kind: np.flatnonzero(mask) for kind, mask in kinds.items()},
            "constant": self.constants,
        } | {f"prior_{prior.name}": prior.numbers for prior in self.priors}

    @property
    def form(self) -> Hashable:
        """With the names of the inputs, equal for problems that one compiled model serves."""
        return self.likelihood, *((prior.name, prior.shape, prior.form) for prior in self.priors)
