"""Do the default intervals hold the truth on catalogues as they are really made?

    python -m benchmarks.catalogues [--parts alone structured pairs] [--rows 100 1000] [--fits 100]

Each cell is the share of central 95% intervals that held the intercept, the slope and the scatter.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import bayesreg as br
from tests.catalogues import catalogue, story, ways
from tests.structured import STRUCTURED

NAMES = "intercept", "slope", "scatter"
PAIRS = [
    ("faint objects have larger errors", "other signs and units"),
    ("errors follow true x loosely", "a cut in measured x"),
    ("errors follow true x loosely", "a skewed population"),
    ("a deep and a wide survey", "limits follow true x"),
    ("a deep and a wide survey", "one threshold"),
    ("x_err from measured x", "limits of several depths"),
    ("a cut in measured x", "outliers in a clump"),
    ("a cut in measured x", "one threshold"),
    ("a cut in measured x", "limits follow true x"),
    ("a cut in measured x", "thresholds follow measured x"),
    ("limits follow true x", "a uniform population"),
    ("scatter grows with x", "weights of 1 / Vmax"),
    ("y_err follows true x", "one threshold"),
    ("thresholds follow true x", "other signs and units"),
]
SWEPT = [
    "errors follow true x loosely",
    "a deep and a wide survey",
    "x_err from measured x",
    "x_err a share of x, by exposure",
    "the same, by exposure",
    "y_err follows true y",
    "a cut in measured x",
    "limits follow true x",
    "thresholds follow true x",
    "scatter grows with x",
]
PEERS = {"textbook": "`adapt=False`", "hyperfit": "hyperfit"}
STRENGTHS = 0.0, 0.05, 0.1, 0.2, 0.4, 0.7


def bayesian(settings, data, adapt):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = br.Regression(**settings, adapt=adapt).fit(data, seed=1, draws=400, chains=2)
    return np.array([fit.draws()[name] for name in NAMES]), fit.converged


def in_hyperfit(settings, data):
    """It takes limits as detections. Its draws are from the Gaussian at its maximum."""
    from hyperfit.linfit import LinFit
    from scipy.optimize import minimize
    from statsmodels.tools.numdiff import approx_hess

    x, y = data.x - settings["mean"].pivot, data.y
    covariance = np.zeros((2, 2, len(data)))
    covariance[0, 0], covariance[1, 1] = data.x_err**2, data.y_err**2
    peer = LinFit(np.array([x, y]), covariance, weights=data.multiplicity)
    peer.param_bounds = np.array([[-np.inf, np.inf]] * 3).T
    slope, intercept = np.polyfit(x, y, 1)
    unit = np.array([y.std(), y.std() / x.std(), np.std(y - slope * x)])

    def loss(z):
        a, b, scatter = z * unit
        normal, width = peer.compute_normal(coords=np.array([b, a]), vert_scat=abs(scatter))
        return -np.sum(peer.weights * peer._lnlike(np.append(normal, width)))

    best = minimize(loss, [intercept, slope, unit[2]] / unit, method="Nelder-Mead").x
    spread = np.linalg.pinv(approx_hess(best, loss, 1e-4))
    draws = np.random.default_rng(0).multivariate_normal(best, spread, 800, check_valid="ignore")
    draws[:, 2] = abs(draws[:, 2])
    return (draws * unit).T, True


def one_fit(job):
    """For each parameter whether the interval held, the miss in standard deviations, and the
    interval's width; then whether it converged, and its time."""
    names, k, rows, seed, method = job
    seeds = [seed, rows, *"".join(names).encode()]
    if names[0] in STRUCTURED:
        settings, data, truth = STRUCTURED[names[0]](np.random.default_rng(seeds), rows)
    else:
        settings, data, truth = catalogue(story(*names, k=k), rows, seeds)
    start = time.perf_counter()
    if method == "hyperfit":
        draws, converged = in_hyperfit(settings, data)
    else:
        draws, converged = bayesian(settings, data, method == "default")
    seconds, true = time.perf_counter() - start, np.array([truth[name] for name in NAMES])
    low, high = np.quantile(draws, [0.025, 0.975], axis=1)
    misses = (draws.mean(axis=1) - true) / draws.std(axis=1)
    return *((low < true) & (true < high)), *misses, *(high - low), converged, seconds


