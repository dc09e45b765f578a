"""Which features can be fitted together. `table()` is the page in the manual."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from bayesreg.data.data import Data
from bayesreg.means.gp.gp import GP
from bayesreg.means.groups import Groups
from bayesreg.noise.varying_scatter import Scatter
from bayesreg.true_x.cuts import cut_predictors

OF_DATA: dict[str, Callable[[Data], object]] = {
    "x errors": lambda data: data.x_err.any(),
    "errors in several predictors": lambda data: data.uncertain.sum() > 1,
    "xy_corr": lambda data: data.xy_corr.any(),
    "two-sided x errors": lambda data: np.any(data.skew("x")),
    "two-sided y errors": lambda data: np.any(data.skew("y")),
    "limits in x": lambda data: data.has_x_limits,
    "limits in y": lambda data: not data.detected.all(),
    "selection": lambda data: data.is_selected,
    "cuts in x": lambda data: cut_predictors(data),
    "y_cov": lambda data: data.y_cov is not None,
    "weights": lambda data: data.multiplicity is not None,
}
# Each takes a `Specification`.
OF_MODEL: dict[str, Callable[[Any], object]] = {
    "outliers": lambda spec: spec.outliers,
    "Student tails": lambda spec: spec.tails == "student",
    "log scatter": lambda spec: spec.scatter == "log",
    "no scatter": lambda spec: not spec.scatter,
    "a varying scatter": lambda spec: (
        isinstance(spec.scatter, Scatter) and spec.scatter != Scatter()
    ),
    "a curved mean": lambda spec: not spec.mean.is_straight,
    "an exact GP": lambda spec: any(isinstance(p, GP) and p.exact for p in spec.mean.parts),
    "Groups": lambda spec: any(isinstance(part, Groups) for part in spec.mean.parts),
    "flat true x": lambda spec: spec.true_x == "flat",
    "perpendicular true x": lambda spec: spec.true_x == "perpendicular",
}

_IN_X = (
    "errors in several predictors",
    "xy_corr",
    "two-sided x errors",
    "limits in x",
    "cuts in x",
    "x errors",
)
_PARTIAL_X = "two-sided x errors", "limits in x"
_TWO_SIDED = "two-sided x errors", "two-sided y errors"
_BENT = "a curved mean", "log scatter"
_NOT_GAUSSIAN = (
    *_TWO_SIDED, "limits in x", "limits in y", "selection", "outliers", "Student tails",
    "log scatter",
)  # fmt: skip

# No feature on the left goes with one on the right. The first rule that applies gives the reason.
RULES: list[tuple[tuple[str, ...], tuple[str, ...], str]] = [
    (
        ("perpendicular true x",),
        (*_NOT_GAUSSIAN, "y_cov", "an exact GP", "a curved mean", "Groups", "flat true x"),
        "It needs a Line, and has no density in y. Use true_x='population'.",
    ),
    (
        ("an exact GP",),
        (*_IN_X, *_NOT_GAUSSIAN, "y_cov", "weights"),
        "It needs independent Gaussian noise in y alone. Leave out exact=True.",
    ),
    (
        ("y_cov",),
        (*_IN_X, *_NOT_GAUSSIAN, "weights"),
        "Correlated rows have one joint density, which has to be Gaussian in y alone.",
    ),
    (
        ("Groups",),
        _IN_X,
        "One population would ignore how x differs between groups, and bias the slope. Make the "
        "group a categorical predictor.",
    ),
    (
        ("errors in several predictors",),
        (*_PARTIAL_X, *_BENT),
        "That takes errors in one predictor only. Treat the others as exact.",
    ),
    (_PARTIAL_X, _BENT, "Fit a Line, in logarithms if that straightens the relation."),
    (("xy_corr",), (*_TWO_SIDED, "limits in x"), "It correlates two measured, Gaussian errors."),
    (("limits in x",), ("flat true x",), "They need true_x='population' to integrate over."),
    (
        ("selection",),
        _TWO_SIDED,
        "Such errors depend on the measured value, so they do not describe the rows left out.",
    ),
    (("cuts in x",), _PARTIAL_X, "A cut is on a measured x with a Gaussian error."),
    (
        ("a varying scatter",),
        ("y_cov", "an exact GP", "perpendicular true x", "log scatter", "no scatter"),
        "It needs independent rows, each with a scatter along y.",
    ),
    (("Student tails",), ("log scatter", "no scatter"), "They describe plain scatter=True."),
    (("log scatter",), ("no scatter",), "scatter= takes one value."),
]


def features(specification: Any, data: Data | None = None) -> list[str]:
    found = [name for name, has in OF_MODEL.items() if has(specification)]
    return found + [name for name, has in OF_DATA.items() if data and has(data)]


def conflict(present: list[str]) -> str | None:
    """Why these features cannot be fitted together, if they cannot."""
    for left, right, reason in RULES:
        for first in (name for name in left if name in present):
            for second in (name for name in right if name in present):
                return f"{first} cannot be combined with {second}. {reason}"
    bent = [name for name in _BENT if name in present]
    if bent and {"selection", "x errors"} <= set(present) and "flat true x" not in present:
        return f"selection cannot be combined with x errors under {bent[0]}. Fit a Line."
    if {"selection", "x errors", "a varying scatter"} <= set(present):
        return (
            "selection cannot be combined with x errors under a varying scatter. Use scatter=True."
        )
    return None


def obstacle_to(feature: str, specification: Any, data: Data) -> str | None:
    """A feature of this fit that cannot be combined with `feature`."""
    return next((name for name in features(specification, data) if conflict([name, feature])), None)


def refuse_conflicts(specification: Any, data: Data | None = None) -> None:
    if reason := conflict(features(specification, data)):
        raise ValueError(f"In one fit, {reason}")


def table() -> str:
    """In Markdown: for each feature, those that it is refused with."""
    names = [*OF_DATA, *OF_MODEL]
    refused = {pair for pair in combinations(names, 2) if conflict(list(pair))}
    lines = ["| feature | combines with all but |", "|---|---|"]
    for name in names:
        others = [other for other in names if {(name, other), (other, name)} & refused]
        lines.append(f"| {name} | {', '.join(others)} |")
    return "\n".join(lines)
