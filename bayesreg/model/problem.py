"""A specification applied to one data set: everything that its model is built from."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.likelihood.likelihood import Likelihood
from bayesreg.likelihood.rows import covariance_name, tabulate
from bayesreg.model.checks import check_data, check_determined, check_fit
from bayesreg.model.pilot import Pilot, pilot_lines, steep_lines
from bayesreg.model.population import anchor_population
from bayesreg.model.specification import Specification
from bayesreg.priors.defaults import Default
from bayesreg.priors.given import replace_default
from bayesreg.priors.prior import Fixed, Prior

type Arrays = dict[str, NDArray[Any]]

# As the scatter goes to 0, a limit with no error bar becomes a wall at which NUTS diverges. It
# keeps a least width: the smaller of these shares of y's spread and of the line's uncertainty.
_WALL_PER_SPREAD = 1e-3
_WALL_PER_UNCERTAINTY = 0.1
# A y with no error bar is known to this share of y's spread, so that rows that lie
# exactly on a line still have a proper posterior.
_RESOLUTION = 1e-10
_LEAST_GRAIN = 0.01


@dataclass(frozen=True, eq=False)
class Problem:
    specification: Specification
    data: Data
    scales: Scales
    likelihood: Likelihood
    priors: list[Prior]
    constants: Arrays
    """Numbers that the likelihood reads beside the parameters."""
    starts: list[dict[str, Any]]
    """Values of the parameters near which the posterior's modes may lie."""
    wall_width: float

    @classmethod
    def of(cls, specification: Specification, data: Data) -> Self:
        """Check the data, scale the priors to them and find starting points. Compiles nothing."""
        check_data(specification, data)
        check_fit(specification, data)
        mean, given = specification.mean, specification.priors or {}
        scales = Scales.of(data)
        variance = _rough_variance(data, scales)
        detectable = _smallest_detectable_scatter(variance[data.detected], scales)
        priors = _apply(
            given, [*mean.priors(data, scales), *_priors(specification, scales, detectable)]
        )
        known = {prior.name: 0.0 for prior in priors if prior.is_informative}
        check_determined(mean.design(data, scales, known))

        fixed = {prior.name: prior.value for prior in priors if isinstance(prior, Fixed)}
        design = mean.design(data, scales, fixed)
        pilots = pilot_lines(design, variance, data.detected, robust=specification.outliers)
        # Both leave a vertical line possible, and with it either sign of the slope.
        is_swamped = np.any(np.median(data.x_err, axis=0) > 0.5 * scales.x_spread)
        if specification.true_x == "perpendicular" or is_swamped:
            pilots += steep_lines(design, pilots[-1], scales.y_spread)
        starts = [
            design.parameters(pilot.weights) | _start(pilot, data, scales, detectable)
            for pilot in pilots
        ]
        constants, population = {"pivot": mean.pivots(scales)}, None
        if specification.true_x == "population" and data.x_err.any():
            slopes = np.atleast_1d(starts[0]["slope"])
            population, defaults, centre, start = anchor_population(
                data, tabulate(data), scales, specification.components, pilots[0], slopes
            )
            priors += defaults
            constants |= centre
            starts = [other | start for other in starts]

        perpendicular = specification.true_x == "perpendicular"
        likelihood = Likelihood(
            mean.form, len(data.x_names), specification.outliers, population, perpendicular
        )
        uncertainty = np.sum(1 / pilots[0].variance[pilots[0].inliers]) ** -0.5
        wall = min(_WALL_PER_SPREAD * scales.y_spread, _WALL_PER_UNCERTAINTY * uncertainty)
        return cls(specification, data, scales, likelihood, priors, constants, starts, wall)

    @property
    def quoted(self) -> list[Prior]:
        """The parameters that a user quotes, in that order: all but the population's."""
        priors = [prior for prior in self.priors if not prior.name.startswith("population_")]
        return sorted(priors, key=lambda prior: prior.name != "intercept")

    def walls(self, data: Data) -> NDArray[np.bool_]:
        """Mask of the limits that nothing blurs."""
        return ~(data.detected | data.has_error | self.specification.scatter)

    def rows(self, data: Data) -> Arrays:
        """These or other data, as the likelihood reads them."""
        rows, y = tabulate(data), len(data.x_names)
        bare = data.y_err == 0
        resolution = _RESOLUTION * self.scales.y_spread
        rows[covariance_name(y, y)] = np.where(bare, resolution, data.y_err) ** 2
        if not data.detected.all():
            rows["least_variance"] = bare * self.wall_width**2
        if self.specification.outliers:
            grain = _grain(self.data, self.scales, data.y)
            if np.any(grain > data.y_err):
                rows["grain_variance"] = grain**2
        return rows

    def inputs(self, hide: int | None = None) -> dict[str, Arrays]:
        """The model's data, in groups; with the y of row `hide` left out."""
        shown = np.arange(len(self.data)) != hide
        kinds = {"detected": self.data.detected & shown, "hidden": ~shown}
        if not self.data.detected.all():
            kinds["limit"] = ~self.data.detected & shown
        return {
            "data": self.rows(self.data),
            "rows": {kind: np.flatnonzero(mask) for kind, mask in kinds.items()},
            "constant": self.constants,
        } | {f"prior_{prior.name}": prior.numbers for prior in self.priors}

    @property
    def form(self) -> Hashable:
        """With the names of the inputs, equal for problems that one compiled model serves."""
        return self.likelihood, *((prior.name, prior.shape, prior.form) for prior in self.priors)


