"""Classical estimators, cross-validation and many fits, beside what they are built on or replace.

python -m benchmarks.classical
"""

import os
import time
import timeit
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import odrpack
import scipy.optimize
import statsmodels.api as sm
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import bayesreg as br
from bayesreg import classical
from benchmarks import peers
from tests.simulation import simulate

ROWS = 100_000


def seconds(function, repeats=3):
    return min(timeit.repeat(function, number=1, repeat=repeats))


def line(x, a, b):
    return a + b * x


def decay(x, height, rate):
    return height * np.exp(-rate * x)


def estimators():
    rows = simulate(ROWS, x_err=0.1)
    data, (x, y, x_err, y_err) = (
        br.Data(**rows),
        (rows[name] for name in ("x", "y", "x_err", "y_err")),
    )
    falling = br.Data(x, np.random.default_rng(0).normal(decay(x, 3, 0.4), y_err), y_err=y_err)
    wide = np.random.default_rng(1).normal(size=(ROWS, 20))
    several = br.Data(wide, wide[:, 0] + y, y_err=y_err)
    libraries = [
        (
            classical.LeastSquares(),
            data,
            "statsmodels' WLS",
            lambda: sm.WLS(y, sm.add_constant(x), y_err**-2).fit().bse,
        ),
        (
            classical.LeastSquares(br.Curve(decay)),
            falling,
            "curve_fit",
            lambda: scipy.optimize.curve_fit(decay, x, falling.y, sigma=y_err),
        ),
        (
            classical.LeastSquares(br.Line(shrinkage=br.Ridge(9))),
            several,
            "scikit-learn's Ridge",
            lambda: linear_model.Ridge(9, solver="svd").fit(wide, several.y, y_err**-2),
        ),
        (
            classical.LeastSquares(br.Line(shrinkage=br.Lasso(9))),
            several,
            "scikit-learn's Lasso",
            lambda: linear_model.Lasso(1e-5).fit(wide, several.y, y_err**-2),
        ),
        (
            classical.Huber(),
            data,
            "statsmodels' RLM",
            lambda: sm.RLM(y / y_err, sm.add_constant(x) / y_err[:, None]).fit().bse,
        ),
        (
            classical.York(),
            data,
            "odrpack",
            lambda: odrpack.odr_fit(
                lambda x, b: line(x, *b), x, y, np.ones(2), weight_x=x_err**-2, weight_y=y_err**-2
            ),
        ),
    ]
    print("| estimator | s | library | s | ratio of times |\n|---|--:|---|--:|--:|")
    kinds = "line", "curve", "ridge", "lasso", "`Huber`", "`York`"
    for kind, (estimator, own, name, call) in zip(kinds, libraries, strict=True):
        ours, theirs = seconds(lambda e=estimator, d=own: e.fit(d), 5), seconds(call, 5)
        print(f"| {kind} | {ours:.3f} | {name} | {theirs:.3f} | {ours / theirs:.1f} |")
    print("\n| estimator | fit and residuals: s | peak MB |\n|---|--:|--:|")
    for name in (
        "SigmaClip",
        "TheilSen",
        "LeastTrimmedSquares",
        "Bisector",
        "NadarayaWatson",
        "Lowess",
        "KernelRidge",
    ):
        wait = seconds(
            call := lambda name=name: getattr(classical, name)().fit(data).residuals(), 1
        )
        tracemalloc.start()
        call()
        print(f"| `{name}` | {wait:.2f} | {tracemalloc.get_traced_memory()[1] / 1e6:.0f} |")
        tracemalloc.stop()


def row(job, own, name, peer):
    print(f"| {job} | {own:.1f} | {name} | {peer:.1f} | {peer / own:.1f} |")


def bumps(x, count, width):
    return np.exp(-0.5 * ((x - np.linspace(-9, 9, count)) / width) ** 2)


def search(path):
    data = br.read(path, x="X", y="Y")
    settings = [(n, w) for n in range(3, 20) for w in np.linspace(0.1, 10, 50)]

    def ours():
        grid = {
            (n, w): classical.LeastSquares(br.RadialBasis(np.linspace(-9, 9, n), w))
            for n, w in settings
        }
        return br.cross_validate(grid, data, seed=1, progress=False)

    pipeline = make_pipeline(FunctionTransformer(bumps), linear_model.LinearRegression())
    grid = {"functiontransformer__kw_args": [{"count": n, "width": w} for n, w in settings]}
    theirs = GridSearchCV(
        pipeline,
        grid,
        cv=KFold(5, shuffle=True),
        scoring="neg_root_mean_squared_error",
        return_train_score=True,
    )
    own, peer = seconds(ours, 1), seconds(lambda: theirs.fit(data.x[:, None], data.y), 1)
    row("5 folds of 17 × 50 radial bases", own, "`GridSearchCV`", peer)


def many():
    sets = [simulate(100, seed=i, x_err=0.5) for i in range(200)]
    br.Regression().fit(br.Data(**sets[0]), progress=False)
    peers.marginalised(sets[0])
    own = seconds(
        lambda: br.fit_many(br.Regression(), [br.Data(**s) for s in sets], progress=False), 1
    )
    start = time.perf_counter()
    for rows in sets[1:5]:
        peers.marginalised(rows)
    peer = (time.perf_counter() - start) * 50
    row("200 lines of 100 rows", own, "a loop over `pm.sample`", peer)


def main():
    warnings.simplefilter("ignore")
    estimators()
    print("\n| job | bayesreg: s | peer | s | ratio |\n|---|--:|---|--:|--:|")
    if folder := os.environ.get("BAYESREG_REFERENCE_DATA"):
        search(Path(folder, "ds100_train.csv"))
    many()


if __name__ == "__main__":
    main()
