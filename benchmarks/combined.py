"""Effective draws a second where features meet, beside the same model in PyMC by hand.

python -m benchmarks.combined [--cases groups intervals] [--repeats 5]
python -m benchmarks.combined --large supernovae
"""

import argparse
import resource
import warnings

import numpy as np
import pymc as pm

import bayesreg as br
from benchmarks import peers
from benchmarks.features import timed
from benchmarks.speed import rate
from tests.combined import everything, grouped, neighbours, supernovae, tripp


def _true_x(rows, centre=0.0):
    """A latent value for each row, from a Gaussian population."""
    mean, sd = pm.Normal("mu", 0, 5) + centre, pm.HalfNormal("sd", 5)
    true_x = pm.Normal("true_x", mean, sd, shape=len(rows["y"]))
    seen, lowest = ~np.isnan(rows["x"]), np.where(rows.get("x_upper", False), rows["x"], -np.inf)
    error = pm.Normal.dist(true_x[seen], rows["x_err"][seen])
    pm.Censored("x", error, lowest[seen], None, observed=rows["x"][seen])
    return true_x


def _pooled(name, group):
    return (pm.HalfNormal(f"{name}_sd", 5) * pm.Normal(name, shape=int(group.max()) + 1))[group]


def _observe(rows, mean, scatter):
    pm.Normal("y", mean, (scatter**2 + rows["y_err"] ** 2) ** 0.5, observed=rows["y"])


def _plain(rng, n=300):
    true_x = rng.normal(size=n)
    errors = {"x_err": np.full(n, 0.3), "y_err": rng.uniform(0.1, 0.4, n)}
    noise = rng.normal(0, np.hypot(0.4, errors["y_err"]))
    return true_x, {"x": rng.normal(true_x, 0.3), "y": 1 + 2 * true_x + noise} | errors


# Each case gives the rows, our regression, and a function that builds the model by hand.


def groups_with_x_errors(rng):
    def by_hand(a, b, scatter):
        true_x = _true_x(rows, _pooled("place", rows["group"]))
        _observe(rows, a + b * true_x + _pooled("offset", rows["group"]), scatter)

    return (rows := grouped(300, 10, rng)), br.Regression(br.Line() + br.Groups()), by_hand


def correlated_slopes(rng):
    group, x = np.arange(1000) % 100, rng.normal(size=1000)
    effects = rng.multivariate_normal([1, 2], [[0.5, 0.15], [0.15, 0.16]], 100)[group]
    rows = {"x": x, "y": rng.normal(effects[:, 0] + effects[:, 1] * x, 0.4), "group": group}

    def by_hand(a, b, scatter):
        root, *_ = pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=pm.HalfNormal.dist(5))
        own = (pm.Normal("effects", shape=(100, 2)) @ root.T)[group]
        pm.Normal("y", a + own[:, 0] + (b + own[:, 1]) * x, scatter, observed=rows["y"])

    return rows, br.Regression(br.Line() + br.Groups(slopes=True)), by_hand


def shared_x(rng):
    group, true_x = np.arange(300) % 30, rng.normal(size=30)
    x, y = rng.normal(true_x, 0.3), rng.normal(rng.normal(1 + 2 * true_x, 0.4)[group], 0.4)

    def by_hand(a, b, scatter):
        latent = _true_x({"x": x, "y": x, "x_err": np.full(30, 0.3)})[group]
        pm.Normal("y", a + b * latent + _pooled("offset", group), scatter, observed=y)

    rows = {"x": x[group], "y": y, "x_err": 0.3, "group": group}
    return rows, br.Regression(br.Line() + br.Groups(shared_x="x")), by_hand


def curve_by_group(rng):
    group, t = np.arange(300) % 6, rng.uniform(0, 4, 300)
    rows = {"x": t, "y": rng.normal(0.5 + (1 + group) * np.exp(-0.8 * t), 0.2), "group": group}

    def by_hand(a, b, scatter):
        height = pm.Normal("height", 0, 10, shape=6)[group]
        pm.Normal("y", a + height * pm.math.exp(b * t), scatter, observed=rows["y"])

    def decay(t, intercept=0.0, height=1.0, slope=-1.0):
        return intercept + height * np.exp(slope * t)

    return rows, br.Regression(br.Curve(decay, by_group="height")), by_hand


