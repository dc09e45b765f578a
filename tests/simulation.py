"""Simulated data with known answers, and comparisons in Monte Carlo errors."""

import re
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats

import bayesreg as br

ROOT = Path(__file__).parent.parent
HOGG = ROOT / "examples" / "hogg2010.csv"
INTERCEPT, SLOPE, SCATTER = 1.0, 2.0, 0.5

POPULATIONS = {  # Each has a standard deviation of 1.
    "gaussian": lambda rng, n: rng.normal(size=n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "two-humped": lambda rng, n: rng.choice([-0.9, 0.9], n) + 0.19**0.5 * rng.normal(size=n),
    "uniform": lambda rng, n: rng.uniform(-(3**0.5), 3**0.5, n),
}


def simulate(n, *, seed=0, population="gaussian", x_err=0, scatter=SCATTER, limits=0, outliers=0):
    """Keywords for `Data`. Limits are the lowest share of the measured y."""
    rng = np.random.default_rng(seed)
    true_x = POPULATIONS[population](rng, n)
    x_err, y_err = x_err * rng.uniform(0.7, 1.3, n), 0.3 * rng.uniform(0.7, 1.3, n)
    true_y = INTERCEPT + SLOPE * true_x + scatter * rng.normal(size=n)
    y = rng.normal(np.where(rng.random(n) < outliers, rng.normal(3, 8, n), true_y), y_err)
    threshold = np.quantile(y, limits)
    return {
        "x": rng.normal(true_x, x_err),
        "y": np.maximum(y, threshold),
        "x_err": x_err,
        "y_err": y_err,
        "upper": y < threshold,
    }


def draws(fit, name):
    return fit.idata.posterior[name].to_numpy()


def mcse(values, method="mean"):
    return array_stats.mcse(np.asarray(values), chain_axis=0, draw_axis=1, method=method)


def sigmas_from(fit, name, truth):
    row = fit.summary().loc[name]
    return abs(row["mean"] - truth) / row["sd"]


def assert_moments(values, mean, sd, *, slack=0.0):
    """Draws (chain, draw, ...) have this mean and sd to 4 Monte Carlo errors, plus any `slack`
    by which the reference is itself uncertain."""
    for method, actual, expected in (
        ("mean", values.mean(axis=(0, 1)), mean),
        ("sd", values.std(axis=(0, 1)), sd),
    ):
        allowed = 4 * mcse(values, method) + slack
        assert np.all(abs(actual - expected) < allowed), (method, actual, expected, allowed)


def assert_same_posterior(first, second):
    for method, moment in (("mean", np.mean), ("sd", np.std)):
        gap = moment(first, axis=(0, 1)) - moment(second, axis=(0, 1))
        assert np.all(abs(gap) < 4 * np.hypot(mcse(first, method), mcse(second, method))), method


def weighted_least_squares(x, y, y_err):
    """The exact posterior of (intercept, slope) under flat priors."""
    design = np.column_stack([np.ones(len(y)), x]) / y_err[:, None]
    covariance = np.linalg.inv(design.T @ design)
    return covariance @ design.T @ (y / y_err), covariance


def nist_curve(reference, name):
    """One of NIST's problems: its curve from the second start, its data and its answers."""
    table = reference(f"nist_nonlinear/{name}")
    certified = reference("nist_nonlinear/certified_params").query("dataset == @name")
    formula = reference("nist_nonlinear/certified_summary").set_index("dataset").model[name]
    formula = formula.rsplit("=", 1)[1].removesuffix("+ e").replace("[", "(").replace("]", ")")
    formula = re.sub(r"x(\d)", lambda found: f"x[{int(found[1]) - 1}]", formula)
    function = eval(f"lambda x, {', '.join(certified.param)}: {formula}", dict(vars(np)))
    data = br.Data(table.drop(columns="y"), np.log(table.y) if name == "Nelson" else table.y)
    return br.Curve(function, certified.start2.to_numpy()), data, certified
