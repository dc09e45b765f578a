"""What kind of number y is: a measurement, a count, or the number of times that it was "yes"."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from bayesreg.backend.algebra import Array
from bayesreg.backend.arrays import Floats
from bayesreg.data.columns import RowLabels
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.laws.bernoulli import Bernoulli
from bayesreg.laws.conditional import Conditional
from bayesreg.laws.counts import Binomial, Poisson
from bayesreg.laws.discrete import Counting
from bayesreg.laws.gaussian import Gaussian
from bayesreg.laws.links import Link, Log, Logit
from bayesreg.laws.quadrature import Quadrature
from bayesreg.laws.skewed import Skewed
from bayesreg.laws.student import HeavyTailed
from bayesreg.noise.responses import Convolution, Response

AMPLE_NODES = 65
# Below the information of about this many counts, the fewest nodes. Chosen by trial.
_SPARSE, _FOR_SPARSE = 30, 31


@dataclass(frozen=True, kw_only=True)
class CountResponse(Response):
    """`variance` is roughly that of the height on the link's scale, given the count."""

    counting: Counting
    link_nodes: tuple[Array, Array] | None = None

    is_gaussian = False

    @property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.mean, 0.0)

    def variance_about(self, height: Any) -> Array:
        return self.counting.variance_at(height())

    def roughly(self, y: Array) -> Gaussian:
        return Gaussian(self.counting.working(y).mean - self.mean, self.variance)

    def ends(self, y: Array) -> tuple[Array, ...]:
        return y - 0.5, y + 0.5

    def rounded(self, y: Floats) -> Floats:
        return y.round()

    def of_new_object(self) -> Response:
        """Its own rate or chance is predicted, and not a count."""
        return Response(np.full_like(self.variance, 1e-20))

    def with_rule(self, rule: tuple[Array, Array]) -> CountResponse:
        return replace(self, link_nodes=self.counting.nodes(rule))

    def convolve(self, law: Gaussian | Skewed, then: Convolution) -> Conditional:
        """`law` must be Gaussian, and `then` may add a mixture of Gaussians."""
        height = then(plain := law.matched())
        if isinstance(height, HeavyTailed):
            weight, gaussians = height.as_mixture()
            return Quadrature(weight, self.counting.law(gaussians, self.link_nodes))
        is_exact = isinstance(plain.variance, float)  # As for a given true y.
        return self.counting.law(plain, None if is_exact else self.link_nodes)


@dataclass(frozen=True)
class Family:
    """y is measured, with any error bars."""

    link: ClassVar[Link] = Link()
    is_discrete: ClassVar[bool] = False
    columns: ClassVar[tuple[str, ...]] = ()
    """Those of `Data` that only it reads."""
    description: ClassVar[str] = ""

    def check(self, data: Data) -> None:
        others = {name for family in FAMILIES.values() for name in family.columns}
        for name in sorted(others - set(self.columns)):
            if getattr(data, name) is not None:
                (owner,) = (kind for kind, family in FAMILIES.items() if name in family.columns)
                raise ValueError(f"{name} belongs to response={owner!r}.")

    def check_new_error(self, y_err: Any) -> None:
        """Refuse one that a new object cannot have."""

    def response(self, data: Data) -> Response | None:
        """Its own, where the error bars do not give one."""
        return None

    def shows_scatter(self, data: Data) -> bool:
        return True

    def fewest_nodes(self, data: Data, precision: Callable[[], float]) -> int:
        """For the scatter, however few would do about the mode."""
        return 0

    def working(self, data: Data) -> Data:
        """As measurements on the link's scale, for pilot fits."""
        return data

    def scales(self, working: Data) -> Scales:
        return Scales.of(working)

    def shown(self, data: Data) -> Data:
        """As measurements of what the mean predicts, for figures and residuals."""
        return data


