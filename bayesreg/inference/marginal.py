"""The evidence ln p(y | x): the integral of the exact density over the parameters.

With a population that integral is p(x, y). It is divided by p(x), the same integral for the model
without y, so that fits with other predictors, or with no errors in x, can be compared.
"""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymc as pm

from bayesreg.backend.algebra import Values
from bayesreg.backend.arrays import Floats
from bayesreg.backend.density import Density
from bayesreg.backend.graphs import double_precision, interpreted
from bayesreg.backend.progress import Progress
from bayesreg.backend.threads import one_thread
from bayesreg.inference.evidence import LogIntegral, log_integral
from bayesreg.inference.reparametrising import reparametrised
from bayesreg.inference.run import sample
from bayesreg.inference.target import Target
from bayesreg.model.model import Model
from bayesreg.model.observation import Observation
from bayesreg.model.posterior import Posterior
from bayesreg.model.rows import Rows
from bayesreg.priors.derived import Derived
from bayesreg.priors.given import Given
from bayesreg.priors.prior import Fixed, Prior, parts_of

_MOST_DRAWS = 4000
_LEAST_OVERLAP = 10  # With fewer draws in the bridge, not even its error can be trusted.
_ROWS_TRIED = 50


@dataclass(frozen=True)
class LogEvidence:
    """ln p(y | x), and its Monte Carlo error."""

    log_evidence: float
    se: float
    converged: bool
    scaled_priors: tuple[str, ...] = ()
    """The parameters whose default priors were scaled to the data."""

    def __repr__(self) -> str:
        text = f"ln evidence = {self.log_evidence:.3f} ± {self.se:.3f}"
        if names := ", ".join(self.scaled_priors):
            text += (
                f"\nThe priors on {names} were scaled to the data. A Bayes factor is meaningful "
                "only against a fit that has the same ones."
            )
        return text


@double_precision
def evidence(posterior: Posterior, progress: Progress) -> LogEvidence:
    model, rng = reparametrised(posterior.model), posterior.generator(8)
    _check(model)
    log_mass = sum(_log_mass(prior) for prior in parts_of(model.priors))
    with one_thread():
        density = Target(model, progress).density
        progress.stage("Integrating")
        step = -(-posterior.size // _MOST_DRAWS)
        values = {name: draws[:, ::step] for name, draws in posterior.variables.items()}
        regions = posterior.sample.regions[:, ::step]
        joint = _reliable(log_integral(density, _points(density, values), regions, rng))
        value, se, converged = joint.value - log_mass, joint.se, True
        if model.has_density_of_x:
            of_x, converged = _evidence_of_x(posterior, rng, progress)
            value, se = value - of_x.value, np.hypot(se, of_x.se)
    return LogEvidence(
        float(value), float(se), converged and not posterior.sample.diagnostics.faults
    )


def _check(model: Model) -> None:
    if model.plan.added:
        raise ValueError("A fit that was extended or joined has no evidence. Compare by LOO.")
    if model.data.weights is not None and np.ptp(model.data.weights):
        raise ValueError(
            "Sampling weights give no probability of the data, and so no evidence. Compare by LOO."
        )
    if model.measurements(model.data).bound.is_linked:
        raise ValueError(
            "This fit also models how its limits or thresholds follow x, so its evidence is not "
            "that of y given x. Fit with adapt=False, or compare by LOO."
        )
    if flat := [
        p.title for p in parts_of(model.priors) if isinstance(p, Given) and not p.is_informative
    ]:
        raise ValueError(
            f"A flat prior, as on {flat[0]}, has no normalisation, and so gives no evidence. Use "
            "pm.Uniform.dist(lower, upper) or another proper prior."
        )


def _reliable(found: LogIntegral) -> LogIntegral:
    if not found.overlap >= _LEAST_OVERLAP:
        raise ValueError(
            "The draws are too few to integrate over so many parameters, or so skewed a posterior. "
            "Fit with more draws=, or compare by LOO."
        )
    return found


def _points(density: Density, values: dict[str, Floats]) -> Floats:
    """Draws (chain, draw, ...) in the sampler's coordinates."""
    shape = next(iter(values.values())).shape[:2]
    points = [
        density.unconstrain({k: v[at] for k, v in values.items()}) for at in np.ndindex(shape)
    ]
    return np.reshape(points, (*shape, -1))


def _log_mass(prior: Prior) -> float:
    """ln of what is left of a prior within a curve's bounds, which the density leaves out."""
    if not (isinstance(prior, Given) and prior.limits):
        return 0.0
    ends = [end for end in prior.limits if end is not None]
    try:
        found = interpreted([], [pm.logcdf(prior._base, end, warn_rvs=False) for end in ends])()
    except NotImplementedError as error:
        raise ValueError(
            f"PyMC cannot say how much of the prior on {prior.title} lies within its bounds. Give "
            "one that lies wholly within them."
        ) from error
    below = dict(zip(ends, map(float, found), strict=True)) | {None: -np.inf}
    low, high = prior.limits
    top = 0.0 if high is None else below[high]
    return top + np.log(-np.expm1(below[low] - top))


class _WithoutY(Observation):
    """Its log-likelihood is only the density of x."""

    def log_term(self, values: Values, rows: Rows) -> Any:
        return SimpleNamespace(total=super().log_term(values, rows).of_x)


def _evidence_of_x(
    posterior: Posterior, rng: np.random.Generator, progress: Progress
) -> tuple[LogIntegral, bool]:
    """Parameters that the density of x does not read integrate to 1, so they are fixed."""
    model = Model.of(posterior.model.specification, posterior.model.recorded, posterior.model.plan)
    read = _read_by_x(posterior)
    priors = [
        prior
        if prior.name in read
        else Fixed(prior.name, posterior.values[prior.name][..., 0], coords=prior.coords)
        for prior in model.priors
    ]
    free = [prior.name for prior in priors if not isinstance(prior, Fixed | Derived)]
    model = replace(model, priors=priors, observation=_WithoutY(**vars(model.observation)))
    if not free:
        height = sum(term.of_x[:, 0].sum() for _, term in posterior.thinned(1).log_terms())
        return LogIntegral(float(height), 0.0, np.inf), True
    target = Target(model, progress)
    options: dict[str, Any] = {"chains": 4, "draws": 1000, "target_accept": 0.9}
    run = sample(target.density, target.modes, free, rng=rng, progress=progress, **options)
    found = _reliable(log_integral(target.density, run.points, run.regions, rng))
    found = found._replace(value=found.value - sum(map(_log_mass, priors)))
    return found, not run.diagnostics.mixing_faults


def _read_by_x(posterior: Posterior) -> set[str]:
    """The parameters that change the density of x, and those on which their priors depend."""
    model, size = posterior.model, len(posterior.model.data)
    pair = posterior.thinned(2)
    blocks = [rows for _, rows in pair.blocks(only=np.arange(size) % -(-size // _ROWS_TRIED) == 0)]

    def changes(name: str) -> bool:
        values = {k: v if k == name else v[..., :1] + 0 * v for k, v in pair.values.items()}
        terms = (model.observation.log_term(values, rows).of_x for rows in blocks)
        return any(np.ptp(term, axis=-1).max() > 1e-10 for term in terms)

    by_name = {prior.name: prior for prior in model.priors}
    read = {name for name in by_name if changes(name)}
    while more := {other for name in read for other in by_name[name].reads} - read:
        read |= more
    return read
