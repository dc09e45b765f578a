"""Rank fits of the same data by how well they predict it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import arviz as az
import numpy as np
import pandas as pd

from bayesreg import plots
from bayesreg.fit import Fit
from bayesreg.model.checks import check_like_densities

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def compare(
    fits: Mapping[str, Fit], method: Literal["loo", "waic"] = "loo", *, max_refits: int = 10
) -> pd.DataFrame:
    """ArviZ's comparison table, the best fit first.

    The fits must share y and its limits, row for row; their predictors and errors may differ.
    `elpd_diff` is each fit's shortfall, `dse` its standard error and `weight` its stacking
    weight. `max_refits` is passed to each `Fit.loo`.
    """
    if method not in ("loo", "waic"):
        raise ValueError(f"method must be 'loo' or 'waic', not {method!r}.")
    _check_comparable(fits)
    results = {
        name: fit.loo(max_refits=max_refits) if method == "loo" else fit.waic()
        for name, fit in fits.items()
    }
    # ArviZ exponentiates the pointwise values. Taking out each row's best changes no difference
    # or weight, and keeps a far outlier or an extreme unit from underflowing.
    best = np.max([result.elpd_i for result in results.values()], axis=0)
    shifted = {name: replace(score, elpd_i=score.elpd_i - best) for name, score in results.items()}
    table = az.compare(shifted, round_to="none")
    for name, result in results.items():
        if method == "waic" and result.warning:
            table.loc[name, "diag_elpd"] = "prefer LOO"
    return table


def plot_fits(fits: Mapping[str, Any], ax: "Axes | None" = None) -> "Axes":
    """The relations of fits and classical estimates with one predictor, over their data."""
    is_dict = isinstance(fits, Mapping) and fits
    if not (is_dict and all(hasattr(fit, "pointwise") for fit in fits.values())):
        raise ValueError("plot_fits takes a dict of fits or classical estimates, by name.")
    drawn = {name: fit._posterior if isinstance(fit, Fit) else fit for name, fit in fits.items()}
    return plots.plot_overlay(drawn, ax)


def plot_comparison(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """The table that `compare` gives."""
    return plots.plot_comparison(table, ax)


def _check_comparable(fits: Mapping[str, Fit]) -> None:
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise ValueError("compare takes a dict of two or more fits, by name.")
    for name, fit in fits.items():
        if not isinstance(fit, Fit):
            raise ValueError(f"compare takes fits, but {name!r} is a {type(fit).__name__}.")
    (first, reference), *others = fits.items()
    for name, fit in others:
        mismatch = f"{first!r} and {name!r} were fitted to different data"
        if len(fit.data) != len(reference.data):
            raise ValueError(f"{mismatch}: {len(reference.data)} and {len(fit.data)} rows.")
        for column in ("y", "upper", "lower"):
            differs = getattr(fit.data, column) != getattr(reference.data, column)
            if differs.any():
                raise ValueError(f"{mismatch}: {column} differs in row {differs.argmax() + 1}.")
        ours, theirs = (
            1 if d.multiplicity is None else d.multiplicity for d in (fit.data, reference.data)
        )
        if np.any(ours != theirs):
            raise ValueError(f"{mismatch}: their weights differ.")
    check_like_densities({name: fit.regression for name, fit in fits.items()})
