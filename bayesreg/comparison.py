"""Fits side by side: ranked, tabulated or drawn; and a model beside its data before any fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import TYPE_CHECKING, Any, Literal

import arviz as az
import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesreg import plots
from bayesreg.adaptation.errors import gain_if_quoted
from bayesreg.data.data import Data
from bayesreg.fit import Fit
from bayesreg.inference.prior_draws import prior_draws
from bayesreg.model.checks import check_like_densities
from bayesreg.model.model import Model
from bayesreg.model.specification import Specification
from bayesreg.priors.defaults import Default
from bayesreg.report import latex
from bayesreg.results.priors import is_same_default, scaled_to_data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NEGLIGIBLE_GAIN = 4.0  # In elpd. Smaller differences are commonly taken to show nothing.


def compare(
    fits: Mapping[str, Fit],
    method: Literal["loo", "waic", "evidence"] = "loo",
    *,
    max_refits: int = 10,
) -> pd.DataFrame:
    """ArviZ's comparison table, the best fit first.

    The fits must share y and its limits, row for row; their predictors and errors may differ.
    `elpd_diff` is each fit's shortfall, `dse` its standard error and `weight` its stacking
    weight. `max_refits` is passed to each `Fit.loo`. Joint fits of the same parts compare by LOO.

    By "evidence" the columns are `log_evidence` and its Monte Carlo error `se`; `log_bayes_factor`
    against the best fit and its error `dse`; and the `probability` of each at even prior odds. The
    parameters in which the fits differ need priors of your own.
    """
    if method not in ("loo", "waic", "evidence"):
        raise ValueError(f"method must be 'loo', 'waic' or 'evidence', not {method!r}.")
    _check_comparable(fits, method)
    if method == "evidence":
        return _by_evidence(fits)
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


def _by_evidence(fits: Mapping[str, Fit]) -> pd.DataFrame:
    _check_priors({name: fit._posterior.model for name, fit in fits.items()})
    found = [fit.evidence() for fit in fits.values()]
    rows = [(each.log_evidence, each.se) for each in found]
    table = pd.DataFrame(rows, list(fits), ["log_evidence", "se"])
    table = table.sort_values("log_evidence", ascending=False, kind="stable")
    table.insert(0, "rank", np.arange(len(table)))
    table["log_bayes_factor"] = table["log_evidence"] - table["log_evidence"].iloc[0]
    table["dse"] = np.hypot(table["se"], table["se"].iloc[0]) * (table["rank"] > 0)
    return table.assign(probability=softmax(table["log_evidence"]))


def _check_priors(models: Mapping[str, Model]) -> None:
    """A default that all the fits share nearly cancels. Any other sets the Bayes factor by its
    width, which is arbitrary (Kass & Raftery 1995, JASA 90, 773)."""
    scaled = {name: scaled_to_data(model) for name, model in models.items()}

    def is_shared(title: str, prior: Default) -> bool:
        others = [defaults.get(title) for defaults in scaled.values()]
        return all(other and is_same_default(prior, other) for other in others)

    needs, advice = [], ""
    for name, defaults in scaled.items():
        if titles := [title for title, prior in defaults.items() if not is_shared(title, prior)]:
            needs.append(f"{', '.join(titles)} in {name!r}")
        if any(not defaults[title].is_settable for title in titles):
            advice = " Shrunk weights need a fixed strength instead, as in Ridge(1.0)."
        if titles and models[name].adaptations:
            advice += f" With adapt=False, {name!r} gets no parameter that you did not ask for."
    if needs:
        raise ValueError(
            "The fits differ in parameters whose default priors were scaled to the data, so their "
            f"Bayes factor would mean nothing. Give priors= for {'; and for '.join(needs)}, such "
            "as pm.Normal.dist(centre, width), from what was known before these data; the same "
            f"one where fits share a parameter.{advice} Or compare by LOO."
        )


def latex_table(
    fits: Fit | Mapping[str, Fit], names: Sequence[str] | None = None, *, level: float = 0.68
) -> str:
    """A LaTeX tabular of a fit, or of several by name: a column a fit and a row a parameter.

    `names` picks the parameters and their order. Cells hold medians and intervals at `level`.
    """
    named = {"Value": fits} if isinstance(fits, Fit) else fits
    if not (isinstance(named, Mapping) and named) or not all(
        isinstance(fit, Fit) for fit in named.values()
    ):
        raise ValueError("latex_table takes a fit, or a dict of fits by name.")
    return latex.table({name: (fit._quoted, fit.data) for name, fit in named.items()}, names, level)


def plot_prior(
    regression: Specification, data: Data, ax: "Axes | None" = None, *, seed: int = 0
) -> "Axes":
    """Relations drawn from the priors, and the y that they predict, over the data. No fit."""
    if not isinstance(regression, Specification):
        raise ValueError(f"plot_prior takes a Regression, not a {type(regression).__name__}.")
    return plots.plot_prior(prior_draws(regression, data, seed), seed, ax)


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


def _check_comparable(fits: Mapping[str, Any], method: str) -> None:
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise ValueError("compare takes a dict of two or more fits, by name.")
    parts = {
        k: list(fit.values()) if isinstance(fit, Mapping) else [fit] for k, fit in fits.items()
    }
    for name, own in parts.items():
        if not (own and all(isinstance(fit, Fit) for fit in own)):
            raise ValueError(f"compare takes fits, but {name!r} is a {type(fits[name]).__name__}.")
        if isinstance(fits[name], Mapping) and not (method == "loo" and hasattr(fits[name], "loo")):
            raise ValueError(f"{name!r} has parts. Only results of fit_joint may, and only by LOO.")
    if len(set(counts := tuple(map(len, parts.values())))) > 1:
        raise ValueError(f"The fits must have the same parts, but have {counts} of them.")
    for alike in zip(*parts.values(), strict=True):
        _check_same_y(named := dict(zip(fits, alike, strict=True)))
        _check_errors({name: fit._posterior.model for name, fit in named.items()})


def _check_errors(models: Mapping[str, Model]) -> None:
    """Error bars that were worked out from y tell a fit that takes them as quoted something of the
    y that it predicts."""
    for (first, one), (second, other) in permutations(models.items(), 2):
        is_quoted = not {"y", "is_linear"} & set(other.plan.errors)
        if is_quoted and np.array_equal(one.recorded.y_err, other.recorded.y_err):
            gain = gain_if_quoted(one.data, one.plan.errors, one.plan.pilot["variance"])
            if abs(gain) > _NEGLIGIBLE_GAIN:
                raise ValueError(
                    f"The errors in y follow its measured value. {first!r} allows for that, but "
                    f"{second!r} takes them as quoted, which alone changes its score by about "
                    f"{gain:+.0f}. Compare fits whose summaries all say that they were adapted so, "
                    "or else fits that all have adapt=False."
                )


def _check_same_y(fits: Mapping[str, Fit]) -> None:
    (first, reference), *others = fits.items()
    for name, fit in others:
        mismatch = f"{first!r} and {name!r} were fitted to different data"
        if len(fit.data) != len(reference.data):
            raise ValueError(f"{mismatch}: {len(reference.data)} and {len(fit.data)} rows.")
        for column in ("y", "upper", "lower", "is_interval"):
            differs = getattr(fit.data, column) != getattr(reference.data, column)
            if differs.any():
                raise ValueError(f"{mismatch}: {column} differs in row {differs.argmax() + 1}.")
        ends = [
            d.y_between[d.is_interval] for d in (fit.data, reference.data) if d.is_interval.any()
        ]
        if ends and not np.array_equal(*ends):
            raise ValueError(f"{mismatch}: their intervals differ.")
        ours, theirs = (
            1 if d.multiplicity is None else d.multiplicity for d in (fit.data, reference.data)
        )
        if np.any(ours != theirs):
            raise ValueError(f"{mismatch}: their weights differ.")
    if len({fit.regression.family.is_discrete for fit in fits.values()}) > 1:
        raise ValueError(
            "A probability of counts cannot be compared with a density of a measured y."
        )
    check_like_densities({name: fit.regression for name, fit in fits.items()})