def all_together(rng):
    def by_hand(a, b, scatter):
        true_x = _true_x(rows, _pooled("place", rows["group"]))
        shift = np.linalg.cholesky(rows["y_cov"]) @ pm.Normal("white", shape=len(rows["y"]))
        mean, share = a + b * true_x + _pooled("offset", rows["group"]), pm.Beta("p_b", 1, 4)
        stray = pm.Normal("mu_b", 0, 10), pm.LogNormal("V_b", 3, 2) ** 0.5
        terms = []
        for weight, (centre, width) in ((1 - share, (mean, scatter)), (share, stray)):
            law = pm.Normal.dist(centre + shift, (width**2 + 0.04) ** 0.5)
            term = pm.math.switch(rows["upper"], pm.logcdf(law, rows["y"]), pm.logp(law, rows["y"]))
            terms.append(pm.math.log(weight) + term)
        pm.Potential("y", pm.math.logaddexp(*terms))

    regression = br.Regression(br.Line() + br.Groups(), outliers=True)
    return (rows := everything(200, 8, rng)), regression, by_hand


def systematics(rng):
    true_x, rows = _plain(rng)
    shifts = 0.2 * np.cos(np.outer(true_x, np.arange(5)))
    rows |= {"y": rows["y"] + shifts @ rng.normal(size=5), "systematics": shifts}

    def by_hand(a, b, scatter):
        _observe(rows, a + b * _true_x(rows) + shifts @ pm.Normal("shift", shape=5), scatter)

    return rows, br.Regression(), by_hand


def full_cov(rng):
    matrix, true_x = np.kron([[0.09, 0.03], [0.03, 0.09]], neighbours(80, 0.7)), rng.normal(size=80)
    both = rng.multivariate_normal(np.r_[true_x, rng.normal(1 + 2 * true_x, 0.4)], matrix)

    def by_hand(a, b, scatter):
        latent = pm.Normal("true_x", pm.Normal("mu", 0, 5), pm.HalfNormal("sd", 5), shape=80)
        mean = pm.math.concatenate([latent, pm.Normal("true_y", a + b * latent, scatter)])
        pm.MvNormal("both", mean, chol=np.linalg.cholesky(matrix), observed=both)

    return {"x": both[:80], "y": both[80:], "full_cov": matrix}, br.Regression(), by_hand


def curve_beside_noisy_terms(rng):
    (_, rows), z = _plain(rng), rng.uniform(0.1, 2, 300)
    rows["y"] += np.exp(0.8 * z)

    def by_hand(a, b, scatter):
        _observe(rows, a + b * _true_x(rows) + pm.math.exp(pm.Normal("k", 0, 2) * z), scatter)

    mean = br.Curve(lambda z, k: np.exp(k * z), predictors="z") + br.Line(predictors="x")
    ours = rows | {"x": {"x": rows["x"], "z": z}, "x_err": {"x": 0.3}}
    return ours, br.Regression(mean), by_hand


def _bent(x, intercept, slope, bend=0.0):
    return intercept + slope * x + bend * x**2


def bent_in_two(rng):
    (first, rows), (second, other) = _plain(rng), _plain(rng)
    rows["y"] += 0.2 * (first * second) ** 2

    def by_hand(a, b, scatter):
        with pm.Model("other"):
            latent = _true_x(other)
        true_x = _true_x(rows)
        _observe(rows, a + b * true_x + pm.Normal("bend", 0, 5) * (true_x * latent) ** 2, scatter)

    def surface(x, intercept, slope, bend):
        return intercept + slope * x[0] + bend * (x[0] * x[1]) ** 2

    ours = rows | {"x": np.column_stack([rows["x"], other["x"]]), "x_err": 0.3}
    return ours, br.Regression(br.Curve(surface)), by_hand


