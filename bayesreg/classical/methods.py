"""The lines by which laboratories compare two methods of measuring one quantity."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri, stdtrit

from bayesreg.backend.arrays import Floats
from bayesreg.classical.both import one_predictor, straight
from bayesreg.classical.estimate import Estimate, Estimator
from bayesreg.data.data import Data
from bayesreg.means.mean import check_positive
from bayesreg.results.prediction import interval

_MOST_PAIRED, _PAIRS = 3000, 4_500_000
_ROUNDING = 1e-12  # Differences of decimal numbers that should be equal are so only to about this.


@dataclass(frozen=True)
class Deming(Estimator):
    """The line for errors of constant size in both x and y. Its errors are the jackknife's, and its
    intervals Student's (Linnet 1990, Statistics in Medicine 9, 1463).

    Parameters
    ----------
    ratio
        The variance of y's errors over that of x's. NCSS and R's mcr take the reciprocal. By
        default it is that of the mean squares of `y_err` and `x_err` if there are both, or else 1.
    """

    ratio: float | None = None

    def __post_init__(self) -> None:
        check_positive("ratio", self.ratio)

    def _fit(self, data: Data) -> Estimate:
        x, count = one_predictor(data, "Deming"), len(data)
        if count < 3:
            raise ValueError(f"Deming needs 3 rows or more, not {count}.")
        has_errors = data.x_err.any() and data.y_err.any()
        of_errors = np.sum(data.y_err**2) / np.sum(data.x_err**2) if has_errors else 1
        ratio = float(self.ratio or of_errors)
        u, v = x - x.mean(), data.y - data.y.mean()
        if not u @ v:
            raise ValueError("x and y are uncorrelated, so Deming's line has no one slope.")
        products = np.array([u * u, v * v, u * v])
        sums = products.sum(axis=1)
        slopes = _deming_slope(sums[:, None] - products * count / (count - 1), ratio)
        # Each row left out in turn: the slope, and the height at the mean of all the x.
        each = np.array([slopes, (slopes * u - v) / (count - 1)])
        covariance = (count - 1) * np.cov(each, bias=True)
        slope, details = float(_deming_slope(sums, ratio)), {"ratio": ratio}
        line = straight(data, x.mean(), data.y.mean(), slope, covariance, details=details)
        values, errors = line.summary().to_numpy().T
        return replace(line, ends=partial(_student_ends, values, errors, count - 2), dof=count - 2)


def _deming_slope(sums: Floats, ratio: float) -> Floats:
    """The root of Sxy b² - (Syy - ratio Sxx) b - ratio Sxy, in the form that does not cancel."""
    of_x, of_y, shared = sums
    excess = of_y - ratio * of_x
    larger = abs(excess) + np.hypot(excess, 2 * np.sqrt(ratio) * shared)
    with np.errstate(all="ignore"):
        return np.where(excess > 0, larger / (2 * shared), 2 * ratio * shared / larger)


def _student_ends(values: Floats, errors: Floats, dof: int, level: float) -> Floats:
    return values + stdtrit(dof, interval(level))[:, None] * errors


@dataclass(frozen=True)
class PassingBablok(Estimator):
    """The shifted median of the slopes between pairs of rows, with its intervals from ranks
    (Passing & Bablok 1983, J. Clin. Chem. Clin. Biochem. 21, 709).

    It is for a slope near 1, resists outliers and ignores error bars. Above 3,000 rows it takes
    4.5 million pairs, always the same ones.
    """

    def _fit(self, data: Data) -> Estimate:
        x, y = one_predictor(data, "PassingBablok"), data.y
        slopes, share = _pair_slopes(x, y)
        if np.sum(slopes > 0) <= np.sum(slopes < 0) or np.isinf(slope := _shifted(slopes, 0.0)):
            raise ValueError(
                "PassingBablok compares methods that rise together, but y does not rise with x "
                "here. Use TheilSen or Deming."
            )
        line = straight(data, 0.0, np.median(y - slope * x), slope, None)
        return replace(line, ends=partial(_rank_ends, x, y, slopes, share))


def _pair_slopes(x: Floats, y: Floats) -> tuple[Floats, float]:
    """In order, without equal rows and slopes of -1; and the share of all pairs that was taken."""
    i, j = np.triu_indices(len(x), 1) if len(x) <= _MOST_PAIRED else _some_pairs(len(x))
    run, rise = x[j] - x[i], y[j] - y[i]
    kept = abs(run + rise) > _ROUNDING * (abs(x[i]) + abs(x[j]))
    with np.errstate(divide="ignore"):
        return np.sort(rise[kept] / run[kept]), len(i) / (len(x) * (len(x) - 1) / 2)


def _some_pairs(count: int) -> Floats:
    return np.random.default_rng(0).integers(count, size=(2, _PAIRS))  # type: ignore[return-value]


def _shifted(slopes: Floats, offset: float) -> float:
    """The slope `offset` places from the median, where those below -1 count as the steepest."""
    place = (len(slopes) - 1) / 2 + np.searchsorted(slopes, -1) + offset
    if not 0 <= place <= len(slopes) - 1:
        return np.sign(place) * np.inf
    return float(slopes[int(np.floor(place))] + slopes[int(np.ceil(place))]) / 2


def _rank_ends(x: Floats, y: Floats, slopes: Floats, share: float, level: float) -> Floats:
    """From the spread of Kendall's statistic. The intercept's needs x to lie on one side of 0."""
    count = len(x)
    variance = share**2 * count * (count - 1) * (2 * count + 5) / 18 + len(slopes) * (share != 1)
    first = round((len(slopes) - ndtri(interval(level)[1]) * np.sqrt(variance)) / 2)
    reach = (len(slopes) + 1) / 2 - first if first > 0 else np.inf
    ends = [_shifted(slopes, -reach), _shifted(slopes, reach)]
    is_usable = np.isfinite(ends).all() and np.prod(np.quantile(x, [0.1, 0.9])) >= 0
    heights = sorted(np.median(y - end * x) for end in ends) if is_usable else [np.nan] * 2
    return np.transpose([heights, ends])
