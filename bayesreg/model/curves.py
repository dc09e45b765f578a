"""Least-squares estimates of a relation's curves, which start the sampler and centre priors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.optimize
from numpy.typing import NDArray

from bayesreg.data.columns import Rows
from bayesreg.data.data import Data
from bayesreg.data.scales import Scales, spread
from bayesreg.means.curve import CurveTerm
from bayesreg.means.relation import Relation
from bayesreg.model.design import linear_design


def bounded(residuals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Huge where a curve is undefined, so that least squares steps back from there."""
    return np.nan_to_num(residuals, nan=1e100).clip(-1e100, 1e100)


def fit_curves(
    relation: Relation,
    data: Data,
    scales: Scales,
    fixed: Mapping[str, Any],
    *,
    robust: bool,
    is_log: bool,
) -> Relation:
    """The relation with its curves' estimates moved to least squares, or to a robust fit.

    The linear terms are projected out, so that they need no starting values. With log scatter the
    residuals are those of arcsinh y, which is the logarithm wherever y stands clear of its error.
    """
    curves = relation.curves
    if not curves:
        return relation
    start = {name: value for curve in curves for name, value in curve.estimates.items()}
    bounds = {name: pair for curve in curves for name, pair in curve.bounds.items()}
    start |= {name: float(fixed[name]) for name in fixed if name in start}
    names = [name for name in start if name not in fixed]
    table = relation.tabulate(data.predictors.T, data)

    def heights(values: Mapping[str, float]) -> NDArray[np.float64]:
        return np.sum([curve.form(values, table) for curve in curves], axis=0)

    Rows(data.index).refuse(
        ~np.isfinite(heights(start)), f"The curve is not finite in {{row}} at its start, {start}."
    )
    design = linear_design(relation, data, scales, fixed)
    target = design.target + heights(start)
    used = data.detected if data.detected.sum() > len(names) else np.ones(len(data), bool)
    own = data.y_err[used]
    weight = 1 / np.where(own > 0, own, np.median(own) or scales.y_spread)
    y, knee = data.y[used], 2 * np.maximum(own, 1e-6 * abs(data.y[used]) + 1e-100)
    if is_log:
        weight = 1 / np.hypot(knee, y)
    others = np.linalg.qr(design.columns[used] * weight[:, None])[0]
    others = others[:, : 0 if others.shape[1] >= used.sum() else None]
    size = np.array([abs(start[name]) or 1.0 for name in names])

    def residuals(scaled: NDArray[np.float64]) -> NDArray[np.float64]:
        values = start | dict(zip(names, scaled * size, strict=True))
        with np.errstate(all="ignore"):
            residual = (target - heights(values))[used] * weight
            residual = residual - others @ (others.T @ residual)
            if is_log:
                residual = np.arcsinh(y / knee) - np.arcsinh((y - residual / weight) / knee)
            return bounded(residual)

    errors: dict[str, float] = {}
    if names:
        limits = np.array([bounds[name] for name in names]).T / size
        first = np.array([start[name] for name in names]) / size
        is_free = np.isinf(limits).all() and used.sum() >= len(names)
        options: dict[str, Any] = {"bounds": limits, "x_scale": "jac"}
        with np.errstate(all="ignore"):
            if robust:
                # From the user's start, which outliers have not dragged.
                for _ in range(3):
                    scale = spread(residuals(first)) or 1.0
                    result = scipy.optimize.least_squares(
                        residuals, first, loss="cauchy", f_scale=scale, **options
                    )
                    first = result.x
            else:
                result = scipy.optimize.least_squares(
                    residuals, first, method="lm" if is_free else "trf", **options
                )
            variance = max(
                2 * result.cost / max(used.sum() - len(names), 1), float(own.any() and not is_log)
            )
            _, sizes, axes = np.linalg.svd(np.linalg.qr(result.jac, mode="r"))
            sizes = np.pad(sizes, (0, len(names) - len(sizes))) + 1e-150
            spreads = np.sqrt(variance * ((axes.T / sizes) ** 2).sum(axis=1)) * size
        start |= dict(zip(names, (result.x * size).tolist(), strict=True))
        # An error that dwarfs both start and estimate says only that the data leave it free.
        spreads = np.fmin(spreads, 1e3 * size * np.maximum(abs(result.x), 1))
        errors = dict(zip(names, spreads.tolist(), strict=True))
    terms = [
        replace(term, estimates={name: start[name] for name in term.estimates}, errors=errors)
        if isinstance(term, CurveTerm)
        else term
        for term in relation.terms
    ]
    return replace(relation, terms=tuple(terms))
