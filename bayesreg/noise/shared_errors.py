"""Errors that rows share, as a linear term with Gaussian weights.

A covariance between rows is split as C = D + SSᵀ, for errors D that are each row's own. Given the
weights w ~ N(0, I), the rows are shifted by Sw and are independent, so that limits, outliers and
every other feature of a row combine with it. Any such split gives the same model.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg

from bayesreg.backend.algebra import Array, Values, log, matmul, maximum
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.noise.effects import ERROR_SCALE, Effect
from bayesreg.priors.defaults import Default, HierarchicalScale, proportional
from bayesreg.priors.prior import Decisions, Prior

WEIGHTS, SYSTEMATIC = "shared_error", "systematic"
_MOST_EXACT = 200
"""A covariance of up to this size is split exactly."""
_NEGLIGIBLE = 0.04
"""In a larger one, correlations are left out where they change the variance of no combination of
the rows by more than this share of their own noise. That changes an interval by 2% at most."""
# Of the factoring, all chosen by trial: the factor on its corrections in each round; the size of a
# part that is never taken for an error; and that of a negative one at which to give up.
_OVERSHOOTS, _REAL, _HOPELESS = (1, 2, 2, 3, 5, 0), 0.3, 0.6


@dataclass(frozen=True)
class YShift(Effect):
    name: str
    loadings: Array
    """As (weight, row)."""
    squares: Array
    """Their sum of squares."""

    def apply(self, values: Values, rows: Any) -> Any:
        shift = matmul(values[self.name], self.loadings)

        def shifted(part: Any) -> Any:
            return replace(part, response=replace(part.response, mean=part.response.mean + shift))

        return rows.with_each_part(shifted)

    def variance(self, values: Values) -> Array:
        return self.squares * values.get(ERROR_SCALE, 1.0) ** 2


@dataclass(frozen=True)
class YFactor(Effect):
    """Beside a `YShift` that is a share of each measured y, and so a factor on it: the Jacobian.
    Under log scatter, true y is much nearer to that y than to the relation."""

    name: str
    shares: Array
    """As (weight, row)."""
    counts: Array
    """Each row's weight; 0 for a limit, whose probability has no Jacobian."""

    def log_density_of_x(self, values: Values) -> Array:
        return self.counts * log(maximum(1 - matmul(values[self.name], self.shares), 1e-10))


def shifts_of(data: Data, decisions: Decisions, shares: Decisions) -> list[Effect]:
    """`shares` say which shared errors follow the measured y."""
    effects: list[Effect] = []
    for name, loadings in loadings_of(data, decisions).items():
        effects.append(YShift(name, loadings, np.einsum("kr,kr->r", loadings, loadings)))
        if shares.get("as_factors"):
            of_named = np.isin(data.systematic_names, list(shares["systematics"]))[:, None]
            follows = of_named if name == SYSTEMATIC else bool(shares["shared"])
            per_y = data.detected / np.where(data.y == 0, np.inf, data.y)
            counts = data.detected * (1.0 if data.multiplicity is None else data.multiplicity)
            effects.append(YFactor(name, loadings * follows * per_y, counts))
    return effects


def covariance_of(data: Data) -> Floats:
    """That of all the errors in y."""
    matrix = np.diag(data.independent_y_err**2) + (0 if data.y_cov is None else data.y_cov)
    return matrix + (0 if data.systematics is None else data.systematics @ data.systematics.T)


def decide_shared(data: Data, slopes: Floats, noise: Floats) -> Decisions:
    """`slopes` are a pilot fit's along the first predictor, and `noise` is the variance that each
    row has beside its error in y.

    The weights are turned so that the rows' information on them is diagonal.
    """
    own, found = data.independent_y_err**2, {"left": np.zeros((len(data), 1, 1))}
    if data.full_cov is not None:
        loadings, left = _split(data.full_cov, np.array([0 * own, noise]))
    elif data.y_cov is not None:
        # The rows' own errors may lend some of their variance, if they are Gaussian in y alone.
        lent = own * (1e-3 if data.xy_corr.any() or np.any(data.skew("y")) else 1.0)
        loadings, left = _split(data.y_cov + np.diag(lent), (noise + own - lent)[None])
        left = left - lent[:, None, None]
    else:
        return found
    if not len(loadings):  # The matrix is diagonal.
        return {"left": left}
    along_y = loadings[:, -1] - (slopes * loadings[:, 0] if loadings.shape[1] > 1 else 0)
    variance = noise + own + left[:, -1, -1]
    loadings = np.tensordot(np.linalg.eigh((along_y / variance) @ along_y.T)[1].T, loadings, 1)
    if loadings[0].size > _MOST_EXACT:  # Far within what is left out, and quicker to multiply.
        loadings = loadings.astype(np.float32).astype(float)
    found = {"left": left, "of_y": np.ascontiguousarray(loadings[:, -1])}
    return found | ({"of_x": np.ascontiguousarray(loadings[:, 0])} if left.shape[1] > 1 else {})


