"""The table of a fit that a scientist can quote."""

import html
import textwrap
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesreg.model.posterior import Posterior
from bayesreg.notation.rounding import to_errors
from bayesreg.priors.prior import Fixed
from bayesreg.report.notes import cautions, notes


class Summary(pd.DataFrame):
    """A data frame that prints rounded to its errors, with the run's verdict and notes below.

    Anything derived from it, such as a slice, is a plain data frame.
    """

    _metadata: ClassVar[list[str]] = ["title", "notes"]
    title: str
    notes: list[str]

    def again(self) -> "Summary":
        """A copy that keeps the title and the notes."""
        summary = Summary(self.copy())
        summary.title, summary.notes = self.title, list(self.notes)
        return summary

    def _quoted(self) -> pd.DataFrame:
        rows = []
        for row in self.itertuples():
            rounded = to_errors(row.median, row.median - row.lower, row.upper - row.median)
            unit = f"e{rounded.power}" if rounded.power else ""
            cells = [rounded.value + unit, f"-{rounded.minus}{unit} +{rounded.plus}{unit}"]
            cells += [f"{row.r_hat:.3f}", f"{row.ess_bulk:.0f}", f"{row.ess_tail:.0f}"]
            rows.append([f"{row.median:.6g}", "", "", "", ""] if row.sd == 0 else cells)
        columns = ["median", "68% interval", "r_hat", "ess_bulk", "ess_tail"]
        table = pd.DataFrame(rows, self.index, columns)
        if "unit" in self:
            table.insert(2, "unit", self["unit"])
        return table

    def __repr__(self) -> str:
        # Neighbouring elements of one parameter share a line, where they share a prior.
        pairs = [(str(label).split("[")[0], prior) for label, prior in self["prior"].items()]
        priors, labels = [], iter(self.index)
        for (_, prior), same in groupby(pairs):
            run = [next(labels) for _ in same]
            priors.append(f"  {run[0]}{f' to {run[-1]}' * (len(run) > 1)} ~ {prior}")
        remarks = [textwrap.fill(note, 88) for note in self.notes]
        table = self._quoted().to_string(col_space=9)
        return "\n".join([self.title, "", table, "", "Priors", *priors, "", *remarks])

    def _repr_html_(self) -> str:
        table = self._quoted().assign(prior=self["prior"]).to_html(border=0, max_rows=None)
        title, *remarks = (f"<p>{html.escape(text)}</p>" for text in (self.title, *self.notes))
        # The class keeps a notebook from reading dollar signs in column names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{table}{"".join(remarks)}</div>'


def summarise(posterior: Posterior) -> Summary:
    diagnostics = posterior.sample.diagnostics
    units = posterior.model.units
    rows: dict[str, dict[str, Any]] = {}
    for label, prior, at in posterior.elements():
        draws = posterior.values[prior.name][at]
        fixed = isinstance(prior, Fixed)
        median, lower, upper = np.quantile(draws, [0.5, 0.16, 0.84])
        rows[label] = {"median": median, "lower": lower, "upper": upper}
        rows[label] |= {"mean": draws.mean(), "sd": 0.0 if fixed else draws.std(ddof=1)}
        for name in ("r_hat", "ess_bulk", "ess_tail"):
            by_parameter = getattr(diagnostics, name)
            rows[label][name] = np.nan if fixed else float(by_parameter[prior.name][at])
        rows[label]["prior"] = prior.describe(at)
        if posterior.model.data.units:
            rows[label]["unit"] = units[prior.name][at]

    summary = Summary(pd.DataFrame.from_dict(rows, orient="index"))
    summary.title = _title(posterior)
    run = f"{diagnostics.chains} × {diagnostics.draws} draws, seed {posterior.seed}."
    verdicts = ["Converged, with no divergences."] * (not diagnostics.faults) + cautions(posterior)
    summary.notes = [f"{verdicts[0]} {run}", *verdicts[1:], *notes(posterior)]
    return summary


def _title(posterior: Posterior) -> str:
    model = posterior.model
    observation, data = model.observation, model.data
    parts = [data.describe(), *(text for term in model.relation.terms for text in term.describe())]
    parts += observation.scatter.description
    return "; ".join([*parts, *observation.true_x.describe(data)])
