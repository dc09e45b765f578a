"""The likelihood of a row: the relation, true x, the scatter, outliers, errors and selection."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

from bayesreg.backend.algebra import Array, Probability, Values
from bayesreg.laws.conditional import Conditional
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.law import Branch, Law
from bayesreg.laws.quadrature import HALF_LINE_NODES, Quadrature
from bayesreg.means.relation import RelationForm
from bayesreg.model.rows import Rows
from bayesreg.noise.background import Background
from bayesreg.noise.responses import Convolution
from bayesreg.noise.scatter import Scatter
from bayesreg.true_x.assumptions import GivenX, Slopes, TrueX

# About how many numbers a law takes for each row, by its count of truncated Gaussians.
_COST_OF_TRUNCATIONS = 1, 4, HALF_LINE_NODES, HALF_LINE_NODES


class _StraightSource(NamedTuple):
    """A source of y that is straight in x: the relation if it is, or a flat background."""

    share: Probability
    at_x: Gaussian
    """The Gaussian part of the measured y, if true x were the quoted one."""
    slopes: Slopes
    finish: Convolution
    """Adds the rest of the scatter and of y's error."""
    is_background: bool


@dataclass(frozen=True)
class Observation:
    """The parts that all rows share. It holds no data, so it also identifies compiled code.

    The parts that have a value in each row (errors, limits and selection) are in `Rows`.
    """

    mean: RelationForm
    true_x: TrueX
    scatter: Scatter
    background: Background

    @property
    def is_projected(self) -> bool:
        """Whether errors in x pass to y exactly, with no nodes."""
        return self.mean.is_straight and self.scatter.is_additive

    def without_outliers(self) -> "Observation":
        return replace(self, background=Background())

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
        if self.is_projected:
            along_x = rows.x_errors.project(self._slopes(values, rows)).variance
            return rows.response.variance + along_x + self.scatter.width(values) ** 2
        rows = replace(rows, latent=None)
        return self._integrated(values, rows, None).mean_square(self.relation(values, rows))

    def log_term(self, values: Values, rows: Rows) -> "LogTerm":
        """What rows of one kind add to the log-posterior."""
        return LogTerm(self, values, rows)

    def law(self, values: Values, rows: Rows) -> Law:
        given = self.true_x.given(values, rows.x, rows.x_errors)
        density, branches = given.density, []
        if not self.is_projected:
            weight = self.background.inlier_share(values).times(density)
            branches.append(Branch(weight, self._integrated(values, rows, density)))
        for share, at_x, slopes, finish, is_background in self._lines(values, rows):
            weight, law, has_components, _ = self.true_x.project(given, at_x, slopes, finish)
            branches.append(Branch(share.times(weight), law, has_components, is_background))
        return Law(branches, density)

    def law_anywhere(self, values: Values, rows: Rows, given: GivenX) -> Law:
        """That of an object anywhere in the population, if it were measured with a row's errors."""
        branches, component = [], given.component
        for line in self._lines(values, rows):
            if not (component and line.slopes):
                branches.append(Branch(line.share, line.finish(line.at_x)))
                continue
            law = component.anywhere(
                line.at_x, [line.slopes.get(j, 0.0) for j in self.true_x.uncertain]
            )
            weight = line.share.times(Probability(component.log_share))
            branches.append(Branch(weight, line.finish(law), given.is_mixture))
        return Law(branches, Probability())

    def _slopes(self, values: Values, rows: Rows) -> Slopes:
        predictors = self.true_x.sloped(rows.x_errors, self.mean.predictors)
        return self.mean.slopes(values, rows.table, predictors)

    def _lines(self, values: Values, rows: Rows) -> list[_StraightSource]:
        error, lines = rows.response.gaussian, []

        def measured(true_y: Gaussian) -> Gaussian:
            return Gaussian(true_y.mean + error.mean, true_y.variance + error.variance)

        if self.is_projected:
            true_y = Gaussian(self.relation(values, rows), self.scatter.gaussian_variance(values))
            finish = partial(rows.response.convolve, then=partial(self.scatter.convolve, values))
            share = self.background.inlier_share(values)
            lines.append(
                _StraightSource(share, measured(true_y), self._slopes(values, rows), finish, False)
            )
        finish = partial(rows.response.convolve, then=lambda law: law)
        for share, true_y in self.background.sources(values):
            lines.append(_StraightSource(share, measured(true_y), {}, finish, True))
        return lines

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
            at_true_x = self.true_x.density_at(values, rows.x, nodes.true_x)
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
        """ln p(x | selected); 0 with no population, where x is given."""
        has_density = self.observation.true_x.has_density
        return self._given_selection(self._x_and_selected) if has_density else 0.0

    @property
    def total(self) -> Array:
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
        """Divide a density by the chance that an object of the whole population is selected (Kelly
        2007, section 5.1), or where the thresholds follow x, one at the row's x."""
        observation, rows = self.observation, self.rows
        if rows.selection.is_complete:
            return log_density
        if rows.selection.given_x:
            return log_density - self._x_and_selected + rows.weight * self.law.x_density.log()
        given = observation.true_x.given(self.values, rows.x, rows.x_errors)
        anywhere = observation.law_anywhere(self.values, rows, given)
        return log_density - rows.weight * anywhere.log_joint(rows.selected)
