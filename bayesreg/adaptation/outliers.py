"""Where outliers lie, judged by the rows that a robust pilot fit leaves out."""

from typing import Any

import numpy as np
from scipy.stats import ks_2samp

from bayesreg.backend.arrays import Floats, Mask
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions

# These were chosen by trial. A pilot leaves out this share of rows that are no outliers.
_BY_CHANCE = 0.006
# A wild value lies this many times as far from the relation as the next outlier.
_WILD = 10.0
# Outliers lie about the relation if that raises their log-likelihood by this much.
_CLEAR = 3.0
# They have a population of their own if their x differ at this level, and by this much in their
# cumulative distribution.
_LEVEL, _APART, _FEWEST_IN_A_CLUMP = 0.003, 0.25, 8


def find_outliers(
    data: Data, residuals: Floats, inliers: Mask, *, may_follow: bool, has_population: bool
) -> Decisions:
    """Empty if they are as the textbook has them: in one flat background, at any x."""
    strays, fewest = data.measured & ~inliers, 2 + _BY_CHANCE * len(data)
    if strays.sum() < fewest:
        return {}
    found: dict[str, Any] = {}
    sizes = np.sort(abs(residuals[strays]))[int(np.ceil(fewest)) - 1 :]
    if (gaps := np.flatnonzero(sizes[1:] > _WILD * sizes[:-1])).size:
        wild = strays & (abs(residuals) > sizes[gaps[0]])
        centre = np.median(data.y[~wild])
        variance = np.mean((data.y[wild] - centre) ** 2)
        found["wild"] = {"share": wild.sum() / strays.sum(), "mean": centre, "variance": variance}
        strays &= ~wild
    if not (flat := data.y[strays].var()):
        return found and found | {"strays": strays}
    about = max(residuals[strays].var(), 1e-12 * flat)
    if may_follow and strays.sum() / 2 * np.log(flat / about) > _CLEAR:
        found["follows"] = True
    if has_population and strays.sum() >= _FEWEST_IN_A_CLUMP and inliers.any():
        columns = data.predictors[:, data.uncertain].T
        tests = [ks_2samp(x[strays], x[data.measured & inliers], method="asymp") for x in columns]
        if any(test.pvalue < _LEVEL and test.statistic > _APART for test in tests):
            found["clump"] = np.flatnonzero(data.uncertain).tolist()
    return found and found | {"strays": strays}
