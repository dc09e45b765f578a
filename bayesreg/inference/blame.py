"""Say why a posterior density is not finite."""

from typing import NoReturn

import numpy as np

from bayesreg.data.columns import RowLabels
from bayesreg.model.draws import Draws


def blame(start: Draws) -> NoReturn:
    """Raise with the cause, at this one draw: a step of a curve, a row, or else the priors."""
    model, data = start.model, start.model.data
    values = {name: draws[..., 0] for name, draws in start.values.items()}
    quoted = [prior for prior in model.quoted if not prior.shape]
    where = "at " + ", ".join(f"{prior.title} = {values[prior.name]:.6g}" for prior in quoted)
    for curve in model.relation.curves:
        curve.refuse_undefined(values, data, where)
    bad = np.zeros(len(data), bool)
    with np.errstate(all="ignore"):
        for index, block in start.log_likelihood():
            bad[index] = ~np.isfinite(block[:, 0])
    RowLabels(data.index).refuse(
        bad,
        f"The likelihood of y = {{value}} in {{row}} is not finite {where}. Check that row's "
        "values and error bars.",
        data.y,
    )
    raise ValueError(
        f"Every row has a finite likelihood {where}, but the posterior density or its gradient is "
        "not finite there. Check that the priors allow such values, in the data's units."
        + " So must the terms that extend adds: give a hard limit as a truncated prior."
        * bool(model.specification.extension)
    )
