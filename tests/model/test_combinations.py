"""Each row's likelihood, for features together, against a sum over a fine grid of true x.

The grid knows nothing of projection, nodes or closed forms. It reads only `Data` and the values.
"""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr, softmax

import bayesreg as br
from bayesreg.inference.planning import plan_model
from bayesreg.model.draws import Draws

N = 14
RNG = np.random.default_rng(5)
A, B, C = RNG.normal(4, 0.6, (3, N))
Z = RNG.uniform(0.5, 2, N)
GROUP = np.arange(N) % 3
ROWS = np.arange(N)
NOISE = RNG.normal(0, 0.5, N)

# Each mean, with the same in NumPy.
MEANS = {
    "line": (
        br.Line(),
        lambda v, x: v["intercept"] + sum(map(np.multiply, np.ravel(v["slope"]), x, strict=True)),
    ),
    "curve": (
        br.Curve(lambda x, a, p: a * x**p),
        lambda v, x: v.get("intercept", 0) + v["a"] * x[0] ** v["p"],
    ),
    "product": (
        br.Curve(lambda x, a, b: a * x[0] * x[1] + b * x[0] ** 2),
        lambda v, x: v["a"] * x[0] * x[1] + v["b"] * x[0] ** 2,
    ),
    "both bend": (
        br.Curve(lambda x, a, b: a * (x[0] * x[1]) ** 2 / 16 + b * x[0] ** 2),
        lambda v, x: v["a"] * (x[0] * x[1]) ** 2 / 16 + v["b"] * x[0] ** 2,
    ),
    "all bend": (
        br.Curve(lambda x, a: a * (x[0] ** 2 + x[1] ** 2 + x[2] ** 2) / 3),
        lambda v, x: v["a"] * (x[0] ** 2 + x[1] ** 2 + x[2] ** 2) / 3,
    ),
    "curve beside a line": (
        br.Curve(lambda z, k: np.exp(k * z), predictors="b") + br.Line(predictors=["a"]),
        lambda v, x: np.exp(v["k"] * x[1]) + v["intercept"] + v["slope"] * x[0],
    ),
    "interaction": (
        br.Features(lambda x: x[0] * np.sqrt(x[1])),
        lambda v, x: v["intercept"] + v["feature"] * x[0] * np.sqrt(x[1]),
    ),
}
ONE, TWO, EXACT_B = {"x": {"a": A}}, {"x": {"a": A, "b": B}}, {"x": {"a": A, "b": Z}}
PLAIN = {"x_err": {"a": 0.15}}
BOTH = {"x_err": {"a": 0.15, "b": 0.2}}
SKEWED = {"x_err_low": {"a": 0.1}, "x_err_high": {"a": 0.25}}
LIMITS = {"x_upper": {"a": ROWS % 5 == 0}, "x_lower": {"a": ROWS == 1}}
MISSING = {"x_missing": {"a": ROWS % 5 == 0}}
SELECTED = {"selected_above": True}
CUT = {"x_selected_above": {"a": A.min() - 0.05}}
WINDOW = {"x_selected_below": {"a": A.max() + 0.05}}
WIDE = {"x_err": {"a": 0.3}, "xy_corr": -0.9, "y_err": 1.0}
CORRELATED = {"x_cov": [[0.04, 0.015], [0.015, 0.03]], "xy_corr": {"a": 0.3, "b": -0.2}}
OUTLIERS, LOG, SCALED = {"outliers": True}, {"scatter": "log"}, {"error_scale": True}
CASES = {
    "a curve in an exact predictor": ("curve beside a line", EXACT_B | PLAIN, {}),
    "a curve that is straight in a": ("interaction", EXACT_B | PLAIN, {}),
    "an interaction in a Curve": ("both bend", EXACT_B | {"x_err": {"a": 0.1}}, {}),
    "a product, straight in b": ("product", EXACT_B | {"x_err": {"b": 0.1}}, {}),
    "bent in one of two": ("product", TWO | BOTH, {}),
    "bent in one of two, correlated": ("product", TWO | CORRELATED, OUTLIERS),
    "bent in two": ("both bend", TWO | BOTH, {}),
    "bent in two, correlated": ("both bend", TWO | CORRELATED, {"components": 2}),
    "bent in three": ("all bend", {"x": {"a": A, "b": B, "c": C}, "x_err": 0.25}, {}),
    "log scatter in two": ("product", TWO | BOTH, LOG),
    "two-sided x under a curve": ("curve", ONE | SKEWED, OUTLIERS),
    "two-sided x with log scatter": ("curve", ONE | SKEWED, LOG),
    "two-sided x beside errors": ("line", TWO | SKEWED | {"x_err": {"b": 0.2}}, OUTLIERS),
    "two-sided in two": (
        "line",
        TWO | {"x_err_low": {"a": 0.1, "b": 0.2}, "x_err_high": {"a": 0.25, "b": 0.1}},
        {},
    ),
    "limits in x under a curve": ("curve", ONE | PLAIN | LIMITS, {"components": 2}),
    "limits in x with log scatter": ("curve", ONE | PLAIN | LIMITS, LOG),
    "limits in x beside errors": ("line", TWO | BOTH | LIMITS, OUTLIERS),
    "limits in x beside xy_corr": (
        "line",
        ONE | PLAIN | LIMITS | {"xy_corr": 0.5 * ((ROWS % 5 > 0) & (ROWS != 1))},
        {},
    ),
    "missing x": ("line", TWO | BOTH | MISSING, OUTLIERS),
    "missing x under a curve": ("curve", ONE | PLAIN | MISSING, {}),
    "missing x beside two sides": ("line", ONE | SKEWED | MISSING, {}),
    "selection under a curve": ("curve", ONE | PLAIN | SELECTED, OUTLIERS | {"components": 2}),
    "selection, bent in one of two": ("product", TWO | BOTH | SELECTED, {}),
    "selection with log scatter": ("curve", ONE | PLAIN | SELECTED, LOG),
    "selection with two-sided x": ("line", ONE | SKEWED | SELECTED, {}),
    "selection with two-sided y": ("line", ONE | PLAIN | SELECTED | {"y_err_low": 0.2}, {}),
    "selection with limits in one of two": ("line", TWO | BOTH | LIMITS | SELECTED, {}),
    "selection with a varying scatter": (
        "line",
        ONE | PLAIN | SELECTED,
        {"scatter": br.Scatter(trend=True)},
    ),
    "selection and a cut under a curve": ("curve", ONE | PLAIN | SELECTED | CUT, {}),
    "the same with xy_corr": ("curve", ONE | WIDE | SELECTED | CUT, OUTLIERS | {"components": 2}),
    "the same in a window": ("curve", ONE | WIDE | SELECTED | CUT | WINDOW, {}),
    "a cut with two-sided x": ("line", ONE | SKEWED | CUT, {}),
    "a cut with limits in x": ("line", ONE | PLAIN | LIMITS | CUT, {}),
    "intervals": ("line", ONE | PLAIN | {"y_between": True}, OUTLIERS),
    "intervals under selection": ("curve", ONE | PLAIN | SELECTED | {"y_between": True}, {}),
    "error_scale": ("line", TWO | CORRELATED, SCALED),
    "error_scale under a curve": ("product", TWO | CORRELATED, SCALED),
    "error_scale with two sides": ("curve", ONE | SKEWED | {"y_err_low": 0.2}, SCALED),
    "Student tails in dex": ("curve", ONE | PLAIN, LOG | {"tails": "student"}),
    "groups": ("line", ONE | PLAIN | {"group": GROUP}, {"components": 2}),
    "groups, hidden": ("line", ONE | PLAIN | LIMITS | SELECTED | {"group": GROUP}, OUTLIERS),
    "groups under a curve": ("curve", ONE | PLAIN | {"group": GROUP}, {}),
}  # fmt: skip


