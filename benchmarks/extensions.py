"""Effective draws a second for counts, joint fits and a user's own terms. Prints a Markdown table.

python -m benchmarks.extensions [--rows 300 5000] [--cases counts joint]

The peers are the same model by hand under `pm.sample`, and Bambi's where it has one.
"""

import argparse
import logging
import warnings

import bambi
import numpy as np
import pandas as pd
import pymc as pm
from arviz_stats.base import array_stats

import bayesreg as br
from benchmarks.features import timed
from tests.counted import counted
from tests.simulation import simulate

QUIET = {"progressbar": False, "quiet": True}


def _line():
    return pm.Normal("intercept", 0, 10), pm.Normal("slope", 0, 10)


def _height(rows, intercept, slope, has_scatter):
    """Latent values for each row, where they are needed."""
    x, n = rows["x"], len(rows["x"])
    if rows["x_err"].any():
        x = pm.Normal("true_x", pm.Normal("mu", 0, 5), pm.HalfNormal("sd", 5), shape=n)
        pm.Normal("x", x, rows["x_err"], observed=rows["x"])
    spread = pm.HalfNormal("scatter", 5) * pm.Normal("z", shape=n) if has_scatter else 0
    if "group" in rows:
        offsets = pm.HalfNormal("offset_sd", 5) * pm.Normal(
            "offset", shape=int(max(rows["group"])) + 1
        )
        spread += offsets[rows["group"]]
    return intercept + slope * x + spread


def _observe(rows, height):
    if "trials" in rows:
        pm.Binomial("y", rows["trials"], logit_p=height, observed=rows["y"])
    else:
        pm.Poisson("y", rows["exposure"] * pm.math.exp(height), observed=rows["y"])


def _measured(rows, intercept, slope):
    """With true x integrated out, as an expert would."""
    mu, sd, scatter = pm.Normal("mu", 0, 5), pm.HalfNormal("sd", 5), pm.HalfNormal("scatter", 5)
    trust = sd**2 / (total := sd**2 + rows["x_err"] ** 2)
    pm.Normal("x", mu, total**0.5, observed=rows["x"])
    variance = scatter**2 + rows["y_err"] ** 2 + slope**2 * trust * rows["x_err"] ** 2
    mean = intercept + slope * (mu + trust * (rows["x"] - mu))
    pm.Normal("y", mean, variance**0.5, observed=rows["y"])


# Each case gives our call, a function that builds the model by hand, and Bambi's model or None.


def _discrete(n, rng, formula=None, *, groups=0, **options):
    group = np.arange(n) % max(groups, 1)
    line = rng.normal(0.5, 0.7 * bool(groups), group.max() + 1)[group], 1.0
    rows = counted(n, rng, line=line, **options) | ({"group": group} if groups else {})
    has_scatter, mean = "scatter" in options, br.Line() + br.Groups() if groups else br.Line()
    family = "bernoulli" if "trials" in options else "poisson"
    return (
        lambda: br.Regression(mean, scatter=has_scatter).fit(br.Data(**rows), progress=False),
        lambda: _observe(rows, _height(rows, *_line(), has_scatter)),
        formula and (lambda: bambi.Model(formula, pd.DataFrame(rows).assign(row=range(n)), family)),
    )


def _truncated(n, rng):
    rows = counted(3 * n, rng, scatter=0.4, line=(-0.5, 1.0))
    rows = {name: column[rows["y"] > 0][:n] for name, column in rows.items()}

    def by_hand():
        """The chance of a count is over the scatter too, by Gauss-Hermite nodes."""
        (intercept, slope), (nodes, weights) = _line(), np.polynomial.hermite_e.hermegauss(9)
        _observe(rows, _height(rows, intercept, slope, True))
        heights = intercept + slope * rows["x"] + pm.modelcontext(None)["scatter"] * nodes[:, None]
        none = weights / weights.sum() @ pm.math.exp(-rows["exposure"] * pm.math.exp(heights))
        pm.Potential("selected", -pm.math.log(1 - none))

    data = br.Data(**rows, selected_above=0.5)
    return lambda: br.Regression().fit(data, progress=False), by_hand, None


def _joint(n, rng):
    first, second = simulate(n // 2, seed=100, x_err=0.5), counted(n // 2, rng, line=(0, 2))

    def by_hand():
        intercept, slope = _line()
        _measured(first, intercept, slope)
        with pm.Model("b"):
            _observe(second, pm.Normal("level", 0, 10) + slope * second["x"])

    def ours():
        parts = {"a": (br.Regression(), br.Data(**first))}
        parts["b"] = br.Regression(scatter=False), br.Data(**second)
        return br.fit_joint(parts, shared=["slope"], progress=False)

    return ours, by_hand, None


def _outside(model):
    pm.Normal("outside", model["slope"] + pm.Normal("bias", 0, 0.05), 0.05, observed=1.9)


def _extended(n, rng):
    def by_hand():
        _measured(rows, *_line())
        _outside(pm.modelcontext(None))

    rows = simulate(n, seed=100, x_err=0.5)
    return (
        lambda: br.Regression().fit(br.Data(**rows), extend=_outside, progress=False),
        by_hand,
        None,
    )


def _sampled(n, rng):
    def by_hand():
        _measured(rows, *_line())

    def ours():
        with pm.Model():
            by_hand()
            return br.sample(progress=False)

    rows = simulate(n, seed=100, x_err=0.5)
    return ours, by_hand, None


_POISSON = "y ~ x + offset(log(exposure))"
CASES = {
    "counts": lambda n, rng: _discrete(n, rng, _POISSON),
    "counts, scatter": lambda n, rng: _discrete(n, rng, f"{_POISSON} + (1 | row)", scatter=0.4),
    "counts, scatter, x errors": lambda n, rng: _discrete(n, rng, scatter=0.4, x_err=0.5),
    "yes/no": lambda n, rng: _discrete(n, rng, "y ~ x", trials=1),
    "yes/no, x errors": lambda n, rng: _discrete(n, rng, trials=1, x_err=0.5),
    "yes/no, groups": lambda n, rng: _discrete(n, rng, "y ~ x + (1 | group)", trials=1, groups=20),
    "counts, scatter, none of 0": _truncated,
    "joint": _joint,
    "extend": _extended,
    "sample": _sampled,
}


def _by_hand(build):
    with pm.Model() as model:
        build()
        return pm.sample(var_names=[v.name for v in model.free_RVs if v.ndim == 0], **QUIET)


def _in_bambi(build):
    return build().fit(omit_offsets=True, **QUIET)


def _rate(call, *arguments):
    """The least bulk ESS of the scalar parameters, over the time of a second call."""
    call(*arguments)
    found, seconds = timed(call, *arguments)
    posterior = getattr(found, "idata", found)["posterior"]
    sizes = (array_stats.ess(v.to_numpy()) for v in posterior.data_vars.values() if v.ndim == 2)
    return seconds, min(sizes) / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[300, 3000])
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print("| case | rows | bayesreg: s | draws/s | by hand: draws/s | Bambi: draws/s | ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in arguments.cases:
        for n in arguments.rows:
            ours, build, in_bambi = CASES[case](n, np.random.default_rng(100))
            seconds, speed = _rate(ours)
            peers = [_rate(_by_hand, build)[1], _rate(_in_bambi, in_bambi)[1] if in_bambi else 0]
            cells = [f"{rate:,.0f}" if rate else "" for rate in (speed, *peers, speed / max(peers))]
            print(f"| {case} | {n:,} | {seconds:.2f} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
