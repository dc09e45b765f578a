"""Catalogues with groups, shared errors, counts or a design, unlike the textbook's.

Each takes a generator and a number of rows, and gives the settings, the data and the truth.
"""

import numpy as np

import bayesreg as br

POOLED, FREE = br.Line() + br.Groups(), br.Line() + br.Groups(pooled=False)
LINE = {"intercept": 1.0, "slope": 2.0, "scatter": 0.6}
POSITIVE = {"intercept": 20.0, "slope": 10.0, "scatter": 3.0}
RATE = {"intercept": 0.5, "slope": 1.0, "scatter": 0.4}


def _on(rng, truth, x):
    return rng.normal(truth["intercept"] + truth["slope"] * x, truth["scatter"])


def _measured(rng, x, y, group):
    return br.Data(rng.normal(x, 0.4), rng.normal(y, 0.3), x_err=0.4, y_err=0.3, group=group)


def offsets_that_follow_x(rng, rows, trend=-1.0):
    group, centres = np.arange(rows) // 5, rng.normal(size=rows // 5)
    x = rng.normal(centres[group])
    offsets = rng.normal(trend * (centres - centres.mean()), 0.3)
    return {"mean": POOLED}, _measured(rng, x, _on(rng, LINE, x) + offsets[group], group), LINE


def groups_of_other_spreads_in_x(rng, rows):
    group = np.arange(rows) % 4
    x = rng.uniform(-1.7, 1.7, rows) * np.array([0.5, 0.7, 1.5, 2])[group]
    data = _measured(rng, x, _on(rng, LINE, x) + 0.4 * (group - 1.5), group)
    return {"mean": br.Line() + br.Groups(slopes=True, pooled=False)}, data, LINE


def one_measured_x_for_each_group(rng, rows):
    group, x = np.arange(rows) // 8, rng.normal(size=-(-rows // 8))
    y = rng.normal(_on(rng, LINE, x[group]) + rng.normal(0, 0.5, len(x))[group], 0.2)
    data = br.Data(rng.normal(x, 0.4)[group], y, x_err=0.4, y_err=0.2, group=group)
    return {"mean": POOLED}, data, LINE


def a_limit_for_each_laboratory(rng, rows):
    group = np.arange(rows) % 6
    x, limit = rng.normal(0.5 * group - 1), 0.6 * group - 1
    y = rng.normal(_on(rng, LINE, x), 0.3)
    errors = {"x_err": 0.4, "y_err": 0.3, "group": group}
    data = br.Data(rng.normal(x, 0.4), np.maximum(y, limit), upper=y < limit, **errors)
    return {"mean": FREE}, data, LINE


def a_share_of_y_for_each_instrument(rng, rows):
    group, x = np.arange(rows) % 3, rng.uniform(1, 10, rows)
    share = np.array([0.05, 0.12, 0.25])[group]
    y = (_on(rng, POSITIVE, x) + 10 * (group - 1)) * rng.normal(1, share)
    return {"mean": FREE}, br.Data(x, y, y_err=share * abs(y), group=group), POSITIVE


def a_normalisation_as_a_share_of_y(rng, rows):
    x = rng.uniform(1, 10, rows)
    y = _on(rng, POSITIVE, x) * rng.normal(1, 0.04, rows) + (20 + 10 * x) * rng.normal(0, 0.05)
    return {}, br.Data(x, y, y_err=0.04 * y, systematics=0.05 * y), POSITIVE


def counts_whose_exposures_follow_x(rng, rows):
    x = rng.normal(size=rows)
    exposure = 5 * np.exp(rng.normal(-0.8 * x, 0.4))
    counts = rng.poisson(exposure * np.exp(_on(rng, RATE, x)))
    return {}, br.Data(rng.normal(x, 0.5), counts, x_err=0.5, exposure=exposure), RATE


def counts_with_errors_of_a_share_of_x(rng, rows):
    x, truth = rng.uniform(1, 10, rows), RATE | {"slope": 0.4}
    counts, x = rng.poisson(np.exp(_on(rng, truth, x))), x * rng.normal(1, 0.15, rows)
    return {"response": "counts"}, br.Data(x, counts, x_err=0.15 * x), truth


def doses_set_by_a_dial(rng, rows):
    dose = 0.4 * (np.arange(rows) % 10) - 1
    y = rng.normal(_on(rng, LINE, rng.normal(dose, 0.4)), 0.3)
    return {}, br.Data(dose, y, x_err=0.4, y_err=0.3), LINE


def _beside_exact(rng, x, z, y):
    errors = {"x_err": {"x": 0.4}, "y_err": 0.3}
    return br.Data({"x": rng.normal(x, 0.4), "z": z}, rng.normal(y, 0.3), **errors)


def x_that_follows_the_logarithm_of_an_exact_one(rng, rows):
    z = rng.uniform(0.02, 1, rows)
    x = np.log(z) + rng.uniform(-0.9, 0.9, rows)
    mean = br.Features(np.log10, predictors="z") + br.Line(predictors="x")
    return {"mean": mean}, _beside_exact(rng, x, z, _on(rng, LINE, x) + 5 * np.log10(z)), LINE


def _interaction(x, intercept, slope, product):
    return intercept + slope * x[0] + product * x[0] * x[1]


def a_spread_of_x_that_grows_along_an_exact_one(rng, rows):
    z = rng.uniform(0, 3, rows)
    x = rng.normal(0, 0.4 + 0.5 * z)
    data = _beside_exact(rng, x, z, _on(rng, LINE, x) + x * z)
    return {"mean": br.Curve(_interaction)}, data, LINE


def a_cut_in_the_x_of_groups(rng, rows):
    x = rng.normal(size=rows)
    measured = rng.normal(x, 0.5)
    group = np.repeat(np.flatnonzero(measured > 0)[: rows // 4], 4)
    y = rng.normal(_on(rng, LINE, x[group]) + rng.normal(0, 0.3, rows)[group], 0.2)
    return {"mean": POOLED}, br.Data(measured[group], y, x_err=0.5, y_err=0.2, group=group), LINE


STRUCTURED = {
    story.__name__.replace("_", " "): story
    for story in (
        offsets_that_follow_x,
        groups_of_other_spreads_in_x,
        one_measured_x_for_each_group,
        a_limit_for_each_laboratory,
        a_share_of_y_for_each_instrument,
        a_normalisation_as_a_share_of_y,
        counts_whose_exposures_follow_x,
        counts_with_errors_of_a_share_of_x,
        doses_set_by_a_dial,
        x_that_follows_the_logarithm_of_an_exact_one,
        a_spread_of_x_that_grows_along_an_exact_one,
        a_cut_in_the_x_of_groups,
    )
}