def build(name):
    kind, keywords, settings = CASES[name]
    keywords, (mean, function) = dict(keywords), MEANS[kind]
    truth = dict.fromkeys(("intercept", "a", "b", "k", "feature"), 0.5) | {"p": 2.0}
    truth["slope"] = 2.0 if kind != "line" else [2.0] * len(keywords["x"])
    y = function(truth, list(keywords["x"].values())) + NOISE
    keywords = ({"y_err_high": 0.5} if "y_err_low" in keywords else {"y_err": 0.3}) | keywords
    if "selected_above" in keywords:
        keywords["selected_above"] = y.min() - 0.1
    if "y_between" in keywords:
        keywords["y_between"] = np.where(ROWS[:, None] % 2, np.nan, y[:, None] + [-0.4, 0.7])
    else:
        keywords["upper"] = y.argmax() == ROWS
    mean = mean + br.Groups(slopes=True) if "group" in keywords else mean
    regression = br.Regression(mean, adapt=False, **{"components": 1} | settings)
    return regression, br.Data(y=y, **keywords), function


def split_density(d, low, high):
    return 2 / (low + high) * stats.norm.pdf(d / np.where(d > 0, high, low))


def split_above(d, low, high):
    """The chance that the true value lies over d above the measured one."""
    tail = 2 * np.where(d > 0, high * ndtr(-d / high), low * ndtr(d / low)) / (low + high)
    return np.where(d > 0, tail, 1 - tail)


