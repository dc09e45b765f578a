"""Put the relation, the errors, the population and the outliers together."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bayesreg.algebra import Array, Probability, add_up, log
from bayesreg.likelihood.gaussian import Gaussian, Perpendicular
from bayesreg.likelihood.law import Conditional, Law, Part
from bayesreg.likelihood.lognormal import LogScattered
from bayesreg.likelihood.population import Population, density_of_x
from bayesreg.likelihood.projection import project, uncertain_predictors
from bayesreg.likelihood.quadrature import Quadrature, node_table
from bayesreg.likelihood.rows import Rows, covariance_name
from bayesreg.means.relation import Shape

type Values = Mapping[str, Array]
"""The parameters, by name. For arrays of draws, the draw is on a last axis, and `Rows` then
have a last axis of length 1 after the row."""

# Noise, as a share of an exact process's variance, that keeps its covariance invertible.
_NUGGET = 1e-11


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
    log_scatter: bool = False

    @property
    def is_projected(self) -> bool:
        """Whether errors in x pass to y exactly, with no nodes."""
        return self.mean.is_straight and not self.log_scatter

    def relation(self, values: Values, rows: Rows) -> Array:
        """The height of the relation at each row's x."""
        height = self.mean(values, rows)
        return height + rows["process_mean"] if "process_mean" in rows else height

    def uncoupled_variance(self, values: Values) -> Array:
        """What each row has beside its error bar and the exact processes."""
        sizes = [values[f"{term.prefix}amplitude"] ** 2 for term in self.mean.processes]
        return values.get("scatter", 0.0) ** 2 + _NUGGET * add_up(sizes)

    def offset_variance(self, values: Values, rows: Rows) -> Array:
        """The mean square of y - relation(x) for a row that is no outlier."""
        relation = self._sources(values, rows)[0]
        if self.is_projected:
            return project(rows, relation.slopes, self.predictors).variance + relation.variance
        known = {name: each for name, each in rows.items() if name != "process_variance"}
        return self._unprojected(values, known, None).mean_square(relation.height)

    def law(self, values: Values, rows: Rows) -> Law:
        components = self.population.components(values, rows) if self.population else []
        evidence = density_of_x(components)
        parts = []
        for source in self._sources(values, rows):
            share = Probability(source.log_share)
            if not (self.is_projected or source.is_background):
                own = self._unprojected(values, rows, evidence)
                parts.append(Part(share.times(evidence), own, False))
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

    def _unprojected(self, values: Values, rows: Rows, evidence: Probability | None) -> Conditional:
        """The relation's law, over nodes in true x if x has errors. The population weighs the
        nodes if its `evidence` is given."""
        if "node_x" not in rows:
            variance = rows[covariance_name(self.predictors, self.predictors)]
            if "process_variance" in rows:
                variance = variance + rows["process_variance"]
            return self._scattered(
                values, rows, self.relation(values, rows), Gaussian(0.0, variance)
            )
        weight = Probability(rows["node_log_weight"])
        if self.population and evidence:
            at_true_x = density_of_x(self.population.components(values, rows, rows["node_x"]))
            weight = weight.times(at_true_x)
            weight = weight.times(Probability(-evidence.exponent, 1 / evidence.factor))
        heights = self.mean(values, {**node_table(rows), "x": rows["node_x"][None]})
        error = Gaussian(rows.get("node_shift", 0.0), rows["node_variance"])
        law = self._scattered(values, rows, heights, error)
        return Quadrature(weight, law.at_least(rows["node_least_variance"]))

    def _scattered(self, values: Values, rows: Rows, height: Array, error: Gaussian) -> Conditional:
        scatter = values.get("scatter", 0.0)
        if not self.log_scatter:
            return Gaussian(height + error.mean, error.variance + scatter**2)
        rule = rows["scatter_nodes"], rows["scatter_log_weights"]
        return LogScattered(height, math.log(10) * scatter, error, *rule)

    def evidence(self, values: Values, rows: Rows) -> Probability:
        """p(x), which needs only the population's parameters."""
        return density_of_x(self.population.components(values, rows) if self.population else [])

    def _sources(self, values: Values, rows: Rows) -> list[_Source]:
        """Outliers follow Hogg, Bovy & Lang 2010, arXiv:1008.4686, section 3."""
        uncertain = uncertain_predictors(rows, self.predictors) if self.is_projected else []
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
