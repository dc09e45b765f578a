"""The likelihood of a row: the relation, true x, the scatter, outliers, errors and selection."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

from bayesreg.backend.algebra import Array, Probability, Values, add_up, total, total_along
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.law import Branch, Law
from bayesreg.laws.quadrature import HALF_LINE_NODES
from bayesreg.means.relation import RelationForm
from bayesreg.model.rows import Rows
from bayesreg.model.selecting import Source, log_selection_probability
from bayesreg.noise.background import Background
from bayesreg.noise.effects import ErrorScale
from bayesreg.noise.scatter import ScatterLaw
from bayesreg.noise.varying_scatter import Variation
from bayesreg.true_x.assumptions import Slopes, TrueX
from bayesreg.true_x.bounds import Bound
from bayesreg.true_x.quadrature import XNodes

# About how many numbers a law takes for each row, by its count of truncated Gaussians.
_COST_OF_TRUNCATIONS = 1, 4, HALF_LINE_NODES, HALF_LINE_NODES
_UNLINKED = Bound()


@dataclass(frozen=True)
class Observation:
    """The parts that all rows share. It holds no data, so it also identifies compiled code.

    The parts that have a value in each row (errors, limits and selection) are in `Rows`.
    """

    mean: RelationForm
    true_x: TrueX
    scatter: ScatterLaw
    variation: Variation
    background: Background
    outlier_x: TrueX | None
    """Where outliers have a population of their own."""

    @property
    def is_projected(self) -> bool:
        """Whether errors in any predictor would pass to y exactly."""
        return self.mean.is_straight and self.scatter.is_additive

    def without_outliers(self) -> Observation:
        return replace(self, background=Background(), outlier_x=None)

    def is_gaussian(self, rows: Rows) -> bool:
        """Whether scatter and errors are, and all values of y could have been seen."""
        is_plain = (
            rows.selection.is_complete and rows.response.is_gaussian and not rows.x_errors.skew
        )
        return self.scatter.is_gaussian and is_plain

    def cost(self, rows: Rows) -> int:
        """About how many numbers one row takes at one draw, at each of the plan's nodes."""
        truncations = rows.x_errors.truncations + rows.response.truncations
        return self.scatter.fixed_nodes * _COST_OF_TRUNCATIONS[truncations]

    def relation(self, values: Values, rows: Rows) -> Array:
        """The height of the relation at each row's x."""
        for effect in rows.effects:
            rows = effect.apply(values, rows) if effect.is_of_relation else rows
        height = self.mean(values, rows.table)
        return height + rows.latent.mean if rows.latent else height

    def expected(self, values: Values, rows: Rows) -> Array:
        """The same, as a rate or a probability where there is a link."""
        return self.mean.link.inverse(self.relation(values, rows))

    def offset_variance(self, values: Values, rows: Rows) -> Array:
        """The mean square of y - relation(x) for a row that is no outlier, taken alone."""
        shared = add_up([effect.variance(values) for effect in rows.effects])
        scalings = tuple(effect for effect in rows.effects if isinstance(effect, ErrorScale))
        rows = replace(rows, latent=None, effects=scalings).given(values)
        if self.scatter.is_additive and not (rows.x_nodes and rows.bends):
            along_x = rows.x_errors.project(self._slopes(values, rows)).variance
            width = self.scatter.width(self.variation.at_rows(values, rows.levers))
            error = rows.response.variance_about(partial(self.relation, values, rows))
            return error + along_x + width**2 + shared
        flat = replace(self.without_outliers(), true_x=TrueX())
        (branch,) = flat.law(values, rows).branches
        return branch.conditional.mean_square(self.relation(values, rows)) + shared

    def log_term(self, values: Values, rows: Rows) -> LogTerm:
        """What rows of one kind add to the log-posterior."""
        return LogTerm(self, values, rows)

    def law_with_bound(self, values: Values, rows: Rows) -> Law:
        """The joint law with what was recorded of the rows' bound too."""
        parts = rows.bound.components(values)
        return Law.mixed([(share, self.law(own, rows, rows.bound)) for share, own in parts])

    def law(self, values: Values, rows: Rows, bound: Bound = _UNLINKED) -> Law:
        """With a `bound`, that of one of its components."""
        rows = rows.given(values)
        if not (nodes := rows.x_nodes):
            return self._law(values, rows, None, bound)
        summed = self.summed(values, rows, nodes)
        if self.sums_every_branch(rows):
            return summed
        # The density of x, and a background that does not bend, need no nodes.
        closed = self._law(values, rows, None, bound, first=1)
        return Law([summed.branches[0], *closed.branches], closed.x_density)

    def sums_every_branch(self, rows: Rows) -> bool:
        """Whether the density of x has no closed form, so that all of the law needs the nodes."""
        errors = rows.x_errors
        is_hidden = errors.unknown or (rows.x_cut and errors.side)
        return bool(is_hidden or not self.true_x.has_closed_form(errors))

    def summed(self, values: Values, rows: Rows, nodes: XNodes) -> Law:
        """The law from the sum of those at the `nodes`."""
        at_nodes, weight = self._law(values, rows, nodes, _UNLINKED), Probability(nodes.log_weight)
        relation, *others = at_nodes.branches
        relation = relation._replace(law=relation.law.at_least(nodes.least_variance))
        branches = [branch.over_nodes(weight) for branch in (relation, *others)]
        return Law(branches, total_along(weight.times(at_nodes.x_density)))

    def _law(
        self, values: Values, rows: Rows, nodes: XNodes | None, bound: Bound, first: int = 0
    ) -> Law:
        """At the rows, or at each of their `nodes`; with the branches from the `first` on."""
        part, branches, densities = nodes or rows, [], []
        values = self.variation.at_rows(values, part.levers)
        for k, source in enumerate(self.sources(values, rows, nodes, has_relation=not first)):
            share, given, at_x, slopes, finish, is_background = source
            given = bound.informed(values, given)
            densities.append(share.times(given.density) if self.outlier_x else given.density)
            if k < first:
                continue
            if is_background or self.scatter.is_additive:
                finish = bound.then(values, given, slopes, finish)
                weight, law, axes, _ = self.true_x.project(given, at_x, slopes, finish)
            else:
                weight, axes, height = given.density, 0, self.mean(values, part.table)
                law = self.scatter.about(values, height, part.response, rows.scatter_nodes)
            branches.append(Branch(share.times(weight), law, axes, is_background))
        return Law(branches, total(densities) if self.outlier_x else densities[0])

    def sources(
        self, values: Values, rows: Rows, nodes: XNodes | None = None, *, has_relation: bool = True
    ) -> list[Source]:
        """The relation, and then any backgrounds. `values` hold each row's own scatter. Without
        `has_relation`, its slopes are not needed."""
        part = nodes or rows
        error, at = part.response.gaussian, nodes.table["x"] if nodes else None
        is_sloped = has_relation and self.scatter.is_additive
        slopes = self._slopes(values, part) if is_sloped else {}
        inlier = self.true_x.given(values, rows.x, part.x_errors, at)
        outlier = (
            self.outlier_x.given(values, rows.x, part.x_errors, at) if self.outlier_x else inlier
        )

        def measured(true_y: Gaussian) -> Gaussian:
            return Gaussian(true_y.mean + error.mean, true_y.variance + error.variance)

        about = Gaussian(self.mean(values, part.table), self.scatter.gaussian_variance(values))
        if rows.latent:
            about = Gaussian(about.mean + rows.latent.mean, about.variance + rows.latent.variance)
        finish = partial(part.response.convolve, then=partial(self.scatter.convolve, values))
        share = self.background.inlier_share(values)
        found = [Source(share, inlier, measured(about), slopes, finish, False)]
        finish = partial(part.response.convolve, then=lambda law: law)
        for share, true_y, follows in self.background.sources(values, about):
            along = slopes if follows else {}
            found.append(Source(share, outlier, measured(true_y), along, finish, True))
        return found

    def _slopes(self, values: Values, part: Rows | XNodes) -> Slopes:
        predictors = self.true_x.sloped(part.x_errors, self.mean.predictors)
        return self.mean.slopes(values, part.table, predictors)


