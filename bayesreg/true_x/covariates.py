"""A population that follows the rows' error bars, as when faint objects have larger errors.

The covariates are the logarithms of some of the errors. Each component is a Gaussian in those and
true x together, and is taken given them: its mean moves with them, and its share follows their
density under it. That density is kept as deconvolution found it, and the rest is sampled.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesreg.backend.algebra import Array, Values, add_up, dot
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions
from bayesreg.true_x.deconvolution import Mixture, NoisyPoints

TREND = "population_error_trend"
SIZES = "exposure", "background", "trials"
"""These set the noise of a count, as an error bar does that of a measurement."""
BLUR = 0.05
"""In their spreads, so that no component collapses on errors that are equal. Chosen by trial."""
_CLOSE = 0.3  # A correlation; chosen by trial.


def candidates(data: Data) -> Floats:
    """What it may follow, as (column, row): the errors in x, those in y, and then `SIZES`."""
    sizes = (getattr(data, name) for name in SIZES)
    given = [np.ones(len(data)) if column is None else column for column in sizes]
    return np.column_stack([data.x_err, data.y_err, *given]).T


def decide_covariates(data: Data, columns: Sequence[int]) -> Decisions:
    errors = candidates(data)[list(columns)]
    ends = np.array([np.quantile(column[column > 0], [0, 1]) for column in errors]).T[..., None]
    logarithms = np.log(errors.clip(*ends))
    moments = logarithms.mean(axis=1, keepdims=True), logarithms.std(axis=1, keepdims=True) + 1e-9
    return {"columns": list(columns), "ends": ends, "centre": moments[0], "unit": moments[1]}


def covariates_of(data: Data, decisions: Decisions) -> Floats | None:
    """Standardised, as (covariate, row). They stay within the range that was fitted."""
    if not decisions:
        return None
    errors = candidates(data)[list(decisions["columns"])]
    return (np.log(errors.clip(*decisions["ends"])) - decisions["centre"]) / decisions["unit"]


def tell_much(x: Floats, covariates: Floats) -> bool:
    """Whether they follow x so closely that their own distribution shows the shape of the
    population. Otherwise deconvolving them with x would waste its components on that."""
    with np.errstate(all="ignore"):
        correlations: Any = np.corrcoef(np.vstack([x, abs(x), covariates]))
    return bool(np.any(abs(correlations[: 2 * len(x), 2 * len(x) :]) > _CLOSE))


def beside_covariates(mixture: Mixture, sample: NoisyPoints, covariates: Floats) -> Mixture:
    """A mixture of x alone, with further axes on which each component has its members' mean."""
    membership = sample.explain(mixture)[1] * sample.counts
    means = membership @ covariates.T / (membership.sum(axis=1, keepdims=True) + 1)
    count, size = mixture.means.shape
    covariances = np.tile(np.eye(size + len(covariates)), (count, 1, 1))
    covariances[:, :size, :size] = mixture.covariances
    return Mixture(mixture.shares, np.hstack([mixture.means, means]), covariances)


def given_covariates(joint: Mixture, count: int) -> tuple[Mixture, Floats, dict[str, Floats]]:
    """From a mixture whose last `count` axes are covariates: that of x given them, its trends with
    them, and the constants of their own density."""
    own, cross = joint.covariances[:, -count:, -count:], joint.covariances[:, :-count, -count:]
    own = own + BLUR**2 * np.eye(count)
    trend, whitener = cross @ np.linalg.inv(own), np.linalg.inv(np.linalg.cholesky(own))
    left = joint.covariances[:, :-count, :-count] - trend @ cross.mT
    constants = {"covariate_centre": joint.means[:, -count:], "covariate_whitener": whitener}
    constants["covariate_log_peak"] = np.linalg.slogdet(whitener)[1]
    return Mixture(joint.shares, joint.means[:, :-count], left), trend, constants


def following(
    values: Values, covariates: Array, count: int, places: list[Array], first: Any
) -> tuple[list[Array], Array]:
    """The `places` less each component's trend; and what adds to the logarithm of its share.
    `first` puts the components on their axis."""
    offsets = [covariates[k] - values["covariate_centre"][:, k][first] for k in range(count)]

    def along(name: str, i: int) -> Array:
        return add_up([values[name][:, i, k][first] * offsets[k] for k in range(count)])

    white = [along("covariate_whitener", i) for i in range(count)]
    log_density = values["covariate_log_peak"][first] - 0.5 * dot(white, white)
    return [at - along(TREND, i) for i, at in enumerate(places)], log_density


def describe_covariates(data: Data, decisions: Decisions) -> list[str]:
    titles = *(f"the errors in {name}" for name in (*data.x_names, data.y_name)), *SIZES
    names = [titles[j] for j in decisions.get("columns", ())]
    return [f"the population of true x follows {' and '.join(names)}"] * bool(names)
