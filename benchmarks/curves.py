"""Simulated curves with outliers and poor starts, for `benchmarks.stress`."""

import numpy as np

import bayesreg as br


def power_law(x, amplitude, index):
    return amplitude * x**index


def decay(x, height, rate, floor):
    return floor + height * np.exp(-rate * x)


def peak(x, level, height, centre, width):
    return level + height * np.exp(-0.5 * ((x - centre) / width) ** 2)


def sigmoid(x, bottom, top, centre, steepness):
    return bottom + (top - bottom) / (1 + np.exp(-steepness * (x - centre)))


def sine(x, level, height, period, phase):
    return level + height * np.sin(2 * np.pi * x / period + phase)


CURVES = {
    "power laws": power_law,
    "decays": decay,
    "peaks": peak,
    "sigmoids": sigmoid,
    "sines": sine,
}


def awkward_curve(kind, seed):
    """The regression, the data, and the true values that it should recover.

    30 to 2,000 rows; no outliers in a quarter of the sets, and otherwise up to 35%, spread evenly
    across and beyond the range of y. Each start is 3 times too large or too small. Half of the
    sets give no bounds, and the others bound the period or the centre widely.
    """
    rng = np.random.default_rng([100 + list(CURVES).index(kind), seed])
    n = int(np.exp(rng.uniform(np.log(30), np.log(2000))))
    span, unit = 10 ** rng.uniform(-2, 3), 10 ** rng.uniform(-6, 6)
    x, bounds = rng.uniform(0, span, n), {}
    match kind:
        case "power laws":
            x = span * 10 ** rng.uniform(0, rng.uniform(1, 2.5), n)
            index = rng.choice([-1, 1]) * rng.uniform(0.5, 2)
            truth = {"amplitude": unit * span**-index, "index": index}
        case "decays":
            truth = {"height": unit, "rate": rng.uniform(2.5, 6) / span}
            truth["floor"] = unit * rng.uniform(0.1, 2)
        case "peaks":
            truth = {"level": unit * rng.uniform(0.1, 2), "height": unit}
            truth |= {"centre": span * rng.uniform(0.25, 0.75)}
            truth["width"] = span * rng.uniform(0.02 + 2.4 / n, 0.12)
            bounds = {"centre": (0, 3 * span)}
        case "sigmoids":
            bottom = unit * rng.uniform(0.1, 2)
            truth = {"bottom": bottom, "top": bottom + unit, "centre": span * rng.uniform(0.3, 0.7)}
            truth["steepness"] = rng.uniform(10, 16 if n < 100 else 30) / span
            bounds = {"centre": (0, 3 * span)}
        case "sines":
            truth = {"level": unit * rng.uniform(0.1, 2), "height": unit / 2}
            truth |= {"period": span / rng.uniform(2, 12), "phase": rng.uniform(-3, 3)}
            bounds = {"period": (span / 50, 2 * span)}
    true = CURVES[kind](x, **truth)
    y_err = (
        rng.uniform(0.02, 0.08) * rng.uniform(0.7, 1.3, n) * (true if "index" in truth else unit)
    )
    y = rng.normal(true, y_err)
    is_stray = np.arange(n) < n * rng.uniform(0, 0.35) * (seed % 4 > 0)
    reach = np.ptp(true) * rng.uniform(0.5, 3)
    low = 0 if "index" in truth else true.min() - reach
    y[is_stray] = rng.uniform(low, true.max() + reach, is_stray.sum())

    start = {name: value * 3.0 ** rng.choice([-1, 1]) for name, value in truth.items()}
    mean = br.Curve(CURVES[kind], start, bounds if seed // 4 % 2 else None)
    if kind == "power laws" and seed // 4 % 2:
        mean = br.PowerLaw()
    # A phase is right only up to 2π.
    truth.pop("phase", None)
    return br.Regression(mean, outliers=seed % 4 > 0), br.Data(x, y, y_err=y_err), truth