@dataclass(frozen=True, eq=False)
class LogTerm:
    """Each row's weight × ln p(x, y | selected), as `of_y` + `of_x`. Each is found on demand."""

    observation: Observation
    values: Values
    rows: Rows

    @cached_property
    def given(self) -> Rows:
        return self.rows.given(self.values)

    @cached_property
    def law(self) -> Law:
        return self.observation.law(self.values, self.given)

    @property
    def of_y(self) -> Array:
        """ln p(y | x, selected): the pointwise log-likelihood."""
        if self.observation.true_x.has_density or not self.rows.selection.is_complete:
            return self._joint - self._x_and_selected
        return self._joint

    @property
    def of_x(self) -> Array:
        """ln p(x | selected), with what a bound that follows x adds; 0 with no population."""
        if self.rows.bound.is_linked:
            return self.total - self.of_y
        has_density = self.observation.true_x.has_density
        return self._with_effects(
            self._given_selection(self._x_and_selected) if has_density else 0.0
        )

    @property
    def total(self) -> Array:
        rows = self.rows
        if rows.bound.is_linked:
            law = self.observation.law_with_bound(self.values, self.given)
            return self._with_effects(
                self._given_selection(rows.weight * law.log_joint(rows.recorded))
            )
        has_density = self.observation.true_x.has_density
        return self._with_effects(self._given_selection(self._joint) if has_density else self.of_y)

    def _with_effects(self, log_density: Array) -> Array:
        return add_up([log_density, *(e.log_density_of_x(self.values) for e in self.rows.effects)])

    @cached_property
    def _joint(self) -> Array:
        return self.rows.weight * self.law.log_joint(self.rows.recorded)

    @cached_property
    def _x_and_selected(self) -> Array:
        if self.rows.selection.is_complete:
            return self.rows.weight * self.law.x_density.log()
        return self.rows.weight * self.law.log_joint(self.rows.selected)

    def _given_selection(self, log_density: Array) -> Array:
        """Divide a density by the chance of selection: for thresholds in y, either that at the
        row's x, or that over the whole population."""
        observation, rows = self.observation, self.given
        weight = rows.weight * rows.selection.x_weight
        if rows.selection.given_x:
            log_density = log_density - self._x_and_selected + weight * self.law.x_density.log()
        if not ((in_y := rows.selection.is_over_population) or rows.x_cut):
            return log_density
        if rows.x_cut and rows.x_cut.blurs:
            log_density = log_density + weight * rows.x_cut.log_passing()
        if nodes := rows.population_nodes:
            law = observation.summed(self.values, rows, nodes)
            chance = law.log_joint(rows.selected) if in_y else law.x_density.log()
            return log_density - weight * chance
        values = observation.variation.at_rows(self.values, rows.levers)
        arguments = (
            observation.sources(values, rows, has_relation=in_y),
            observation.true_x.uncertain,
        )
        chance = log_selection_probability(values, rows, *arguments, in_y=in_y)
        return log_density - weight * chance