@dataclass
class Grid:
    regression: br.Regression
    data: br.Data
    function: object
    values: dict
    i: int

    def __post_init__(self):
        data, i = self.data, self.i
        self.at = np.flatnonzero(data.uncertain)
        count = {1: 1501, 2: 201, 3: 61}[len(self.at)]
        count = count // 2 if self.regression.scatter == "log" else count
        axes = np.meshgrid(*[np.linspace(0.01, 8.5, count)] * len(self.at), indexing="ij")
        if len(self.at) > 1 and not (data.x_unmeasured[i].any() or data.is_selected):
            reach = np.meshgrid(*[np.linspace(-1.7, 1.7, count)] * len(self.at), indexing="ij")
            axes = [
                data.predictors[i, j] + offset for j, offset in zip(self.at, reach, strict=True)
            ]
        self.x = list(data.predictors[i])
        for j, axis in zip(self.at, axes, strict=True):
            self.x[j] = axis.ravel()
        self.true = np.array([self.x[j] for j in self.at])
        self.scale = self.values.get("error_scale", 1.0)

    def population(self):
        v, data, total = self.values, self.data, 0.0
        shift = np.zeros(len(self.at))
        if "population_trend" in v:
            exact = data.predictors[:, ~data.uncertain]
            shift = v["population_trend"] @ (exact[self.i] - np.median(exact, axis=0))
        if data.group is not None:
            shift = shift + v["population_group_shift_0"][GROUP[self.i]]
        for k, share in enumerate(softmax(np.append(0, v.get("population_log_odds", [])))):
            root = np.diag(v["population_sd"][k])
            if len(root) > 1:
                root[np.tril_indices(len(root), -1)] = v["population_tilt"][k]
            law = stats.multivariate_normal(v["population_mean"][k] + shift, root @ root.T)
            total = total + share * law.pdf(self.true.T)
        return total

    def sides(self, j):
        columns = (self.data.x_err_low, self.data.x_err_high)
        if columns[0] is None:
            columns = self.data.x_err, self.data.x_err
        return [self.scale * column.reshape(N, -1)[self.i, j] for column in columns]

    def passes_cut(self):
        if self.data.x_selected_above is None:
            return 1.0
        return 1 - split_above(self.x[0] - self.data.x_selected_above[self.i], *self.sides(0))

    def of_x(self):
        """The likelihood of true x; and the mean and the variance of y's error given it."""
        data, i, s = self.data, self.i, self.scale
        variance, measured = (s * data.y_err[i]) ** 2, data.predictors[i]
        if data.xy_corr[i].any():
            sd, errors = s * data.x_err.reshape(N, -1)[i], measured[:, None] - self.true
            matrix = np.diag(sd**2) if data.x_cov is None else s**2 * data.x_cov[i]
            with_y = np.ravel(data.xy_corr[i]) * sd * variance**0.5
            gain = np.linalg.solve(matrix, with_y)
            density = stats.multivariate_normal(cov=matrix).pdf(errors.T)
            return density, gain @ errors, variance - gain @ with_y
        density = 1.0
        for j in self.at:
            d, side = self.x[j] - measured[j], data.x_side[i, j] if data.has_x_limits else 0
            if side:
                below = split_above(d, *self.sides(j))
                density = density * (1 - below if side < 0 else below + self.passes_cut() - 1)
            elif not data.x_unmeasured[i, j]:
                density = density * split_density(d, *self.sides(j))
        return density, 0.0, variance

    def true_y(self):
        """For each source: its share, then places of true y, their weights, and a variance."""
        v, x = self.values, self.x
        height = self.function(v, x)
        if self.data.group is not None:
            g, lever = GROUP[self.i], x[0] - np.median(A)
            height = height + v["group_offset"][g] + v["group_slope"][g] * lever
        width = v["scatter"] * np.exp(v.get("scatter_trend", 0) * (x[0] - np.median(A)))
        sources = [(1 - v.get("p_b", 0), height[None], np.ones((1, 1)), width**2)]
        if self.regression.scatter == "log" or self.data.y_err_low is not None:
            is_student = self.regression.tails == "student"
            t = np.linspace(-1, 1, 1201 if is_student else 161)[:, None] * (40 if is_student else 6)
            weights = stats.t(v["nu"]).pdf(t) if is_student else stats.norm.pdf(t)
            places = (
                height * 10 ** (width * t)
                if self.regression.scatter == "log"
                else height + width * t
            )
            sources = [(1.0, places, weights / weights.sum(), 0.0)]
        return sources + [(v.get("p_b"), v.get("mu_b"), np.ones((1, 1)), v.get("V_b"))] * (
            "p_b" in v
        )

    def of_y(self, low, high, mean, variance):
        """The chance that the measured y lies between these; if they are equal, its density."""
        total, data = 0.0, self.data
        for share, places, weights, spread in self.true_y():
            sides = [np.sqrt(variance + spread)] * 2
            if data.y_err_low is not None:
                sides = self.scale * data.y_err_low[self.i], self.scale * data.y_err_high[self.i]
            d = places + mean
            if low == high:
                chance = split_density(d - low, *sides)
            else:
                chance = split_above(d - high, *sides) - split_above(d - low, *sides)
            total = total + share * (weights * chance).sum(axis=0)
        return total

    def selected(self, least):
        """The chance that an object at each true x passes the threshold and any cut."""
        data, i = self.data, self.i
        variance = (self.scale * data.y_err[i]) ** 2
        if data.x_selected_above is None or not data.xy_corr.any():
            return self.passes_cut() * self.of_y(least, np.inf, 0.0, variance)
        high = 9.0 if data.x_selected_below is None else data.x_selected_below[i]
        measured, rho = np.linspace(data.x_selected_above[i], high, 401), data.xy_corr[i]
        errors = (measured[:, None] - self.x[0]) / data.x_err[i]
        given = [
            self.of_y(least, np.inf, rho * data.y_err[i] * e, variance * (1 - rho**2))
            for e in errors
        ]
        return np.trapezoid(stats.norm.pdf(errors) * given, measured, axis=0) / data.x_err[i]

    def logs(self):
        """ln p(y | x, selected), and ln p(x, y | selected) up to a constant."""
        data, i = self.data, self.i
        least = data.selected_above[i] if data.is_selected else -np.inf
        ends = data.y[i], data.y[i]
        if not data.detected[i]:
            ends = (least, data.y[i]) if data.upper[i] else data.y_between[i].clip(least)
        population, (likelihood, *error) = self.population(), self.of_x()
        joint = np.sum(population * likelihood * self.of_y(*ends, *error))
        given = np.sum(population * likelihood * self.of_y(least, np.inf, *error))
        chance = np.sum(population * self.selected(least)) / population.sum()
        return np.log(joint / given), np.log(joint / chance)


