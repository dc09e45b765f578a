"""Catalogues as they are really made. None is drawn from the model that is then fitted."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesreg as br
from tests.simulation import POPULATIONS


@dataclass(frozen=True)
class Story:
    """Each function takes the generator and arrays of the objects, and gives one value for each."""

    intercept: float = 1.0
    slope: float = 2.0
    scatter: float = 0.5
    population: str = "gaussian"
    trend: float = 0.0
    x_err: object = staticmethod(lambda rng, x: 0.4)
    """From true x; or with `x_rule`, a factor on that."""
    x_rule: object = None
    """From x: the true one for the noise, and the measured one for the quoted error."""
    y_err: object = staticmethod(lambda rng, x, y: 0.3)
    y_rule: object = None
    noise: object = None
    """From true y to measured y, where that is not Gaussian."""
    outliers: object = None
    """From x and y to those of a tenth of the rows."""
    kept: object = None
    """From measured x and its error."""
    threshold: object = None
    """This and the limits are from true x, measured x and y's error."""
    limit: object = None
    x_limit: object = None
    side: int = 1
    """-1 turns upper limits into lower ones, and selects below thresholds."""
    blank: bool = False
    chance: object = None
    """Of being sampled, from true x and the offset from the line."""
    decimals: int | None = None
    logarithm: bool = False
    """Whether y is the logarithm of what was measured, with an error of `y_err`."""
    units: tuple = (1.0, 0.0, 1.0)
    """x is multiplied by the first and shifted by the second; y is multiplied by the third."""


def _scaled(error):
    return lambda rng, x, *_: error * rng.uniform(0.7, 1.3, len(x))