class _Discrete(Family):
    is_discrete = True

    def counting(self, data: Data) -> Counting:
        raise NotImplementedError

    def response(self, data: Data) -> CountResponse:
        counting = self.counting(data)
        return CountResponse(counting.working(data.y).variance, counting=counting)

    def fewest_nodes(self, data: Data, precision: Callable[[], float]) -> int:
        """With few counts, the spread of a row's height may be far larger than about the mode."""
        return _FOR_SPARSE if precision() < _SPARSE else 0

    def check(self, data: Data) -> None:
        super().check(data)
        if data.shares_errors:
            raise ValueError(
                f"A {self.description} response is not shifted by an error. For a calibration that "
                "rows share, add a predictor c that holds its 1σ on the link's scale (0.1 for 10% "
                "of a rate), with priors={'slope[c]': pm.Normal.dist(0, 1)}."
            )
        if data.y_err.any():
            raise ValueError(
                f"A {self.description} response has its own noise, and takes no errors in y. "
                "Leave them out, and give the counts themselves."
            )
        rows = RowLabels(data.index)
        rows.refuse(
            (data.y < 0) | (data.detected & (data.y % 1 != 0)),
            f"A {self.description} response needs whole numbers from 0 up, but y is {{value}} in "
            f"{{row}}. Give the counts themselves, with {' and '.join(self.columns)}.",
            data.y,
        )
        limits = {"The limit": np.where(data.upper | data.lower, data.y, np.nan)}
        for name, bounds in (limits | _bounds(data)).items():
            for column in bounds.reshape(len(data), -1).T:
                rows.refuse(
                    np.isfinite(column) & (column == column.round()),
                    f"{name} is {{value}} in {{row}}, which leaves open on which side that count "
                    "lies. Put it between two counts: 4.5 lies between those up to 4 and the rest.",
                    column,
                )

    def check_new_error(self, y_err: Any) -> None:
        if y_err is not None:
            raise ValueError("A count has no y_err. predict gives its rate, or its probability.")

    def working(self, data: Data) -> Data:
        counting = self.counting(data)
        errors = np.sqrt(counting.working(data.y).variance)
        return _converted(data, lambda k: counting.working(k.clip(0, counting.most)).mean, errors)


class Counts(_Discrete):
    link, columns, description = Log(), ("exposure", "background"), "Poisson"

    def counting(self, data: Data) -> Poisson:
        exposure = np.ones(len(data)) if data.exposure is None else data.exposure
        return Poisson(exposure, data.background if np.any(data.background) else 0.0)

    def shown(self, data: Data) -> Data:
        law, name = self.counting(data), data.y_name
        name += " less background" * bool(np.any(data.background))
        name += " / exposure" * (data.exposure is not None)
        errors = np.sqrt(data.y + 0.75) / law.exposure  # As in Gehrels 1986, ApJ 303, 336.
        rates = _converted(data, lambda k: (k - law.background) / law.exposure, errors)
        return rates.replaced(y_name=name)


class Binary(_Discrete):
    link, columns, description = Logit(), ("trials",), "binomial"

    def counting(self, data: Data) -> Binomial:
        trials = np.ones(len(data)) if data.trials is None else data.trials
        return Bernoulli(trials) if np.all(trials == 1) else Binomial(trials)

    def fewest_nodes(self, data: Data, precision: Callable[[], float]) -> int:
        is_single = isinstance(self.counting(data), Bernoulli)
        return 0 if is_single else super().fewest_nodes(data, precision)

    def check(self, data: Data) -> None:
        super().check(data)
        RowLabels(data.index).refuse(
            data.y > self.counting(data).trials,
            "y is {value} in {row}, which is more than its trials. Give trials=, or y as 0 and 1.",
            data.y,
        )
        if not self.shows_scatter(data) and (data.is_selected or not data.detected.all()):
            raise ValueError(
                "A single yes or no has no limits, and selection on it leaves one answer only. If "
                "rows were sampled by their answer, give weights= of one over their chance."
            )

    def shows_scatter(self, data: Data) -> bool:
        return bool(self.counting(data).trials.max() > 1)

    def scales(self, working: Data) -> Scales:
        """Single trials show no spread of the logit, so its own unit serves."""
        scales = Scales.of(working)
        return scales if self.shows_scatter(working) else replace(scales, y_spread=1.0)

    def shown(self, data: Data) -> Data:
        trials = self.counting(data).trials
        share, name = (
            (data.y + 0.5) / (trials + 1),
            data.y_name + " / trials" * self.shows_scatter(data),
        )
        errors = np.sqrt(share * (1 - share) / trials) * (trials > 1)
        return _converted(data, lambda k: k / trials, errors).replaced(y_name=name)


def _bounds(data: Data) -> dict[str, Floats]:
    """The columns, beside y, that are in its units."""
    names = "selected_above", "selected_below", "y_between"
    return {name: column for name in names if (column := getattr(data, name)) is not None}


def _converted(data: Data, convert: Callable[[Floats], Floats], errors: Floats) -> Data:
    """With y and its bounds on another scale. Open ends stay so."""
    changed = {
        name: np.where(
            np.isfinite(ends), convert(np.nan_to_num(ends.T, posinf=0, neginf=0)).T, ends
        )
        for name, ends in _bounds(data).items()
    }
    return data.replaced(y=convert(data.y), y_err=errors, **changed)


FAMILIES: dict[str, Any] = {"measured": Family(), "counts": Counts(), "binary": Binary()}


def implied_by(data: Data) -> str:
    """The response that data have, where none is stated."""
    named = (k for k, f in FAMILIES.items() if any(getattr(data, c) is not None for c in f.columns))
    return next(named, "binary" if data.is_boolean and not data.y_err.any() else "measured")
