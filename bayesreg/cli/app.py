"""The commands and their options."""

import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import bayesreg as br
from bayesreg.cli.console import spell_out_symbols
from bayesreg.cli.options import (
    Decimal,
    Encoding,
    Json,
    Label,
    Missing,
    Name,
    Names,
    Sheet,
    TableFile,
    Where,
    column,
    file,
    option,
    with_column_options,
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

_NOT_RELIABLE = 3
_MODEL = "A Python file that defines `regression`. It is run."


def run() -> None:
    """Python's collector would search the libraries' million objects again and again as they load,
    and once more at exit, which is a fifth of a short run."""
    gc.set_threshold(1_000_000)
    try:
        app()
    finally:
        gc.freeze()


@app.callback()
def main() -> None:
    """Bayesian regression for data with error bars in x and y, limits and outliers."""
    spell_out_symbols()


@contextmanager
def _reporting() -> Iterator[None]:
    """Bad input as one message and exit status 1; warnings as one line each."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
        try:
            yield
        except (ValueError, OSError) as error:
            typer.echo(f"Error: {error}", err=True)
            raise typer.Exit(1) from None


@app.command()
@with_column_options
def fit(
    table: TableFile,
    x: Annotated[Names, column("The predictor; repeat it for several. None for a mean.")] = None,
    y: Annotated[Name, column("The response, or for a limit its value.")] = None,
    errors: Annotated[
        Names,
        option("Data", "2sigma, 95%, percent, variance or ends.", metavar="[COLUMN=]KIND"),
    ] = None,
    limit_value: Annotated[
        Names, option("Data", "Holds the limits of the flagged rows.", metavar="[X=]COLUMN")
    ] = None,
    limit_sigma: Annotated[
        float | None, option("Data", "Limits are this many times their noise.")
    ] = None,
    limit_offset: Annotated[
        float | None, option("Data", "Limits are the measured value plus this many errors.")
    ] = None,
    categorical: Annotated[Names, column("A predictor that holds labels, not numbers.")] = None,
    log10: Annotated[Names, column("Fit the logarithm of this x or y.")] = None,
    label: Label = None,
    constant: Annotated[Names, option("Data", "A curve's constant.", metavar="NAME=VALUE")] = None,
    units: Annotated[Names, option("Data", "A column's unit.", metavar="COLUMN=UNIT")] = None,
    labels: Annotated[
        Names,
        option("Data", "A column's symbol in LaTeX and figures.", metavar="COLUMN=LATEX"),
    ] = None,
    where: Where = None,
    missing: Missing = None,
    drop_missing: Annotated[
        bool, option("Data", "Leave out rows with missing values.", "--drop-missing")
    ] = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    mean: Annotated[
        Name, option("Model", "As in Python: 'Polynomial(2)', 'Line() + GP()'. By default a line.")
    ] = None,
    pivot: Annotated[
        Name, option("Model", "Quote the mean about this x, or 'median'.", metavar="X")
    ] = None,
    outliers: Annotated[bool, option("Model", "Allow for outliers.", "--outliers")] = False,
    no_scatter: Annotated[
        bool, option("Model", "Allow no intrinsic scatter.", "--no-scatter")
    ] = False,
    log_scatter: Annotated[
        bool, option("Model", "Log-normal scatter, in dex.", "--log-scatter")
    ] = False,
    scatter_trend: Annotated[
        Names, option("Model", "The scatter varies along this --x.", metavar="COLUMN")
    ] = None,
    scatter_by_group: Annotated[
        bool, option("Model", "Each --group has its own scatter.", "--scatter-by-group")
    ] = False,
    response: Annotated[
        Literal["measured", "counts", "binary"] | None, option("Model", "What kind of number y is.")
    ] = None,
    error_scale: Annotated[
        bool, option("Model", "Infer a factor on the error bars.", "--error-scale")
    ] = False,
    prior: Annotated[
        Names, option("Model", "Fix a parameter, or one element of it.", metavar="NAME=VALUE")
    ] = None,
    no_adapt: Annotated[
        bool, option("Model", "Keep every textbook assumption.", "--no-adapt")
    ] = False,
    tails: Annotated[
        Literal["normal", "student"] | None, option("Model", "Those of the intrinsic scatter.")
    ] = None,
    true_x: Annotated[
        Literal["population", "flat", "perpendicular"] | None,
        option("Model", "Where the true x lie. By default, a population."),
    ] = None,
    components: Annotated[int | None, option("Model", "The Gaussians in that population.")] = None,
    model: Annotated[Path | None, option("Model", _MODEL, metavar="FILE.py")] = None,
    seed: Annotated[int | None, option("Sampling", "Gives the same draws again.")] = None,
    draws: Annotated[int, option("Sampling", "Kept from each chain; by default 1000.")] = 1000,
    chains: Annotated[int, option("Sampling", "By default 4.")] = 4,
    out: Annotated[
        Path | None, option("Output", "By default a new TABLE-fit.", metavar="DIR")
    ] = None,
    overwrite: Annotated[
        bool, option("Output", "Replace earlier results in --out.", "--overwrite")
    ] = False,
    true_values: Annotated[
        bool, option("Output", "Write each row's true x and y too.", "--true-values")
    ] = False,
    json: Json = False,
    **columns: Any,
) -> None:
    """Fit a table, print the summary, and write the fit, figures, tables and a report."""
    from bayesreg.cli import arguments, folder, ownership

    with _reporting():
        columns["x_cov"] = arguments.square(columns["x_cov"])
        data = br.read(
            table, x=x, y=y, **columns, limit_sigma=limit_sigma, limit_offset=limit_offset,
            categorical=categorical or (), log10=log10 or (), label=label,
            drop_missing=drop_missing, sheet=sheet, decimal=decimal, encoding=encoding,
            where=where, missing=arguments.missing(missing),
            errors=arguments.one_or_by_column("--errors", errors),
            limit_value=arguments.one_or_by_column("--limit-value", limit_value, y),
            units=arguments.by_column("--units", units),
            labels=arguments.by_column("--labels", labels),
            constants=arguments.numbers("--constant", constant),
        )  # fmt: skip
        files = ownership.results(true_values=true_values, partial=len(data.x_names) > 1)
        place = folder.choose(table, out, overwrite, files)
        from bayesreg.cli import models, printing

        regression = models.regression(
            model, mean=mean, pivot=pivot, outliers=outliers, no_scatter=no_scatter,
            log_scatter=log_scatter, tails=tails, true_x=true_x, components=components,
            scatter_trend=arguments.as_fitted(scatter_trend, data),
            scatter_by_group=scatter_by_group,
            response=response, error_scale=error_scale,
            priors=arguments.numbers("--prior", prior) or None,
            no_adapt=no_adapt, grouped=columns["group"] is not None,
        )  # fmt: skip
        with warnings.catch_warnings(record=True) as cautions:
            result = regression.fit(data, seed=seed, draws=draws, chains=chains)
        if not json:
            typer.echo(result.summary())
        written = folder.write(
            result, place, table.name, overwrite, numbered=label is None, true_values=true_values
        )
        typer.echo(
            printing.fit_json(result, written)
            if json
            else f"Wrote {place}/: {', '.join(p.name for p in written)}"
        )
    for caution in cautions:
        typer.echo(f"Warning: {caution.message}", err=True)
    if any(issubclass(caution.category, br.ConvergenceWarning) for caution in cautions):
        raise typer.Exit(_NOT_RELIABLE)


@app.command()
def show(
    table: TableFile,
    rows: Annotated[int, typer.Option(help="How many of the first rows to print.", min=0)] = 5,
    where: Where = None,
    missing: Missing = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    json: Json = False,
) -> None:
    """Print a table's columns, units, missing values, limits and first rows, as they are read."""
    from bayesreg.cli import arguments, showing

    with _reporting():
        opening = {"sheet": sheet, "decimal": decimal, "encoding": encoding}
        markers = arguments.missing(missing)
        typer.echo(showing.describe(table, rows, where, markers, as_json=json, **opening))


@app.command()
def compare(
    fits: Annotated[list[Path], file("Saved fits of the same data, or their folders.")],
    method: Annotated[
        Literal["loo", "waic", "evidence"], typer.Option(help="The criterion.")
    ] = "loo",
    max_refits: Annotated[int, typer.Option(help="Rows that LOO may refit in each.")] = 10,
    model: Annotated[
        list[Path] | None,
        typer.Option(help="A --model that some were fitted with.", metavar="FILE.py"),
    ] = None,
    json: Json = False,
) -> None:
    """Rank saved fits by how well they predict."""
    from bayesreg.cli import models, printing

    with _reporting():
        loaded = {str(path): models.load(path, model or []) for path in fits}
        table = br.compare(loaded, method, max_refits=max_refits).rename_axis("fit")
        typer.echo(printing.to_json(table.reset_index())) if json else printing.show(table)


@app.command()
def predict(
    fit: Annotated[Path, file("A saved fit, or its folder.")],
    x: Annotated[
        Names,
        option(
            "Data", "A place; with several predictors, 'a,b'. Repeat it for more.", metavar="VALUE"
        ),
    ] = None,
    table: Annotated[
        Path | None, option("Data", "A table of places, under the predictors' names.")
    ] = None,
    label: Label = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    level: Annotated[float, typer.Option(help="The probability inside the interval.")] = 0.68,
    new_object: Annotated[
        bool, typer.Option("--new-object", help="Add the intrinsic scatter.")
    ] = False,
    y_err: Annotated[float | None, typer.Option(help="The new object's error in y.")] = None,
    x_err: Annotated[float | None, typer.Option(help="The new object's error in x.")] = None,
    group: Annotated[
        Names,
        typer.Option(
            help="A column of --table; or a label, or NAME=LABEL, once or for each place."
        ),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="The --model that it was fitted with.", metavar="FILE.py")
    ] = None,
    json: Json = False,
) -> None:
    """Print a saved fit's predictions, as CSV."""
    from bayesreg.cli import arguments, folder, models, printing

    with _reporting():
        loaded = models.load(fit, [model] if model else [])
        opening = {"sheet": sheet, "decimal": decimal, "encoding": encoding}
        places, groups = arguments.places(loaded.data, x, table, label, group, **opening)
        if group is None and loaded._posterior.model.relation.group_labels:
            warnings.warn("With no --group, this is for no group in particular.", stacklevel=1)
        result = loaded.predict(
            places if loaded.data.has_x else None,
            level=level,
            new_object=new_object,
            y_err=y_err,
            x_err=x_err,
            group=groups,
        )
        result = folder.beside(places, result, numbered=label is None)
        typer.echo(printing.to_json(result) if json else folder.to_csv(result).rstrip("\n"))
