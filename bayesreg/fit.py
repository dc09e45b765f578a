"""The result of fitting a regression."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from bayesreg import plots
from bayesreg.backend.arrays import Floats
from bayesreg.backend.progress import Progress
from bayesreg.backend.threads import one_thread
from bayesreg.data.data import Data
from bayesreg.inference.marginal import LogEvidence, evidence
from bayesreg.inference.refits import Refit, refit
from bayesreg.model.posterior import Posterior
from bayesreg.model.specification import Specification
from bayesreg.notation.text import escaped
from bayesreg.report import checks, latex
from bayesreg.report.methods import paragraph
from bayesreg.report.notes import cautions
from bayesreg.report.summary import Summary, summarise
from bayesreg.results import criteria, geometry, inversion, prediction, truths
from bayesreg.results.checking.battery import Battery
from bayesreg.results.checking.goodness import Goodness, goodness
from bayesreg.results.correlation import Correlation, correlation, covers_only_the_sample
from bayesreg.results.priors import scaled_to_data
from bayesreg.results.quoted import Formula, Quoted
from bayesreg.results.rows import per_row, pointwise, score
from bayesreg.results.tree import to_tree, with_derived
from bayesreg.storage.file import Saved

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ConvergenceWarning(UserWarning):
    """A result that could not be made reliable within the budget for mending it."""


class MisfitWarning(ConvergenceWarning):
    """The model plainly does not fit the data, so its intervals cannot be trusted."""


class Fit:
    """Posterior draws, and what follows from them. Made by `Regression.fit` and by `load`."""

    def __init__(self, posterior: Posterior | str, saved: Saved | None = None) -> None:
        """A fit that was `saved`, and lacks part of its model, has a message in place of it."""
        self._whole, self._saved = posterior, saved
        self._loo: dict[int, tuple[ELPDDataLOO, str]] = {}
        self._evidence: LogEvidence | None = None
        self._refit: Refit | None = None
        if isinstance(posterior, Posterior) and posterior.model.is_whole:
            self._refit = partial(refit, posterior)

    def _warn(self) -> None:
        """Of all that makes a new fit unsafe to quote, at the line that asked for the fit."""
        for message in cautions(self._posterior):
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        for message in checks.misfits(self._posterior, self._goodness):
            warnings.warn(message, MisfitWarning, stacklevel=3)

    @cached_property
    def _goodness(self) -> Goodness:
        return goodness(self._posterior)

    @cached_property
    def _quoted(self) -> Quoted:
        return self._saved.quoted if self._saved else Quoted.of(self._posterior)

    @cached_property
    def _summary(self) -> Summary:
        return self._saved.summary if self._saved else summarise(self._posterior, self._goodness)

    @property
    def _posterior(self) -> Posterior:
        if isinstance(self._whole, str):
            raise ValueError(self._whole)
        return self._whole

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def data(self) -> Data:
        return self._saved.data if self._saved else self._posterior.model.recorded

    @property
    def regression(self) -> Specification:
        """The `Regression` that was fitted."""
        return self._posterior.model.specification

    @property
    def seed(self) -> int:
        """Gives these draws again, also if none was passed to `fit`."""
        return self._saved.about["seed"] if self._saved else self._posterior.seed

    @property
    def is_whole(self) -> bool:
        """False for a fit that was loaded without a function or a prior that it needs."""
        return not isinstance(self._whole, str)

    @property
    def converged(self) -> bool:
        """Whether R-hat, the effective sizes and the count of divergences all passed."""
        if self._saved:
            return self._saved.about["converged"]
        return not self._posterior.sample.diagnostics.faults

    @cached_property
    def idata(self) -> xr.DataTree:
        """The ArviZ tree.

        `log_likelihood`, `log_prior` and `posterior_predictive` are worked out when they are first
        read. The predictive draws are selected and censored as the data were. Above 20 million
        rows × draws the two large groups are left out; `loo`, `waic` and `check` work at any size.
        """
        tree = self._saved.idata if self._saved and not self.is_whole else to_tree(self._posterior)
        return with_derived(tree, self._quoted)

    def summary(self, level: float = 0.68) -> Summary:
        """A row a parameter: `median`, the interval `lower` to `upper` that holds `level`, `mean`,
        `sd`, `r_hat`, `ess_bulk`, `ess_tail` and `prior`. Its `notes` are printed below it. A
        scatter that is consistent with 0 is printed as its 95% bound, from `upper_bounds`."""
        return self._summary.completed(self._quoted, level)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file, which `load` and ArviZ open. A file that is already there is
        replaced only once the new one is whole."""
        self._to_save().write(Path(path))

    def _to_save(self) -> Saved:
        saved = self._saved or Saved.of(self._posterior, self._summary, self._rows, self._texts)
        return saved.with_derived(self._quoted)

    @cached_property
    def _texts(self) -> dict[str, str]:
        """As saved, if they were: the methods name the version that did the fit."""
        if self._saved and "texts" in self._saved.about:
            return self._saved.about["texts"]
        formula = latex.relation(self._posterior, self._quoted)
        return {"latex": formula, "methods": paragraph(self._posterior, self._summary)}

    def latex(self) -> str:
        """The relation between dollar signs, with medians rounded to their 68% errors."""
        return latex.with_derived(self._texts["latex"], self._quoted)

    def methods(self, *, latex: bool = True) -> str:
        """A draft for a paper's methods: the likelihood, the priors, what was adapted, the run and
        whom to cite. With `latex=False` it is plain text."""
        parts = self._texts["methods"].split("\n\n")
        return "\n\n".join(map(escaped, parts) if latex else parts)

    def check(self) -> pd.DataFrame:
        """Whether the model fits. A row a check: its `statistic`, `p`, whether it `passed`, its
        `finding` and what to try, as `advice`. `p` is NaN where there is nothing to test."""
        return checks.tabulate(self._posterior, self._battery)

    @cached_property
    def _battery(self) -> Battery:
        with one_thread():
            return Battery.of(self._posterior)

    def derive(self, **quantities: Formula) -> "Fit":
        """A fit that also quotes these, in its summary, LaTeX, corner plot, `idata` and file.

        Each is a function of the draws by name, as in `root=lambda p: -p["intercept"] /
        p["slope"]`. It may read an element, such as `p["slope[z]"]`, or an earlier quantity.
        """
        quoted = self._quoted
        for name, formula in quantities.items():
            if name not in quoted.quantities and name in self.idata["posterior"].variables:
                raise ValueError(f"The model uses the name {name!r}. Choose another.")
            quoted = quoted.with_derived(name, formula)
        return self._quoting(quoted)

    def _quoting(self, quoted: Quoted) -> "Fit":
        other = copy(self)
        vars(other).pop("idata", None)
        other._quoted = quoted
        return other

    def probability(self, statement: Formula) -> float:
        """The posterior probability of a statement about the draws, as in `lambda p:
        p["group_slope[a]"] > p["group_slope[b]"]`. Its `se` is its Monte Carlo error."""
        return self._quoted.probability(statement)

    def correlation(self, *, level: float = 0.68) -> Correlation:
        """That of true x and true y, free of the errors and the outliers: `median`, `lower` and
        `upper`. Its `r_squared` is the share of true y's variance that the relation explains."""
        if covers_only_the_sample(self._posterior):
            message = (
                "The rows were selected in y, and the fit has no population for the x that were "
                "lost. This correlation holds for the sample's spread of x, not its parent's."
            )
            warnings.warn(message, stacklevel=2)
        has_outliers = self._posterior.model.observation.background.parameters
        inliers = 1 - self.outlier_probability().to_numpy() if has_outliers else 1.0
        return correlation(self._posterior, inliers, level)

    def inverse(self, *, pivot: float | None = None) -> "Fit":
        """A fit that also quotes its line solved for x: x = `inverse_intercept` + `inverse_slope`
        (y - pivot), with `inverse_scatter` along x. That is not the regression of x on y.

        `pivot` is a value as `predict` gives it, by default 0. For counts or yes/no, the line is in
        the logarithm or the logit of y and of `pivot`, whose default is then 1 or 0.5.
        """
        return self._quoting(geometry.with_inverse(self._quoted, self._posterior, pivot))

    def orthogonal(self) -> "Fit":
        """A fit that also quotes `orthogonal_scatter`, across its line or plane. That depends on
        the units, unless x and y share one."""
        return self._quoting(geometry.with_orthogonal_scatter(self._quoted, self._posterior))

    def predict(
        self,
        x: Any = None,
        *,
        level: float = 0.68,
        new_object: bool = False,
        y_err: Any = None,
        x_err: Any = None,
        group: Any = None,
    ) -> pd.DataFrame:
        """`mean`, `sd`, `lower`, `upper` and `median` of y at each x.

        Parameters
        ----------
        x
            As for `Data`. The columns of a data frame are matched by name.
        level
            The probability between `lower` and `upper`.
        new_object
            False for the relation itself. True for a new object that is no outlier: this adds
            the intrinsic scatter, and the measurement errors `y_err` and `x_err` if given.
        group
            With `Groups`: one label, or one a row. A label that was not fitted is a new group.
            Without it the relation is the one that all groups share, and a new object is of a
            new group.
        """
        return prediction.predict(self._posterior, x, level, new_object, y_err, x_err, group)

    def covariance(self, x: Any) -> pd.DataFrame:
        """The covariance of the relation between each pair of x; `predict` gives its mean."""
        return prediction.covariance(self._posterior, x)

    def invert(self, y: Any, *, y_err: Any = None, level: float = 0.68) -> pd.DataFrame:
        """The true x that gives each newly measured y, with a row for each solution.

        `median`, `lower` and `upper` allow for `y_err`, the scatter and the fit's uncertainty.
        `share` is the probability that the solution exists; below 1, its interval is incomplete.
        `extrapolated` marks one beyond the fitted x. A y with no solution gets a row of NaN.
        """
        return inversion.invert(self._posterior, y, y_err, level)

    def residuals(self, *, standardised: bool = False) -> pd.Series:
        """y less the relation at the measured x; NaN for a limit, which has no residual.

        If `standardised`, divided by the spread expected from the errors and the scatter; where
        those are not Gaussian, or rows were selected, the unit normal value that has the same
        probability below it.
        """
        column = "standardised_residual" if standardised else "residual"
        return self._rows[column].rename("residual")

    def rows(self) -> pd.DataFrame:
        """For each row: `fitted`, the relation there, with `fitted_sd`; `residual` and
        `standardised_residual`; and with outliers, `outlier_probability`."""
        return self._rows.copy()

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return self._saved.rows if self._saved else per_row(self._posterior)

    def true_values(self, *, level: float = 0.68) -> pd.DataFrame:
        """Each row's true `x` and `y`, given all the data: the median, and `_lower`, `_upper`,
        `_mean` and `_sd`. With several predictors, the columns are `x[name]` and so on."""
        return truths.true_values(self._posterior, level)

    def score(self, data: Data | None = None) -> pd.Series:
        """How well the fit predicts `data`, by default its own.

        `rmse` and `chi2` are of the residuals of the `detections`. `log_predictive_density` is
        the sum of ln p(y | x) over all `rows`, limits too. Weights and `y_cov` count.
        """
        return score(self._posterior, self.data if data is None else data)

    def pointwise(self, data: Data) -> tuple[Floats, Floats]:
        """What `score` adds up: each row's residual, NaN for a limit, and its ln p(y | x)."""
        rows, density = pointwise(self._posterior, data)
        return rows["residual"].to_numpy(), density

    def draws(self) -> dict[str, Floats]:
        """The quoted and derived quantities, with the draws of all chains on a last axis."""
        return self._quoted.draws()

    def outlier_probability(self) -> pd.Series:
        """Each row's posterior probability of coming from the background."""
        if "outlier_probability" not in self._rows:
            raise ValueError("This fit allows no outliers. Fit with Regression(outliers=True).")
        return self._rows["outlier_probability"].copy()

    def loo(self, *, max_refits: int = 10, progress: bool | None = None) -> ELPDDataLOO:
        """Leave-one-out cross-validation of ln p(y | x), as ArviZ's result.

        Up to `max_refits` rows with a high Pareto k, the worst first, are refitted without their
        y. Their `pareto_k` is then 0. It warns if any such rows remain.
        """
        if not isinstance(max_refits, Integral) or max_refits < 0:
            raise ValueError(f"max_refits must be a whole number from 0 up, not {max_refits!r}.")
        if max_refits not in self._loo:
            with Progress(progress) as bar:
                without_row = partial(self._refit, bar) if self._refit else None
                self._loo[max_refits] = criteria.loo(self._posterior, max_refits, without_row)
        result, warning = self._loo[max_refits]
        if warning:
            warnings.warn(warning, ConvergenceWarning, stacklevel=2)
        return result

    def waic(self) -> criteria.WAIC:
        """The widely applicable information criterion. Its `warning` says when to prefer `loo`."""
        return criteria.waic(self._posterior)

    def evidence(self, *, progress: bool | None = None) -> LogEvidence:
        """ln p(y | x) over all modes, as `log_evidence`, with its Monte Carlo error `se`. It
        depends on the priors' widths, which `compare(method="evidence")` checks."""
        if self._evidence is None:
            with Progress(progress) as bar:
                found = evidence(self._posterior, bar)
            scaled = tuple(scaled_to_data(self._posterior.model))
            self._evidence = replace(found, scaled_priors=scaled)
        if not self._evidence.converged:
            message = "The evidence rests on a run that has not converged. Do not quote it."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self._evidence

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        color_by: Any = None,
        residuals: bool = False,
        xscale: str | None = None,
        yscale: str | None = None,
        width: float | None = None,
    ) -> "Axes":
        """The data and the relation; for several predictors, y against its fitted value.

        Parameters
        ----------
        color_by
            A predictor's name, "group", or a value for each row: labels, or numbers for a bar.
        residuals
            Whether to add a panel of them below.
        xscale, yscale
            "linear", "log" or "symlog". By default logarithmic where the data span decades.
        width
            Of a new figure, in inches, such as 3.4 for a journal's column. Text is sized to suit.
        """
        options = color_by, residuals, xscale, yscale, width
        return plots.plot_fit(self._posterior, self._rows, ax, *options)

    def plot_corner(
        self, names: Sequence[str] | None = None, *, width: float | None = None
    ) -> "Figure":
        """The parameters in pairs, with 68, 95 and 99.7% contours, and their values."""
        return plots.plot_corner(self._quoted, self.data.labels, names, width)

    def plot_check(self) -> "Figure":
        """What `check` looks at: the PIT, its tails, the residuals and each row's influence."""
        return plots.plot_check(self._posterior, self._rows, self._battery)

    def plot_residuals(self, kind: str | None = None, ax: "Axes | None" = None) -> "Axes | Figure":
        """One panel, of `kind` "x", "fitted", "observed" or "distribution"; by default all."""
        return plots.plot_residuals(self._posterior, self._rows, kind, ax)

    def plot_basis(self) -> "Figure":
        """The basis functions, and their weights."""
        return plots.plot_basis(self._posterior)

    def plot_constraints(self, ax: "Axes | None" = None) -> "Axes":
        """Each row's constraint in the plane of slope and intercept, and their product."""
        return plots.plot_constraints(self._posterior, self._rows, ax)

    def plot_plane(self, ax: "Axes | None" = None) -> "Axes":
        """The rows and the relation in three dimensions, for two predictors."""
        return plots.plot_plane(self._posterior, self._rows, ax)

    def plot_partial(self, name: str | None = None, ax: "Axes | None" = None) -> "Axes | Figure":
        """Partial residuals against the predictor `name`; by default a panel for each."""
        return plots.plot_partial(self._posterior, self._rows, name, ax)
