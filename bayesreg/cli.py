"""The `bayesreg` command."""

import warnings
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

import bayesreg as br
from bayesreg.model.specification import TrueX

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

_FIGURE, _ROWS = "fit.png", "rows.csv"
_NOT_CONVERGED = 3


def _column(text: str) -> Any:
    return typer.Option(help=text, metavar="COLUMN", show_default=False)


@app.callback()
def main() -> None:
    """Bayesian regression for data with error bars in x and y, limits and outliers."""


@app.command()
def fit(
    table: Annotated[Path, typer.Argument(help="A CSV file with a header.", show_default=False)],
    x: Annotated[list[str], _column("The predictor; repeat it for several.")],
    y: Annotated[str, _column("The response, or for a limit its value.")],
    x_err: Annotated[
        list[str] | None, _column("Errors in x, or one number; once for each --x.")
    ] = None,
    y_err: Annotated[str | None, _column("Errors in y, or one number.")] = None,
    xy_corr: Annotated[
        list[str] | None, _column("Correlation of the errors in x and y; once for each --x.")
    ] = None,
    upper: Annotated[str | None, _column("1 or true where y is an upper limit.")] = None,
    lower: Annotated[str | None, _column("1 or true where y is a lower limit.")] = None,
    outliers: Annotated[bool, typer.Option("--outliers", help="Allow for outliers.")] = False,
    scatter: Annotated[bool, typer.Option(help="Allow for intrinsic scatter.")] = True,
    true_x: Annotated[TrueX, typer.Option(help="Where the true x values lie.")] = "population",
    pivot: Annotated[
        str, typer.Option(help="Quote the intercept at this x, or at the 'median'.", metavar="X")
    ] = "0",
    seed: Annotated[int | None, typer.Option(help="Gives the same draws again.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Folder for the results.", metavar="DIR", show_default="a new TABLE-fit"),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace earlier results in --out.")
    ] = False,
) -> None:
    """Fit a line, print its summary, and write a figure and a table of per-row results."""
    try:
        data = br.read(
            table,
            x=x,
            y=y,
            x_err=x_err,
            y_err=y_err,
            xy_corr=xy_corr,
            upper=upper,
            lower=lower,
        )
        line = br.Line(pivot=_pivot(pivot))
        regression = br.Regression(line, scatter=scatter, outliers=outliers, true_x=true_x)
        folder = _folder(table, out, overwrite)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", br.ConvergenceWarning)  # The summary says it.
            result = regression.fit(data, seed=seed)
        typer.echo(result.summary())
        _write(result, folder)
    except (ValueError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
    typer.echo(f"Wrote {folder / _FIGURE} and {folder / _ROWS}")
    if not result.converged:
        typer.echo("Warning: the sampler has not converged; see the summary.", err=True)
        raise typer.Exit(_NOT_CONVERGED)


def _pivot(text: str) -> Any:
    try:
        return float(text)
    except ValueError:
        return text


def _folder(table: Path, out: Path | None, overwrite: bool) -> Path:
    """Where to write, settled before the fit so that a refusal costs no wait."""
    if out is None:
        names = (Path(f"{table.stem}-fit" + f"-{n}" * (n > 1)) for n in count(1))
        return next(name for name in names if not name.exists())
    if out.exists() and not out.is_dir():
        raise ValueError(f"--out must be a folder, but {out} is a file.")
    for path in (out / _FIGURE, out / _ROWS):
        if path.exists() and path.samefile(table):
            raise ValueError(f"The results would replace the table {table}. Choose another --out.")
        if path.exists() and not overwrite:
            raise ValueError(f"{path} exists. Choose another --out, or pass --overwrite.")
    return out


def _write(result: br.Fit, folder: Path) -> None:
    from matplotlib.figure import Figure

    data = result.data
    # The headers never begin with a user's text, which a spreadsheet might run as a formula.
    names = ["x"] if len(data.x_names) == 1 else [f"x[{name}]" for name in data.x_names]
    rows = pd.DataFrame(data.predictors, data.index, names).assign(
        y=data.y, upper=data.upper.astype(int), lower=data.lower.astype(int)
    )
    relation = result.predict(data.x)
    rows["fitted"], rows["fitted_sd"] = relation["mean"], relation["sd"]
    rows["residual"] = result.residuals()
    rows["standardised_residual"] = result.residuals(standardised=True)
    if result.regression.outliers:
        rows["outlier_probability"] = result.outlier_probability()
    figure = Figure(figsize=(7, 4.8), layout="constrained")
    result.plot(figure.subplots())

    folder.mkdir(parents=True, exist_ok=True)
    rows.set_axis(pd.RangeIndex(1, len(rows) + 1, name="row")).to_csv(folder / _ROWS)
    figure.savefig(folder / _FIGURE, dpi=200)
