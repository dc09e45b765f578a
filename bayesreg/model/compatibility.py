"""Which features can be fitted together. `table()` is the page in the manual."""

from collections.abc import Callable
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
    "missing x": lambda data: data.has_gaps,
    "limits in y": lambda data: np.any(data.upper | data.lower),
    "intervals in y": lambda data: data.is_interval.any(),
    "selection": lambda data: data.is_selected,
    "cuts in x": lambda data: cut_predictors(data),
    "y_cov": lambda data: data.y_cov is not None,
    "systematics": lambda data: data.systematics is not None,
    "full_cov": lambda data: data.full_cov is not None,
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
    "error_scale": lambda spec: spec.error_scale,
    "counts or yes/no": lambda spec: spec.family.is_discrete,
    "a curved mean": lambda spec: not spec.mean.is_straight,
    "an exact GP": lambda spec: any(isinstance(p, GP) and p.exact for p in spec.mean.parts),
    "Groups": lambda spec: any(isinstance(part, Groups) for part in spec.mean.parts),
    "flat true x": lambda spec: spec.true_x == "flat",
    "perpendicular true x": lambda spec: spec.true_x == "perpendicular",
}

# No feature on the left goes with one on the right, for the reason that follows.
RULES: list[tuple[str, tuple[str, ...], str]] = [
    (
        "perpendicular true x",
        ("limits in y", "intervals in y", "selection", "outliers", "log scatter"),
        "Those are defined along y, and it has no density in y. Use true_x='population'.",
    ),
    (
        "perpendicular true x",
        ("an exact GP", "a curved mean", "a varying scatter"),
        "It takes every place along a straight line to be alike. Use true_x='population'.",
    ),
    *(
        (
            kind,
            ("limits in x", "missing x"),
            "Only a population says where such an x lies. Use true_x='population'.",
        )
        for kind in ("flat true x", "perpendicular true x")
    ),
    (
        "xy_corr",
        ("two-sided x errors", "two-sided y errors"),
        "A correlation is defined for Gaussian errors. Give those of a pair as symmetric.",
    ),
    (
        "counts or yes/no",
        ("error_scale", "perpendicular true x"),
        "Those need error bars in y. Leave them out.",
    ),
    (
        "counts or yes/no",
        ("log scatter",),
        "Their scatter is on the link's scale already. Use scatter=True.",
    ),
    ("Student tails", ("no scatter",), "They are the scatter's. Leave out scatter=False."),
]

# These leave the rows one joint Gaussian about the mean.
_GAUSSIAN = "no scatter", "a curved mean", "an exact GP", "Groups", "flat true x"


def features(specification: Any, data: Data | None = None) -> list[str]:
    found = [name for name, has in OF_MODEL.items() if has(specification)]
    return found + [name for name, has in OF_DATA.items() if data and has(data)]


def conflict(present: list[str]) -> str | None:
    """Why these features cannot be fitted together, if they cannot."""
    for first, others, reason in RULES:
        for second in (name for name in others if name in present and first in present):
            return f"{first} cannot be combined with {second}. {reason}"
    return None


def obstacle_to_joint(specification: Any, data: Data, *allowed: str) -> str | None:
    """A feature of this fit, beside those `allowed`, that one joint Gaussian cannot hold. An exact
    process and a `y_cov` are such a Gaussian where they can be, and otherwise a linear term."""
    present = features(specification, data)
    return next((name for name in present if name not in (*_GAUSSIAN, *allowed)), None)


def refuse_conflicts(specification: Any, data: Data | None = None) -> None:
    if reason := conflict(features(specification, data)):
        raise ValueError(f"In one fit, {reason}")


def table() -> str:
    """In Markdown: the pairs that are refused, and why."""
    rows = [f"| {first} | {', '.join(others)} | {reason} |" for first, others, reason in RULES]
    return "\n".join(["| feature | is refused with | because |", "|---|---|---|", *rows])
