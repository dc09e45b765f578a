"""A straight relation seen from its other sides: solved for x, and measured across."""

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.model.posterior import Posterior
from bayesreg.notation.units import ratio
from bayesreg.results.quoted import Quoted


def with_inverse(quoted: Quoted, posterior: Posterior, pivot: float | None) -> Quoted:
    """x = inverse_intercept + inverse_slope (y - pivot), and the scatter along x."""
    data = posterior.model.data
    if len(data.x_names) != 1 or data.categories:
        raise ValueError(f"inverse needs one predictor, of numbers, not {list(data.x_names)}.")
    link = posterior.model.relation.link
    level = 0.0 if pivot is None else float(link(np.float64(pivot)))
    if not (
        pivot is None or (np.isfinite(pivot) and np.isclose(link.inverse(level), pivot, 1e-9, 0))
    ):
        raise ValueError(f"pivot must be a finite value that the mean can take, not {pivot!r}.")
    height, (slope,) = _plane(posterior, "inverse")
    if min(np.mean(slope >= 0), np.mean(slope <= 0)) > 0.025:
        raise ValueError("The slope is consistent with 0, so the inverse relation is not bounded.")
    x_unit, y_unit = (data.units.get(name, "") for name in (data.x_names[0], data.y_name))
    y_unit = "" if link.function else y_unit
    at_pivot = posterior.model.plan.scales.x_centre[0] + (level - height) / slope
    quoted = quoted.with_derived("inverse_intercept", lambda _: at_pivot, x_unit)
    quoted = quoted.with_derived("inverse_slope", lambda _: 1 / slope, ratio(x_unit, [y_unit], [1]))
    if not posterior.model.observation.scatter.parameters:
        return quoted
    along_x = _scatter(posterior) / abs(slope)
    return quoted.with_derived("inverse_scatter", lambda _: along_x, x_unit, is_spread=True)


def with_orthogonal_scatter(quoted: Quoted, posterior: Posterior) -> Quoted:
    """scatter / √(1 + Σ slope²)."""
    if not posterior.model.observation.scatter.parameters:
        raise ValueError("This fit has no scatter. Fit with Regression(scatter=True).")
    _, slopes = _plane(posterior, "orthogonal")
    across = _scatter(posterior) / np.sqrt(1 + np.sum(slopes**2, axis=0))
    return quoted.with_derived("orthogonal_scatter", lambda _: across, is_spread=True)


def _scatter(posterior: Posterior) -> Floats:
    if not (scatter := posterior.model.observation.scatter).is_additive:
        raise ValueError("A scatter in dex has no one size in x. Fit the logarithm of y instead.")
    return scatter.width(posterior.values)


def _plane(posterior: Posterior, method: str) -> tuple[Floats, Floats]:
    """Draws of the height in the middle of the data, and of the slope in each numeric predictor."""
    model, count = posterior.model, posterior.model.data.indicates.count(None)
    centre, spread = model.plan.scales.x_centre, model.plan.scales.x_spread
    steps = np.diag(spread)[:count]
    places = centre + np.vstack([0 * centre, steps, -0.7 * steps, steps.sum(axis=0)])
    heights = np.empty((len(places), posterior.size))
    for index, rows in posterior.blocks(Data(places, np.zeros(len(places)))):
        heights[index] = posterior.heights(rows)
    ahead, behind = np.split(heights[1:-1] - heights[0], 2)
    misses = np.vstack([behind + 0.7 * ahead, heights[-1] - heights[0] - ahead.sum(axis=0)])
    if not np.all(abs(misses) <= 1e-9 * abs(heights).max()):
        raise ValueError(f"{method} needs a straight relation. To read x off a curve, use invert.")
    return heights[0], ahead / spread[:count, None]