def _apply(given: Mapping[str, Any], defaults: list[Prior]) -> list[Prior]:
    names = [prior.name for prior in defaults]
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"priors names {unknown[0]!r}, but the parameters here are {names}.")
    priors = [
        replace_default(prior, given[prior.name]) if prior.name in given else prior
        for prior in defaults
    ]
    if all(isinstance(prior, Fixed) for prior in priors):
        raise ValueError(f"priors fixes all of {names}, which leaves nothing to fit.")
    return priors


def _grain(fitted: Data, scales: Scales, y: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least width of any law at each y: 0 unless three fitted detections share that value.

    A mixture would otherwise collapse one of its parts on rounded or repeated values. At 0.4 of
    the step between values, a Gaussian's density peaks at one over that step.
    """
    values, counts = np.unique(fitted.y[fitted.detected], return_counts=True)
    step = np.median(np.diff(values)) if len(values) > 1 else 0.0
    width = max(0.4 * step, _LEAST_GRAIN * scales.y_spread)
    return np.where(np.isin(y, values[counts > 2]), width, 0.0)


def _rough_variance(data: Data, scales: Scales) -> NDArray[np.float64]:
    """Each row's measurement variance along y, for a relation of typical steepness."""
    along_y = data.x_err.reshape(len(data), -1) * (scales.y_spread / scales.x_spread)
    variance = data.y_err**2 + (along_y**2).sum(axis=1)
    return np.maximum(variance, (_RESOLUTION * scales.y_spread) ** 2)


def _smallest_detectable_scatter(variance: NDArray[np.float64], scales: Scales) -> float:
    """The root of the standard error of scatter², where the scatter is 0."""
    return scales.y_spread * float(2 / np.sum((scales.y_spread**2 / variance) ** 2)) ** 0.25


def _priors(specification: Specification, scales: Scales, detectable: float) -> list[Prior]:
    """The default priors on the scatter and on the outliers' background."""
    priors: list[Prior] = []
    positive = (0.0, np.inf)
    if specification.scatter:
        arguments = {"nu": 3.0, "sigma": 2 * scales.y_spread}
        # This knee gave the most effective draws, with and without real scatter.
        knee = detectable / 4
        priors.append(Default("scatter", "HalfStudentT", arguments, knee=knee, bounds=positive))
    if specification.outliers:
        reach = scales.y_reach
        priors += [
            Default("p_b", "Beta", {"alpha": 1.0, "beta": 4.0}, bounds=(0.0, 1.0)),
            Default("mu_b", "Normal", {"mu": scales.y_centre, "sigma": 2 * reach}),
            Default(
                "V_b", "LogNormal", {"mu": np.log(2 * reach**2), "sigma": 2.0}, bounds=positive
            ),
        ]
    return priors


def _start(pilot: Pilot, data: Data, scales: Scales, detectable: float) -> dict[str, float]:
    """The scatter and the background that go with a pilot line."""
    strays = data.y[data.detected & ~pilot.inliers]
    mu_b = strays.mean() if len(strays) else scales.y_centre
    return {
        "scatter": max(pilot.scatter, detectable),
        "p_b": (len(strays) + 0.5) / (len(data) + 5),
        "mu_b": mu_b,
        "V_b": (np.sum((strays - mu_b) ** 2) + scales.y_reach**2) / (len(strays) + 1),
    }
