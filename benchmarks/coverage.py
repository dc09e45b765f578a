"""How often the default intervals hold the truth, and the slope's bias. Prints Markdown tables.

python -m benchmarks.coverage [--rows 10 50] [--simulations 1000] [--parts intervals]
"""

import argparse
import warnings
from functools import partial
from itertools import product

import numpy as np
from scipy.special import digamma

import bayesreg as br
from benchmarks import peers
from tests.counted import counted
from tests.simulation import POPULATIONS as SHAPES
from tests.simulation import SCATTER, SLOPE, simulate

POPULATIONS = {"gaussian": "Gaussian", "exponential": "skewed", "two-humped": "two-humped"}
TRUTHS = {"slope": SLOPE, "scatter": SCATTER}
SHORT = {"chains": 2, "draws": 1000, "seed": 1}


def _is_below(name, parameters):
    return 1.0 * (parameters[name] < TRUTHS[name])


def intervals(sizes, simulations, workers):
    """The share of the draws below the truth is read from the sd and the median of that flag."""
    print("| population | rows | fits | warned | slope: 68% | 95% | scatter: 68% | 95% | slope |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    derived = {f"below_{name}": partial(_is_below, name) for name in TRUTHS}
    for n in sizes:
        count = simulations if n <= 50 else simulations // 4
        for population, label in POPULATIONS.items():
            sets = [br.Data(**simulated(n, i, population)) for i in range(count)]
            table = br.fit_many(br.Regression(), sets, derived=derived, workers=workers, **SHORT)
            # A flag that is set in a share q of the draws has a variance of q (1 - q).
            reach = {name: np.sqrt(1 - 4 * table[f"below_{name}_sd"] ** 2) for name in TRUTHS}
            cells = [f"{np.mean(reach[k] < level):.1%}" for k in TRUTHS for level in (0.68, 0.95)]
            warned = (table["warning"] + table["error"]).ne("").sum()
            cells = (
                label,
                f"{n:,}",
                f"{count:,}",
                str(warned),
                *cells,
                f"{table.slope.median():.3f}",
            )
            print("|", " | ".join(cells), "|", flush=True)


def counts(only, simulations, workers, sizes=(100, 1000)):
    """The scatter of the last is that of a gamma distribution, as in a negative binomial."""
    print("| response | true x | rows | fits | warned | intercept: 95% | slope: 95% | slope |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    kinds = {
        "counts": {"scatter": 0.4},
        "yes/no": {"trials": 1},
        "10 trials": {"trials": 10, "scatter": 0.4},
        "negative binomial": {},
    }
    for (kind, options), population, n in product(
        kinds.items(), ("gaussian", "exponential"), sizes
    ):
        if not any(words in f"{kind} {POPULATIONS[population]} {n}" for words in only):
            continue
        rng, sets = np.random.default_rng([n, len(kind), len(population)]), []
        for _ in range(simulations // (4 if n <= 100 else 10)):
            offsets = np.log(rng.gamma(5, size=n)) - digamma(5) if not options else 0
            true_x = SHAPES[population](rng, n) - (population == "exponential")
            sets.append(
                br.Data(**counted(true_x, rng, x_err=0.5, line=(0.5 + offsets, 1), **options))
            )
        short = SHORT | {"draws": 500, "keep_fits": True, "workers": workers}
        table = br.fit_many(br.Regression(), sets, **short)
        below = [
            [np.mean(fit.draws()[k] < t) for fit in table["fit"]]
            for k, t in (("intercept", 0.5), ("slope", 1))
        ]
        cells = [f"{np.mean(abs(np.array(shares) - 0.5) < 0.475):.1%}" for shares in below]
        cells.append(f"{table.slope.median():.3f} ± {1.25 * table.slope.sem():.3f}")
        warned = table.warning.ne("").sum()
        start = f"| {kind} | {POPULATIONS[population]} | {n:,} | {len(sets)} | {warned} |"
        print(start, " | ".join(cells), "|", flush=True)


def simulated(n, i, population):
    return simulate(n, seed=1_000_000 * n + i, population=population, x_err=0.5)


def bias(simulations, workers, n=200):
    print("| population | bayesreg | hyperfit | orthogonal distance | least squares |")
    print("|---|--:|--:|--:|--:|")
    for population, label in POPULATIONS.items():
        sets = [simulated(n, i, population) for i in range(simulations // 10)]
        table = br.fit_many(br.Regression(), [br.Data(**s) for s in sets], workers=workers, **SHORT)
        slopes = [table["slope"], *([slope(rows) for rows in sets] for slope in peers.SLOPES)]
        cells = [f"{np.mean(s) - SLOPE:+.3f} ± {np.std(s) / len(s) ** 0.5:.3f}" for s in slopes]
        print(f"| {label} |", " | ".join(cells), "|", flush=True)


def outliers(simulations, workers, n=50):
    """The flags are simulated here, since `simulate` does not tell them."""
    rng, sets = np.random.default_rng(0), []
    flags = rng.random((simulations // 4, n)) < rng.uniform(0, 0.3, (simulations // 4, 1))
    for i, is_outlier in enumerate(flags):
        rows = simulate(n, seed=i, x_err=0.3)
        rows["y"] = np.where(is_outlier, rng.normal(3, 8, n), rows["y"])
        sets.append(br.Data(**rows))
    table = br.fit_many(
        br.Regression(outliers=True), sets, keep_fits=True, workers=workers, **SHORT
    )
    said = np.array([fit.outlier_probability() for fit in table["fit"]])
    print(
        "| outlier probability | rows | their mean | share that are outliers |\n|---|--:|--:|--:|"
    )
    edges = [0, 0.02, 0.1, 0.3, 0.7, 0.9, 1]
    for k in range(len(edges) - 1):
        own = np.digitize(said, edges[1:-1]) == k
        error = (said[own] * (1 - said[own])).sum() ** 0.5 / own.sum()
        cells = f"{own.sum():,} | {said[own].mean():.3f} | {flags[own].mean():.3f} ± {error:.3f}"
        print(f"| {edges[k]} to {edges[k + 1]} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[10, 50, 1000])
    parser.add_argument("--simulations", type=int, default=1000)
    parser.add_argument("--parts", nargs="*", default=["intervals", "bias", "outliers", "counts"])
    parser.add_argument("--only", nargs="*", default=[""], help="Words in a row of the counts.")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    parts = {
        "intervals": partial(intervals, arguments.rows),
        "bias": bias,
        "outliers": outliers,
        "counts": partial(counts, arguments.only),
    }
    for part in arguments.parts:
        parts[part](arguments.simulations, arguments.workers)
        print()


if __name__ == "__main__":
    main()
