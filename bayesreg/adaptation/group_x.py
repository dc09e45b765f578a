"""The tests on x, for a predictor that was measured once in each group."""

import numpy as np

from bayesreg.adaptation import dependence
from bayesreg.adaptation.edges import find_cuts
from bayesreg.adaptation.x_errors import at_true_x, find_x_rules
from bayesreg.data.data import Data
from bayesreg.priors.prior import Decisions
from bayesreg.true_x.cuts import cut_of
from bayesreg.true_x.shared_x import with_cut

# Among fewer groups, a real cut is often missed, and one is too often found where there is none.
_FEWEST_FOR_CUT = 100


def adapted_group_x(data: Data, decisions: Decisions) -> Decisions:
    """The `decisions` of `shared_x`, after any rule for its errors, and with any cut in it."""
    codes, name = decisions["codes"], data.x_names[decisions["position"]]
    y = np.bincount(codes, data.y) / np.bincount(codes)
    if len(y) < dependence.FEWEST_ROWS or "records" in decisions:
        return decisions
    is_logarithm = name in data.linear_errors
    groups = Data(
        decisions["measured"], y, x_err=decisions["errors"], linear_errors=["x"] * is_logarithm
    )
    rules = find_x_rules(groups, dependence.left_over(y, groups.x))
    groups = at_true_x(groups, rules, is_fitted=True)
    found = {"quoted": decisions["measured"], "measured": groups.x, "errors": groups.x_err}
    is_sought = len(y) >= _FEWEST_FOR_CUT and "cut" not in decisions
    edges = find_cuts(groups, has_rule=bool(rules)) if is_sought else {}
    decisions = {**decisions, **found, "has_rule": bool(rules), "edges": edges}
    return with_cut(decisions, cut) if edges and (cut := cut_of(groups, edges)) else decisions
