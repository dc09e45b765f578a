"""Estimators that a few wild rows do not drag. All ignore errors in x."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np
from scipy import stats
from statsmodels.robust.norms import HuberT
from statsmodels.robust.robust_linear_model import RLM

from bayesreg.backend.arrays import Floats
from bayesreg.classical.both import one_predictor, straight
from bayesreg.classical.estimate import Estimate, Estimator, error_bars
from bayesreg.classical.squares import LeastSquares
from bayesreg.classical.weights import Weights
from bayesreg.data.data import Data
from bayesreg.data.scales import SD_PER_MAD, spread
from bayesreg.estimation.trimmed import concentrate
from bayesreg.means.line import Line
from bayesreg.means.mean import Mean, as_numbers

_MOST_PAIRED, _PAIRS = 2000, 2_000_000  # 2,000 rows make two million pairs.
# As in FAST-LTS (Rousseeuw & Van Driessen 2006); the cut is that of Rousseeuw & Leroy 1987.
_STARTS, _MOST_SEARCHED, _CUT = 500, 1500, 2.5


def _whitened(mean: Mean, data: Data, estimator: str) -> tuple[Weights, Floats, Floats, Floats]:
    """The matrix and y over their error bars, with the columns' sizes taken out."""
    weights, errors = Weights.of(mean, data), error_bars(data)
    if weights.relation.curves or any(term.shrinkage for term in weights.relation.linear):
        raise ValueError(f"{estimator} needs a mean that is linear, with no shrinkage.")
    matrix, y = weights.matrix(data.predictors.T), data.y
    if errors is not None:
        matrix, y = matrix / errors[:, None], y / errors
    sizes = np.linalg.norm(matrix, axis=0).clip(1e-300)
    matrix = matrix / sizes
    if len(y) <= len(sizes) or np.linalg.eigvalsh(matrix.T @ matrix)[0] < 1e-14:
        raise ValueError(f"{estimator} needs more rows than weights, and no collinear columns.")
    return weights, matrix, y, sizes


@dataclass(frozen=True)
class Huber(Estimator):
    """A loss that is squared up to `c` and linear beyond, for residuals in units of `y_err`; with
    no error bars, in units of their own robust spread. A row far out in x can still drag it."""

    _robust_in: ClassVar[str] = "y"
    c: float = 1.345
    _: KW_ONLY
    mean: Mean = field(default_factory=Line)

    def __post_init__(self) -> None:
        as_numbers("c", self.c, positive=True)

    def _fit(self, data: Data) -> Estimate:
        weights, matrix, y, sizes = _whitened(self.mean, data, "Huber")
        known = {"start_scale": 1.0, "update_scale": False} if data.y_err.any() else {}
        unit = 1.0 if known else spread(y - np.median(y)) or 1.0
        result = RLM(y / unit, matrix, HuberT(self.c)).fit(
            maxiter=1000, tol=1e-7, conv="coefs", **known
        )
        sizes = sizes / unit
        covariance = result.bcov_scaled
        if known:  # A few rows may agree by chance, better than their error bars allow.
            least = self._sandwich(matrix, _widths(result.resid, data.y_err))
            covariance = max(least, covariance, key=np.trace)
        dof = np.inf if known else result.df_resid
        return weights.estimate(result.params / sizes, covariance / np.outer(sizes, sizes), dof=dof)

    def _sandwich(self, matrix: Floats, widths: Floats) -> Floats:
        """The covariance for Gaussian residuals of these `widths`: A⁻¹ B A⁻¹, for the expected
        slope and square of the loss's derivative (Huber 1967, Proc. 5th Berkeley Symp. 1, 221)."""
        inside = stats.chi2.cdf(reach := (self.c / widths) ** 2, 1)
        square = widths**2 * stats.chi2.cdf(reach, 3) + self.c**2 * (1 - inside)
        inverse = np.linalg.inv((matrix.T * inside) @ matrix)
        return inverse @ (matrix.T * square) @ matrix @ inverse


def _widths(residuals: Floats, errors: Floats) -> Floats:
    """Each row's spread in units of its error, with the scatter that gives the `residuals`, in
    those units, the median size of a Gaussian's."""
    needed = ((SD_PER_MAD * residuals) ** 2 - 1) * errors**2
    return np.sqrt(1 + max(float(np.median(needed)), 0.0) / errors**2)