def limits_in_x_under_a_curve(rng):
    true_x, rows = _plain(rng)
    rows["y"] += 0.2 * true_x**2
    rows |= {"x": np.maximum(rows["x"], -0.8), "x_upper": rows["x"] < -0.8}

    def by_hand(a, b, scatter):
        _observe(rows, _bent(_true_x(rows), a, b, pm.Normal("bend", 0, 5)), scatter)

    return rows, br.Regression(br.Curve(_bent), components=1), by_hand


def intervals(rng):
    rows = _plain(rng)[1]
    ends = np.floor(rows["y"])[:, None] + [0, 1]

    def by_hand(a, b, scatter):
        law = pm.Normal.dist(a + b * _true_x(rows), (scatter**2 + rows["y_err"] ** 2) ** 0.5)
        pm.Potential("y", pm.math.logdiffexp(*(pm.logcdf(law, end) for end in ends.T[::-1])))

    return rows | {"y_between": ends}, br.Regression(), by_hand


def missing_x(rng):
    rows = _plain(rng)[1]
    rows["x"][::5] = np.nan

    def by_hand(a, b, scatter):
        _observe(rows, a + b * _true_x(rows), scatter)

    return rows | {"x_missing": True}, br.Regression(), by_hand


def error_scale(rng):
    true_x, rows = _plain(rng)
    rows = {"x": true_x, "y": rows["y"], "y_err": rows["y_err"] / 2}

    def by_hand(a, b, scatter):
        _observe(rows | {"y_err": rows["y_err"] * pm.LogNormal("factor")}, a + b * true_x, scatter)

    return rows, br.Regression(error_scale=True), by_hand


CASES = {
    case.__name__: case
    for case in (
        groups_with_x_errors, correlated_slopes, shared_x, curve_by_group, all_together,
        systematics, full_cov, curve_beside_noisy_terms, bent_in_two, limits_in_x_under_a_curve,
        intervals, missing_x, error_scale,
    )
}  # fmt: skip
_SUPERNOVAE = br.Regression(tripp(), outliers=True)
LARGE = {
    "supernovae": (_SUPERNOVAE, lambda rng: supernovae(1700, rng)),
    "full rank": (_SUPERNOVAE, lambda rng: supernovae(1700, rng, full_rank=True)),
    "10,000 groups": (
        br.Regression(br.Line() + br.Groups()),
        lambda rng: grouped(50_000, 10_000, rng) | {"x_err": None},
    ),
}


def _sampled(by_hand):
    with pm.Model():
        by_hand(*peers.line())
        return peers.sample()


def compare(cases, repeats):
    """Each figure is a median over the `repeats`."""
    print(
        "| case | bayesreg: s | draws/s | by hand: s | draws/s | ratio |\n|---|--:|--:|--:|--:|--:|"
    )
    for case in cases:
        rows, regression, by_hand = CASES[case](np.random.default_rng(100))
        regression.fit(data := br.Data(**rows), draws=50, chains=1, progress=False)
        with pm.Model():  # Fills the peer's disk cache.
            by_hand(*peers.line())
            pm.sample(
                5, tune=5, chains=1, progressbar=False, quiet=True, compute_convergence_checks=False
            )
        runs = []
        for _ in range(repeats):
            fit, seconds = timed(regression.fit, data, progress=False)
            speed = fit.summary().loc[list(peers.NAMES), "ess_bulk"].min() / seconds
            draws, wait = timed(_sampled, by_hand)
            runs.append([seconds, speed, wait, rate(draws, wait)])
        seconds, speed, wait, peer = np.median(runs, axis=0)
        cells = f"{seconds:.2f} | {speed:,.0f} | {wait:.1f} | {peer:,.1f} | {speed / peer:,.0f}"
        print(f"| {case.replace('_', ' ')} | {cells} |", flush=True)


def large(case):
    """The memory is the most that this process has held."""
    regression, make = LARGE[case]
    rows = make(np.random.default_rng(100))
    fit, seconds = timed(lambda: regression.fit(br.Data(**rows), seed=1, progress=False))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"| {case} | {seconds:.0f} s | {memory:.2f} GB | converged: {fit.converged} |", flush=True
    )
    return fit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--large", choices=LARGE)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    large(arguments.large) if arguments.large else compare(arguments.cases, arguments.repeats)


if __name__ == "__main__":
    main()
