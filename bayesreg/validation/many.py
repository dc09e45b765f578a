"""One regression over many data sets."""

import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import partial
from inspect import signature
from os import PathLike
from pathlib import Path
from secrets import randbits
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.data.data import Data
from bayesreg.data.reading import read, wanted_by
from bayesreg.data.tables import open_table
from bayesreg.fit import Fit
from bayesreg.validation.ledger import Ledger, digest
from bayesreg.validation.workers import fit_quietly, run

type Derived = Mapping[str, Callable[[Mapping[str, Any]], Any]]

_OWN = "rows", "converged", "warning", "error", "seed", "fit"
_DRAWS = 4000


def fit_many(
    regression: Any,
    data: Any,
    *,
    by: str | None = None,
    derived: Derived | None = None,
    keep_fits: bool = False,
    out: str | PathLike[str] | None = None,
    seed: int | None = None,
    workers: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A row for each data set: each parameter's median, with `_lower`, `_upper` (68%) and `_sd`.

    A data set that fails has the reason under `error`, and the others go on.

    Parameters
    ----------
    data
        A dict or a list of `Data`; or a table, whose column `by` names the data sets.
    derived
        By name, functions from a dict of the parameters' draws to the draws of a further quantity.
    keep_fits
        Add the column `fit`.
    out
        A folder in which each result is kept as it ends. The same call resumes from it.
    workers
        A number of local processes, or a Dask `Client`. By default, all cores if that pays.
    options
        The keywords of `read`, for a table; and those of `fit`, such as `draws`.
    """
    if not hasattr(regression, "fit") or isinstance(regression, type):
        raise ValueError(f"Expected an estimator such as br.Regression(), not {regression!r}.")
    reading = {name: options.pop(name) for name in signature(read).parameters if name in options}
    signature(regression.fit).bind_partial(None, **options)
    sets, derived = _data_sets(data, by, reading), dict(derived or {})
    ledger = Ledger(Path(out), [regression, derived, reading, options], seed) if out else None
    seed = ledger.seed if ledger else randbits(32) if seed is None else seed
    keys = {name: digest([name, each]) for name, each in sets.items()} if ledger else {}
    rows = {name: row for name in keys if ledger and (row := ledger.recall(keys[name], keep_fits))}

    left = [name for name in sets if name not in rows]
    # A data set's seed follows from its name, so that it does not depend on the others.
    seeds = [int(digest([seed, str(name)])[:8], 16) for name in left]
    jobs = [
        partial(_fit_one, regression, sets[name], reading, own, options, derived, keep_fits)
        for name, own in zip(left, seeds, strict=True)
    ]
    for i, outcome in run(jobs, workers, progress, "Fitting"):
        row = (outcome.value or {"converged": False}) | {"seed": seeds[i]}
        rows[left[i]] = row | {"warning": outcome.warning, "error": outcome.error}
        if ledger and not outcome.error:
            ledger.keep(keys[left[i]], rows[left[i]])

    table = pd.DataFrame(
        [rows[name] for name in sets], pd.Index(list(sets), tupleize_cols=False, name=by)
    )
    if count := table["error"].ne("").sum() + table["warning"].ne("").sum():
        warnings.warn(
            f"{count} of {len(table)} fits have a warning or an error in their row.", stacklevel=2
        )
    own = [name for name in _OWN if name != "fit" or keep_fits]
    return table.reindex(columns=[*(name for name in table if name not in _OWN), *own])


def _data_sets(data: Any, by: str | None, reading: Mapping[str, Any]) -> dict[Hashable, Any]:
    if by is None:
        sets = dict(enumerate(data)) if isinstance(data, list | tuple) else data
        if reading or not (
            isinstance(sets, Mapping) and sets and all(isinstance(d, Data) for d in sets.values())
        ):
            raise ValueError("data must be a dict or a list of br.Data, or a table with by=.")
        return dict(sets)
    signature(read).bind(None, **reading)
    table = open_table(
        data, wanted_by(dict(reading), by), reading.get("sheet"), reading.get("decimal")
    )
    groups = table.frame.groupby(table.find("by", by), sort=False, dropna=False, observed=True)
    return {name: replace(table, frame=frame) for name, frame in groups}


def _fit_one(
    regression: Any,
    data: Any,
    reading: Mapping[str, Any],
    seed: int,
    options: Mapping[str, Any],
    derived: Derived,
    keep_fit: bool,
) -> dict[str, Any]:
    data = read(data, **reading) if reading else data
    fit = fit_quietly(regression, data, seed, **options)
    summary = fit.summary()
    if isinstance(fit, Fit):
        numbers = dict(
            zip(
                summary.index,
                summary[["median", "lower", "upper", "sd"]].to_numpy().tolist(),
                strict=True,
            )
        )
        draws = fit.draws()
    else:
        value, error = summary["value"].to_numpy(), summary["error"].to_numpy()
        numbers = {
            name: [v, v - e, v + e, e]
            for name, v, e in zip(summary.index, value, error, strict=True)
        }
        flat = value[:, None]
        if derived and fit.matrix is not None:
            scale = np.where(error > 0, error, 1)
            correlation = fit.matrix / np.outer(scale, scale)
            noise = np.random.default_rng(seed).multivariate_normal(0 * value, correlation, _DRAWS)
            flat = (value + error * noise).T
        draws = fit.by_name(flat) if len(value) else {}
    for name, function in derived.items():
        if name in (*numbers, *_OWN):
            raise ValueError(f"The derived quantity {name!r} needs a name of its own.")
        if np.ndim(values := function(draws)) != 1:
            raise ValueError(f"The derived quantity {name!r} must give one number a draw.")
        spread = (
            [*np.quantile(values, [0.16, 0.84]), np.std(values)]
            if len(values) > 1
            else [np.nan] * 3
        )
        numbers[name] = [np.median(values), *spread]
    if clashes := set(numbers) & set(_OWN):
        raise ValueError(
            f"The table has its own column {clashes.pop()!r}. Give the mean a prefix=."
        )
    row: dict[str, Any] = {
        name + suffix: float(number)
        for name, own in numbers.items()
        for suffix, number in zip(("", "_lower", "_upper", "_sd"), own, strict=True)
    }
    row |= {"rows": len(fit.data), "converged": getattr(fit, "converged", True)}
    return row | ({"fit": fit} if keep_fit else {})
