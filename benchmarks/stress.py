"""Fit awkward but valid data sets with the defaults. Prints a Markdown table, and each failure.

    python -m benchmarks.stress [--each 56] [--kinds "3 rows"]

A fit is wrong if it gives no warning, yet has under 1 in 2,000 of its draws beyond the true slope.
"""

import argparse
import warnings

import numpy as np

import bayesreg as br
from tests.simulation import INTERCEPT, POPULATIONS, SCATTER, SLOPE

KINDS = (
    "3 rows",
    "90% limits",
    "40% outliers",
    "outliers far out in x",
    "errors over six decades",
    "x errors above the spread of x",
    "tied x",
    "some zero errors",
    "near-collinear predictors",
)


def awkward(kind, seed):
    """In random units. Also gives the first predictor's true slope."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    n = 3 if kind == "3 rows" else int(np.exp(rng.uniform(np.log(20), np.log(300))))
    n += 30 * (kind == "90% limits")
    x = POPULATIONS[rng.choice(list(POPULATIONS))](rng, n)
    x_err, y_err = rng.uniform(0.1, 0.4, (2, n))
    x_err *= rng.random() < 0.5
    match kind:
        case "errors over six decades":
            x_err, y_err = 10 ** rng.uniform(-5, 1, (2, n)) * [[x_err.any()], [1]]
        case "x errors above the spread of x":
            x_err = rng.uniform(1, 2, n)
        case "tied x":
            x = rng.integers(rng.integers(2, 5), size=n).astype(float)
        case "some zero errors":
            x_err, y_err = np.array([x_err, y_err]) * (rng.random((2, n)) < 0.6)
    y = INTERCEPT + SLOPE * x + SCATTER * rng.normal(size=n)
    if kind == "40% outliers":
        y = np.where(rng.random(n) < 0.4, rng.normal(rng.normal(0, 3), 8, n), y)
    if kind == "outliers far out in x":
        far = np.arange(n) < 1 + rng.integers(n // 10)
        x = np.where(far, rng.normal(10 ** rng.uniform(1, 2), 1, n), x)
        y = np.where(far, rng.normal(0, 3, n), y)
    if kind == "near-collinear predictors":
        other = x + 10 ** rng.uniform(-5, -1) * rng.normal(size=n)
        x, x_err, y = np.c_[x, other], np.c_[x_err, x_err] * rng.choice([0.01, 1]), y - other
    x, y = rng.normal(x, x_err), rng.normal(y, y_err)
    least = np.quantile(y, 0.9) if kind == "90% limits" else -np.inf
    across, up = 10 ** rng.uniform(-6, 6, 2)
    x, errors = across * (x + rng.normal(0, 30)), {"x_err": across * x_err, "y_err": up * y_err}
    return br.Data(x, up * np.maximum(y, least), upper=y < least, **errors), SLOPE * up / across


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=56)
    parser.add_argument("--kinds", nargs="*", choices=KINDS, default=KINDS)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| data | sets | errors | warned | wrong with no warning |\n|---|--:|--:|--:|--:|")
    for kind in arguments.kinds:
        sets, slopes = zip(*(awkward(kind, i) for i in range(arguments.each)), strict=True)
        regression = br.Regression(outliers="outliers" in kind)
        table = br.fit_many(regression, sets, keep_fits=True, seed=1, workers=arguments.workers)
        failed, warned = table["error"] != "", table["warning"] != ""
        wrong = {}
        for i, fit in table["fit"][~(failed | warned)].items():
            below = np.mean(np.atleast_2d(fit.draws()["slope"])[0] < slopes[i])
            if min(below, 1 - below) < 1 / 2000:
                wrong[i] = f"the slope is not {slopes[i]:.3g}:\n{fit}"
        print(
            f"| {kind} | {len(sets)} | {failed.sum()} | {warned.sum()} | {len(wrong)} |", flush=True
        )
        for i, text in (wrong | dict((table["error"] + table["warning"])[failed | warned])).items():
            print(f"    set {i}, {sets[i].describe()}: {text}", flush=True)


if __name__ == "__main__":
    main()
