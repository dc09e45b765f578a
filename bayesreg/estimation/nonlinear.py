"""Non-linear least squares from many starts at once, with a scatter and perhaps outliers.

Levenberg-Marquardt steps alternate with EM steps for the noise. After each, the parameters that
enter linearly are solved for exactly (variable projection: Golub & Pereyra 1973, SIAM J. Numer.
Anal. 10, 413). They then need no start, and no far origin can bend the path.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.means.curve import Traced

# A start has settled once a step gains less than this in ln likelihood.
_SETTLED = 1e-3
# At least 40% of the rows belong to the curve: otherwise it could take up the outliers instead.
_MOST_OUTLIERS = 0.6


class Solutions(NamedTuple):
    """Each array has a first axis of starts."""

    parameters: Floats
    log_likelihood: Floats
    scatter: Floats
    inlier_probability: Floats
    precision: Floats
    """Each row's weight in least squares."""

    def take(self, index: Any) -> "Solutions":
        return Solutions(*(each[index] for each in self))

    def joined(self, *others: "Solutions") -> "Solutions":
        return Solutions(*map(np.concatenate, zip(self, *others, strict=True)))


@dataclass(frozen=True, eq=False)
class CurveFit:
    """y ≈ offset + Σ curves + columns @ weights. Parameters are the `names`, then those weights."""

    curves: Sequence[Traced]
    names: Sequence[str]
    fixed: Mapping[str, float]
    bounds: Floats
    """The lowest and the highest value of each parameter."""
    is_linear: Mask
    rows: Mapping[str, Floats]
    """With the row on a last axis: what the curves read, y, its `variance`, the `offset`, the
    `columns`, the `count` of rows that each stands for, and a `first_precision` for a first fit.
    With a `knee`, residuals are those of arcsinh(y / knee), which is ln y well above the knee."""
    background: tuple[float, float] | None
    """With outliers, a first guess of their mean and variance."""

    def __len__(self) -> int:
        return len(self.rows["y"])

    def take(self, index: Any) -> Self:
        return replace(self, rows={name: each[..., index] for name, each in self.rows.items()})

    def linearise(self, parameters: Floats, which: Mask) -> tuple[Floats, Floats]:
        """Heights (start, row), and their derivatives (start, parameter, row) in `which`."""
        count, columns = len(self.names), self.rows["columns"]
        inputs: dict[str, Any] = {**self.rows, **self.fixed}
        inputs |= zip(self.names, parameters.T[:count, :, None], strict=True)
        wanted = [name for name, is_wanted in zip(self.names, which, strict=False) if is_wanted]
        heights = self.rows["offset"] + parameters[:, count:] @ columns
        slopes = np.empty((len(parameters), which.sum(), len(self)))
        slopes[:, len(wanted) :] = columns[which[count:]]
        for curve in self.curves:
            own = [name for name in wanted if name in curve.names]
            value, derivatives = curve.program.gradient(inputs, own)
            heights = heights + value
            for name, each in zip(own, derivatives, strict=True):
                slopes[:, wanted.index(name)] = each
        return heights, slopes

    def heights(self, parameters: Floats) -> Floats:
        return self.linearise(parameters, np.zeros_like(self.is_linear))[0]

    def link(self, y: Floats) -> Floats:
        return np.arcsinh(y / self.rows["knee"]) if "knee" in self.rows else y

    def link_slope(self, y: Floats) -> Any:
        return 1 / np.hypot(self.rows["knee"], y) if "knee" in self.rows else np.ones(len(self))

    def residuals(self, heights: Floats) -> Floats:
        return self.link(self.rows["y"]) - self.link(heights)

    def scan(self, starts: Floats) -> Solutions:
        """The linear parameters and the noise that go with each start's other parameters."""
        y = self.rows["y"]
        heights, slopes = self.linearise(starts, self.is_linear)
        # Far from the answer, a start's own linear parameters would leave only rounding errors.
        if (abs(heights) > 1e6 * abs(y).max()).any():
            starts = np.where(self.is_linear, np.clip(0.0, *self.bounds), starts)
            heights = self.heights(starts)
        found, precision = None, self.rows["first_precision"]
        for _ in range(3 if self.background else 1):
            weight = precision * self.link_slope(y) ** 2
            starts, heights = self._projected(starts, heights, slopes, y - heights, weight)
            found = self._noise(starts, heights, found)
            precision = found.precision
        assert found
        return found if self.background else self._noise(starts, heights, found)

    def refine(self, starts: Floats, steps: int = 40) -> Solutions:
        """The local maximum of the likelihood that each start leads to."""
        found, every = self.scan(starts), np.ones_like(self.is_linear)
        damping, active = np.full(len(starts), 1e-3), np.isfinite(found.log_likelihood)
        for _ in range(steps):
            if not active.any():
                break
            now = found.take(active)
            heights, slopes = self.linearise(now.parameters, every)
            residuals = self.residuals(heights)
            step, expected = _step(
                slopes * self.link_slope(heights)[..., None, :],
                residuals,
                now.precision,
                damping[active, None] * ~self.is_linear,
                now.parameters == self.bounds[:, None],
            )
            trial = (now.parameters + step).clip(*self.bounds)
            moved, slopes = self.linearise(trial, self.is_linear)
            per_y = self.link_slope(moved)
            misses, weight = self.residuals(moved) / per_y, now.precision * per_y**2
            trial, moved = self._projected(trial, moved, slopes, misses, weight)
            gain = (now.precision * (residuals**2 - self.residuals(moved) ** 2)).sum(axis=1)
            is_better = (gain > 0)[:, None]
            after = self._noise(
                np.where(is_better, trial, now.parameters), np.where(is_better, moved, heights), now
            )
            damping[active] *= np.where(gain > 0, 0.1, 10.0)
            for whole, part in zip(found, after, strict=True):
                whole[active] = part
            change = abs(after.log_likelihood - now.log_likelihood)
            active[active] = (change > _SETTLED) | (expected > _SETTLED)
        return found

    def _projected(
        self, parameters: Floats, heights: Floats, slopes: Floats, misses: Floats, weight: Floats
    ) -> tuple[Floats, Floats]:
        """With the linear parameters at their best values within bounds."""
        before, parameters = parameters[:, self.is_linear], parameters.copy()
        after = before + _step(slopes, misses, weight, 0.0)[0]
        parameters[:, self.is_linear] = after = after.clip(*self.bounds[:, self.is_linear])
        return parameters, heights + ((after - before)[:, None] @ slopes)[:, 0]

    def _noise(self, parameters: Floats, heights: Floats, before: Solutions | None) -> Solutions:
        """One EM step for the scatter, the outliers' share and their Gaussian background."""
        y, count, squares = self.rows["y"], self.rows["count"], self.residuals(heights) ** 2
        errors = self.rows["variance"] * self.link_slope(y) ** 2
        if before is None:
            inlier = np.ones_like(squares)
            # 0.2 is the third-way point of a squared unit Gaussian, which outliers hardly move.
            excess = np.partition(squares - 0.2 * errors, len(y) // 3)[:, len(y) // 3] / 0.2
        else:
            inlier = before.inlier_probability
            # Fisher scoring, with the residuals widened for the parameters that were fitted.
            weight = before.precision / (errors + before.scatter[:, None] ** 2)
            fitted = (parameters.shape[1] / inlier.sum(axis=1, keepdims=True)).clip(max=0.5)
            excess = (weight * (squares / (1 - fitted) - errors)).sum(axis=1) / weight.sum(axis=1)
        variance = errors + excess.clip(0)[:, None]
        terms = -0.5 * (squares / variance + np.log(variance))
        if self.background:
            centre, reach = self.background
            stray = (1 - inlier) * count
            total = stray.sum(axis=1, keepdims=True) + 1
            share = (total / (count.sum() + 4)).clip(max=_MOST_OUTLIERS) if before else 0.25
            mean = (stray @ y + centre)[:, None] / total
            width = ((stray * (y - mean) ** 2).sum(axis=1, keepdims=True) + reach) / total
            other = -0.5 * ((y - mean) ** 2 / width + np.log(width * self.link_slope(y) ** 2))
            own = terms + np.log(1 - share)
            terms = np.logaddexp(own, other + np.log(share))
            inlier = np.exp(own - terms)
        total = np.nan_to_num(terms @ count, nan=-np.inf, neginf=-np.inf)
        return Solutions(
            parameters, total, excess.clip(0) ** 0.5, inlier, count * inlier / variance
        )


def _step(
    slopes: Floats, residuals: Floats, weight: Floats, damping: Any, at_bounds: Any = None
) -> tuple[Floats, Floats]:
    """Marquardt's step for each start, and the fall in χ² that it should bring. A parameter that
    is `at_bounds` (the lower, the upper) and is pulled beyond them stays where it is."""
    sizes = abs(slopes).max(axis=-1, initial=1e-300)  # Their squares could overflow.
    slopes = slopes / sizes[..., None]
    weighted = slopes * weight[..., None, :]
    gram, pull = weighted @ slopes.mT, (weighted @ residuals[..., None])[..., 0]
    lengths = np.sqrt(np.diagonal(gram, axis1=1, axis2=2))
    is_free = lengths > 0
    if at_bounds is not None:
        is_free &= ~np.where(pull < 0, *at_bounds)
    scale = np.where(is_free, 1 / lengths, 0.0)
    gram = np.nan_to_num(gram * scale[:, None] * scale[..., None])
    gram += np.eye(gram.shape[1]) * (np.zeros_like(pull) + damping + 1e-13)[:, None]
    step = np.linalg.solve(gram, np.nan_to_num(pull * scale)[..., None])[..., 0] * scale
    return step / sizes, (step * pull).sum(axis=1)
