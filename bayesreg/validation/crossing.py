"""Choose among estimators by how well they predict rows that they have not seen."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from secrets import randbits
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg import plots
from bayesreg.backend.arrays import Floats, Mask, Positions
from bayesreg.data.data import Data
from bayesreg.inference.planning import shared_x_of
from bayesreg.model.checks import check_has_rows, check_like_densities
from bayesreg.model.specification import Specification
from bayesreg.results.rows import left_out
from bayesreg.validation.splitting import deal
from bayesreg.validation.workers import JobResult, fit_quietly, is_estimator, run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Scores = tuple[float, float, Floats, Floats, Floats]
"""The training rows' sum of squares and weight; the held-out rows' residuals, log-densities and
weights."""


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """`table` has a row for each candidate: `training_rmse`, `rmse` and `log_predictive_density`
    (a sum over the held-out rows), the standard errors `rmse_se` and `density_se`, and any
    `warning` or `error`."""

    table: pd.DataFrame
    seed: int

    @property
    def best(self) -> Hashable:
        """By the log predictive density where every candidate has one, and otherwise by RMSE."""
        scored = self.table[self.table["error"] == ""]
        density = scored["log_predictive_density"]
        return density.idxmax() if density.notna().all() else scored["rmse"].idxmin()

    def __repr__(self) -> str:
        is_filled = self.table.notna().any() & self.table.ne("").any()
        return f"{self.table.loc[:, is_filled]!r}\nBest: {self.best}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Training and held-out RMSE: side by side for names, as curves against numbers, and the
        held-out RMSE as a map for pairs."""
        return plots.plot_validation(self.table, self.best, ax)


