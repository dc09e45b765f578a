"""The likelihood by brute force: quadrature over true x, and each outlier flag in turn.

It follows the story by which the data arise, and shares no algebra with the package.
"""

import numpy as np
from scipy import stats

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(120)
_REACH = 9.0


def _nodes(low, high):
    return (high + low) / 2 + (high - low) / 2 * _NODES, (high - low) / 2 * _WEIGHTS


def _outcome(y, side, mean, sd):
    if side == 0:
        return stats.norm.pdf(y, mean, sd)
    return stats.norm.cdf(side * (y - mean) / sd) if sd else 1.0 * (side * (y - mean) > 0)


def _population(values, uncertain, x, centres):
    """The density of the true values of the uncertain predictors."""
    if "population_mean" not in values:
        return lambda true: np.ones(len(true))
    shares = np.exp([0, *values.get("population_log_odds", [])])
    means = values["population_mean"]
    if not uncertain.all():
        means = means + values["population_trend"] @ (x - centres)[~uncertain]
    factors = np.array([np.diag(sd) for sd in values["population_sd"]])
    if uncertain.sum() > 1:
        factors[:, *np.tril_indices(uncertain.sum(), -1)] = values["population_tilt"]
    return lambda true: sum(
        share * stats.multivariate_normal(mean, factor @ factor.T).pdf(true)
        for share, mean, factor in zip(shares / shares.sum(), means, factors, strict=True)
    )


def _given_flag(x, y, side, covariance, population, intercept, slopes, variance):
    """p(y | x) for true y ~ N(intercept + slopes · true x, variance)."""
    uncertain = np.diag(covariance)[:-1] > 0
    if not uncertain.any():
        return _outcome(y, side, intercept + slopes @ x, np.sqrt(covariance[-1, -1] + variance))
    # The errors are `root` times independent unit Gaussians e; the last belongs to y alone.
    root = np.linalg.cholesky(covariance[:-1, :-1][np.ix_(uncertain, uncertain)])
    shared = np.linalg.solve(root, covariance[:-1, -1][uncertain])
    sd = np.sqrt(covariance[-1, -1] - shared @ shared + variance)
    height, tilt = intercept + slopes @ x, shared - slopes[uncertain] @ root

    # y depends on e only along `tilt`. Split that axis where the integrand peaks or steps.
    axes = np.linalg.svd(tilt[None] + 1e-300)[2]
    steepness = tilt @ axes[0]
    cut = (y - height) / steepness if abs(steepness) > 1e-200 else 0.0
    across = _nodes(-_REACH, _REACH) if len(tilt) == 2 else (np.zeros(1), np.ones(1))

    def over_the_rest(along):
        e = along[:, None, None] * axes[0] + across[0][:, None] * axes[-1]
        density = population((x[uncertain] - e @ root.T).reshape(-1, len(tilt)))
        return (np.reshape(density, e.shape[:2]) * stats.norm.pdf(e).prod(axis=-1)) @ across[1]

    split = np.clip(cut, -_REACH, _REACH)
    along, weights = np.concatenate([_nodes(-_REACH, split), _nodes(split, _REACH)], axis=1)
    mass = over_the_rest(along) * weights
    if sd == 0 and side == 0:
        return over_the_rest(np.array([cut]))[0] / abs(steepness) / mass.sum()
    return mass @ _outcome(y, side, height + steepness * along, sd) / mass.sum()


def by_flag(values, x, y, side, covariance, *, wall=0.0, perpendicular=False):
    """p(y, flag | x) with shape (row, 2), for the flags 'on the relation' and 'outlier'."""
    slopes, p_b = np.atleast_1d(values["slope"]), values.get("p_b", 0.0)
    variance = values.get("scatter", 0.0) ** 2
    result = np.zeros((len(y), 2))
    for i in range(len(y)):
        uncertain = np.diag(covariance[i])[:-1] > 0
        population = _population(values, uncertain, x[i], np.median(x, axis=0))
        row = x[i], y[i], side[i], covariance[i], population
        own = variance if variance or covariance[i].any() else wall**2
        result[i, 0] = (1 - p_b) * _given_flag(*row, values["intercept"], slopes, own)
        if p_b:
            result[i, 1] = p_b * _given_flag(*row, values["mu_b"], 0 * slopes, values["V_b"])
    return result * (np.sqrt(1 + slopes @ slopes) if perpendicular else 1)
