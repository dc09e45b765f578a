"""The error bars as the likelihood should read them."""

from bayesreg.adaptation.blank_errors import with_blanks_filled
from bayesreg.adaptation.shared_shares import own_errors, shared_at_heights, with_shared_errors
from bayesreg.adaptation.x_errors import at_true_x
from bayesreg.adaptation.y_rule import at_true_y
from bayesreg.backend.arrays import Floats
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions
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
    texts += ["errors in y were applied before its logarithm"] * ("is_linear" in found)
    if blank := found.get("blank"):
        source = "those of the nearest detections"
        if "multiple" in blank:
            source = f"the limit over {blank['multiple']:.2g}"
        texts.append(f"the errors of limits were left blank, and were taken as {source}")
    return texts
