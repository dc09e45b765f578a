import shlex
import shutil

import pandas as pd
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

from bayesreg.cli import app
from bayesreg.sampling import run
from tests.simulation import HOGG, ROOT

COLUMNS = ["--x", "x", "--y", "y", "--y-err", "y_err", "--seed", "1"]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(*arguments):
    return CliRunner().invoke(app, ["fit", *map(str, arguments)], catch_exceptions=False)


def test_the_readmes_first_command_fits_hoggs_table_on_the_tuned_path(tmp_path, monkeypatch):
    runs, original = [], run.run_nuts
    monkeypatch.setattr(run, "run_nuts", lambda *a, **k: runs.append(a) or original(*a, **k))
    shutil.copytree(HOGG.parent, tmp_path / "examples")
    readme = (ROOT / "README.md").read_text().replace("\\\n", "")
    result = fit(*shlex.split(readme.split("bayesreg fit", 1)[1].splitlines()[0]))
    assert (result.exit_code, result.stderr) == (0, "")
    assert runs
    assert "Converged" in result.stdout
    rows = pd.read_csv("hogg2010-fit/rows.csv", index_col="row")
    assert list(rows.index[rows["outlier_probability"] > 0.5]) == [2, 3, 4]
    assert imread("hogg2010-fit/fit.png").std() > 0


def test_it_prints_what_python_gives(plain):
    assert str(plain.summary()) in fit(HOGG, *COLUMNS, "--no-scatter", "--out", "a/b").stdout
    assert pd.read_csv("a/b/rows.csv")["residual"].tolist() == pytest.approx(
        plain.residuals().tolist()
    )


def test_results_are_never_replaced_unasked(tmp_path):
    for _ in range(2):
        assert fit(HOGG, *COLUMNS).exit_code == 0
    assert (tmp_path / "hogg2010-fit-2/rows.csv").exists()
    kept = tmp_path / "hogg2010-fit/rows.csv"
    shutil.copy(HOGG, kept)
    assert "--overwrite" in fit(HOGG, *COLUMNS, "--out", kept.parent).stderr
    assert fit(kept, *COLUMNS, "--out", kept.parent, "--overwrite").exit_code == 1
    assert kept.read_text() == HOGG.read_text()
    assert fit(HOGG, *COLUMNS, "--out", kept.parent, "--overwrite").exit_code == 0
    assert "residual" in kept.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv", *COLUMNS], "missing.csv"),
        ([HOGG, "--x", "z", "--y", "y"], "x names the column 'z'"),
        ([HOGG, *COLUMNS, "--x-err", "xy_corr"], "x_err (column 'xy_corr') is a standard"),
        ([HOGG, *COLUMNS, "--upper", "x"], "upper (column 'x') must be True/False"),
        ([HOGG, *COLUMNS, "--pivot", "middle"], "pivot must be"),
        ([HOGG, *COLUMNS, "--out", HOGG], "must be a folder"),
    ],
)
def test_bad_input_gives_one_message(tmp_path, arguments, message):
    result = fit(*arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())
