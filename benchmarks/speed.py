"""Effective draws a second, beside other tools in the same run. Prints Markdown tables.

    python -m benchmarks.speed [--rows 200 2000] [--cases gaussian limits]

A rate is the least bulk ESS of intercept, slope and scatter over the time of the whole call.
"""

import argparse
import os
import platform
import time
import warnings

import numpy as np
from arviz_stats.base import array_stats

import bayesreg as br
from benchmarks import peers
from tests.simulation import simulate

CASES = {  # How the data are simulated, what the peers are told, and which peers can fit them.
    "gaussian": (
        {},
        {},
        ("hyperfit", "textbook", "marginalised", "numpyro_marginalised", "numpyro_tuned"),
    ),
    "skewed": ({"population": "exponential"}, {"components": 3}, ("textbook",)),
    "limits": ({"limits": 0.3}, {}, ("textbook",)),
    "outliers": ({"outliers": 0.1}, {"outliers": True}, ("textbook",)),
}
REPEATS = 5


def rate(draws, seconds):
    return array_stats.ess(draws, chain_axis=0, draw_axis=1).min() / seconds


def ours(rows, outliers):
    """Fitted once untimed, since new data may need a structure that is not yet compiled."""
    br.Regression(outliers=outliers).fit(br.Data(**rows), draws=50, chains=1, progress=False)
    start = time.perf_counter()
    fit = br.Regression(outliers=outliers).fit(br.Data(**rows), progress=False)
    seconds = time.perf_counter() - start
    return fit.summary().loc[list(peers.NAMES), "ess_bulk"].min() / seconds, seconds


def theirs(name, rows, settings):
    start = time.perf_counter()
    draws = getattr(peers, name)(rows, **settings)
    seconds = time.perf_counter() - start
    return rate(draws, seconds), seconds


def repeat_fits(cases, sizes):
    print("| data | rows | bayesreg: s | draws/s | peer | s | draws/s | ratio |")
    print("|---|--:|--:|--:|---|--:|--:|--:|")
    for case in cases:
        simulation, settings, names = CASES[case]
        for name in names:  # Fills the disk cache of each peer, as it would be for a user.
            theirs(name, simulate(100, x_err=0.5, **simulation), settings)
        for n in sizes:
            if n > 2000 and case in ("limits", "outliers"):  # The peer takes minutes.
                continue
            sets = [simulate(n, seed=100 + i, x_err=0.5, **simulation) for i in range(REPEATS)]
            timed = [ours(rows, "outliers" in settings) for rows in sets]
            speed, seconds = np.median(timed, axis=0)
            for name in names:
                runs = sets if name == "hyperfit" and n <= 2000 else sets[:1]  # The nearest peer.
                peer, wait = np.median([theirs(name, rows, settings) for rows in runs], axis=0)
                cells = f"{seconds:.2f} | {speed:,.0f} | {name} | {wait:.1f} | {peer:,.1f}"
                print(f"| {case} | {n:,} | {cells} | {speed / peer:,.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[200, 2000, 20000])
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    repeat_fits(arguments.cases, arguments.rows)


if __name__ == "__main__":
    main()