@dataclass(frozen=True)
class SigmaClip(Estimator):
    """Least squares, again and again without the rows beyond `sigmas` spreads of the residuals.

    `spread` is their standard deviation, "sd", or their interquartile range over 1.349, "iqr".
    The errors are those of the rows kept, and ignore the clipping.
    """

    _robust_in: ClassVar[str] = "y"
    sigmas: float = 3.0
    _: KW_ONLY
    spread: Literal["sd", "iqr"] = "sd"
    mean: Mean = field(default_factory=Line)

    def __post_init__(self) -> None:
        as_numbers("sigmas", self.sigmas, positive=True)
        if self.spread not in ("sd", "iqr"):
            raise ValueError(f"spread must be 'sd' or 'iqr', not {self.spread!r}.")

    def _fit(self, data: Data) -> Estimate:
        errors, kept = error_bars(data), np.ones(len(data), bool)
        while True:
            estimate = LeastSquares(self.mean)._fit(data.take(kept))
            residual = data.y - estimate.relation(data.predictors.T)
            is_rounding = abs(residual) <= 1e-12 * abs(data.y)
            residual = residual if errors is None else residual / errors
            centre, width = 0.0, residual[kept].std()
            if self.spread == "iqr":
                centre, width = np.median(residual[kept]), stats.iqr(residual[kept], scale="normal")
            inside = kept & ((abs(residual - centre) <= self.sigmas * width) | is_rounding)
            if inside.sum() == kept.sum() or inside.sum() < len(data) / 2:
                return replace(estimate, data=data, details={"kept": kept}, leverage=None)
            kept = inside


@dataclass(frozen=True)
class TheilSen(Estimator):
    """The median of the slopes between pairs of rows, and the median offset from it.

    It ignores error bars. Above 2,000 rows it takes two million pairs, always the same ones.
    """

    _robust_in: ClassVar[str] = "xy"

    def _fit(self, data: Data) -> Estimate:
        x, y = one_predictor(data, "TheilSen"), data.y
        if len(x) <= _MOST_PAIRED:
            slope = stats.theilslopes(y, x).slope
        else:
            i, j = np.random.default_rng(0).integers(len(x), size=(2, _PAIRS))
            run, rise = x[i] - x[j], y[i] - y[j]
            slope = np.median(rise[run != 0] / run[run != 0])
        return straight(data, 0.0, np.median(y - slope * x), slope, None)


@dataclass(frozen=True)
class LeastTrimmedSquares(Estimator):
    """The fit to the half of the rows that fit best (Rousseeuw & Van Driessen 2006), then least
    squares on the rows within 2.5 spreads of it. The errors are those of the rows kept."""

    _robust_in: ClassVar[str] = "xy"
    mean: Mean = field(default_factory=Line)

    def _fit(self, data: Data) -> Estimate:
        _, matrix, y, _ = _whitened(self.mean, data, "LeastTrimmedSquares")
        count, width = matrix.shape
        squares, rounding = _trimmed_squares(matrix, y), (1e-12 * y) ** 2
        # The scale of Rousseeuw & Leroy 1987: from the median, and then from the rows near that.
        variance = (SD_PER_MAD * (1 + 5 / (count - width))) ** 2 * np.median(squares)
        near = squares <= _CUT**2 * variance + rounding
        kept = squares <= _CUT**2 * squares[near].sum() / max(near.sum() - width, 1) + rounding
        estimate = LeastSquares(self.mean)._fit(data.take(kept))
        return replace(estimate, data=data, details={"kept": kept}, leverage=None)


def _trimmed_squares(matrix: Floats, y: Floats) -> Floats:
    """The squared residuals of FAST-LTS: many starts on a sample, and the best on all rows."""
    rng, (count, width) = np.random.default_rng(0), matrix.shape
    sample = rng.permutation(count)[: max(_MOST_SEARCHED, 4 * width)]
    lots = rng.random((_STARTS, len(sample)))
    subsets = lots < np.partition(lots, width)[:, [width]]
    half = (len(sample) + width + 1) // 2
    for steps, survivors in (3, 10), (30, 1):
        _, squares, subsets = concentrate(matrix[sample], y[sample], subsets, half, steps)
        subsets = subsets[np.sort(squares)[:, :half].sum(axis=1).argsort()[:survivors]]
    best = np.isin(np.arange(count), sample[subsets[0]])
    return concentrate(matrix, y, best[None], (count + width + 1) // 2, 5)[1][0]
