"""Effective draws a second for each feature of a survey, beside the same model in PyMC by hand.

python -m benchmarks.features [--rows 500] [--cases student groups]
"""

import argparse
import time
import warnings

import numpy as np
import pymc as pm

import bayesreg as br
from benchmarks import peers
from benchmarks.speed import rate
from tests.surveys import GROUPS, survey

CASES = {  # The features, and whether the hand-written model has a latent value for each row.
    "two-sided y": (("y_sides",), True),
    "two-sided x": (("x_sides",), True),
    "limits in x": (("x_limits", "x_err"), True),
    "selection": (("selection", "x_err"), True),
    "student": (("student",), True),
    "y_cov": (("y_cov",), False),
    "groups": (("groups",), False),
    "weights": (("weights",), False),
}


def _two_sides(axis, true, rows):
    gap = true - rows[axis]
    width = pm.math.switch(gap > 0, rows[f"{axis}_err_high"], rows[f"{axis}_err_low"])
    pm.Potential(axis, -0.5 * (gap / width) ** 2)


def by_hand(rows, features):
    n, x, y = len(rows["x"]), rows["x"], rows["y"]
    with pm.Model():
        intercept, slope, scatter = peers.line()
        if {"x_err", "x_sides"} & set(features):
            mu, sd = pm.Normal("mu", 0, 5), pm.HalfNormal("sd", 5)
            x = pm.Normal("true_x", mu, sd, shape=n)
        if "x_sides" in features:
            _two_sides("x", x, rows)
        elif "x_err" in features:
            lowest = np.where(rows.get("x_upper", False), rows["x"], -np.inf)
            pm.Censored("x", pm.Normal.dist(x, rows["x_err"]), lowest, None, observed=rows["x"])
        mean = intercept + slope * x
        if "groups" in features:
            offsets = pm.Normal("offsets", 0, pm.HalfNormal("between", 5), shape=GROUPS)
            mean += offsets[rows["group"]]

        if "y_sides" in features:
            _two_sides("y", pm.Normal("true_y", mean, scatter), rows)
        elif "student" in features:
            true_y = pm.StudentT("true_y", nu=pm.Gamma("nu", 2, 0.1), mu=mean, sigma=scatter)
            pm.Normal("y", true_y, rows["y_err"], observed=y)
        elif "y_cov" in features:
            pm.MvNormal("y", mean, rows["y_cov"] + scatter**2 * np.eye(n), observed=y)
        else:
            variance = scatter**2 + rows["y_err"] ** 2
            logp = pm.logp(pm.Normal.dist(mean, variance**0.5), y)
            pm.Potential("y", rows.get("weights", 1.0) * logp)
            if "selection" in features:
                parent = pm.Normal.dist(
                    -intercept - slope * mu, (variance + (slope * sd) ** 2) ** 0.5
                )
                pm.Potential("selected", -pm.logcdf(parent, -rows["selected_above"]))
        return peers.sample()


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| feature | bayesreg: s | draws/s | by hand | s | draws/s | ratio |")
    print("|---|--:|--:|---|--:|--:|--:|")
    for case in arguments.cases:
        features, has_latents = CASES[case]
        rows, settings = survey(arguments.rows, *features, seed=100)
        regression, data = br.Regression(**settings), br.Data(**rows)
        regression.fit(data, draws=50, chains=1, progress=False)
        fit, seconds = timed(regression.fit, data, progress=False)
        speed = fit.summary().loc[list(peers.NAMES), "ess_bulk"].min() / seconds
        by_hand(survey(30, *features)[0], features)  # Fills the peer's disk cache.
        draws, wait = timed(by_hand, rows, features)
        peer, kind = rate(draws, wait), "latent rows" if has_latents else "no latents"
        cells = f"{seconds:.2f} | {speed:,.0f} | {kind} | {wait:.1f} | {peer:,.1f}"
        print(f"| {case} | {cells} | {speed / peer:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
