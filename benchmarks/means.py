"""Effective draws a second for each mean, beside the same model by hand in PyMC, and in Bambi.

    python -m benchmarks.means [NAME ...]

A rate is the least bulk ESS of the mean's weights or parameters and the scatter, over the time of
the whole call. Each side is run once before it is timed, so that its cache is warm.
"""

import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest.mock import patch

import bambi
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from arviz_stats.base import array_stats
from scipy.interpolate import CubicSpline

import bayesreg as br
from benchmarks.features import timed

Y_ERR = 0.2
CENTRES, KNOTS = np.linspace(1, 10, 30), np.linspace(1, 10, 8)
QUIET = {"progressbar": False, "quiet": True}


def decay(x, height, rate):
    return height * np.exp(-rate * x)


def weighted(design, scale=5, family=pm.Normal):
    return pm.Normal("intercept", 0, 5) + design @ (scale * family("w", 0, 1, shape=len(design.T)))


def bumps(x, width=1.0, centres=CENTRES):
    return np.exp(-0.5 * ((x[:, None] - centres) / width) ** 2)


def shrunk(family):
    return lambda x: weighted(bumps(x), pm.HalfStudentT("scale", nu=3, sigma=1), family)


def horseshoe(x):
    free = pm.HalfCauchy("scale", 1 / 30) * pm.HalfCauchy("hidden_local", 1, shape=30)
    return weighted(bumps(x), (1 / free**2 + 1 / pm.InverseGamma("hidden_slab", 2, 8)) ** -0.5)


def waves(x):
    angles = np.outer(x, [1, 2, 3])
    return weighted(np.hstack([np.cos(angles), np.sin(angles)]))


def decay_by_hand(x):
    return pm.Normal("height", 3, 30) * pt.exp(-pm.Normal("rate", 0.4, 1) * x)


def power_by_hand(x):
    return pm.Normal("amplitude", 1, 10) * x ** pm.Normal("index", 0.5, 5)


def process(x):
    length, amplitude = pm.LogNormal("length", 0.6, 1), pm.HalfStudentT("amplitude", nu=3, sigma=2)
    basis = pm.gp.HSGP([32], c=2.5, cov_func=amplitude**2 * pm.gp.cov.ExpQuad(1, length))
    return pm.Normal("intercept", 0, 5) + basis.prior("hidden", x[:, None])


class Case(NamedTuple):
    truth: Callable[..., Any]
    mean: Any
    by_hand: Callable[..., Any]
    formula: str | None = None
    x_err: float = 0.0
    scatter: Any = True


def falling(x):
    return decay(x, 3, 0.4)


CASES = {
    "Polynomial(3)": Case(
        np.sqrt,
        br.Polynomial(3),
        lambda x: weighted(np.vander(x / 4.5 - 11 / 9, 4)[:, :3]),
        "poly(x, 3)",
    ),
    "Fourier(3)": Case(
        np.sin,
        br.Fourier(3, 2 * np.pi),
        waves,
        " + ".join(f"np.{wave}({k} * x)" for wave in ("cos", "sin") for k in (1, 2, 3)),
    ),
    "Spline(8)": Case(
        np.sin,
        br.Spline(KNOTS),
        lambda x: weighted(CubicSpline(KNOTS, np.eye(8), bc_type="natural")(x)[:, 1:]),
        "bs(x, df=7)",
    ),
    "Line() + Features(sin)": Case(
        lambda x: x + np.sin(x),
        br.Line() + br.Features(np.sin),
        lambda x: weighted(np.column_stack([x - 5.5, np.sin(x)])),
        "x + np.sin(x)",
    ),
    "RadialBasis(8)": Case(
        np.sin, br.RadialBasis(KNOTS, 1.3), lambda x: weighted(bumps(x, 1.3, KNOTS), 2)
    ),
    **{
        f"RadialBasis(30), {type(prior).__name__}()": Case(
            np.sin, br.RadialBasis(CENTRES, 1, shrinkage=prior), written
        )
        for prior, written in (
            (br.Ridge(), shrunk(pm.Normal)),
            (br.Lasso(), shrunk(pm.Laplace)),
            (br.Horseshoe(), horseshoe),
        )
    },
    "GP()": Case(np.sin, br.GP(), process, "hsgp(x, m=32, c=2.5)"),
    "Curve": Case(falling, br.Curve(decay), decay_by_hand),
    "Curve, x errors": Case(falling, br.Curve(decay), decay_by_hand, x_err=0.1),
    "PowerLaw()": Case(np.sqrt, br.PowerLaw(), power_by_hand),
    "PowerLaw(), log scatter": Case(np.sqrt, br.PowerLaw(), power_by_hand, scatter="log"),
}


