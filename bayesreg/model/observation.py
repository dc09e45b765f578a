"""The likelihood of a row: the relation, true x, the scatter, outliers, errors and selection."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

from bayesreg.backend.algebra import Array, Probability, Values, total
from bayesreg.laws.conditional import Conditional
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.law import Branch, Law
from bayesreg.laws.quadrature import HALF_LINE_NODES, Quadrature
from bayesreg.means.relation import RelationForm
from bayesreg.model.rows import Rows
from bayesreg.model.selecting import Source, log_selection_probability
from bayesreg.noise.background import Background
from bayesreg.noise.scatter import ScatterLaw
from bayesreg.noise.varying_scatter import Variation
from bayesreg.true_x.assumptions import Slopes, TrueX
from bayesreg.true_x.bounds import Bound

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
        """Whether errors in x pass to y exactly, with no nodes."""
        return self.mean.is_straight and self.scatter.is_additive

    def without_outliers(self) -> "Observation":
        return replace(self, background=Background(), outlier_x=None)

    def is_gaussian(self, rows: Rows) -> bool:
        """Whether scatter and errors are, and all values of y could have been seen."""
        is_skewed = rows.x_errors.skew is not None or rows.response.truncations
        return self.scatter.is_gaussian and rows.selection.is_complete and not is_skewed

    def cost(self, rows: Rows) -> int:
        """About how many numbers one row takes at one draw, at each of the plan's nodes."""
        truncations = rows.x_errors.truncations + rows.response.truncations
        return self.scatter.fixed_nodes * _COST_OF_TRUNCATIONS[truncations]

    def relation(self, values: Values, rows: Rows) -> Array:
        """The height of the relation at each row's x."""
        height = self.mean(values, rows.table)
        return height + rows.latent.mean if rows.latent else height

    def offset_variance(self, values: Values, rows: Rows) -> Array:
        """The mean square of y - relation(x) for a row that is no outlier."""
        values = self.variation.at_rows(values, rows.levers)
        if self.is_projected:
            along_x = rows.x_errors.project(self._slopes(values, rows)).variance
            return rows.response.variance + along_x + self.scatter.width(values) ** 2
        rows = replace(rows, latent=None)
        return self._integrated(values, rows, None).mean_square(self.relation(values, rows))

    def log_term(self, values: Values, rows: Rows) -> "LogTerm":
        """What rows of one kind add to the log-posterior."""
        return LogTerm(self, values, rows)

    def law(self, values: Values, rows: Rows, bound: Bound = _UNLINKED) -> Law:
        """With the rows' `bound`, the joint law with what was recorded of that too."""
        values = self.variation.at_rows(values, rows.levers)
        sources, branches, densities = self.sources(values, rows), [], []
        for share, given, at_x, slopes, finish, is_background in sources:
            given = bound.informed(values, given)
            densities.append(share.times(given.density) if self.outlier_x else given.density)
            if is_background or self.is_projected:
                finish = bound.then(values, given, slopes, finish)
                weight, law, has_components, _ = self.true_x.project(given, at_x, slopes, finish)
            else:
                weight, has_components = given.density, False
                law = self._integrated(values, rows, given.density)
            branches.append(Branch(share.times(weight), law, has_components, is_background))
        return Law(branches, total(densities) if self.outlier_x else densities[0])

    def sources(self, values: Values, rows: Rows) -> list[Source]:
        """The relation, and then any backgrounds. `values` hold each row's own scatter."""
        error, height = rows.response.gaussian, self.relation(values, rows)
        slopes = self._slopes(values, rows) if self.is_projected else {}
        inlier = self.true_x.given(values, rows.x, rows.x_errors)
        outlier = self.outlier_x.given(values, rows.x, rows.x_errors) if self.outlier_x else inlier

        def measured(true_y: Gaussian) -> Gaussian:
            return Gaussian(true_y.mean + error.mean, true_y.variance + error.variance)

        about = Gaussian(height, self.scatter.gaussian_variance(values))
        finish = partial(rows.response.convolve, then=partial(self.scatter.convolve, values))
        share = self.background.inlier_share(values)
        found = [Source(share, inlier, measured(about), slopes, finish, False)]
        finish = partial(rows.response.convolve, then=lambda law: law)
        for share, true_y, follows in self.background.sources(values, about):
            along = slopes if follows else {}
            found.append(Source(share, outlier, measured(true_y), along, finish, True))
        return found

    def _slopes(self, values: Values, rows: Rows) -> Slopes:
        predictors = self.true_x.sloped(rows.x_errors, self.mean.predictors)
        return self.mean.slopes(values, rows.table, predictors)

    def _integrated(self, values: Values, rows: Rows, x_density: Probability | None) -> Conditional:
        """The relation's law, summed over nodes in true x if x has errors. Given the `x_density`,
        the population weighs those nodes."""
        if not (nodes := rows.x_nodes):
            response = rows.response
            if rows.latent:
                response = replace(response, variance=response.variance + rows.latent.variance)
            height = self.relation(values, rows)
            return self.scatter.about(values, height, response, rows.scatter_nodes)
        weight = Probability(nodes.log_weight)
        if x_density and self.true_x.has_density:
            at_true_x = self.true_x.density_at(values, rows.x, rows.x_errors, nodes.true_x)
            weight = weight.times(at_true_x).times(x_density.inverse())
        heights = self.mean(values, nodes.table)
        law = self.scatter.about(values, heights, nodes.response, rows.scatter_nodes)
        return Quadrature(weight, law.at_least(nodes.least_variance))


@dataclass(frozen=True, eq=False)
class LogTerm:
    """Each row's weight × ln p(x, y | selected), as `of_y` + `of_x`. Each is found on demand."""

    observation: Observation
    values: Values
    rows: Rows

    @cached_property
    def law(self) -> Law:
        return self.observation.law(self.values, self.rows)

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
        return self._given_selection(self._x_and_selected) if has_density else 0.0

    @property
    def total(self) -> Array:
        rows = self.rows
        if rows.bound.is_linked:
            law = self.observation.law(self.values, rows, rows.bound)
            return self._given_selection(rows.weight * law.log_joint(rows.recorded))
        has_density = self.observation.true_x.has_density
        return self._given_selection(self._joint) if has_density else self.of_y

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
        observation, rows = self.observation, self.rows
        if rows.selection.given_x:
            log_density = log_density - self._x_and_selected
            log_density = log_density + rows.weight * self.law.x_density.log()
        if not ((in_y := not (rows.selection.is_complete or rows.selection.given_x)) or rows.x_cut):
            return log_density
        values = observation.variation.at_rows(self.values, rows.levers)
        arguments = observation.sources(values, rows), observation.true_x.uncertain
        chance = log_selection_probability(values, rows, *arguments, in_y=in_y)
        return log_density - rows.weight * chance
