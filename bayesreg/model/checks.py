"""Whether valid data can support a given fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesreg.data.data import Data
from bayesreg.data.markers import refuse_markers, refuse_markers_in_counts
from bayesreg.estimation.design import Design
from bayesreg.model.compatibility import refuse_conflicts
from bayesreg.model.observation import Observation
from bayesreg.model.specification import Specification
from bayesreg.noise.effects import check_error_scale
from bayesreg.true_x.cuts import cut_predictors
from bayesreg.true_x.errors import check_limits_in_x

MOST_UNCERTAIN = 8
"""The population's matrix algebra is written out, so compiling grows as the cube of this."""


def check_has_rows(data: Any, name: str = "data") -> None:
    """Refuse anything but `Data` with at least one row. `Data.take` can leave it with none."""
    if not isinstance(data, Data):
        raise ValueError(f"Expected br.Data(x, y, ...) as {name}, but got a {type(data).__name__}.")
    if not len(data):
        raise ValueError(f"{name} has no rows. Check the mask or the positions given to take().")


def check_like_densities(candidates: Mapping[Any, Any]) -> None:
    """Refuse to rank regressions whose predictive densities are in different variables."""
    by_kind = {
        not candidate.true_x_part({}).has_true_values: name
        for name, candidate in candidates.items()
        if isinstance(candidate, Specification)
    }
    if len(by_kind) > 1:
        raise ValueError(
            f"{by_kind[False]!r} and {by_kind[True]!r} cannot be compared: true_x='perpendicular' "
            "gives a density across the line, and the other choices a density in y."
        )


def check_data(specification: Specification, data: Any) -> None:
    """Refuse rows that the likelihood cannot describe."""
    check_has_rows(data)
    refuse_conflicts(specification, data)
    check_limits_in_x(data)
    if len(cut := cut_predictors(data)) > 1:
        raise ValueError(f"One predictor with errors can have a cut, but {len(cut)} have.")
    specification.family.check(data)
    data = specification.family.working(data)
    is_all_shared = data.systematics is not None and data.y_cov is None and data.full_cov is None
    specification.scatter_part.check(
        data.replaced(y_err=data.independent_y_err) if is_all_shared else data
    )


def check_fit(specification: Specification, data: Data) -> None:
    """Refuse data that can be scored, but not fitted."""
    family = specification.family
    refuse_markers(data, tolerated="xy" if specification.outliers else "y" * family.is_discrete)
    if family.is_discrete and not specification.outliers:
        refuse_markers_in_counts(data)
    if specification.outliers and not family.shows_scatter(data):
        raise ValueError(
            "A single yes or no cannot show that it is an outlier. Leave out outliers."
        )
    counted = data if data.multiplicity is None else data.take(data.multiplicity > 0)
    if specification.error_scale:
        check_error_scale(data)
    if not counted.located.any():
        _check_limits_locate(specification, data, counted)
    check_levels(data)
    shrinkages = [getattr(part, "shrinkage", None) for part in specification.mean.parts]
    if any(shrinkage and shrinkage.strength for shrinkage in shrinkages):
        specification.scatter_part.check_fixed_shrinkage(data)
    uncertain = data.uncertain.sum()
    if specification.true_x == "population" and uncertain > MOST_UNCERTAIN:
        raise ValueError(
            f"x_err is given for {uncertain} predictors, but at most {MOST_UNCERTAIN} can have "
            "errors. Treat those whose errors are small beside their spread as exact."
        )
    if specification.components and not uncertain:
        raise ValueError("components describes the true x behind x_err, but x has no errors.")
    if (specification.components or 0) > len(data):
        raise ValueError(f"{specification.components} components need as many rows at least.")


def _check_limits_locate(specification: Specification, data: Data, counted: Data) -> None:
    """With no detections, upper and lower limits together can still bracket the relation."""
    if not (counted.upper.any() and counted.lower.any()):
        if data.located.any():
            raise ValueError("The weight is 0 in every row that is not a limit.")
        if data.detected.any():
            raise ValueError(
                f"Each of the {len(data)} rows is a limit in x or in y, or lacks an x."
            )
        raise ValueError(
            f"There are no detections: all {len(counted)} rows that count are "
            f"{'upper' if counted.upper.any() else 'lower'} limits, which bound the relation on "
            "one side only. Add detections, or limits on the other side."
        )
    is_scale_free = specification.scatter and "scatter" not in (specification.priors or {})
    x, y = counted.predictors - counted.predictors[0], counted.y - counted.y[0]
    if is_scale_free and np.all(abs(y - x @ np.linalg.lstsq(x, y)[0]) <= 1e-9 * np.ptp(y)):
        raise ValueError(
            "There are no detections, and the limits all lie at one y or on one straight line. As "
            "in a probit regression, they set the relation only in units of the scatter. Fix that, "
            "as with priors={'scatter': 1.0}, or give it a prior."
        )


def check_levels(data: Data) -> None:
    for name, levels in data.categories.items():
        counts = data.predictors[:, np.array(data.indicates) == name].sum(axis=0)
        if not (counts := np.append(len(data) - counts.sum(), counts)).all():
            raise ValueError(
                f"The level {levels[counts.argmin()]!r} of {name!r} has no rows among those to be "
                "fitted. Merge a rare level with another, since a fold or a clipping can lose it."
            )


def check_described(data: Data, observation: Observation) -> None:
    """Refuse other rows whose x only a population could place, if the fit has none for it."""
    unplaced = set(np.flatnonzero(data.x_unmeasured.any(axis=0))) - set(
        observation.true_x.uncertain
    )
    if names := [data.x_names[j] for j in sorted(unplaced)]:
        kind = "Limits in x" if data.has_x_limits else "Missing values"
        raise ValueError(f"{kind} need a population, but the fit has none for {names}.")


def check_determined(design: Design) -> None:
    """Refuse a design whose weights only the default priors would set."""
    columns, names = design.columns[:, ~design.is_basis], np.array(design.names)[~design.is_basis]
    count, width = columns.shape
    advice = "or constrain the fit with a prior or with shrinkage."
    if count < width:
        raise ValueError(
            f"x has {count} row{'s' * (count > 1)}, too few for {width} coefficients. "
            f"Add rows, {advice}"
        )
    if not width:
        return
    # Short columns are not scaled up: one that varies only by rounding is constant.
    lengths = np.maximum(np.linalg.norm(columns, axis=0), 1)
    _, sizes, directions = np.linalg.svd(np.linalg.qr(columns / lengths, mode="r"))
    if sizes[-1] > 1e-9:
        return
    involved = [str(names[j]) for j in np.flatnonzero(abs(directions[-1]) > 1e-6)]
    if len(involved) == 1:
        fault = f"{involved[0]} is constant, so its effect is not determined"
    else:
        fault = f"{' and '.join(involved)} are collinear, so their effects cannot be told apart"
    raise ValueError(f"In x, {fault}. Remove a term, {advice}")