def ways(k=1.0):
    """By name, what each changes in a `Story`. `k` is the strength of its dependence."""
    exact = {"x_err": lambda rng, x: 0.0}
    positive = {"population": "uniform", "intercept": 30.0, "slope": 10.0, "scatter": 3.0}
    counts = positive | exact | {"intercept": 12.0, "slope": 4.0, "scatter": 1.5}
    counts |= {"y_err": lambda rng, x, y: 1.0, "y_rule": lambda y: y.clip(1) ** 0.5}
    counts |= {"noise": lambda rng, y: rng.poisson(y.clip(0))}
    share = positive | {"y_err": lambda rng, x, y: 1.0, "y_rule": lambda y: 0.15 * abs(y)}
    return {
        "textbook": {"x_err": _scaled(0.4), "y_err": _scaled(0.3)},
        "faint objects have larger errors": {
            "x_err": lambda rng, x: np.clip(0.3 * 10 ** (-0.4 * k * x), 0.02, 1)
        },
        "errors follow true x loosely": {
            "x_err": lambda rng, x: 0.35 * np.exp(0.3 * k * x + rng.normal(0, 0.3, len(x)))
        },
        "errors grow at both ends": {
            "x_err": lambda rng, x: (0.25 + 0.2 * k * abs(x)) * rng.uniform(0.8, 1.2, len(x))
        },
        "a deep and a wide survey": {
            "x_err": lambda rng, x: np.where(rng.random(len(x)) < expit(-2 * k * x), 0.6, 0.1)
        },
        "x_err from measured x": {
            "x_err": lambda rng, x: 1.0,
            "x_rule": lambda x: 0.35 * np.exp(-0.3 * k * x),
        },
        "x_err a share of x, by exposure": {
            "population": "uniform",
            "x_err": _scaled(1.0),
            "x_rule": lambda x: 0.36 + 0.12 * k * x.clip(-2.5),
        },
        "y_err a share of measured y": positive
        | exact
        | {"y_err": lambda rng, x, y: 1.0, "y_rule": lambda y: 4.5 + 0.15 * k * (abs(y) - 30)},
        "the same, by exposure": positive
        | exact
        | {"y_err": _scaled(1.0), "y_rule": lambda y: 4.5 + 0.15 * k * (abs(y) - 30)},
        "the same, rounded, with x errors": share | {"decimals": 1},
        "a share of y, with x errors and a threshold": share
        | {"population": "gaussian", "threshold": lambda rng, x, m, e: 22.0},
        "a share of y by exposure, with limits": share
        | exact
        | {"y_err": _scaled(1.0), "limit": lambda rng, x, m, e: rng.normal(22, 3, len(x))},
        "root of the counts": counts,
        "counts, cut at three errors": counts | {"threshold": lambda rng, x, m, e: 3 * e},
        "counts, with limits of three errors": counts | {"limit": lambda rng, x, m, e: 3 * e},
        "y_err follows true y": exact
        | {"y_err": lambda rng, x, y: 0.4 * np.exp(0.25 * k * (1 - y))},
        "y_err follows true x": {"y_err": lambda rng, x, y: 0.4 * np.exp(-0.5 * k * x)},
        "a cut in measured x": {"kept": lambda rng, x, e: x > -3.5 + 2.8 * k},
        "a window in measured x": {"kept": lambda rng, x, e: abs(x - 0.2) < 1.3},
        "a gradual cut in measured x": {
            "kept": lambda rng, x, e: x > rng.logistic(-0.5, 0.07, len(x))
        },
        "a cut at three errors in x": {
            "x_err": _scaled(0.4),
            "units": (1.0, 1.5, 1.0),
            "kept": lambda rng, x, e: x + 1.5 > 3 * e,
        },
        "limits follow true x": {"limit": lambda rng, x, m, e: rng.normal(0.7 + 1.5 * k * x, 0.3)},
        "limits follow measured x": {"limit": lambda rng, x, m, e: rng.normal(0.7 + 1.5 * m, 0.3)},
        "limits of several depths": {"limit": lambda rng, x, m, e: rng.exponential(1, len(x)) - 1},
        "skewed limits follow true x": {
            "limit": lambda rng, x, m, e: 0.1 + 1.5 * x + rng.exponential(0.6, len(x))
        },
        "two depths of limit follow true x": {
            "limit": lambda rng, x, m, e: np.where(rng.random(len(x)) < expit(3 * k * x), 1.5, -0.5)
        },
        "four depths of lower limit follow true x": {
            "side": -1,
            "limit": lambda rng, x, m, e: np.take(
                [-1, 1, 2.7, 3], np.digitize(rng.normal(x, 0.4), [-0.8, -0.3, 1])
            ),
        },
        "limits bend along true x": {
            "limit": lambda rng, x, m, e: rng.normal(1 + 1.5 * x - 0.3 * x**2, 0.3)
        },
        "lower limits follow true x": {
            "side": -1,
            "limit": lambda rng, x, m, e: 2 + 1.2 * x + rng.uniform(-1, 1, len(x)),
        },
        "limits of three errors, which follow true x": {
            "y_err": lambda rng, x, y: 0.3 * np.exp(0.4 * x + rng.normal(0, 0.2, len(x))),
            "limit": lambda rng, x, m, e: 3 * e,
        },
        "limits in x follow distance": {
            "x_err": lambda rng, x: 0.1,
            "x_limit": lambda rng, x: rng.normal(0.64 * k * x - 0.3, 0.48),
        },
        "limits with blank errors": exact
        | {"intercept": 3.0, "slope": 1.2, "y_err": _scaled(0.8), "blank": True}
        | {"limit": lambda rng, x, m, e: 3 * e},
        "one threshold": {"threshold": lambda rng, x, m, e: 0.0},
        "thresholds follow true x": {
            "x_err": lambda rng, x: 0.2,
            "threshold": lambda rng, x, m, e: rng.normal(1 + k * x, 0.3),
        },
        "thresholds follow measured x": {
            "x_err": lambda rng, x: 0.2,
            "threshold": lambda rng, x, m, e: rng.normal(1 + k * m, 0.3),
        },
        "thresholds of two surveys follow true x": {
            "x_err": lambda rng, x: 0.3,
            "threshold": lambda rng, x, m, e: rng.normal(x + rng.choice([0.4, 1.6], len(x)), 0.1),
        },
        "a cut on signal to noise, which follows true x": {
            "x_err": lambda rng, x: 0.3,
            "y_err": lambda rng, x, y: 0.3 * np.exp(0.4 * x + rng.normal(0, 0.2, len(x))),
            "threshold": lambda rng, x, m, e: 3 * e,
        },
        "thresholds near three errors, which follow true x": {
            "x_err": lambda rng, x: 0.3,
            "y_err": lambda rng, x, y: 0.3 * np.exp(0.4 * x + rng.normal(0, 0.2, len(x))),
            "threshold": lambda rng, x, m, e: rng.normal(3 * e, 0.15),
        },
        "selection with a tiny x_err": {
            "x_err": lambda rng, x: 0.001,
            "y_err": lambda rng, x, y: 0.4 * np.exp(-0.7 * x),
            "threshold": lambda rng, x, m, e: 1.0,
        },
        "outliers in a clump": {
            "outliers": lambda rng, x, y: (rng.normal(3, 0.3, len(x)), rng.normal(-3, 0.6, len(x)))
        },
        "outliers beside a steep line": exact
        | {"slope": -500.0, "outliers": lambda rng, x, y: (x, y + rng.normal(4, 1, len(x)))},
        "outliers and wild values": exact
        | {
            "outliers": lambda rng, x, y: (
                x,
                np.append(y[1:] + rng.uniform(3, 8, len(x) - 1), 73412.6),
            )
        },
        "scatter grows with x": exact | {"trend": 0.6 * k},
        "scatter falls with true x": {"trend": -0.4 * k, "x_err": lambda rng, x: 0.2},
        "weights of 1 / Vmax": exact | {"chance": lambda x, offset: expit(k * (1.5 * x - 1))},
        "sampling that follows y": {"chance": lambda x, offset: 0.15 + 0.8 * expit(3 * k * offset)},
        "logarithms of faint fluxes": exact
        | {"intercept": 0.7, "slope": 0.3, "scatter": 0.15, "y_err": lambda rng, x, y: 1.0}
        | {"logarithm": True, "limit": lambda rng, x, m, e: 1.5},
        "a skewed population": {"population": "exponential"},
        "a uniform population": {"population": "uniform"},
        "other signs and units": {"slope": -2.0, "units": (1e-3, 5.0, 3e8)},
    }


