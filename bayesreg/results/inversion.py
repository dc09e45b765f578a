"""The x behind a newly measured y, as a calibration curve is read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.backend.arrays import Floats, Positions
from bayesreg.data.data import Data
from bayesreg.data.groups import NEW
from bayesreg.model.model import Model
from bayesreg.model.posterior import Posterior
from bayesreg.noise.effects import ERROR_SCALE
from bayesreg.results.prediction import interval

_STEPS_IN_RANGE = 1000  # Of the grid across the fitted x. Chosen by trial.
_DECADES = 30.0  # The factor that x spans from which it needs finer steps near 0. Untuned.
_LEAST_SHARE = 0.05  # A solution that fewer of the draws have is not listed.
_COLUMNS = ["y", "median", "lower", "upper", "share", "extrapolated"]


def invert(posterior: Posterior, y: Any, y_err: Any, level: float) -> pd.DataFrame:
    """Each draw of the relation is solved for y less a draw of the scatter and the error."""
    quantiles = [0.5, *interval(level)]
    model = posterior.model
    x = model.data.x
    if not model.data.has_x:
        raise ValueError("invert needs an x, but this fit has none.")
    if x.ndim > 1 or model.data.categories:
        raise ValueError(
            f"invert needs one predictor, of numbers, but the fit has {model.data.x_names}."
        )
    y = y if np.ndim(y) else np.asanyarray(y)[None]
    unit = model.data.units.get(model.data.y_name)
    units = {str(getattr(y, "name", None) or "y"): unit} if unit else None
    new = Data(np.zeros(len(y)), y, y_err=y_err, units=units)

    grid = _grid(model)
    for low, high in (term.span(0) for term in model.relation.terms):
        grid = grid[(low <= grid) & (grid <= high)]
    # The heights may hold the posterior's own noise, so this is drawn afresh.
    normal = np.asarray(posterior.noise.normal, float)
    intrinsic, measured = (posterior.generator(3, i).permutation(normal) for i in (0, 1))
    measured = measured * posterior.values.get(ERROR_SCALE, 1.0)
    heights, scattered = np.empty((2, len(grid), posterior.size))
    for index, rows in posterior.blocks(Data(grid, np.zeros(len(grid)), group=NEW)):
        heights[index] = posterior.heights(rows)
        # Followed beyond the data, a trend in the scatter would outgrow any relation.
        within = Data(grid[index].clip(x.min(), x.max()), np.zeros(len(index)))
        levers = model.measurements(within).beside_draws().levers
        values = model.observation.variation.at_rows(posterior.values, levers)
        scattered[index] = model.observation.scatter.perturb(values, heights[index], intrinsic)
    rising = np.diff(np.median(heights, axis=1)) > 0
    branches = np.cumsum(np.diff(rising, prepend=rising[0]))
    if model.relation.form.is_straight:
        branches[:] = 0

    table, labels = [], []
    for label, value, error in zip(new.index, new.y, new.y_err, strict=True):
        sought = model.relation.link(value - error * measured)
        found = [
            [value, *at, share, not x.min() <= at[0] <= x.max()]
            for roots, share in _solutions(grid, scattered - sought, branches)
            for at in [np.quantile(roots, quantiles)]
        ]
        unsolved = [value, np.nan, np.nan, np.nan, 0.0, True]
        table += sorted(found, key=lambda row: row[-1]) or [unsolved]
        labels += [label] * max(len(found), 1)
    return pd.DataFrame(table, labels, _COLUMNS)


def _grid(model: Model) -> Floats:
    """A line can be followed far, and needs no steps. A curve is followed one range each way, in
    even steps; and where x spans decades, in as many more that are even in its logarithm."""
    x, reach = model.data.x, np.ptp(model.data.x) or model.plan.scales.x_spread[0]
    if model.relation.form.is_straight and not model.observation.variation.trends:
        return x.min() + np.array([-1e6, 0, 1, 1e6]) * reach
    steps = _STEPS_IN_RANGE // (5 if model.relation.coupling else 1)
    even = x.min() + np.linspace(-1, 2, 3 * steps + 1) * reach
    if (least := x[x > 0].min(initial=np.inf)) > reach / _DECADES or x.min() < 0:
        return even
    # Those end where they would be as long as the even ones, and leave no step of next to nothing.
    start = least / _DECADES
    join = even[even > reach * np.log(reach / start) / steps][0]
    return np.concatenate(
        [even[even < -start], np.geomspace(start, join, steps), even[even > join]]
    )


def _solutions(grid: Floats, misses: Floats, branches: Positions) -> Iterator[tuple[Floats, float]]:
    """For each interval on which the relation only rises or falls: the roots there, and the share
    of the draws that have one."""
    above, finite = misses > 0, np.isfinite(misses)
    step, draw = np.nonzero((above[:-1] != above[1:]) & finite[:-1] & finite[1:])
    # Across a pole it changes sign too, but against its direction on both sides.
    rises = [
        misses[at + 1, draw] > misses[at, draw]
        for k in (-1, 0, 1)
        for at in [(step + k).clip(0, len(grid) - 2)]
    ]
    is_root = (rises[0] == rises[1]) | (rises[2] == rises[1])
    step, draw = step[is_root], draw[is_root]
    before, after = misses[step, draw], misses[step + 1, draw]
    # Measured from the nearer end, which keeps the precision over a line's long outer steps.
    run = np.diff(grid)[step] / (after - before)
    from_left, from_right = grid[step] - before * run, grid[step + 1] - after * run
    roots = np.where(abs(before) < abs(after), from_left, from_right)
    for branch in np.unique(branches[step]):
        on_branch = branches[step] == branch
        if (share := len(np.unique(draw[on_branch])) / misses.shape[1]) >= _LEAST_SHARE:
            yield roots[on_branch], share
