"""Fit awkward but valid data sets with the defaults. Prints a Markdown table, and each failure.

    python -m benchmarks.stress [--each 64] [--kinds "3 rows" sines]

A line is wrong if it gives no warning, yet has under 1 in 2,000 of its draws beyond the true slope.
A curve is wrong if any true parameter lies half a standard deviation beyond all its draws.
"""

import argparse
import warnings

import joblib
import numpy as np

import bayesreg as br
from benchmarks.curves import CURVES, awkward_curve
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
    """In random units. The regression, the data, and the first predictor's true slope."""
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
    data = br.Data(x, up * np.maximum(y, least), upper=y < least, **errors)
    return br.Regression(outliers="outliers" in kind), data, {"slope": SLOPE * up / across}


def verdict(kind, seed):
    """One of "error", "warned", "wrong" and "clean", and what to print about it."""
    regression, data, truth = (awkward_curve if kind in CURVES else awkward)(kind, seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", br.ConvergenceWarning)
        try:
            fit = regression.fit(data, seed=seed)
        except ValueError as error:
            return "error", f"{data.describe()}: {error}"
    if caught:
        return "warned", f"{data.describe()}: {caught[0].message}"
    for name, value in truth.items():
        draws = np.atleast_2d(fit.draws()[name])[0]
        if kind in CURVES:
            # With four parameters in each of 320 sets, chance alone would pass the last draw.
            reach = np.ptp(np.quantile(draws, [0.16, 0.84])) / 4
            is_wrong = not draws.min() - reach < value < draws.max() + reach
        else:
            is_wrong = not 1 / 2000 <= np.mean(draws < value) <= 1 - 1 / 2000
        if is_wrong:
            return "wrong", f"{name} is not {value:.4g}:\n{fit}"
    return "clean", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=64)
    parser.add_argument("--kinds", nargs="*", choices=[*KINDS, *CURVES], default=[*KINDS, *CURVES])
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    print("| data | sets | errors | warned | wrong with no warning |\n|---|--:|--:|--:|--:|")
    for kind in arguments.kinds:
        jobs = (joblib.delayed(verdict)(kind, seed) for seed in range(arguments.each))
        found = joblib.Parallel(arguments.workers)(jobs)
        counts = [sum(own == each for own, _ in found) for each in ("error", "warned", "wrong")]
        print(f"| {kind} | {len(found)} | {' | '.join(map(str, counts))} |", flush=True)
        for seed, (own, text) in enumerate(found):
            if text:
                print(f"    set {seed}, {own}: {text}", flush=True)


if __name__ == "__main__":
    main()
