"""Find an x that was set and not measured, such as a dose, a dial's place or the middle of a bin.

Its true value scatters about the quoted one, and not the other way round (Berkson 1950, JASA 45,
164), so noise does not flatten the slope. A correction for that would steepen it. Such values are
more regular than any measurements with those errors could be.
"""

import numpy as np
from scipy.special import chdtr

from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data

# By judgement: how far the values may lie from even steps, in their errors; and the chance that
# measurements, rounded to those steps, would fill them as evenly. Measurements are seldom rounded
# to steps of several errors, so for those a larger chance will do.
_OFF_STEP, _CHANCE, _COARSE, _CHANCE_IF_COARSE = 0.1, 0.01, 3.0, 0.2
_FEWEST_LEVELS = 4
_ROUND_DOSES = 1, 2, 2.5, 3, 5


def has_set_x(data: Data) -> bool:
    """Whether that holds of every predictor that has errors."""
    if data.x_unmeasured.any() or data.full_cov is not None or not data.uncertain.any():
        return False
    errors = data.x_err.reshape(len(data), -1)
    return all(_is_set(data.predictors[:, j], errors[:, j]) for j in np.flatnonzero(data.uncertain))


def _is_set(x: Floats, errors: Floats) -> bool:
    levels, first, rows = np.unique(x, return_index=True, return_counts=True)
    counts, errors = rows.astype(float), errors[first]
    is_dose = levels > 0  # A series of dilutions may end with a blank.
    if len(levels) < _FEWEST_LEVELS:
        return False
    if _fills_even_steps(levels, errors, counts):
        return True
    if levels[0] < 0 or is_dose.sum() < _FEWEST_LEVELS:
        return False
    doses, counts = levels[is_dose], counts[is_dose]
    leading = (doses / 10 ** np.floor(np.log10(doses) + 1e-9)).round(9)
    if np.isin(leading, _ROUND_DOSES).all() and doses[-1] >= 10 * doses[0]:
        return bool(counts.min() > 1) and _chance(counts) < _CHANCE_IF_COARSE
    return _fills_even_steps(np.log(doses), errors[is_dose] / doses, counts)


def _fills_even_steps(levels: Floats, errors: Floats, counts: Floats) -> bool:
    """Some steps may be empty, as where samples were lost."""
    gaps = np.diff(levels)
    places = np.append(0, np.round(gaps / np.quantile(gaps, 0.4)).cumsum())
    if places[-1] > 2 * len(levels) or not np.diff(places).all():
        return False
    step, start = np.polyfit(places, levels, 1)
    allowed = _OFF_STEP * np.minimum(np.where(errors > 0, errors, np.inf), step)
    is_on_steps = np.mean(((levels - start - step * places) / allowed) ** 2) <= 1
    most = _CHANCE_IF_COARSE if step > _COARSE * np.median(errors) else _CHANCE
    return bool(is_on_steps) and _chance(np.bincount(places.astype(int), counts)) < most


def _chance(counts: Floats) -> float:
    """That Poisson counts vary so little: the lower tail of the index of dispersion. The 1 corrects
    for their being whole numbers."""
    index = (np.sum((counts - counts.mean()) ** 2) + 1) / counts.mean()
    return float(chdtr(len(counts) - 1, index))
