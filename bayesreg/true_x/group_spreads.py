"""A population whose spread differs between groups.

Errors in x flatten the slope most in a narrow group. With one spread for all, such groups would
seem to have slopes of their own.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import f_oneway

from bayesreg.backend.algebra import Array, Values
from bayesreg.backend.arrays import Floats, Positions
from bayesreg.data.data import Data
from bayesreg.data.groups import codes_of
from bayesreg.means.group_effects import FEW_GROUPS, of_group
from bayesreg.priors.defaults import Default
from bayesreg.priors.prior import Decisions, Prior

# All chosen by trial: the test's p; the flattening that matters, in standard errors of the slope;
# and the least width of the prior.
_P, _HARMLESS, _LEAST_WIDTH = 0.02, 0.5, 0.2


class Stretch(NamedTuple):
    """The logarithms of the groups' factors on the spread of the population's i-th predictor."""

    grouping: str
    i: int

    @property
    def name(self) -> str:
        return f"population_{self.grouping}_stretch_{self.i}"


def stretches_of(groups: Decisions) -> tuple[Stretch, ...]:
    return tuple(Stretch(k, int(i)) for k, d in groups.items() for i in d.get("stretched", ()))


def log_stretches(
    values: Values, stretches: tuple[Stretch, ...], table: Values, i: int
) -> list[Array]:
    """Each row's, for the population's i-th predictor."""
    return [of_group(values, each.name, table, each.grouping) for each in stretches if each.i == i]


def stretch_priors(stretches: tuple[Stretch, ...], counts: dict[str, int]) -> list[Prior]:
    """The plan has their widths."""
    coords = {k: {f"population_{k}": tuple(range(count))} for k, count in counts.items()}
    return [
        Default(s.name, "Normal", {}, coords=coords[s.grouping], is_quoted=False) for s in stretches
    ]


def stretch_arguments(start: Floats) -> dict[str, float]:
    return {"mu": 0.0, "sigma": max(float(np.sqrt(np.mean(start**2))), _LEAST_WIDTH)}


def describe_stretches(groups: Decisions) -> list[str]:
    return ["the spread of true x differs between groups"] * bool(stretches_of(groups))


def find_stretches(
    data: Data, groups: Decisions, x: Floats, variances: Floats
) -> tuple[Decisions, Floats, dict[str, Floats]]:
    """The `groups` with those that the data show (Brown & Forsythe 1974, JASA 69, 364); each row's
    factors; and the parameters' starts. `x` is (row, predictor), less its groups' shifts."""
    found, factors, start = {}, np.ones(x.shape), {}
    rows = ~data.x_unmeasured.any(axis=1)
    for grouping, decided in groups.items():
        codes, count = codes_of(data, decided["labels"], decided["by"]), len(decided["labels"])
        stretched = []
        for i in range(x.shape[1] * (count <= FEW_GROUPS)):
            squares = (x[rows, i] - np.median(x[rows, i])) ** 2 / factors[rows, i] ** 2
            noise = variances[rows, i] / factors[rows, i] ** 2
            if (logarithms := _by_group(squares, noise, codes[rows], count)) is not None:
                stretched.append(i)
                start[Stretch(grouping, i).name] = logarithms
                factors[:, i] *= np.exp(logarithms[codes])
        found[grouping] = {**decided, "stretched": stretched}
    return found, factors, start


def _by_group(squares: Floats, noise: Floats, codes: Positions, count: int) -> Floats | None:
    """The logarithms of the groups' spreads, less their mean; None if one spread serves."""
    whole = max(squares.mean() - noise.mean(), squares.mean() / 9)
    sizes = np.bincount(codes, minlength=count)
    if len(codes) < 5 * count or np.median(noise) * len(codes) ** 0.5 <= _HARMLESS * whole:
        return None
    distances = np.sqrt(squares / (whole + noise))
    samples = [distances[codes == k] for k in np.flatnonzero(sizes)]
    if len(samples) < 2 or not f_oneway(*samples).pvalue < _P:
        return None
    # Two rows of the common spread keep a small group's from 0.
    own = (np.bincount(codes, squares - noise, count).clip(0) + 2 * whole) / (sizes + 2)
    return np.log(own) / 2 - np.log(own).mean() / 2
