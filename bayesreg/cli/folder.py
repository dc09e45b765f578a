"""The folder of results."""

import os
import re
from io import BytesIO
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesreg.cli import ownership
from bayesreg.data.schema import columns_of
from bayesreg.storage import IN_A_FOLDER as FIT
from bayesreg.storage.writing import replacing

if TYPE_CHECKING:
    from bayesreg.fit import Fit


def choose(table: Path, out: Path | None, overwrite: bool, files: list[str]) -> Path:
    """Where to write `files`, settled before the fit so that a refusal costs no wait."""
    if out is None:
        names = (Path(f"{table.stem}-fit" + f"-{n}" * (n > 1)) for n in count(1))
        return next(name for name in names if not name.exists())
    if blocked := [path for path in (out, *out.parents) if path.exists() and not path.is_dir()]:
        raise ValueError(f"--out must be a folder, but {blocked[0]} is a file.")
    touched = (out / name for name in (*files, *ownership.earlier(out)))
    if any(path.exists() and path.samefile(table) for path in touched):
        raise ValueError(f"The results would replace the table {table}. Choose another --out.")
    _replaceable(out, overwrite, files)
    return out


def _replaceable(folder: Path, overwrite: bool, files: list[str]) -> list[str]:
    """An earlier run's files, if `files` may be written in their place."""
    earlier = ownership.earlier(folder)
    for name in files:
        if name not in earlier and os.path.lexists(folder / name):
            raise ValueError(
                f"{folder / name} is in the way, and no earlier run recorded it as its own. "
                "Move it, or choose another --out."
            )
    if earlier and not overwrite:
        raise ValueError(
            f"{folder / earlier[0]} exists. Choose another --out, or pass --overwrite."
        )
    return earlier


def to_csv(table: pd.DataFrame) -> str:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""

    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-=+@]|[\t\r]", cell) else cell

    texts = {name: cells.map(as_text) for name, cells in table.items() if cells.dtype.kind == "O"}
    return table.assign(**texts).to_csv(index=False, lineterminator="\n")


def beside(x: pd.DataFrame, results: pd.DataFrame, *, numbered: bool) -> pd.DataFrame:
    """The rows' labels, or their numbers in the table, then x and the results.

    No header begins with a user's text, so none can clash with ours or be taken for a formula.
    """
    names = ["x"] if list(x) == ["x"] else [f"x[{name}]" for name in x]
    parts = [frame.reset_index(drop=True) for frame in (x.set_axis(names, axis=1), results)]
    labels = pd.Series(x.index + 1 if numbered else x.index, name="row")
    return pd.concat([labels, *parts], axis=1)


def write(
    fit: Fit, folder: Path, source: str, overwrite: bool, *, numbered: bool, true_values: bool
) -> list[Path]:
    import matplotlib

    matplotlib.use("agg")
    from bayesreg.cli.report import report
    from bayesreg.comparison import latex_table

    data, summary = fit.data, fit.summary()
    measured = {"y": data.y}
    for name in (*columns_of("y", "limit"), *columns_of("x", "limit")):
        if (mask := getattr(data, name)) is not None:
            measured[name] = mask.reshape(len(data), -1).any(axis=1).astype(int)
    for name in columns_of("", "size"):
        if (column := getattr(data, name)) is not None:
            measured[name] = column
    if data.y_between is not None:
        measured["y_from"], measured["y_to"] = data.y_between.T
    if data.group is not None:
        titles = data.group_names if len(data.group_names) > 1 else ("group",)
        measured |= dict(zip(titles, data.groups.T, strict=True))
    results = pd.DataFrame(measured | {k: v.to_numpy() for k, v in fit.rows().items()})
    x = data.keywords().get("x", pd.DataFrame(index=data.index))
    rows = beside(x, results, numbered=numbered)
    texts = {
        "summary.csv": to_csv(summary.rename_axis("parameter").reset_index()),
        "summary.tex": f"{latex_table(fit)}\n\n{fit.latex()}\n\n{fit.methods()}\n",
        "rows.csv": to_csv(rows),
    }
    if true_values:
        truths = fit.true_values().add_prefix("true_")
        texts["true_values.csv"] = to_csv(beside(x, truths, numbered=numbered))
    figures = {
        "fit": fit.plot().figure,
        "corner": fit.plot_corner(),
        "residuals": fit.plot_residuals(),
    }
    if len(data.x_names) > 1:
        figures["partial"] = fit.plot_partial()
    images = {
        f"{name}.{kind}": _image(figure, kind)
        for name, figure in figures.items()
        for kind in ("png", "pdf")
    }
    matplotlib.pyplot.close("all")
    texts["report.html"] = report(
        fit, source, rows, {name: images[f"{name}.png"] for name in figures}
    )

    contents = {name: text.encode() for name, text in texts.items()} | images
    # Another run may have filled the folder meanwhile.
    earlier = _replaceable(folder, overwrite, [FIT, *contents])
    contents[ownership.RECORD] = "".join(f"{name}\n" for name in (FIT, *contents)).encode()
    # An earlier fit's figure that this one lacks is removed, or it would pass for this one's.
    names = [FIT, *contents, *(name for name in earlier if name not in (FIT, *contents))]
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(*(folder / name for name in names)) as temporaries:
        fit.save(temporaries[0])
        for temporary, content in zip(temporaries[1:], contents.values(), strict=False):
            temporary.write_bytes(content)
    return [folder / name for name in (FIT, *contents)]


def _image(figure: Any, kind: str) -> bytes:
    file = BytesIO()
    options = {"pil_kwargs": {"compress_level": 2}} if kind == "png" else {}
    figure.savefig(file, format=kind, dpi=150, **options)
    figure.set_layout_engine("none")  # The next format keeps this layout, which halves its time.
    return file.getvalue()
