"""How time and memory grow, and what each call costs. Prints Markdown tables.

python -m benchmarks.scaling [--parts sizes gradients calls memory]
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor
from io import BytesIO
from multiprocessing import get_context
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd

import bayesreg as br
from bayesreg.backend.density import WhitenedDensity, Whitening
from bayesreg.backend.progress import Progress
from bayesreg.inference.planning import plan_model
from bayesreg.inference.target import Target
from benchmarks.features import CASES, timed
from tests.simulation import simulate
from tests.surveys import survey

COMMAND = [str(Path(sys.executable).with_name("bayesreg")), "fit"]


def peak():
    """In MB, on Linux. `getrusage` would count the parent's peak too."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _one_size(n, then):
    regression = br.Regression(outliers=bool(then))
    small, data = (br.Data(**simulate(k, x_err=0.5, outliers=0.05 * bool(then))) for k in (200, n))
    regression.fit(small, progress=False)
    fit, seconds = timed(regression.fit, data, progress=False)
    return timed(getattr(fit, then))[1] if then else seconds, peak()


def sizes():
    print("| call | rows | s | peak MB |\n|---|--:|--:|--:|")
    for then in (None, "loo", "outlier_probability"):
        for n in (10**4, 10**5) if then else (10**3, 10**4, 10**5, 10**6):
            seconds, most = alone(_one_size, n, then)
            print(f"| `{then or 'fit'}` | {n:,} | {seconds:.2f} | {most:,.0f} |", flush=True)


def gradients(n=20_000):
    cases = {
        "a line with x errors": ({}, {"components": 1}),
        "three components": ({"population": "exponential"}, {"components": 3}),
        "limits and outliers": (
            {"limits": 0.3, "outliers": 0.1},
            {"components": 1, "outliers": True},
        ),
    }
    print("| gradient | ns a row | ratio |\n|---|--:|--:|")
    costs = []
    for name, (simulation, settings) in cases.items():
        data = br.Data(**simulate(n, x_err=0.5, **simulation))
        model = plan_model(br.Regression(**settings), data)
        target = Target(model, Progress(False))
        density = target.density
        view = WhitenedDensity(density, Whitening(target.starts[0], np.eye(density.size)))
        costs.append(min(timeit.repeat(lambda view=view: view(0.0), number=50)) / 50 / n * 1e9)
        print(f"| {name} | {costs[-1]:.1f} | {costs[-1] / costs[0]:.1f} |", flush=True)


def _options(rows, settings):
    flags = [f"--{name.replace('_', '-')}={name}" for name in rows if name != "y_cov"]
    flags += ["--y-cov=c.npy"] * ("y_cov" in rows) + ["--outliers"] * ("outliers" in settings)
    return flags + ["--tails=student"] * ("tails" in settings)


def calls(counts=(70, 3000)):
    matplotlib.use("agg")
    cases = {"x errors": ("x_err",), "limits and outliers": ("x_err", "limits", "outliers")}
    cases |= {name: features for name, (features, _) in CASES.items()}
    print("| seconds | rows | `fit` | `predict` | `rows` | `loo` | `plot` | `save` | the command |")
    print("|---" + "|--:" * 8 + "|")
    for case, features in cases.items():
        for n in counts:
            n = min(n, 1000) if case == "y_cov" else n
            rows, settings = survey(n, *features, seed=7)
            regression, data = br.Regression(**settings), br.Data(**rows)
            regression.fit(data, draws=50, chains=1, progress=False)
            fit, first = timed(regression.fit, data, progress=False)
            with tempfile.TemporaryDirectory() as folder:
                np.save(Path(folder, "c.npy"), rows.get("y_cov", 0))
                table = pd.DataFrame({k: v for k, v in rows.items() if k != "y_cov"})
                table.to_csv(Path(folder, "t.csv"), index=False)
                command = [*COMMAND, "t.csv", *_options(rows, settings)]
                waits = [
                    first,
                    timed(fit.predict, np.linspace(-1, 1, 100), new_object=True)[1],
                    timed(fit.rows)[1],
                    timed(fit.loo)[1],
                    timed(lambda fit=fit: fit.plot().figure.savefig(BytesIO()))[1],
                    timed(fit.save, Path(folder, "fit.nc"))[1],
                    timed(subprocess.run, command, cwd=folder, check=True, capture_output=True)[1],
                ]
            matplotlib.pyplot.close("all")
            print(f"| {case} | {n:,} |", " | ".join(f"{s:.2f}" for s in waits), "|", flush=True)


def _many_fits():
    peaks = []
    for i in range(1000):
        br.Regression(components=1).fit(br.Data(**simulate(100, seed=i, x_err=0.5)), progress=False)
        peaks.append(peak())
    return peaks[99], peaks[-1]


def memory():
    print(
        "Peak MB after 100 fits in one process: {:.0f}; after 1,000: {:.0f}.".format(
            *alone(_many_fits)
        )
    )


def main():
    parts = {part.__name__: part for part in (sizes, gradients, calls, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()
        print(flush=True)


if __name__ == "__main__":
    main()
