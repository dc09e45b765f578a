"""The setting by which users ask for a Gaussian process."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self, get_args

import numpy as np

from bayesreg.data.data import Data
from bayesreg.means.gp.basis import on_basis
from bayesreg.means.gp.kernels import Kernel
from bayesreg.means.gp.process import ProcessForm, ProcessTerm, Size
from bayesreg.means.mean import Mean, Setting, Term, as_numbers, check_positive
from bayesreg.priors.prior import Decisions

# By default a basis serves this share of the data's range beyond each end. Chosen by trial.
_BEYOND = 0.1
_BULK = 10  # The widest range of x, in spreads, that scales the lengths. Chosen by trial.


@dataclass(frozen=True)
class GP(Mean):
    """y = intercept + f(x), for a Gaussian process f with an `amplitude` and a `length`.

    Parameters
    ----------
    kernel
        "squared_exponential", "matern32", "matern52" or "periodic".
    period
        That of the periodic kernel.
    predictors
        The names of those that f depends on, each with a length of its own; by default, all.
    exact
        By default the process is exact where the noise is Gaussian and the rows are few, and is
        otherwise expanded in a basis. False insists on a basis. True asks for the exact process
        wherever the noise allows one.
    span
        (low, high), or one pair a predictor: where a basis must predict rightly, beside the data.
    """

    kernel: Kernel = "squared_exponential"
    _: KW_ONLY
    period: float | None = None
    exact: bool | None = None
    span: Any = field(default=None, hash=False)
    intercept: bool = True

    def __post_init__(self) -> None:
        if self.kernel not in get_args(Kernel):
            raise ValueError(f"kernel must be one of {get_args(Kernel)}, not {self.kernel!r}.")
        if (self.kernel == "periodic") != (self.period is not None):
            raise ValueError("The periodic kernel needs period=, and the others take none.")
        check_positive("period", self.period)
        if self.exact not in (None, True, False) or self.intercept not in (True, False):
            raise ValueError("exact and intercept must be True or False.")
        if self.span is not None:
            as_numbers("span", np.ravel(self.span))

    @property
    def wants_intercept(self) -> bool:
        return bool(self.intercept)

    def reaching(self, data: Data) -> Self:
        if self.span is not None or self.period or not (columns := self.columns(data)):
            return self
        x = data.predictors[:, columns]
        return replace(self, span=np.column_stack([x.min(axis=0), x.max(axis=0)]).tolist())

    def decide(self, setting: Setting, insisted: Decisions) -> Decisions:
        data, scales = setting.data, setting.scales
        columns = self.some_columns(data)
        names = tuple(data.x_names[j] for j in columns)
        if self.period and len(names) > 1:
            raise ValueError(f"A periodic GP needs predictors= to name one of {list(names)}.")
        x, x_err = data.predictors[:, columns], data.x_err.reshape(len(data), -1)[:, columns]
        low, high, reach = x.min(axis=0), x.max(axis=0), np.ptp(x, axis=0)
        if not reach.all():
            raise ValueError(
                f"In x, {names[reach.argmin()]!r} is constant, so a curve in it is not determined."
            )
        beyond = np.maximum(_BEYOND * reach, 2 * x_err)
        served = np.array([(x - beyond).min(axis=0), (x + beyond).max(axis=0)])
        if self.span is not None:
            if np.size(self.span) != served.size or np.shape(self.span)[-1] != 2:
                raise ValueError(f"span needs (low, high) for each of {list(names)}.")
            ends = np.vstack([served, np.reshape(self.span, (-1, 2)).T])
            served = np.array([ends.min(axis=0), ends.max(axis=0)])
        middle = served.mean(axis=0) if self.span is not None else (low + high) / 2
        if self.period:
            reach, served = np.array([float(self.period)]), np.array([[-np.inf], [np.inf]])
        else:  # One wild x must not set the scale of the lengths.
            reach = np.minimum(reach, _BULK * scales.x_spread[columns])
        y_unit = np.hypot(scales.y_spread, scales.y_centre * (not setting.has_intercept))
        return {"middle": middle, "x_unit": reach, "y_unit": y_unit, "served": served, **insisted}

    def bind(self, data: Data, decisions: Decisions) -> Sequence[Term]:
        names = tuple(data.x_names[j] for j in self.columns(data))
        form = ProcessForm(self.kernel, self.prefix, tuple(map(data.x_names.index, names)))
        size = Size(*map(tuple, decisions["size"])) if "size" in decisions else None
        process = ProcessTerm(form, self.exact, names, **{**decisions, "size": size})
        return [on_basis(process, size) if size and process.estimates else process]
