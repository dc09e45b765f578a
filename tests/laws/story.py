"""p(y | x, selected) for a line in one predictor, by brute force on grids of true x and true y.

It follows the story by which the data arise, and shares no algebra with the package.
"""

import numpy as np
from scipy import stats

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)


def _pieces(*edges):
    """Nodes and weights between these edges, at which the integrand may have kinks."""
    edges = np.unique(edges)
    middles, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    return (middles + halves * _NODES[:, None]).ravel(), (halves * _WEIGHTS[:, None]).ravel()


def _recorded(quoted, true, low, high, side):
    """The density of the quoted value or, for a limit, the chance of one beyond it."""
    gap = true - quoted
    width = np.where(gap > 0, high, low)
    if side == 0:
        return 2 * width * stats.norm.pdf(gap, 0, width) / (low + high)
    if low == 0:
        return 1.0 * (side * gap < 0)
    far = 2 * width * stats.norm.sf(abs(gap) / width) / (low + high)
    return np.where(side * gap > 0, far, 1 - far)


def _population(values, x):
    if "population_mean" not in values:
        return np.ones_like(x)
    shares = np.exp([0, *values.get("population_log_odds", [])])
    each = stats.norm.pdf(x, values["population_mean"], values["population_sd"])
    return shares @ each / shares.sum()


def _true_y(values, x, y):
    offset = y - values["intercept"] - values["slope"] * x
    law = stats.t(values["nu"]) if "nu" in values else stats.norm
    line = law.pdf(offset / values["scatter"]) / values["scatter"]
    if "p_b" not in values:
        return line
    background = stats.norm.pdf(y, values["mu_b"], values["V_b"] ** 0.5)
    return (1 - values["p_b"]) * line + values["p_b"] * background


class Row:
    """The grids for one row, and what the story gives on them."""

    def __init__(self, values, data, i):
        def own(name, otherwise):
            column = getattr(data, name)
            return otherwise if column is None else column[i]

        x, y = data.x[i], data.y[i]
        x_errors = [own(f"x_err_{side}", data.x_err[i]) for side in ("low", "high")]
        y_errors = [own(f"y_err_{side}", data.y_err[i]) for side in ("low", "high")]
        x_side = int(own("x_upper", False)) - int(own("x_lower", False))
        y_side = int(data.upper[i]) - int(data.lower[i])
        ends = own("selected_above", -np.inf), own("selected_below", np.inf)

        self.x, dx = _pieces(*(x + np.array([-12, -5, -2, -0.7, 0, 0.7, 2, 5, 12])))
        self.everywhere = dx * _population(values, self.x)
        if x_side or x_errors[0]:
            self.at_x = self.everywhere * _recorded(x, self.x, *x_errors, x_side)
        else:
            self.x, self.at_x = np.array([x]), _population(values, np.array([x]))
        steps = np.array([0, 1, 3, 6, 10, 15, 22, 30, 1e2, 1e3, 1e4])
        self.y, dy = _pieces(*(y + steps), *(y - steps), *filter(np.isfinite, ends))
        self.given_x = _true_y(values, self.x[:, None], self.y) * dy

        def between(low, high):
            below_high, below_low = (
                _recorded(end, self.y, *y_errors, 1) if np.isfinite(end) else 1.0 * (end > 0)
                for end in (high, low)
            )
            return below_high - below_low + 0 * self.y

        self.selected = between(*ends)
        if y_side:
            self.at_y = between(*((ends[0], y) if y_side > 0 else (y, ends[1])))
        else:
            self.at_y = _recorded(y, self.y, *y_errors, 0)

    @property
    def joint(self):
        return self.at_x @ self.given_x @ self.at_y

    @property
    def pointwise(self):
        return np.log(self.joint / (self.at_x @ self.given_x @ self.selected))

    @property
    def in_the_posterior(self):
        """ln p(x, y | selected), up to a constant."""
        everywhere = self.everywhere if len(self.x) > 1 else np.ones(1)
        return np.log(self.joint / (everywhere @ self.given_x @ self.selected))

    @property
    def true_values(self):
        """The mean and the standard deviation of true x, and then of true y."""
        mass = self.at_x[:, None] * self.given_x * self.at_y / self.joint
        for grid, weights in ((self.x, mass.sum(axis=1)), (self.y, mass.sum(axis=0))):
            yield (mean := weights @ grid)
            yield (weights @ (grid - mean) ** 2) ** 0.5
