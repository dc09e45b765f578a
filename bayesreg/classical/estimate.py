"""What all classical estimators share, and their result."""

import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayesreg import plots
from bayesreg.backend.arrays import Floats
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.data.markers import refuse_markers
from bayesreg.data.matching import like_fitted, new_rows
from bayesreg.data.schema import columns_of
from bayesreg.model.checks import check_has_rows
from bayesreg.model.compatibility import OF_DATA
from bayesreg.report.checks import describe_chi_square
from bayesreg.results.checking.residuals import ChiSquare
from bayesreg.results.prediction import interval
from bayesreg.results.rows import totals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNSUPPORTED = (
    "two-sided x errors", "two-sided y errors", "selection", "y_cov", "systematics", "full_cov",
    "intervals in y", "missing x", "weights",
)  # fmt: skip


@dataclass(frozen=True)
class Estimator(ABC):
    """None of these can use a limit: they refuse one, or with `drop_limits` leave its row out."""

    _: KW_ONLY
    drop_limits: bool = False
    _weighs_by: ClassVar[tuple[str, ...]] = ()
    """If it minimises a sum of squares: the errors whose variances divide each row's term."""
    _robust_in: ClassVar[str] = ""
    """The axes, "x" and "y", in which it sets a wild value aside."""

    def fit(self, data: Data) -> "Estimate":
        return self._fit(self._usable(data))

    def _fit_weighted(self, data: Data) -> "Estimate":
        """Each of the data's repeats multiplies its row's square, as a smaller error bar would."""
        data = data.take(data.repeats > 0)
        weights = data.repeats[data.measured]
        data = self._usable(data.replaced(repeats=None))
        if np.all(weights == 1):
            return self._fit(data)
        if not self._weighs_by:
            raise ValueError(
                f"{type(self).__name__} is no sum of squares for sample_weight to multiply, so it "
                "takes only weights of 0 and 1. Use LeastSquares, or Regression(outliers=True)."
            )
        errors = {name: getattr(data, name) / np.sqrt(weights) for name in self._weighs_by}
        name, *others = errors  # An estimator that reads two errors cannot do without them.
        if others or errors[name].any():
            return self._fit(Data(**data.keywords() | errors))
        # With no error bars the weights are relative, and the residuals set their scale.
        estimate = self._fit(Data(**data.keywords() | {name: weights**-0.5}))
        if estimate.matrix is None or not estimate.chi2_per_dof > 0:
            return estimate
        return self._fit(Data(**data.keywords() | {name: np.sqrt(estimate.chi2_per_dof / weights)}))

    def _usable(self, data: Data) -> Data:
        check_has_rows(data)
        if not data.has_x:
            raise ValueError(f"{type(self).__name__} cannot use data with no x. Fit a Regression.")
        for name in _UNSUPPORTED:
            if OF_DATA[name](data):
                raise ValueError(f"{type(self).__name__} cannot use {name}. Fit a Regression.")
        for name in columns_of("", "size"):
            if getattr(data, name) is not None:
                raise ValueError(f"{type(self).__name__} cannot use {name}. Fit a Regression.")
        if not (detected := data.measured).all():
            RowLabels(data.index).refuse(
                ~detected & (not self.drop_limits),
                f"{type(self).__name__} cannot use the limit in {{row}}. Fit a Regression, or pass "
                "drop_limits=True, which biases the fit towards the detections.",
            )
            if not detected.any():
                raise ValueError("There are no detections.")
            data = data.take(detected)
        refuse_markers(data, self._robust_in)
        return data

    @abstractmethod
    def _fit(self, data: Data) -> "Estimate": ...


def error_bars(data: Data, name: str = "y_err") -> Floats | None:
    """The error bars of every row, or None if no row has one."""
    errors = getattr(data, name)
    if not errors.any():
        return None
    problem = f"{name} is 0 in {{row}}, which would get all the weight. Give each row one, or none."
    RowLabels(data.index).refuse(errors == 0, problem)
    return errors


