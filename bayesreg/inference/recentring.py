"""Give latent weights their coordinates again, from the likelihood as it is at the mode.

A pilot fit knows each row's variance only roughly, and nothing of what a limit or a doubtful
outlier says. At the mode, each row's log-likelihood is expanded to second order in the height of
the relation. That is a Gaussian row with a working value and a working variance, as in iteratively
reweighted least squares (McCullagh & Nelder 1989, section 2.5).
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.inference.linearising import has_latent_blocks
from bayesreg.inference.planning import replanned
from bayesreg.model.draws import Draws
from bayesreg.model.model import Model

_STEP = 0.05  # Of the central differences, in each row's own spread.
_LEAST_INFORMATION = 1e-3  # A row with less, as a share of a plain row's, is left out.


def needs_recentring(model: Model) -> bool:
    """For counts, or a scatter by group, a pilot fit's variances are too rough for any weights."""
    has_weights = any(getattr(prior, "reparametrisation", None) for prior in model.priors)
    is_rough = model.specification.family.is_discrete or model.observation.variation.by_group
    return has_latent_blocks(model) or (has_weights and is_rough)


def recentred(mode: Draws) -> Model:
    """`mode` holds one draw. Only the sampler's coordinates change."""
    model, values = mode.model, mode.values
    observation, data = model.observation, model.working
    working, variance = np.empty((2, len(data)))
    for index, rows in mode.blocks():
        spread = np.sqrt(observation.offset_variance(values, replace(rows, effects=())))
        given = replace(rows.given(values), weight=1.0)
        terms = []
        for step in (-_STEP, 0.0, _STEP):

            def shifted(part: Any, by: Any = step * spread) -> Any:
                return replace(part, response=replace(part.response, mean=part.response.mean + by))

            terms.append(observation.log_term(values, given.with_each_part(shifted)).of_y)
        low, middle, high = terms
        information = (2 * middle - low - high) / _STEP**2
        is_used = information > _LEAST_INFORMATION
        information = np.where(is_used, information, np.nan)
        height = observation.relation(values, given) + given.response.mean
        working[index] = (height + spread * (high - low) / (2 * _STEP * information))[:, 0]
        variance[index] = (spread**2 / information)[:, 0]
    if not (used := np.isfinite(working)).any():
        return model
    start = {name: values[name][..., 0] for name in model.plan.starts[0] if name in values}
    pilot = {"scatter": float(start.get("scatter", 0.0)), "inliers": used}
    pilot |= {"variance": np.where(used, variance, np.median(variance[used]))}
    pilot |= {"working": np.where(used, working - data.y, 0.0)}
    plan = replace(model.plan, pilot=pilot, starts=(start, *model.plan.starts))
    return replanned(model, plan)