def ours(case, x, y):
    data = br.Data(x, y, x_err=case.x_err, y_err=Y_ERR)
    fit = br.Regression(case.mean, scatter=case.scatter).fit(data, progress=False)
    return fit.summary()["ess_bulk"].min()


def least_ess(posterior, names):
    return min(np.min(array_stats.ess(posterior[name].to_numpy(), 0, 1)) for name in names)


def by_hand(case, x, y):
    with pm.Model() as model:
        true_x, scatter = x, pm.HalfNormal("scatter", 2)
        if case.x_err:
            centre, spread = pm.Normal("hidden_mu", 5, 5), pm.HalfNormal("hidden_sd", 5)
            true_x = pm.Normal("hidden_x", centre, spread, shape=len(x))
            pm.Normal("x", true_x, case.x_err, observed=x)
        if case.scatter == "log":
            true_y = pm.LogNormal("hidden_y", pt.log(case.by_hand(true_x)), np.log(10) * scatter)
            pm.Normal("y", true_y, Y_ERR, observed=y)
        else:
            pm.Normal("y", case.by_hand(true_x), pt.sqrt(Y_ERR**2 + scatter**2), observed=y)
        names = [rv.name for rv in model.free_RVs if not rv.name.startswith("hidden")]
        return least_ess(pm.sample(var_names=names, **QUIET).posterior, names)


def without_drop_first(*, drop_first, process=pm.gp.HSGP, **settings):
    """Bambi 0.21 passes this argument, which is False by default and which PyMC no longer takes."""
    return process(**settings)


def in_bambi(case, x, y):
    """Bambi takes no error bars; as these are all equal, its one sigma covers them."""
    model = bambi.Model(f"y ~ {case.formula}", pd.DataFrame({"x": x, "y": y}))
    with patch("pymc.gp.HSGP", without_drop_first):
        posterior = model.fit(**QUIET).posterior
    return least_ess(posterior, [name for name in posterior.data_vars if "weights" not in name])


def rated(function, *arguments):
    size, seconds = timed(function, *arguments)
    return seconds, size / seconds


def main():
    warnings.simplefilter("ignore")
    print("| mean | rows | bayesreg: s | draws/s | by hand: draws/s | Bambi: draws/s | ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in sys.argv[1:] or CASES:
        case = CASES[name]
        for n in (100, 200, 5000):
            # Bambi's process takes over six minutes on the most rows.
            has_bambi = case.formula and (name, n) != ("GP()", 5000)
            peers = [by_hand, in_bambi] if has_bambi else [by_hand]
            rng = np.random.default_rng(n)
            x = rng.uniform(1, 10, n)
            noise = rng.normal(0, 0.2, n)
            true_y = case.truth(x) * 10**noise if case.scatter == "log" else case.truth(x) + noise
            rows = case, rng.normal(x, case.x_err), rng.normal(true_y, Y_ERR)
            if n > 100:
                ours(*rows)  # The size of a basis, and so what is compiled, depends on the rows.
                wait, speed = rated(ours, *rows)
            rates = [rated(peer, *rows)[1] for peer in peers]
            if n > 100:
                theirs = " | ".join([*(f"{rate:,.1f}" for rate in rates), ""][:2])
                cells = f"{wait:.2f} | {speed:,.0f} | {theirs} | {speed / max(rates):.1f}"
                print(f"| `{name}` | {n:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
