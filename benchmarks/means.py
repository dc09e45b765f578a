"""Effective draws a second for curved means, beside the same model written by hand in PyMC.

    python -m benchmarks.means

A rate is the least bulk ESS of the mean's weights or parameters and the scatter, over the time of
the whole call. Each side is run once before it is timed, so that its cache is warm.
"""

import time
import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from arviz_stats.base import array_stats

import bayesreg as br

Y_ERR, X_ERR = 0.2, 0.1
CENTRES = np.linspace(1, 10, 30)


def decay(x, height, rate):
    return height * np.exp(-rate * x)


def weighted(design, scale=5):
    return pm.Normal("intercept", 0, 5) + design @ (scale * pm.Normal("w", shape=design.shape[1]))


def radial(x):
    design = np.exp(-0.5 * (x[:, None] - CENTRES) ** 2)
    return weighted(design, pm.HalfStudentT("scale", nu=3, sigma=1))


def waves(x):
    angles = np.outer(x, [1, 2, 3])
    return weighted(np.hstack([np.cos(angles), np.sin(angles)]))


def decay_by_hand(x):
    return pm.Normal("height", 3, 30) * pt.exp(-pm.Normal("rate", 0.4, 1) * x)


CASES = {  # The truth, our mean, the same by hand, and the errors in x.
    "Polynomial(3)": (
        np.sqrt,
        br.Polynomial(3),
        lambda x: weighted(np.vander(x / 4.5 - 11 / 9, 4)[:, :3]),
        0,
    ),
    "Fourier(3)": (np.sin, br.Fourier(3, 2 * np.pi), waves, 0),
    "RadialBasis(30), Ridge()": (
        np.sin,
        br.RadialBasis(CENTRES, 1, shrinkage=br.Ridge()),
        radial,
        0,
    ),
    "Curve": (lambda x: decay(x, 3, 0.4), br.Curve(decay), decay_by_hand, 0),
    "Curve, x errors": (lambda x: decay(x, 3, 0.4), br.Curve(decay), decay_by_hand, X_ERR),
}


def ours(mean, x, y, x_err):
    fit = br.Regression(mean).fit(br.Data(x, y, x_err=x_err, y_err=Y_ERR), progress=False)
    return fit.summary()["ess_bulk"].min()


def by_hand(mean, x, y, x_err):
    with pm.Model() as model:
        true_x = x
        if x_err:
            true_x = pm.Normal(
                "true_x", pm.Normal("mu", 5, 5), pm.HalfNormal("sd", 5), shape=len(x)
            )
            pm.Normal("x", true_x, x_err, observed=x)
        pm.Normal(
            "y", mean(true_x), pt.sqrt(Y_ERR**2 + pm.HalfNormal("scatter", 2) ** 2), observed=y
        )
        names = [rv.name for rv in model.free_RVs if rv.name not in ("true_x", "mu", "sd")]
        posterior = pm.sample(progressbar=False, quiet=True, var_names=names).posterior
    return min(np.min(array_stats.ess(posterior[name].to_numpy(), 0, 1)) for name in names)


def timed(function, *arguments):
    start = time.perf_counter()
    size = function(*arguments)
    seconds = time.perf_counter() - start
    return seconds, size / seconds


def main():
    warnings.simplefilter("ignore")
    print("| mean | rows | bayesreg: s | draws/s | by hand: s | draws/s | ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, (truth, mean, written, x_err) in CASES.items():
        for n in (100, 200, 5000):
            rng = np.random.default_rng(n)
            x = rng.uniform(1, 10, n)
            rows = rng.normal(x, x_err), rng.normal(truth(x), np.hypot(Y_ERR, 0.2)), x_err
            (wait, speed), (peer_wait, peer) = (
                timed(ours, mean, *rows),
                timed(by_hand, written, *rows),
            )
            if n > 100:
                cells = f"{wait:.2f} | {speed:,.0f} | {peer_wait:.1f} | {peer:,.0f}"
                print(f"| `{name}` | {n:,} | {cells} | {speed / peer:.1f} |", flush=True)


if __name__ == "__main__":
    main()
