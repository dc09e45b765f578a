"""The error bars as the likelihood should read them."""

import numpy as np

from bayesreg.adaptation.blank_errors import with_blanks_filled
from bayesreg.adaptation.shared_shares import own_errors, shared_at_heights, with_shared_errors
from bayesreg.adaptation.x_errors import at_true_x
from bayesreg.adaptation.y_rule import at_true_y, variance_at
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions
from bayesreg.true_x.cuts import describe_cuts
from bayesreg.true_x.shared_x import at_group_x


def corrected(data: Data, found: Decisions, heights: Floats | None = None) -> Data:
    """Rows other than the fitted ones need the relation's `heights` at them."""
    if found.get("shared_x") and heights is None:
        data = at_group_x(data, found["shared_x"], found["shared_x"]["codes"])
    if blank := found.get("blank"):
        data = with_blanks_filled(data, blank)
    if (rule := found.get("y")) or found.get("shares"):
        data = at_true_y(own_errors(data), rule, heights) if rule else own_errors(data)
        data = shared_at_heights(data, shares, heights) if (shares := found.get("shares")) else data
        data = with_shared_errors(data)
    return at_true_x(data, found["x"], is_fitted=heights is None) if found.get("x") else data


def gain_if_quoted(data: Data, found: Decisions, noise: Floats) -> float:
    """How much errors that were worked out from y would add to the log-likelihood, if they were
    taken as quoted. `data` have them corrected, and `noise` is each row's whole variance.

    A Gaussian whose variance V follows the value itself integrates to about 1 + V''/2, not 1.
    """
    if "is_linear" in found:
        curvature = (2 * np.log(10) * data.y_err) ** 2
    elif rule := found.get("y"):
        low, middle, high = (
            variance_at(data, rule, rule["heights"] + step * noise**0.5) for step in (-1, 0, 1)
        )
        curvature = (low - 2 * middle + high) / noise
    else:
        return 0.0
    return float(np.log1p(curvature[data.detected].clip(-1, 1) / 2).sum())


def describe_errors(found: Decisions) -> list[str]:
    texts = [
        f"errors in {name} follow its measured value, and were applied at the true one"
        for name in (*found.get("x", ()), *["y"] * bool(found.get("y")))
    ]
    if any(found.get("y", {}).get(key) for key in ("moves_limits", "moves_thresholds")):
        texts[-1] += ", and so were the bounds that they set"
    if "shares" in found:
        texts.append("shared errors that follow the measured y were applied at the true one")
    if name := found.get("shared_x", {}).get("found"):
        texts.append(f"each group's rows repeat one measured {name}, and were given one true value")
    if found.get("shared_x", {}).get("has_rule"):
        texts.append("errors in each group's x were applied at its true value")
    texts += describe_cuts(found.get("shared_x", {}).get("edges", {}))
    texts += ["x is too regular to have been measured, so true x scatters about it"] * (
        "is_set" in found
    )
    texts += ["errors in y were applied before its logarithm"] * ("is_linear" in found)
    if blank := found.get("blank"):
        source = "those of the nearest detections"
        if "multiple" in blank:
            source = f"the limit over {blank['multiple']:.2g}"
        texts.append(f"the errors of limits were left blank, and were taken as {source}")
    return texts