def cell(pool, arguments, names, k, rows, method="default"):
    fits = max(arguments.fits // (1 if rows <= 1000 and method == "default" else 2), 1)
    jobs = [(names, k, rows, arguments.seed + seed, method) for seed in range(fits)]
    found = np.array(list(pool.map(one_fit, jobs)), float)
    text = " ".join(f"{100 * share:.0f}" for share in found[:, :3].mean(axis=0))
    if warned := int(fits - found[:, 9].sum()):
        text += f" ({warned} warned)"
    if arguments.misses:
        misses = zip(found[:, 3:6].mean(axis=0), found[:, 3:6].std(axis=0), strict=True)
        text += " [" + " ".join(f"{mean:+.1f}±{sd:.1f}" for mean, sd in misses) + "]"
        text += f" {found[:, 10].mean():.2f} s"
    return text


def by_size(pool, arguments, stories, methods=tuple(PEERS)):
    peers = {method: PEERS[method] for method in methods if arguments.peers}
    heads = [f"{rows:,} rows" for rows in arguments.rows] + [f"{p}, 1,000" for p in peers.values()]
    print("| catalogue | " + " | ".join(heads) + " |\n|---" + "|--:" * len(heads) + "|")
    for names in stories:
        if any(word in ", and ".join(names) for word in arguments.only):
            cells = [cell(pool, arguments, names, 1.0, rows) for rows in arguments.rows]
            cells += [cell(pool, arguments, names, 1.0, 1000, method) for method in peers]
            print(f"| {'; '.join(names)} | " + " | ".join(cells) + " |", flush=True)


def alone(pool, arguments):
    by_size(pool, arguments, [(name,) for name in ways()])


def structured(pool, arguments):
    by_size(pool, arguments, [(name,) for name in STRUCTURED], ["textbook"])


def pairs(pool, arguments):
    by_size(pool, arguments, PAIRS)


def sweeps(pool, arguments):
    print("| strength, at 1,000 rows | " + " | ".join(map(str, STRENGTHS)) + " |")
    print("|---" + "|--:" * len(STRENGTHS) + "|")
    for name in SWEPT:
        if any(word in name for word in arguments.only):
            cells = [cell(pool, arguments, (name,), k, 1000) for k in STRENGTHS]
            print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


def price(pool, arguments):
    print("| textbook data, rows | intercept | slope | scatter | time |\n|--:|--:|--:|--:|--:|")
    for rows in arguments.rows:
        means = []
        for method in ("default", "textbook"):
            jobs = [(("textbook",), 1.0, rows, seed, method) for seed in range(arguments.fits)]
            list(pool.map(one_fit, jobs))  # The times are those of repeat fits.
            means.append(np.mean(list(pool.map(one_fit, jobs)), axis=0)[[6, 7, 8, 10]])
        print(
            f"| {rows:,} | " + " | ".join(f"{r:.2f}" for r in np.divide(*means)) + " |", flush=True
        )


def main():
    parts = {part.__name__: part for part in (alone, structured, pairs, sweeps, price)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    parser.add_argument("--rows", type=int, nargs="*", default=[100, 1000, 10_000])
    parser.add_argument("--fits", type=int, default=100, help="Half as many above 1,000 rows.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="*", default=[""], help="Words in a catalogue's name.")
    parser.add_argument("--peers", action="store_true", help="Also adapt=False and hyperfit.")
    parser.add_argument("--misses", action="store_true", help="Their mean and sd, and the time.")
    arguments = parser.parse_args()
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for name in arguments.parts:
            parts[name](pool, arguments)
            print(flush=True)


if __name__ == "__main__":
    main()
