"""Simulated surveys: a line seen through any set of features."""

import numpy as np

import bayesreg as br
from tests.simulation import INTERCEPT, POPULATIONS, SCATTER, SLOPE

NU, GROUPS, GROUP_SD = 3.0, 25, 0.8
TRUTH = {"intercept": INTERCEPT, "slope": SLOPE, "scatter": SCATTER, "nu": NU}
TRUTH |= {"p_b": 0.1, "mu_b": 3.0, "V_b": 64.0, "group_offset_sd": GROUP_SD}
OF_MODEL = {"outliers": {"outliers": True}, "student": {"tails": "student"}}
OF_MODEL["groups"] = {"mean": br.Line() + br.Groups()}


def split_normal(rng, low, high):
    """How far the true values lie above the quoted ones."""
    is_above = rng.random(len(low)) < high / (low + high)
    return np.where(is_above, high, -low) * abs(rng.normal(size=len(low)))


def survey(n, *features, seed=0, population="gaussian", truth=TRUTH, parent=4):
    """Keywords for `Data`, with n rows, and the keywords for `Regression` that go with them.

    `population` is a name or a function. Rows are chosen from `parent` times as many.
    """
    rng, truth = np.random.default_rng(seed), TRUTH | truth
    count = n * (parent if {"selection", "weights"} & set(features) else 1)
    true_x = POPULATIONS.get(population, population)(rng, count)
    noise = rng.standard_t(truth["nu"], count) if "student" in features else rng.normal(size=count)
    true_y = truth["intercept"] + truth["slope"] * true_x + truth["scatter"] * noise
    rows = {}
    if "outliers" in features:
        is_outlier = rng.random(count) < truth["p_b"]
        true_y = np.where(is_outlier, rng.normal(truth["mu_b"], truth["V_b"] ** 0.5, count), true_y)
    if "groups" in features:
        rows["group"] = rng.integers(GROUPS, size=count)
        true_y += rng.normal(0, truth["group_offset_sd"], GROUPS)[rows["group"]]

    sizes = {"x": 0.4 * ("x_err" in features or "x_sides" in features), "y": 0.3}
    for axis, true in (("x", true_x), ("y", true_y)):
        error = sizes[axis] * rng.uniform(0.7, 1.3, count)
        if f"{axis}_sides" in features:
            lean = rng.choice([-0.7, 0.7], count)
            low, high = (1.5 * error * (1 + sign * lean) for sign in (-1, 1))
            rows |= {f"{axis}_err_low": low, f"{axis}_err_high": high}
            rows[axis] = true - split_normal(rng, low, high)
        elif axis == "y" and "y_cov" in features:
            run = rng.integers(5, size=count)
            rows["y_cov"] = np.diag(error**2) + 0.25 * np.equal.outer(run, run) + 0.16
            rows["y"] = rng.normal(true + rng.normal(rng.normal(0, 0.4), 0.5, 5)[run], error)
        else:
            rows |= {axis: rng.normal(true, error)} | (
                {f"{axis}_err": error} if sizes[axis] else {}
            )

    kept = np.ones(count, bool)
    if "selection" in features:  # This removes the lowest 40%.
        rows["selected_above"] = np.full(count, 0.45)
        kept = rows["y"] > 0.45
    if "weights" in features:  # Rows below the line are followed up less often.
        chance = np.where(rows["y"] > INTERCEPT + SLOPE * rows["x"] - 0.3, 1.0, 0.25)
        kept &= rng.random(count) < chance
        rows["weights"] = 0.5 / chance
    for name, mask, axis, share in (
        ("limits", "upper", "y", 0.2),
        ("x_limits", "x_upper", "x", 0.25),
    ):
        if name in features:
            threshold = np.quantile(rows[axis][kept], share)
            rows[mask] = rows[axis] < threshold
            rows[axis] = np.maximum(rows[axis], threshold)
    if "x_sides" in features and "x_limits" in features:
        for side in ("x_err_low", "x_err_high"):
            rows[side] = np.where(rows["x_upper"], 0.4, rows[side])
    if count > n:
        rows = {name: column[kept][:n] for name, column in rows.items()}
    return rows, {k: v for name in features for k, v in OF_MODEL.get(name, {}).items()}