@pytest.mark.parametrize("name", CASES)
def test_a_rows_likelihood_is_the_sum_over_a_grid(name):
    regression, data, function = build(name)
    model, rng = plan_model(regression, data), np.random.default_rng(1)
    start = dict(model.plan.starts[0])
    start["scatter"] = 0.03 if regression.scatter == "log" else 0.4
    start |= {"scatter_trend": 0.3} if "scatter_trend" in start else {}
    start |= {"p_b": 0.2} if "p_b" in start else {}
    start["population_sd"] = np.clip(start["population_sd"], 0.3, 0.6)
    model = model.revised(reference=start)
    pair = {k: v * np.exp(0.01 * rng.normal(size=(2, *np.shape(v)))) for k, v in start.items()}
    pair |= {"error_scale": np.array([0.9, 1.2])} if regression.error_scale else {}
    found = np.empty((N, 2, 2))
    for index, term in Draws(model, {k: v[None] for k, v in pair.items()}).log_terms():
        found[index] = np.stack([term.of_y, term.total], axis=-1)
    rows = sorted({0, 1, 2, 3, int(data.y.argmax()), int(data.y.argmin())})
    values = [{name: value[k] for name, value in pair.items()} for k in range(2)]
    expected = np.array(
        [[Grid(regression, data, function, v, i).logs() for v in values] for i in rows]
    )
    np.testing.assert_allclose(found[rows, :, 0], expected[..., 0], atol=3e-3)
    np.testing.assert_allclose(np.diff(found[rows, :, 1]), np.diff(expected[..., 1]), atol=3e-3)


@pytest.mark.parametrize(
    ("name", "along"),
    [
        ("a curve in an exact predictor", []),
        ("a curve that is straight in a", []),
        ("a product, straight in b", []),
        ("bent in one of two", [0]),
        ("bent in two", [0, 1]),
        ("missing x", []),
    ],
)
def test_only_a_bend_needs_nodes(name, along):
    model = plan_model(*build(name)[:2])
    assert model.tabulation(model.data).integrated.along == along