class EstimateSummary(pd.DataFrame):
    """A data frame that prints its notes below it."""

    _metadata: ClassVar[list[str]] = ["notes"]
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join([self.to_string(), *self.notes])

    def _repr_html_(self) -> str:
        return self.to_html() + "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A point estimate of the relation.

    Attributes
    ----------
    params, errors
        By name, as a `Fit` names them. `errors` and `covariance` are None where there are none.
    chi2_per_dof
        With no error bars, the variance of the residuals.
    details
        What the estimator chose: a `strength`, a `bandwidth`, or the mask of the rows it `kept`.
    """

    data: Data
    relation: Callable[[Floats], Floats]
    """The fitted mean as a function of x, with the predictor on its first axis."""
    params: Mapping[str, Any] = field(default_factory=dict)
    matrix: Floats | None = None
    """The covariance of the `params`, laid end to end."""
    spread: Callable[[Floats], Floats] | None = None
    """The standard error of the relation, from x."""
    chi2_per_dof: float = np.nan
    details: Mapping[str, Any] = field(default_factory=dict)
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each vector parameter, the labels of its elements."""
    leverage: Callable[[], Floats] | None = None
    """The diagonal of the hat matrix, where that gives leave-one-out residuals exactly."""
    ends: Callable[[float], Floats] | None = None
    """From a level, the lower and the upper end for each parameter, where those are not normal."""
    dof: float = np.inf
    """Where the residuals set the errors, the degrees of freedom of Student's t for intervals."""
    goodness: ChiSquare | None = None

    @property
    def p_value(self) -> float:
        """For `York`, the chance of a larger χ² if the line and the error bars are right."""
        return self.goodness.p if self.goodness else np.nan

    def __repr__(self) -> str:
        chosen = [
            f"{name} {value:.4g}" for name, value in self.details.items() if not np.ndim(value)
        ]
        chosen += [f"χ²/dof {self.chi2_per_dof:.4g}"] * bool(np.isfinite(self.chi2_per_dof))
        table = [repr(self.summary())] if self.params else []
        return "\n".join(["; ".join([self.data.describe(), *chosen]), *table])

    def by_name(self, flat: Floats) -> dict[str, Any]:
        """Values laid end to end along a first axis, under the parameters' names."""
        ends = np.cumsum([np.size(value) for value in self.params.values()])
        pairs = zip(self.params, np.split(flat, ends[:-1]), strict=True)
        return {name: values if name in self.labels else values[0] for name, values in pairs}

    @property
    def errors(self) -> dict[str, Any] | None:
        return None if self.matrix is None else self.by_name(np.sqrt(np.diag(self.matrix)))

    @property
    def covariance(self) -> pd.DataFrame | None:
        return None if self.matrix is None else pd.DataFrame(self.matrix, self._names, self._names)

    @cached_property
    def _names(self) -> list[str]:
        return [
            f"{name}[{label}]" if name in self.labels else name
            for name in self.params
            for label in self.labels.get(name, [""])
        ]

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """A row a parameter: its `value`, and its standard `error` or NaN. With a `level`, also
        the confidence interval `lower` to `upper`; `Deming` and `PassingBablok` default to 0.95."""
        error = np.nan if self.matrix is None else np.sqrt(np.diag(self.matrix))
        values = np.hstack([[], *self.params.values()])
        table = EstimateSummary({"value": values, "error": error}, self._names)
        table.notes = []
        if level is not None or self.ends:
            level = 0.95 if level is None else level
            usual = values + stdtrit(self.dof, interval(level))[:, None] * error
            table["lower"], table["upper"] = self.ends(level) if self.ends else usual
            table.notes.append(f"Intervals hold {level * 100:g}%.")
        if self.goodness:
            table.notes.append(f"Goodness of fit: {describe_chi_square(self.goodness)}.")
        return table

    def predict(self, x: Any, *, level: float = 0.68) -> pd.DataFrame:
        """As `Fit.predict`. `sd`, `lower` and `upper` are NaN for an estimate with no errors."""
        new, reach = new_rows(self.data, x), stdtrit(self.dof, interval(level)[1])
        mean = self._heights(new)
        sd = self.spread(new.predictors.T) if self.spread else np.nan * mean
        table = {"mean": mean, "sd": sd, "lower": mean - reach * sd, "upper": mean + reach * sd}
        return pd.DataFrame(table | {"median": mean}, new.index)

    def _heights(self, data: Data) -> Floats:
        heights = self.relation(data.predictors.T)
        RowLabels(data.index).refuse(
            np.isnan(heights), "The estimate is not defined at the x in {row}."
        )
        return heights

    def pointwise(self, data: Data) -> tuple[Floats, Floats]:
        """Each row's residual, NaN for a limit; and NaN, as there is no predictive density."""
        check_has_rows(data)
        data = like_fitted(self.data, data)
        residual = np.where(data.measured, data.y - self._heights(data), np.nan)
        return residual, np.full(len(data), np.nan)

    def residuals(self, *, standardised: bool = False) -> pd.Series:
        """y less the relation; if `standardised`, over `y_err`, or their own root mean square."""
        rows = self._rows(self.data)
        return rows["standardised_residual" if standardised else "residual"].rename("residual")

    def score(self, data: Data | None = None) -> pd.Series:
        """As `Fit.score`, with no `log_predictive_density`. Limits are not scored."""
        data = self.data if data is None else data
        return totals(self._rows(data), np.nan, data.multiplicity)

    def _rows(self, data: Data) -> pd.DataFrame:
        residual, width = self.pointwise(data)[0], data.y_err
        if not width[data.detected].all():
            width = np.where(width > 0, width, np.sqrt(np.mean(self.pointwise(self.data)[0] ** 2)))
        with np.errstate(all="ignore"):
            table = {"residual": residual, "standardised_residual": residual / width}
        return pd.DataFrame(table, data.index)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The data and the estimate, with its 68% band if it has errors; for one predictor."""
        return plots.plot_overlay({"estimate": self}, ax)
