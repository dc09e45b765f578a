"""Put the relation, the errors, the population and the outliers together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bayesreg.algebra import Array, Probability, add_up, exp, log
from bayesreg.likelihood.gaussian import Gaussian, Perpendicular
from bayesreg.likelihood.law import Law, Part
from bayesreg.likelihood.population import Population, density_of_x
from bayesreg.likelihood.projection import project, uncertain_predictors
from bayesreg.likelihood.quadrature import Quadrature, at_nodes, node_table
from bayesreg.likelihood.rows import Rows
from bayesreg.means.relation import Shape

type Values = Mapping[str, Array]
"""The parameters, by name. For arrays of draws, the draw is on a last axis, and `Rows` then
have a last axis of length 1 after the row."""


class _Source(NamedTuple):
    """Where a row's true y comes from: the relation, or the outliers' flat background."""

    log_share: Array
    height: Array
    slopes: dict[int, Array]
    variance: Array
    is_background: bool = False


@dataclass(frozen=True)
class Likelihood:
    """The form of the likelihood. It holds no data, so it also identifies compiled code."""

    mean: Shape
    predictors: int
    outliers: bool = False
    population: Population | None = None
    perpendicular: bool = False

    def relation(self, values: Values, rows: Rows) -> Array:
        """The height of the relation at each row's x."""
        return self.mean(values, rows)

    def offset_variance(self, values: Values, rows: Rows) -> Array:
        """The mean square of y - relation(x) for a row that is no outlier."""
        relation = self._sources(values, rows)[0]
        if "node_x" not in rows:
            return project(rows, relation.slopes, self.predictors).variance + relation.variance
        law = at_nodes(rows, self.mean(values, node_table(rows)), relation.variance, Probability())
        squares = (law.given_node.mean - relation.height) ** 2 + law.given_node.variance
        return (exp(law.weight.exponent) * squares).sum(axis=0)

    def law(self, values: Values, rows: Rows) -> Law:
        components = self.population.components(values, rows) if self.population else []
        evidence = density_of_x(components)
        parts = []
        for source in self._sources(values, rows):
            share = Probability(source.log_share)
            if "node_x" in rows and not source.is_background:
                curved = self._curved(values, rows, source.variance, evidence)
                parts.append(Part(share.times(evidence), curved, False))
                continue
            variance, coupling = project(rows, source.slopes, self.predictors)
            law = self._measure(values, source.height, variance + source.variance)
            if not self.population:
                parts.append(Part(share, law, source.is_background))
                continue
            vector = [coupling.get(j, 0.0) for j in self.population.uncertain]
            for component in components:
                given_x = component.condition(law, vector) if coupling else law
                parts.append(Part(share.times(component.weight), given_x, source.is_background))
        return Law(parts, evidence)

    def _curved(
        self, values: Values, rows: Rows, variance: Array, evidence: Probability
    ) -> Quadrature:
        """The relation's law where it bends within the errors in x."""
        density = Probability()
        if self.population:
            at_true_x = density_of_x(self.population.components(values, rows, rows["node_x"][1:-1]))
            density = at_true_x.times(Probability(-evidence.exponent, 1 / evidence.factor))
        return at_nodes(rows, self.mean(values, node_table(rows)), variance, density)

    def evidence(self, values: Values, rows: Rows) -> Probability:
        """p(x), which needs only the population's parameters."""
        return density_of_x(self.population.components(values, rows) if self.population else [])

    def _sources(self, values: Values, rows: Rows) -> list[_Source]:
        """Outliers follow Hogg, Bovy & Lang 2010, arXiv:1008.4686, section 3."""
        uncertain = uncertain_predictors(rows, self.predictors) if self.mean.is_straight else []
        relation = _Source(
            log(1 - values["p_b"]) if self.outliers else 0.0,
            self.relation(values, rows),
            self.mean.slopes(values, uncertain),
            values.get("scatter", 0.0) ** 2,
        )
        if not self.outliers:
            return [relation]
        return [relation, _Source(log(values["p_b"]), values["mu_b"], {}, values["V_b"], True)]

    def _measure(self, values: Values, height: Array, variance: Array) -> Gaussian:
        if not self.perpendicular:
            return Gaussian(height, variance)
        slopes = self.mean.slopes(values, range(self.predictors)).values()
        length = (1 + add_up([slope**2 for slope in slopes])) ** 0.5
        return Perpendicular(height, variance, length)