def cross_validate(
    candidates: Any,
    data: Data,
    folds: int | str | None = None,
    *,
    validation: Data | None = None,
    seed: int | None = None,
    workers: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Validation:
    """Score one estimator, or a dict of them by name, all on the same folds.

    Parameters
    ----------
    folds
        How many, by default 5; or "loo", to leave out each row in turn.
    validation
        In place of folds: fit all of `data`, and score these rows.
    workers
        A number of local processes, or a Dask `Client`. By default, all cores if that pays.
    options
        Passed to each `fit`, such as `draws`.
    """
    candidates = _named(candidates)
    check_like_densities(candidates)
    check_has_rows(data)
    if validation is not None:
        check_has_rows(validation, "validation")
        if folds is not None:
            raise ValueError("Give folds or a validation set, not both.")
    seed = randbits(32) if seed is None else seed
    folds = 5 if folds is None else folds
    fold = deal(len(data), folds, np.random.default_rng(seed)) if validation is None else None
    groups: list[list[Any]] = []
    for estimator in candidates.values():
        if fold is None:
            groups.append([partial(_score, estimator, data, validation, seed, options)])
        elif folds == "loo" and (closed := _closed_form(estimator, data)):
            groups.append([partial(tuple, closed)])
        else:
            groups.append(_fold_jobs(estimator, data, fold, seed, options))
    return Validation(_tabulate(list(candidates), groups, workers, progress), seed)


def learning_curve(
    estimator: Any,
    data: Data,
    sizes: Sequence[int] | None = None,
    folds: int = 5,
    *,
    seed: int | None = None,
    workers: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Validation:
    """As `cross_validate`, with a candidate for each number of training rows."""
    _named(estimator)
    check_has_rows(data)
    seed = randbits(32) if seed is None else seed
    fold = deal(len(data), folds, np.random.default_rng(seed))
    most = len(data) - int(np.bincount(fold).max())
    if sizes is None:
        sizes = np.unique(
            np.geomspace(max(most / 10, min(5, most)), most, 8).round().astype(int)
        ).tolist()
    if not all(isinstance(size, int | np.integer) and 0 < size <= most for size in sizes):
        raise ValueError(f"sizes must be numbers of rows from 1 to {most}, not {sizes}.")
    groups = [_fold_jobs(estimator, data, fold, seed, options, size) for size in sizes]
    table = _tabulate(list(sizes), groups, workers, progress)
    return Validation(table.rename_axis("training rows"), seed)


def _named(candidates: Any) -> Mapping[Hashable, Any]:
    is_named = isinstance(candidates, Mapping)
    named = candidates if is_named else {type(candidates).__name__: candidates}
    if not named or not all(map(is_estimator, named.values())):
        raise ValueError(
            "Expected an estimator such as br.Regression(), or a dict of them by name."
        )
    return named


def _fold_jobs(estimator: Any, data: Data, fold: Positions, *settings: Any) -> list[Any]:
    return [partial(_fold, estimator, data, fold, k, *settings) for k in range(fold.max() + 1)]


def _fold(
    estimator: Any, data: Data, fold: Positions, k: int, seed: int, options: Any, size: int = 0
) -> Scores:
    training = np.flatnonzero(fold != k)
    if size:  # Each size's rows include those of the smaller ones.
        training = np.sort(np.random.default_rng([seed, k]).permutation(training)[:size])
    if isinstance(estimator, Specification) and (
        data.shares_errors or shared_x_of(estimator, data)
    ):
        return _conditioned(estimator, data, training, fold == k, seed + k, options)
    # Held-out rows keep the weights that they have among all rows, however few a fold holds.
    held = data.replaced(weights=None, repeats=data.multiplicity).take(fold == k)
    return _score(estimator, data.take(training), held, seed + k, options)


def _conditioned(
    estimator: Any, data: Data, training: Positions, held: Mask, seed: int, options: Any
) -> Scores:
    """Where rows share errors, all stay in the model and only the `training` rows count. The
    held-out ones are then predicted given what those say of the errors."""
    counts = np.isin(range(len(data)), training) * (1.0 if data.repeats is None else data.repeats)
    result = fit_quietly(estimator, data.replaced(repeats=counts), seed, **options)
    in_sample = result.residuals().to_numpy()[training]
    weight = np.ones(len(data)) if data.multiplicity is None else data.multiplicity
    squares, counted = np.nansum(weight[training] * in_sample**2), ~np.isnan(in_sample)
    return (
        squares,
        weight[training][counted].sum(),
        *left_out(result._posterior, data, held),
        weight[held],
    )


def _score(
    estimator: Any, training: Data, held: Any, seed: int, options: Mapping[str, Any]
) -> Scores:
    if isinstance(estimator, Specification) and held.x_names == training.x_names:
        estimator = replace(estimator, mean=estimator.mean.reaching(held))
    result = fit_quietly(estimator, training, seed, **options)
    if hasattr(result, "pointwise"):
        in_sample, (residual, density) = result.pointwise(training)[0], result.pointwise(held)
    else:
        in_sample, residual = (
            np.where(rows.measured, rows.y - np.asarray(result.predict(rows.x)["mean"]), np.nan)
            for rows in (training, held)
        )
        density = np.nan * residual
    weight, others = (
        np.ones(len(d)) if d.multiplicity is None else d.multiplicity for d in (training, held)
    )
    squares = np.nansum(weight * in_sample**2)
    return squares, weight[training.measured].sum(), residual, density, others


def _closed_form(estimator: Any, data: Data) -> Scores | None:
    """Leave-one-out from one fit, for a linear smoother: a residual r becomes r / (1 - h)."""
    if not hasattr(estimator, "drop_limits"):
        return None
    try:
        estimate = estimator.fit(data)
    except ValueError:
        return None
    if not estimate.leverage or (leverage := estimate.leverage()).max() > 1 - 1e-8:
        return None
    residual, density = estimate.pointwise(estimate.data)
    count = len(residual)
    return residual @ residual, count, residual / (1 - leverage), density, np.ones(count)


def _tabulate(
    names: list[Any], groups: list[list[Any]], workers: Any, progress: bool | None
) -> pd.DataFrame:
    outcomes = dict(run([job for jobs in groups for job in jobs], workers, progress, "Validating"))
    ordered = (outcomes[i] for i in range(len(outcomes)))
    table = pd.DataFrame([_row([next(ordered) for _ in jobs]) for jobs in groups], pd.Index(names))
    if (failed := table["error"] != "").all():
        raise ValueError(table["error"].iloc[0])
    for column, count in (("error", failed.sum()), ("warning", table["warning"].ne("").sum())):
        if count:
            first = table[column][table[column] != ""].iloc[0]
            warnings.warn(
                f"{count} of {len(table)} candidates have an entry under {column!r}: {first}",
                stacklevel=3,
            )
    return table


def _row(outcomes: list[JobResult]) -> dict[str, Any]:
    said = {
        kind: next(filter(None, (getattr(o, kind) for o in outcomes)), "")
        for kind in ("warning", "error")
    }
    numbers = [np.nan] * 5
    if not said["error"]:
        sums, counts, *by_row = zip(*(outcome.value for outcome in outcomes), strict=True)
        residual, density, weight = map(np.hstack, by_row)
        seen = ~np.isnan(residual)
        squares = (weight * residual**2)[seen] * seen.sum() / (weight[seen].sum() or np.nan)
        rmse = np.sqrt(squares.mean()) if len(squares) else np.nan
        training_rmse = np.sqrt(sum(sums) / (sum(counts) or np.nan))
        numbers = [training_rmse, rmse, _error_of_mean(squares) / (2 * rmse or 1)]
        numbers += [density.sum(), len(density) * _error_of_mean(density)]
    columns = "training_rmse", "rmse", "rmse_se", "log_predictive_density", "density_se"
    return dict(zip(columns, numbers, strict=True)) | said


def _error_of_mean(values: Floats) -> float:
    return values.std(ddof=1) / len(values) ** 0.5 if len(values) > 1 else np.nan