def _split(matrix: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """S as (weight, variable, row) and D as (row, variable, variable), with few weights.

    Each row's variance given all the others is the most that D could hold. Principal-axis
    factoring starts there, and ends near D if S has a low rank (Harman 1976, Modern Factor
    Analysis). Failing that, D is as large a share of that start as leaves the rest positive.
    """
    (variables, count), sd = noise.shape, np.sqrt(np.diagonal(matrix))
    unit = np.where(sd > 0, sd, 1)
    scaled = matrix / unit / unit[:, None] + np.diag(np.where(sd > 0, 1e-12, 1.0))
    at = np.arange(variables) * count + np.arange(count)[:, None]
    blocks = at[:, :, None], at[:, None]

    def spread_out(own: Floats) -> Floats:
        whole = np.zeros_like(scaled)
        whole[blocks] = own
        return whole

    most = np.linalg.inv(np.linalg.inv(scaled)[blocks])

    def noise_beside(own: Floats) -> Floats:
        variances = np.diagonal(own, axis1=1, axis2=2).T.ravel() + noise.ravel() / unit**2
        return variances.clip(1e-12)

    def rest(own: Floats) -> tuple[Floats, Floats]:
        """What `own` leaves of the matrix, as axes × sizes × axesᵀ; the sizes are in each row's
        own noise, and rise."""
        width = np.sqrt(noise_beside(own))
        sizes, axes = np.linalg.eigh((scaled - spread_out(own)) / width / width[:, None])
        return sizes, axes * width[:, None]

    is_exact, own, miss = len(matrix) <= _MOST_EXACT, most, np.inf
    for overshoot in () if is_exact else _OVERSHOOTS:
        sizes, axes = rest(own)
        if (miss := -sizes[0]) <= _NEGLIGIBLE or miss > _HOPELESS:
            break
        if overshoot:  # Parts as small as the negative ones come of errors in `own`.
            factors = np.where(sizes < -_NEGLIGIBLE, overshoot, 1)
            gains = sizes * (sizes < min(2 * miss, _REAL)) * factors
            own = own + (axes * gains)[at] @ axes[at].mT
        else:  # At last, each row gives up the share of its noise that lifts every size enough.
            lift = miss - _NEGLIGIBLE
            own = own - lift * noise_beside(own)[at][..., None] * np.eye(variables)
            sizes, miss = sizes + lift, 0.0
        if (np.linalg.eigvalsh(own) < 0).any():
            miss = np.inf
            break
    if miss > _NEGLIGIBLE:
        share = scipy.linalg.eigvalsh(scaled, spread_out(most), subset_by_index=[0, 0])[0]
        sizes, axes = rest(max(share, 0.0) * most)
    kept = sizes > (1e-9 if is_exact else _NEGLIGIBLE)
    factor = axes[:, kept] * np.sqrt(sizes[kept])
    left = (scaled[blocks] - factor[at] @ factor[at].mT) * sd[at][:, :, None] * sd[at][:, None]
    return (factor * sd[:, None]).T.reshape(-1, variables, count), left


def alone(data: Data, decisions: Decisions) -> tuple[Data, Floats | float]:
    """The rows with only the errors that are their own; and, beside two-sided ones, the variance
    of a Gaussian error that they have too."""
    if not decisions:
        return data, 0.0
    left, own = decisions["left"], data.independent_y_err
    if np.any(data.skew("y")):
        return data.replaced(y_err=own), left[:, -1, -1].clip(0)
    y_err, x_err = np.sqrt((own**2 + left[:, -1, -1]).clip(0)), data.x_err.reshape(len(data), -1)
    with_y = data.xy_corr.reshape(x_err.shape) * x_err * data.y_err[:, None]
    if "of_x" in decisions:
        x_err, with_y = np.sqrt(left[:, 0, :1].clip(0)), left[:, 0, 1:]
    both = x_err * y_err[:, None]
    xy_corr = (with_y / np.where(both > 0, both, np.inf)).clip(-1, 1)
    errors = {"x_err": x_err.reshape(data.x.shape), "xy_corr": xy_corr.reshape(data.x.shape)}
    return data.replaced(y_err=y_err, **errors), 0.0


def loadings_of(data: Data, decisions: Decisions) -> dict[str, Floats]:
    """By the name of their weights, the shifts of y, as (weight, row)."""
    found = {WEIGHTS: decisions["of_y"]} if "of_y" in decisions else {}
    if decisions and data.systematics is not None:
        found[SYSTEMATIC] = np.ascontiguousarray(data.systematics.T)
    return found


def shared_priors(data: Data, decisions: Decisions, *, is_scaled: bool) -> list[Prior]:
    text = f"Normal(0, {ERROR_SCALE if is_scaled else 1})"
    scale = HierarchicalScale(proportional, (ERROR_SCALE,) * is_scaled, {"factor": 1.0}, text)
    options: dict[str, Any] = {"hierarchy": scale, "is_listed_last": True}
    priors: list[Prior] = []
    for name, loadings in loadings_of(data, decisions).items():
        is_named = name == SYSTEMATIC
        labels = data.systematic_names if is_named else range(len(loadings))
        options |= {"coords": {f"{name}_term": tuple(labels)}, "is_quoted": is_named}
        priors.append(Default(name, "Normal", {"mu": 0.0, "sigma": 1.0}, **options))
    return priors
