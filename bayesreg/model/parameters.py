"""The model's list of parameters: the defaults for the noise, and the user's own priors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesreg.data.data import Data
from bayesreg.data.scales import Scales
from bayesreg.inference.starts import Detectable
from bayesreg.model.specification import POPULATION_NAMES, Specification
from bayesreg.priors.defaults import Default
from bayesreg.priors.given import replace_default
from bayesreg.priors.prior import Fixed, Prior

_AXES = (
    "y",
    "row",
    "chain",
    "draw",
    "component",
    "later_component",
    "uncertain",
    "exact",
    "pair",
    "predictor",
)
NOISE = ("scatter", "p_b", "mu_b", "V_b")


def noise_priors(
    specification: Specification, scales: Scales, detectable: Detectable
) -> list[Prior]:
    """The default priors on the scatter and on the outliers' background."""
    priors: list[Prior] = []
    positive = (0.0, np.inf)
    if specification.scatter:
        arguments = {
            "nu": 3.0,
            "sigma": 1.0 if specification.scatter == "log" else 2 * scales.y_spread,
        }
        # This rate gave the most effective draws, with and without real scatter.
        knee = detectable.scatter / detectable.share**0.5, 0.3 * detectable.share
        unit = "in dex" if specification.scatter == "log" else ""
        priors.append(
            Default("scatter", "HalfStudentT", arguments, knee=knee, bounds=positive, remark=unit)
        )
    if specification.tails == "student":  # Juárez & Steel 2010, J. Bus. Econ. Stat. 28, 52.
        priors.append(Default("nu", "Gamma", {"alpha": 2.0, "beta": 0.1}, bounds=positive))
    if specification.outliers:
        reach = scales.y_reach
        priors += [
            Default("p_b", "Beta", {"alpha": 1.0, "beta": 4.0}, bounds=(0.0, 1.0)),
            Default("mu_b", "Normal", {"mu": scales.y_centre, "sigma": 2 * reach}),
            Default(
                "V_b", "LogNormal", {"mu": np.log(2 * reach**2), "sigma": 2.0}, bounds=positive
            ),
        ]
    return priors


def reserved_names(data: Data) -> tuple[str, ...]:
    """Those that a curve's parameter cannot have inside the model."""
    return *NOISE, *_AXES, *(POPULATION_NAMES if data.uncertain.any() else ())


def apply_given(given: Mapping[str, Any], own: list[Prior], noise: list[Prior]) -> list[Prior]:
    """The relation's `own` defaults and the `noise`'s, with those that are `given` replaced."""
    defaults = [*own, *noise]
    names = [prior.title for prior in defaults]
    if clashes := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"The name {clashes[0]!r} is used twice in the model. Give a mean a prefix=."
        )
    quoted = [prior for prior in defaults if prior.is_quoted]
    settable = [prior.title for prior in quoted if prior.is_settable]
    for name in given:
        if name not in settable:
            is_quoted = any(prior.title == name for prior in quoted)
            reason = (
                "its shrinkage or its spread sets that prior"
                if is_quoted
                else "it is not a parameter"
            )
            raise ValueError(f"priors names {name!r}, but {reason}. These take one: {settable}.")
    priors = [
        replace_default(prior, given[prior.title]) if prior.title in given else prior
        for prior in defaults
    ]
    if all(isinstance(prior, Fixed) for prior in priors):
        raise ValueError(f"priors fixes all of {names}, which leaves nothing to fit.")
    return priors
