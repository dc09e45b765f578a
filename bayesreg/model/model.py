"""A specification applied to one data set: everything that its model is built from."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesreg.backend.arrays import Mask
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.estimation.design import linear_design
from bayesreg.inference.reparametrising import reparametrised
from bayesreg.inference.starts import smallest_detectable_scatter, survey
from bayesreg.means.gp.process import Size
from bayesreg.means.mean import Setting
from bayesreg.means.relation import Relation
from bayesreg.model.checks import (
    check_data,
    check_determined,
    check_fit,
    check_served,
    check_uncertain,
)
from bayesreg.model.floors import Floors
from bayesreg.model.observation import Likelihood
from bayesreg.model.parameters import apply_given, noise_priors, reserved_names
from bayesreg.model.rows import Kind, kinds, tabulate, take
from bayesreg.model.specification import POPULATION_NAMES, Specification
from bayesreg.noise.covariance import Correlated
from bayesreg.noise.selection import follow_x
from bayesreg.priors.prior import Fixed, Prior
from bayesreg.true_x.anchoring import anchor_population
from bayesreg.true_x.quadrature import (
    AMPLE_FOR_SCATTER,
    Arrays,
    Nodes,
    count_nodes,
    tabulate_nodes,
    tabulate_scatter,
)

type Inputs = dict[str, Arrays]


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
    guide: dict[str, Any]
    """Typical values of the parameters, for which the nodes are placed."""
    correlated: Correlated | None
    nodes: Nodes | None = None
    """Those that were found enough for the fitted rows; otherwise there are ample."""

    @classmethod
    def of(
        cls,
        specification: Specification,
        data: Data,
        sizes: Sequence[Size] | None = None,
        components: int | None = None,
    ) -> Self:
        """Check the data, scale the priors to them and find starting points. Compiles nothing.

        The `sizes` of the processes' bases, and the population's `components`, overrule the data.
        """
        check_data(specification, data)
        check_fit(specification, data)
        mean, every = specification.mean, specification.priors or {}
        own = {label for part in mean.parts for label in part.chosen_names}
        of_population = {k: v for k, v in every.items() if k in set(POPULATION_NAMES) - own}
        if of_population and not specification.components:
            raise ValueError("priors on the population need its number of components= too.")
        given = {k: v for k, v in every.items() if k not in of_population}
        scales = Scales.of(data)
        is_log = specification.scatter == "log"
        detectable = smallest_detectable_scatter(data, scales, is_log=is_log)
        noise = noise_priors(specification, scales, detectable)
        relation = Relation.of(
            mean, Setting(data, scales, mean.wants_intercept, given, reserved_names(data))
        )
        priors = apply_given(given, relation.priors(scales), noise)
        known = {prior.name: 0.0 for prior in priors if prior.is_informative}
        check_determined(linear_design(relation, data, scales, known))

        relation, pilot, starts = survey(specification, relation, data, scales, priors, sizes)
        # A curve's priors follow its estimates, and a basis brings weights.
        if relation.curves or relation.bases:
            priors = apply_given(given, relation.priors(scales), noise)
        priors = reparametrised(priors, relation, data, scales, pilot, starts[0])
        constants: Arrays = {}
        population = None
        if specification.true_x == "population" and data.uncertain.any():
            slopes = relation.gradient(starts[0], data, scales)
            population, defaults, constants, start = anchor_population(
                data, scales, components or specification.components, pilot, slopes, of_population
            )
            priors += defaults
            starts = [other | start for other in starts]

        perpendicular = specification.true_x == "perpendicular"
        likelihood = Likelihood(
            relation.shape,
            len(data.x_names),
            specification.outliers,
            population,
            perpendicular,
            is_log,
            specification.tails == "student",
            bool(population and data.is_selected and follow_x(data, scales)),
        )
        floors = Floors.of(data, scales, pilot, is_mixture=specification.outliers)
        constants |= {f"{term.parameters[1]}_unit": term.x_unit for term in relation.processes}
        guide = starts[0] | ({} if specification.scatter else {"scatter": 0.0})
        parts = relation, likelihood, priors, constants, starts, floors, guide
        correlated = None if data.y_cov is None else Correlated.of(data.y_cov)
        return cls(specification, data, scales, *parts, correlated)

    @property
    def is_coupled(self) -> bool:
        """Whether the rows have one joint density."""
        return bool(self.correlated or self.relation.processes)

    @property
    def quoted(self) -> list[Prior]:
        """The parameters that a user quotes, in that order."""
        priors = [prior for prior in self.priors if prior.is_quoted]
        last = [term.name for term in self.relation.groups]
        return sorted(priors, key=lambda prior: (prior.name != "intercept", prior.name in last))

    @property
    def monitored(self) -> list[str]:
        """Those by which convergence is judged."""
        return [prior.name for prior in self.quoted if not isinstance(prior, Fixed)]

    def walls(self, data: Data) -> Mask:
        """Mask of the limits that nothing blurs."""
        return ~(data.detected | data.has_error | bool(self.specification.scatter))

    def ample_nodes(self, data: Data) -> Nodes:
        is_log = self.likelihood.log_scatter
        along_x = 0
        if data.x_err.any() and not self.likelihood.is_projected:
            rows = tabulate(data) | self.floors.tabulate(data)
            along_x = count_nodes(self.relation, data, rows, self.guide, is_log=is_log)
        return Nodes(along_x, AMPLE_FOR_SCATTER * is_log)

    def rows(self, data: Data) -> Arrays:
        """These or other data, as the likelihood reads them."""
        check_served(self.relation, data)
        if data.uncertain.any():
            check_uncertain(data, self.likelihood)
        rows = tabulate(data) | self.floors.tabulate(data)
        rows |= self.relation.tabulate(rows["x"], data)
        nodes = (data is self.data and self.nodes) or self.ample_nodes(data)
        if nodes.x:
            rows |= tabulate_nodes(self.relation, data, rows, nodes.x, self.guide)
        return rows | (tabulate_scatter(len(data), nodes.scatter) if nodes.scatter else {})

    def inputs(self, hide: int | None = None) -> Inputs:
        """The model's data, in groups; with the y of row `hide` left out."""
        shown = np.arange(len(self.data)) != hide
        rows, masks = self.rows(self.data), {}
        if self.is_coupled:
            rows = take(rows, shown)
        else:
            rows.setdefault("weight", np.ones(len(shown)))
            masks = {kind: mask & shown for kind, mask in kinds(rows).items()}
            for kind, mask in kinds(rows, "any").items():
                masks |= {kind: mask, Kind("hidden", kind.has): mask & ~shown}
        if correlated := self.correlated:
            correlated = correlated if hide is None else Correlated.of(self.data.take(shown).y_cov)
            rows |= {"y_axes": correlated.axes, "y_variances": correlated.variances}
        return {
            "data": rows,
            "rows": {str(kind): np.flatnonzero(mask) for kind, mask in masks.items()},
            "constant": self.constants,
        } | {f"prior_{prior.name}": prior.numbers for prior in self.priors}

    @property
    def form(self) -> Hashable:
        """With the names of the inputs, equal for problems that one compiled model serves."""
        return self.likelihood, *((prior.name, prior.shape, prior.form) for prior in self.priors)
