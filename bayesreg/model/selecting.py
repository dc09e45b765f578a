"""The chance that an object of the whole population is in the sample (Kelly 2007, section 5.1)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bayesreg.backend.algebra import Array, Probability, Values, add_up, maximum, rsqrt, total
from bayesreg.laws import orthant
from bayesreg.laws.conditional import Conditional
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.law import Branch
from bayesreg.laws.skewed import Skewed
from bayesreg.model.rows import Rows
from bayesreg.noise.responses import Convolution
from bayesreg.true_x.assumptions import GivenX, Slopes


class Source(NamedTuple):
    """A source of y that is straight in x: the relation if it is, or a background."""

    share: Probability
    given: GivenX
    at_x: Gaussian
    """The Gaussian part of the measured y, if true x were the quoted one."""
    slopes: Slopes
    finish: Convolution
    """Adds the rest of the scatter and of y's error."""
    is_background: bool


def log_selection_probability(
    values: Values, rows: Rows, sources: Sequence[Source], uncertain: Sequence[int], *, in_y: bool
) -> Array:
    """For an object that is measured with a row's errors: that its x passes any cut, and if `in_y`,
    that its y passes the thresholds."""
    event: Callable[[Conditional], Probability] = rows.selected if in_y else lambda _: Probability()

    def chance(side: int = 0, end: int = 0) -> Probability:
        terms = [
            share.times(_anywhere(own, rows, source, uncertain, side, end).term(event))
            for share, own in rows.bound.components(values)
            for source in sources
        ]
        return total(terms)

    ends = rows.x_cut.ends if rows.x_cut else {}
    if len(ends) < 2:
        side = next(iter(ends), 0)
        return chance(side, side).log()
    near, far = chance(-1, -1), chance(-1, 1)
    return near.times(Probability(factor=maximum(1 - far.share_of(near), 1e-12))).log()


def _anywhere(
    values: Values, rows: Rows, source: Source, uncertain: Sequence[int], side: int, end: int
) -> Branch:
    """The law of y over the whole population; with a `side`, over that side of one `end` of
    the cut alone."""
    at_x, slopes, with_error = rows.bound.less_threshold(
        values, rows.x_errors, source.at_x, source.slopes
    )
    if not ((component := source.given.component) and (slopes or side)):
        return Branch(source.share, source.finish(at_x))
    vector = [slopes.get(j, 0.0) for j in uncertain]
    law: Gaussian | Skewed = component.anywhere(at_x, vector)
    weight = source.share.times(Probability(component.log_share))
    if rows.x_cut:
        j, errors = rows.x_cut.position, rows.x_errors
        i = uncertain.index(j)
        row = [component.covariance[max(i, k)][min(i, k)] for k in range(len(uncertain))]
        per_sd = side * rsqrt(row[i] + errors.covariance[j, j] + rows.x_cut.blurs.get(end, 0.0))
        edge = (rows.x_cut.ends[end] + component.deviation[i]) * per_sd
        shared = add_up([b * entry for b, entry in zip(vector, row, strict=True)])
        law = Skewed.given(law, (shared + with_error + errors.with_y.get(j, 0.0)) * per_sd, edge)
        weight = weight.times(orthant.one(edge))
    return Branch(weight, source.finish(law), int(source.given.is_mixture))
