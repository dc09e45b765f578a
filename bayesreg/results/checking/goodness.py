"""The part of the checks that every fit gets: χ², and a gross trend or bend."""

from typing import NamedTuple

from bayesreg.backend.threads import one_thread
from bayesreg.model.posterior import Posterior
from bayesreg.results.checking.patterns import Finding, MeanPatterns, strongest
from bayesreg.results.checking.residuals import ChiSquare, Residuals

# Rows times draws, and the rows in which to look for a bend. These keep the cost a small part of a
# fit's. Where rows are many the posterior is narrow, and one draw serves for χ².
_NUMBERS, _MOST_ROWS, _FEWEST_DRAWS = 10_000, 500, 20
_MANY_NODES = 100  # In each row. Beyond that, a third of the draws are used.
# A misfit is plain if it is beyond doubt and also large: errors too small by a fifth, or a shape
# that explains a quarter of χ².
_BEYOND_DOUBT, _LARGE_CHI2, _LARGE_SHARE = 1e-5, 1.5, 0.25


class Goodness(NamedTuple):
    chi_square: ChiSquare
    shape: Finding
    """The stronger of a trend and a bend."""
    is_trend: bool

    @property
    def has_wrong_shape(self) -> bool:
        return self.shape.p < _BEYOND_DOUBT and self.shape.size > _LARGE_SHARE


def is_plainly_large(chi_square: ChiSquare) -> bool:
    return chi_square.p < _BEYOND_DOUBT and chi_square.reduced > _LARGE_CHI2


@one_thread()
def goodness(posterior: Posterior) -> Goodness:
    count = len(posterior.model.data)
    nodes = posterior.model.nodes(posterior.model.data)
    fewer = 3 if nodes.x * nodes.across > _MANY_NODES else 1
    some = Residuals.of(posterior, _MOST_ROWS, _NUMBERS // fewer, _FEWEST_DRAWS // fewer)
    every = some if count <= _MOST_ROWS else Residuals.of(posterior, count, _NUMBERS, 1)
    if posterior.model.observation.background.parameters:
        # A pattern may then be the outliers' own, about a relation that is right.
        return Goodness(every.quoted_chi_square, Finding(), False)
    patterns = MeanPatterns(some)
    shape = strongest([trend := patterns.trend(), patterns.bend()])
    return Goodness(every.quoted_chi_square, shape, shape.statistic == trend.statistic)
