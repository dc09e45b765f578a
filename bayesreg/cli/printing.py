"""Results for a person at a terminal, and as JSON for a program."""

import json
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from bayesreg.fit import Fit


def show(table: pd.DataFrame) -> None:
    shown = Table(str(table.index.name), *map(str, table.columns), box=box.SIMPLE_HEAD)
    for label, *row in table.itertuples():
        cells = [f"{cell:z.2f}" if isinstance(cell, float) else str(cell) for cell in (label, *row)]
        shown.add_row(*map(Text, cells))  # As Text, brackets in a name are not markup.
    Console(width=10_000).print(shown)


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """JSON has no NaN."""
    return table.astype(object).where(table.notna(), None)


def to_json(table: pd.DataFrame) -> str:
    return json.dumps(_plain(table).to_dict("records"), indent=2, default=str)


def fit_json(fit: Fit, files: list[Path]) -> str:
    summary = fit.summary()
    return json.dumps(
        {
            "title": summary.title,
            "rows": len(fit.data),
            "converged": fit.converged,
            "seed": fit.seed,
            "parameters": _plain(summary).to_dict("index"),
            "notes": summary.notes,
            "latex": fit.latex(),
            "files": list(map(str, files)),
        },
        indent=2,
    )
