"""Put the relation, the errors, the population and the outliers together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from bayesreg.backend.algebra import Array, Probability, add_up, log, total
from bayesreg.laws import student
from bayesreg.laws.gaussian import Gaussian, Perpendicular
from bayesreg.laws.law import Conditional, Law, Outcome, Part, is_selected
from bayesreg.laws.lognormal import LogScattered, OneSided
from bayesreg.laws.quadrature import HALF_LINE_NODES, Quadrature, node_table
from bayesreg.laws.skewed import Cut, Skewed
from bayesreg.laws.split_normal import SplitNormal
from bayesreg.means.relation import Shape
from bayesreg.model.rows import Rows, covariance_name
from bayesreg.true_x.partly_known import Limited, TwoSided
from bayesreg.true_x.population import Component, Population, density_of_x
from bayesreg.true_x.projection import project, uncertain_predictors

type Values = Mapping[str, Array]
"""The parameters, by name. For arrays of draws, the draw is on a last axis, and `Rows` then
have a last axis of length 1 after the row."""

# Noise, as a share of an exact process's variance, that keeps its covariance invertible.
_NUGGET = 1e-11
# The share of a two-sided error's variance that stays Gaussian, so that there always is some.
_SMOOTH = 1e-8


class _Source(NamedTuple):
    """Where a row's true y comes from: the relation, or the outliers' flat background."""

    share: Probability
    height: Array
    slopes: dict[int, Array]
    variance: Array
    """The Gaussian part of its scatter."""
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
    student: bool = False
    selects_given_x: bool = False

    @property
    def is_projected(self) -> bool:
        """Whether errors in x pass to y exactly, with no nodes."""
        return self.mean.is_straight and not self.log_scatter

    @property
    def y_variance(self) -> str:
        """The entry of `Rows` that holds it."""
        return covariance_name(self.predictors, self.predictors)

    def is_gaussian(self, rows: Rows) -> bool:
        """Whether scatter and errors are, and all values of y could have been seen."""
        is_skewed = "x_skew" in rows or "y_skew" in rows
        return not (self.log_scatter or self.student or is_skewed or is_selected(rows))

    def breadth(self, rows: Rows) -> int:
        """About how many numbers one row takes at one draw."""
        nodes = len(rows.get("node_x", [0])) * len(rows.get("scatter_nodes", [0]))
        cuts = len({"x_skew", "x_side", "y_skew"} & set(rows))
        return nodes * student.NODES**self.student * (1, 4, HALF_LINE_NODES, HALF_LINE_NODES)[cuts]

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
            errors = project(rows, relation.slopes, self.predictors).variance
            return errors + values.get("scatter", 0.0) ** 2
        known = {name: each for name, each in rows.items() if name != "process_variance"}
        return self._unprojected(values, known, relation, None).mean_square(relation.height)

    def law(self, values: Values, rows: Rows) -> Law:
        components = self._components(values, rows)
        partly_known = self._partly_known(rows, components)
        evidence = density_of_x(partly_known or components)
        parts = []
        for source in self._sources(values, rows):
            if self.is_projected or source.is_background:
                laws = self._projected(values, rows, source, components, partly_known)
            else:
                laws = [(evidence, self._unprojected(values, rows, source, evidence))]
            parts += [Part(source.share.times(w), law, source.is_background) for w, law in laws]
        return Law(parts, evidence)

    def log_given(self, values: Values, rows: Rows) -> Array:
        """ln p(x, selected). With no selection, that needs only the population's parameters."""
        if is_selected(rows):
            return self.law(values, rows).log_given(rows)
        components = self._components(values, rows)
        return density_of_x(self._partly_known(rows, components) or components).log()

    def log_term(self, values: Values, rows: Rows, outcome: Outcome) -> Array:
        """What a row adds to the log-posterior: ln p(x, y | selected), or with exact x, given x."""
        law = self.law(values, rows)
        if not self.population:
            return law.log_likelihood(outcome, rows)
        joint = law.log_joint(outcome, rows)
        return joint - self.log_chance(values, rows) if is_selected(rows) else joint

    def log_chance(self, values: Values, rows: Rows) -> Array:
        """ln of the chance that an object of the whole population, measured with a row's errors,
        would have been selected (Kelly 2007, section 5.1); or one at the row's x."""
        if self.selects_given_x:
            whole = self.law(values, rows)
            return whole.log_given(rows) - whole.evidence.log()
        parts = []
        for source in self._sources(values, rows):
            at_x = Gaussian(source.height, self._own_variance(rows) + source.variance)
            for each in self._components(values, rows):
                assert self.population
                slopes = [source.slopes.get(j, 0.0) for j in self.population.uncertain]
                law = self._finish(values, rows, source, each.anywhere(at_x, slopes))
                parts.append(Part(source.share.times(Probability(each.log_share)), law, False))
        return Law(parts, total([part.weight for part in parts])).log_given(rows)

    def _components(self, values: Values, rows: Rows) -> list[Component]:
        return self.population.components(values, rows) if self.population else []

    def _partly_known(self, rows: Rows, seen: Sequence[Component]) -> list[Limited | TwoSided]:
        """In place of the components, where x is a limit or has a two-sided error."""
        if "x_side" not in rows and "x_skew" not in rows:
            return []
        (j,) = uncertain_predictors(rows, self.predictors)
        variance = rows[covariance_name(j, j)]
        if "x_side" in rows:
            return [Limited(each, rows["x_side"], variance) for each in seen]
        sides = SplitNormal.of(variance, rows["x_skew"])
        return [TwoSided.of(sides, each) for each in seen] or [TwoSided.of(sides, None)]

    def _projected(
        self,
        values: Values,
        rows: Rows,
        source: _Source,
        components: Sequence[Component],
        partly_known: Sequence[Limited | TwoSided],
    ) -> list[tuple[Probability, Conditional]]:
        """A straight source's law under each component, with that component's weight."""
        finish = partial(self._finish, values, rows, source)
        height, own = source.height, self._own_variance(rows)
        if "error_mean" in rows:
            height = height + rows["error_mean"]
        if partly_known:
            at_x, slope = Gaussian(height, own + source.variance), add_up([*source.slopes.values()])
            return [
                (each.weight, each.law(at_x, slope, finish) if source.slopes else finish(at_x))
                for each in partly_known
            ]
        errors = project({**rows, self.y_variance: own}, source.slopes, self.predictors)
        law = self._measure(values, height, errors.variance + source.variance)
        if not self.population:
            return [(Probability(), finish(law))]
        vector = [errors.coupling.get(j, 0.0) for j in self.population.uncertain]
        return [
            (each.weight, finish(each.condition(law, vector) if errors.coupling else law))
            for each in components
        ]

    def _unprojected(
        self, values: Values, rows: Rows, source: _Source, evidence: Probability | None
    ) -> Conditional:
        """The relation's law, over nodes in true x if x has errors. The population weighs the
        nodes if its `evidence` is given."""
        if "node_x" not in rows:
            variance = self._own_variance(rows)
            if "process_variance" in rows:
                variance = variance + rows["process_variance"]
            error = Gaussian(rows.get("error_mean", 0.0), variance)
            return self._scattered(values, rows, source, error)
        weight = Probability(rows["node_log_weight"])
        if self.population and evidence:
            at_true_x = density_of_x(self.population.components(values, rows, rows["node_x"]))
            weight = weight.times(at_true_x).times(evidence.inverse())
        heights = self.mean(values, {**node_table(rows), "x": rows["node_x"][None]})
        error = Gaussian(rows.get("node_shift", 0.0), self._own_variance(rows, "node_variance"))
        law = self._scattered(values, rows, source._replace(height=heights), error)
        return Quadrature(weight, law.at_least(rows["node_least_variance"]))

    def _scattered(
        self, values: Values, rows: Rows, source: _Source, error: Gaussian
    ) -> Conditional:
        if not self.log_scatter:
            law = Gaussian(source.height + error.mean, error.variance + source.variance)
            return self._finish(values, rows, source, law)
        sigma = math.log(10) * values["scatter"]
        rule = rows["scatter_nodes"], rows["scatter_log_weights"]
        if "y_skew" not in rows:
            return LogScattered(source.height, sigma, error, *rule)
        sides = SplitNormal.of(rows[self.y_variance], rows["y_skew"], source.height)
        each = OneSided(source.height, sigma, error.widened(sides.error**2), *rule, -sides.sign)
        return Quadrature(sides.share, each)

    def _own_variance(self, rows: Rows, entry: str | None = None) -> Array:
        """The Gaussian part of y's error."""
        variance = rows[entry or self.y_variance]
        return _SMOOTH * variance if "y_skew" in rows else variance

    def _finish(
        self, values: Values, rows: Rows, source: _Source, law: Gaussian | Skewed
    ) -> Conditional:
        """Add what is not Gaussian: the two sides of y's error, and Student-t scatter."""
        sides = None
        if "y_skew" in rows:
            matched = law.matched()
            sides = SplitNormal.of(
                rows[self.y_variance], rows["y_skew"], matched.mean, matched.variance
            )
            law = Skewed.of(law, Cut(sides.sign * sides.error, 0.0))
        whole: Conditional = law
        if self.student and not source.is_background:
            whole = student.HeavyTailed(law, values["scatter"], values["nu"])
        return Quadrature(sides.share, whole) if sides else whole

    def _sources(self, values: Values, rows: Rows) -> list[_Source]:
        """Outliers follow Hogg, Bovy & Lang 2010, arXiv:1008.4686, section 3."""
        uncertain = uncertain_predictors(rows, self.predictors) if self.is_projected else []
        relation = _Source(
            Probability(log(1 - values["p_b"]) if self.outliers else 0.0),
            self.relation(values, rows),
            self.mean.slopes(values, uncertain),
            0.0 if self.student else values.get("scatter", 0.0) ** 2,
        )
        if not self.outliers:
            return [relation]
        share = Probability(log(values["p_b"]))
        return [relation, _Source(share, values["mu_b"], {}, values["V_b"], True)]

    def _measure(self, values: Values, height: Array, variance: Array) -> Gaussian:
        if not self.perpendicular:
            return Gaussian(height, variance)
        slopes = self.mean.slopes(values, range(self.predictors)).values()
        length = (1 + add_up([slope**2 for slope in slopes])) ** 0.5
        return Perpendicular(height, variance, length)
