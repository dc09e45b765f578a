"""Which files in a folder an earlier run wrote, and so `--overwrite` may replace."""

from base64 import b64encode
from pathlib import Path

from bayesreg.storage import IN_A_FOLDER

RECORD = "bayesreg-files.txt"
"""The names of the files that a run wrote, one a line."""
_ALWAYS = [
    IN_A_FOLDER, "summary.csv", "summary.tex", "rows.csv", "report.html",
    "fit.png", "fit.pdf", "corner.png", "corner.pdf", "residuals.png", "residuals.pdf",
]  # fmt: skip


def results(*, true_values: bool, partial: bool) -> list[str]:
    """The files of a run, apart from its record."""
    optional = {"true_values.csv": true_values, "partial.png": partial, "partial.pdf": partial}
    return [*_ALWAYS, *(name for name, is_written in optional.items() if is_written)]


def earlier(folder: Path) -> list[str]:
    """The results of an earlier run that are still there."""
    if (folder / RECORD).is_file():
        recorded = _content(folder / RECORD).decode(errors="replace").splitlines()
    else:
        recorded = _unrecorded(folder)
    paths = (folder / name for name in results(true_values=True, partial=True) if name in recorded)
    return [path.name for path in paths if path.is_file() and not path.is_symlink()]


def _unrecorded(folder: Path) -> list[str]:
    """Version 0.2.0 kept no record. Its fit and report show that it ran here, and the report
    holds a copy of each figure."""
    report = _content(folder / "report.html")
    if b"<p>Made by bayesreg " not in report or not (folder / IN_A_FOLDER).is_file():
        return []
    partial = _content(folder / "partial.png")
    header = _content(folder / "true_values.csv").partition(b"\n")[0]
    return results(
        true_values=header.startswith(b"row,") and b",true_y_sd" in header,
        partial=bool(partial) and b64encode(partial) in report,
    )


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