def story(*names, k=1.0):
    told = Story()
    for name in names:
        told = replace(told, **ways(k)[name])
    return told


def catalogue(told, rows, seed):
    """The regression's settings, the data, and the truth."""
    rng, count = np.random.default_rng(seed), 12 * rows
    x = POPULATIONS[told.population](rng, count)
    offset = told.scatter * np.exp(told.trend * x) * rng.normal(size=count)
    y = told.intercept + told.slope * x + offset
    if told.outliers:
        x[9::10], y[9::10] = (c[::-1] for c in told.outliers(rng, x[9::10][::-1], y[9::10][::-1]))
    ones = np.ones(count)
    table = pd.DataFrame(
        {"x_err": told.x_err(rng, x) * ones, "y_err": told.y_err(rng, x, y) * ones}
    )
    for name, true, rule in (
        ("x", x, told.x_rule),
        ("y", 10**y if told.logarithm else y, told.y_rule),
    ):
        factor, rule = table[f"{name}_err"], rule or (lambda _: 1.0)
        table[name] = rng.normal(true, abs(factor * rule(true)))
        if name == "y" and told.noise:
            table[name] = 1.0 * told.noise(rng, true)
        table[f"{name}_err"] = abs(factor * rule(table[name].to_numpy()))
    if told.decimals is not None:
        table = table.round({"y": told.decimals, "y_err": told.decimals})
    table = _recorded(told, rng, table, x, offset).iloc[:rows]

    stretch, shift, size = told.units
    for name in table:
        if name in ("x", "x_err"):
            table[name] = table[name] * stretch + shift * (name == "x")
        elif name.startswith(("y", "selected")):
            table[name] *= size
    columns = {name: name for name in table}
    data = br.read(table, **columns, log10=["y"] * told.logarithm)
    # The intercept is quoted where true x was 0, and a scatter that varies at the median x.
    at = (np.median(table["x"]) - shift) / stretch
    truth = {"intercept": told.intercept, "slope": told.slope / stretch}
    truth["scatter"] = told.scatter * np.exp(told.trend * at)
    settings = {"mean": br.Line(pivot=shift), "outliers": bool(told.outliers)}
    return settings, data, {name: size * value for name, value in truth.items()}


def _recorded(told, rng, table, x, offset):
    """With the limits marked, and without the rows that were left out."""
    kept, given = np.ones(len(x), bool), (rng, x, table["x"].to_numpy(), table["y_err"].to_numpy())
    if told.kept:
        kept &= told.kept(rng, table["x"], table["x_err"])
    if told.threshold:
        table["selected_above" if told.side > 0 else "selected_below"] = ends = told.threshold(
            *given
        )
        kept &= told.side * (table["y"] - ends) > 0
    if told.limit:
        ends = told.limit(*given)
        table["upper" if told.side > 0 else "lower"] = is_limit = (
            told.side * (table["y"] - ends) < 0
        )
        table["y"] = np.where(is_limit, ends, table["y"])
        table["y_err"] = np.where(is_limit & told.blank, np.nan, table["y_err"])
    if told.x_limit:
        table["x_upper"] = table["x"] < (ends := told.x_limit(rng, x))
        table["x"] = np.maximum(table["x"], ends)
    if told.chance:
        table["weights"] = 1e4 / (chance := told.chance(x, offset))
        kept &= rng.random(len(x)) < chance
    return table[kept]
