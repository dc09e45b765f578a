"""Add to a plan the Gaussian weights that stand for shared errors, and for a group's true x."""

from dataclasses import replace

import numpy as np

from bayesreg.backend.arrays import Floats
from bayesreg.data.scales import spread
from bayesreg.estimation.many_groups import many_groups
from bayesreg.inference.draft import Draft
from bayesreg.model.compatibility import obstacle_to_joint
from bayesreg.noise.shared_errors import decide_shared, loadings_of
from bayesreg.true_x.shared_x import shared_x_start


def with_latent_weights(draft: Draft) -> Draft:
    specification, data, relation, plan = draft
    if of_group := plan.errors.get("shared_x"):
        plan = plan.with_priors({}, shared_x_start(of_group))
    is_joint = not (
        obstacle_to_joint(specification, data, "y_cov") or many_groups(relation) or of_group
    )
    if data.shares_errors and not is_joint:
        shared = decide_shared(data, draft.slopes[0], _least_noise(draft))
        start = {name: np.zeros(len(shifts)) for name, shifts in loadings_of(data, shared).items()}
        plan = replace(plan, shared=shared).with_priors(
            {}, start | {k: v for k, v in plan.starts[0].items() if k in start}
        )
    return draft._replace(plan=plan)


def _least_noise(draft: Draft) -> Floats:
    """Each row's variance beside its error in y, with half of the scatter that the pilot shows."""
    data, used = draft.data, draft.plan.pilot["inliers"]
    along_x = np.maximum(draft.variance_from_x + 0 * data.y, 0) * (data.full_cov is None)
    excess = spread((data.y - draft.heights)[used]) ** 2 - np.median(
        (data.y_err**2 + along_x)[used]
    )
    has_scatter = bool(draft.specification.scatter_part.parameters)
    return along_x + 0.5 * max(excess, 0) * has_scatter + 1e-12 * data.y_err**2
