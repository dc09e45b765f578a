"""Whether the data demand a scatter that varies with x: a score test at the posterior's mode."""

from dataclasses import replace

import numpy as np

from bayesreg.adaptation.dependence import correlation_z, enough_rows, normal_scores
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model
from bayesreg.noise.varying_scatter import Scatter
from bayesreg.priors.prior import Decisions

# Below this, a trend changes the errors of the relation little, as its effect is of second
# order. With several predictors, it rises as Bonferroni's does.
_SIGMAS = 2.5
_FEWEST_ROWS, _MOST_PREDICTORS = 30, 8
_MANY_ROWS, _STEP = 300, 0.01
_DETECTED = 1.4  # In roots of the standard error of scatter², so about 2σ.
# Beyond this many spreads from the median x, a trend that nobody asked for is held level. An
# exponential would run away in the tail of a skewed predictor.
_REACH = 3.5


def may_take_trend(model: Model) -> bool:
    """Only a scatter that the user left alone, and whose size in other rows nothing else needs."""
    specification, data = model.specification, model.data
    is_plain = specification.scatter is True and "scatter" not in specification.quoted_priors
    is_sized = len(data) >= _FEWEST_ROWS and len(data.x_names) <= _MOST_PREDICTORS
    # The chance of selection over the population then needs nodes, which take one plain predictor.
    is_summed = data.is_selected and model.plan.true_x and not model.plan.selection["given_x"]
    is_intricate = model.plan.bound or data.uncertain.sum() > 1 or data.xy_corr.any()
    is_varied = model.observation.true_x.has_true_values and not specification.error_scale
    is_allowed = data.has_x and is_varied and not (model.coupling or (is_summed and is_intricate))
    return specification.adapts_noise and is_plain and is_sized and is_allowed


def find_trend(mode: Draws) -> Decisions:
    """The decisions of such a scatter, or none. `mode` holds one draw."""
    data, plan = mode.model.data, mode.model.plan
    if mode.values["scatter"] < _DETECTED * plan.scatter["least"]:
        return {}
    pair = {name: np.repeat(value, 2, axis=1) for name, value in mode.variables.items()}
    pair["scatter"] = pair["scatter"] * np.exp([_STEP, -_STEP])
    used = enough_rows(len(data))
    scores = np.zeros(len(data))
    for index, term in replace(mode, variables=pair).log_terms(only=used):
        # Limits that follow x say something of y that its pointwise value leaves out.
        scores[index] = (term.total if plan.bound else term.of_y) @ [1, -1] / (2 * _STEP)
    scores, z = scores[used], list[float]()
    for x in data.predictors[used].T:
        # Against the variance that the scores show, so that heavy tails do not pass for a trend
        # (Koenker 1981, J. Econometrics 17, 107). With many rows, that may vary along x too.
        x = normal_scores(x)
        pooled = float((scores - scores.mean()) @ x / (scores.std() * np.linalg.norm(x) or 1.0))
        z.append(min(pooled, correlation_z(scores, x), key=abs) if len(x) > _MANY_ROWS else pooled)
    least = np.sqrt(_SIGMAS**2 + 2 * np.log(len(z)))
    # Where errors make most of a predictor's variance, a trend stands in for the population's
    # shape, and can halve the slope.
    noise = np.median(data.x_err.reshape(len(data), -1) ** 2, axis=0)
    is_found = (np.abs(z) > least) & (2 * noise < data.predictors.var(axis=0))
    names = [name for name, found in zip(data.x_names, is_found, strict=True) if found]
    return {**Scatter(trend=names).decide(data, plan.scales), "spreads": _REACH} if names else {}
