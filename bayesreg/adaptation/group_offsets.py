"""Pooled offsets that follow their groups' mean x, as in Simpson's paradox.

Pooling takes the offsets to be independent of x. Where they are not, the slope lies between that
within groups and that between them. So those two are compared (Hausman 1978, Econometrica 46,
1251), and if they differ, the offsets' mean gets a trend in the groups' mean x (Mundlak 1978,
Econometrica 46, 69).
"""

from collections.abc import Sequence

import numpy as np

from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions

# Chosen by trial: the standard errors from which a difference counts, and from which the bias that
# it would cause matters; the fewest groups for each predictor; and the least share of x's true
# variance that must lie within groups, and between them.
_SIGMAS, _HARMLESS, _GROUPS_PER_PREDICTOR, _LEAST_SHARE = 2.5, 0.5, 8, 0.02


def find_offset_trend(
    data: Data, codes: Positions, residuals: Floats, slopes: Floats, used: Mask
) -> Decisions:
    """Empty if the offsets follow no predictor. `residuals` are about a pilot fit without its
    offsets, whose `slopes` are (predictor, row)."""
    count = codes.max() + 1
    sizes = np.bincount(codes[used], minlength=count)

    def means(columns: Floats) -> Floats:
        sums = [np.bincount(codes[used], column[used], count) for column in columns.T]
        return np.column_stack(sums) / sizes.clip(1)[:, None]

    x, noise = data.predictors, data.x_err.reshape(len(data), -1) ** 2
    share = 1 / sizes.clip(1)[codes, None]  # Of a row's error, that is in its group's mean.
    within = ((x - means(x)[codes]) ** 2 - noise * (1 - share))[used].mean(axis=0)
    between = means(x)[codes][used].var(axis=0) - (noise * share)[used].mean(axis=0)
    least = _LEAST_SHARE * x[used].var(axis=0) + 1e-300
    varying = np.flatnonzero((within > least) & (between > least))
    if not 0 < len(varying) * _GROUPS_PER_PREDICTOR <= np.count_nonzero(sizes):
        return {}

    # The residuals hold each error in x times its slope.
    noise, pulls, seen = noise[:, varying], (noise * slopes.T)[:, varying], sizes > 0
    centres, heights = means(x), means(residuals[:, None])[:, 0]
    inner = (x - centres[codes])[used][:, varying], (residuals - heights[codes])[used]
    of_rows, row_variance = _corrected_slopes(
        *inner, *((c * (1 - share))[used] for c in (noise, pulls))
    )
    # Predictors of whole groups are held fixed between them.
    fixed = np.column_stack([np.ones(count), centres[:, within <= least]])[seen]
    outer = np.column_stack([centres[:, varying], heights])[seen]
    outer -= fixed @ np.linalg.lstsq(fixed, outer)[0]
    of_groups, group_variance = _corrected_slopes(
        outer[:, :-1], outer[:, -1], *(means(c * share)[seen] for c in (noise, pulls))
    )
    with np.errstate(all="ignore"):
        z = abs(of_groups - of_rows) / np.sqrt(row_variance + group_variance)
        follows = (z > _SIGMAS) & (z * np.sqrt(row_variance / group_variance) > _HARMLESS)
    if not follows.any():
        return {}
    columns = x[:, along := varying[follows]]
    every = np.column_stack([np.bincount(codes, column) for column in columns.T])
    levers = every / np.bincount(codes)[:, None]
    found = {"along": along.tolist(), "levers": levers - levers.mean(axis=0)}
    return found | {
        "names": [data.x_names[j] for j in along],
        "estimate": (of_groups - of_rows)[follows],
    }


def _corrected_slopes(x: Floats, y: Floats, noise: Floats, pulls: Floats) -> tuple[Floats, Floats]:
    """By the method of moments, for errors in x of variance `noise`; and their variances."""
    inverse = np.linalg.pinv(x.T @ x - np.diag(noise.sum(axis=0)))
    slopes = inverse @ (x.T @ y + pulls.sum(axis=0))
    scores = (x * (y - x @ slopes)[:, None] + pulls + noise * slopes) @ inverse
    return slopes, (scores**2).sum(axis=0) * len(x) / max(len(x) - 3 * len(slopes), 1)


def describe_offsets(means: Sequence[Decisions]) -> list[str]:
    text = "the groups' offsets follow their mean x, so the slope is that within groups"
    return [text] * any("trends" in decisions for decisions in means)
