import inspect
import json
import shlex
import shutil
import subprocess
import sys
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

import bayesreg as br
from bayesreg.cli.app import app
from bayesreg.inference import run
from tests.disk import full_disk
from tests.simulation import HOGG, ROOT, assert_same_posterior, draws
from tests.surveys import survey

COLUMNS = ["--x", "x", "--y", "y", "--y-err", "y_err", "--seed", "1"]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def fit(*arguments):
    return command("fit", *arguments)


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


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("name", ["summary.csv", "fit.nc", "corner.pdf", "true_values.csv"])
def test_a_users_file_in_the_way_is_refused_before_the_fit(tmp_path, monkeypatch, name):
    monkeypatch.delattr(br.Regression, "fit")
    (tmp_path / name).write_text("a year's work")
    result = fit(HOGG, *COLUMNS, "--out", ".", "--overwrite", "--true-values")
    assert result.exit_code == 1
    assert f"{name} is in the way" in result.stderr
    assert contents(tmp_path) == {name: b"a year's work"}


@pytest.mark.parametrize("has_record", [True, False], ids=["recorded", "from 0.2.0"])
def test_overwrite_removes_an_earlier_runs_files_and_no_others(has_record):
    assert fit(HOGG, *COLUMNS, "--out", "a", "--true-values").exit_code == 0
    if not has_record:
        Path("a/bayesreg-files.txt").unlink()
    shutil.copy(HOGG, "a/partial.png")
    before = contents("a")
    assert fit(HOGG, *COLUMNS, "--out", "a", "--overwrite", "--no-scatter").exit_code == 3
    after = contents("a")
    assert set(before) - set(after) == {"true_values.csv"}
    assert [name for name in after if after[name] == before.get(name)] == ["partial.png"]


def test_a_failed_write_leaves_the_earlier_results(monkeypatch):
    again = HOGG, *COLUMNS, "--out", "a", "--overwrite", "--no-scatter"
    assert fit(HOGG, *COLUMNS, "--out", "a", "--true-values").exit_code == 0
    before = contents("a")
    with full_disk(100_000):
        result = fit(*again)
    assert (result.exit_code, contents("a")) == (1, before)
    assert "a: File too large" in result.stderr

    rename, failures = Path.replace, [PermissionError("in use")]

    def fail_once(path, target):
        if target.name == "report.html" and failures:
            raise failures.pop()
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", fail_once)
    assert "in use" in fit(*again).stderr
    assert contents("a") == before


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
def test_a_console_that_lacks_symbols_gets_them_spelled(encoding):
    pd.read_csv(HOGG).rename(columns={"x": "λ", "y": "光"}).to_csv("t.csv", index=False)
    console = CliRunner(charset=encoding)
    arguments = "fit t.csv --x λ --y 光 --y-err y_err --seed 1 --out a"
    result = console.invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    assert "lambda" in result.stdout
    assert "\\u5149" in result.stdout
    for arguments in ("predict a --x 100", "compare a a/fit.nc --method waic", "fit --help"):
        assert console.invoke(app, arguments, catch_exceptions=False).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv", *COLUMNS], "missing.csv"),
        ([HOGG, *COLUMNS, "--x-err", "xerr"], "Did you mean 'x_err'"),
        ([HOGG, *COLUMNS, "--mean", "Parabola(2)"], "Parabola is not known"),
        ([HOGG, *COLUMNS, "--mean", "__import__('os').mkdir('ran')"], "cannot be used"),
        ([HOGG, *COLUMNS, "--model", HOGG], "NameError"),
        ([HOGG, *COLUMNS, "--model", "m.py", "--outliers"], "--outliers belongs in m.py"),
        ([HOGG, *COLUMNS, "--constant", "z"], "NAME=NUMBER"),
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


def test_help_comes_without_pymc():
    script = """
import sys
from bayesreg.cli.app import app
for arguments in (["--help"], ["fit", "--help"]):
    app(arguments, standalone_mode=False)
assert not {"pymc", "pytensor", "pandas"} & set(sys.modules)
"""
    assert "--limit-sigma" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_saved_fits_are_compared_and_predict(tmp_path):
    (tmp_path / "model.py").write_text(
        "import bayesreg as br\n"
        "regression = br.Regression(br.Curve(lambda x, a, b: a + b * x, [200, 1]))"
    )
    told = json.loads(
        fit(
            HOGG, *COLUMNS, "--mean", "polynomial(2)", "--pivot", "150", "--out", "a", "--json"
        ).stdout
    )
    saved = br.load("a/fit.nc")
    assert saved.regression.mean == br.Polynomial(2, pivot=150)
    assert told["parameters"]["scatter"]["median"] == saved.summary()["median"]["scatter"]
    assert sorted(told["files"]) == sorted(f"a/{each.name}" for each in (tmp_path / "a").iterdir())

    printed = pd.read_csv(StringIO(command("predict", "a", "--x", 100, "--x", 200).stdout))
    assert printed["mean"].tolist() == pytest.approx(saved.predict([100, 200])["mean"].tolist())
    rows = json.loads(command("predict", "a/fit.nc", "--table", HOGG, "--json").stdout)
    assert [row["mean"] for row in rows] == pytest.approx(saved.rows()["fitted"].tolist())

    assert fit(HOGG, *COLUMNS, "--model", "model.py", "--out", "[b]").exit_code == 0
    assert "--model" in command("compare", "a", "[b]").stderr
    assert "[b]" in command("compare", "a", "[b]", "--model", "model.py").stdout
    table = json.loads(command("compare", "a", "[b]", "--model", "model.py", "--json").stdout)
    assert {row["fit"]: row["elpd"] for row in table}["a"] == pytest.approx(saved.loo().elpd)


def test_a_users_names_stay_text(tmp_path):
    x, y = "=1+1 $\\oops$", "<script>alert(1)</script> 5% & more_"
    table = pd.read_csv(HOGG).rename(columns={"x": x, "y": y})
    table["name"], table["site"] = "@SUM(1) <b>", ["=a", "=b<i>"] * 10
    table.loc[0, y] = None
    table.to_csv("<u>.csv", index=False)
    options = "--x", x, "--x", "site", "--categorical", "site", "--y", y, "--label", "name"
    result = fit("<u>.csv", *options, "--drop-missing", "--out", "out")
    assert (result.exit_code, result.stderr) == (
        0,
        "Warning: Dropped 1 of 20 rows for missing values: 1.\n",
    )
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not [tag for tag in ("<script", "<b>", "<i>", "<u>", 'src="h') if tag in page]
    rows = pd.read_csv("out/rows.csv")
    assert (rows["row"][0], rows["x[site]"][0]) == ("'@SUM(1) <b>", "'=b<i>")
    assert r"{slope[=1+1 \$\textbackslash{}oops\$]}" in (tmp_path / "out/summary.tex").read_text()


def test_a_fit_of_logarithms_predicts_from_the_table_that_it_was_made_from():
    assert fit(HOGG, *COLUMNS, "--log10", "x", "--out", "a").exit_code == 0
    printed = pd.read_csv(StringIO(command("predict", "a", "--table", HOGG).stdout))
    assert (10 ** printed["x[log10(x)]"]).tolist() == pytest.approx(pd.read_csv(HOGG)["x"].tolist())
    assert printed["mean"].tolist() == pytest.approx(br.load("a").rows()["fitted"].tolist())


def test_a_surveys_columns_reach_the_fit():
    rows = survey(60, "groups", "weights")[0]
    pd.DataFrame(rows).to_csv("survey.csv", index=False)
    options = "--x x --y y --y-err y_err --group group --weights weights --seed 1 --true-values"
    result = fit("survey.csv", *options.split(), "--out", "a")
    assert (result.exit_code, result.stderr) == (0, "")
    direct = br.Regression(br.Line() + br.Groups()).fit(br.Data(**rows), seed=1)
    saved = br.load("a/fit.nc")
    assert_same_posterior(draws(saved, "slope"), draws(direct, "slope"))
    assert saved.data.describe() == direct.data.describe()
    truths = pd.read_csv("a/true_values.csv")["true_y"]
    assert truths.tolist() == pytest.approx(saved.true_values()["y"].tolist())
    (known,) = json.loads(command("predict", "a", "--x", 1, "--group", 3, "--json").stdout)
    assert known["mean"] == pytest.approx(saved.predict(1, group=3)["mean"].item())


def test_each_place_in_a_table_has_its_group():
    fitted = br.Regression(br.Line() + br.Groups()).fit(br.Data(**survey(60, "groups")[0]), seed=1)
    fitted.save("g.nc")
    pd.DataFrame({"x": [1, 1], "site": [3.0, 4.0]}).to_csv("p.csv", index=False)
    found = pd.read_csv(
        StringIO(command("predict", "g.nc", "--table=p.csv", "--group=site").stdout)
    )
    assert list(found["mean"]) == pytest.approx(list(fitted.predict([1, 1], group=[3, 4])["mean"]))
    assert "no --group" in command("predict", "g.nc", "--table=p.csv").stderr
    typed = command("predict", "g.nc", "--x=1", "--x=1", "--group=3", "--group=GROUP=4")
    assert list(pd.read_csv(StringIO(typed.stdout))["mean"]) == pytest.approx(list(found["mean"]))
    assert "a new group" in command("predict", "g.nc", "--table=p.csv", "--group=sites").stderr


def test_every_keyword_of_read_is_an_option():
    keywords = set(inspect.signature(br.read).parameters) - {"source", "constants"}
    assert keywords <= set(inspect.signature(app.registered_commands[0].callback).parameters)


def test_cuts_repeats_a_varying_scatter_and_the_textbook_model_reach_the_fit():
    rows = survey(80, "x_err")[0] | {"copies": 2}
    pd.DataFrame(rows).to_csv("survey.csv", index=False)
    options = "--x x --y y --x-err x_err --repeats copies --x-selected-above -9 --scatter-trend x"
    assert fit("survey.csv", *options.split(), "--no-adapt", "--out", "a").exit_code == 0
    saved = br.load("a/fit.nc")
    assert (saved.regression.adapt, saved.regression.scatter.trend) == (False, ("x",))
    assert (saved.data.repeats[0], saved.data.x_selected_above[0]) == (2, -9)
    assert "trend" in saved.latex()


def test_the_options_that_describe_a_table_reach_the_fit(tmp_path):
    rows = [f"2020-01-{day:02},{2 * day + (-1) ** day},2,0,0,да" for day in range(1, 21)]
    rows += ["2020-01-21,-77,2,0,0,да", "2020-01-22,0,2,1,50,да", "2020-01-23,500,2,0,0,нет"]
    (tmp_path / "t.csv").write_text("\n".join(["x,y,y_err,flag,top,kept", *rows]), "cp1251")
    options = "--encoding cp1251 --where 'kept == \"да\"' --missing -77 --drop-missing --upper flag"
    options += " --limit-value top --errors y_err=2sigma --units y=Jy --labels 'y=F_\\nu' --out out"
    assert fit("t.csv", *COLUMNS, *shlex.split(options)).exit_code == 0
    data = br.load("out").data
    assert (len(data), data.y[-1], data.upper[-1], data.y_err[0]) == (21, 50, True, 1)
    assert (data.units["y"], data.labels) == ("Jy", {"y": r"F_\nu"})
    printed = command("predict", "out", "--x", "2020-01-10").stdout
    assert pd.read_csv(StringIO(printed))["mean"][0] == pytest.approx(20, abs=0.5)


def test_a_misfit_sets_the_status_and_the_report_says_how_it_was_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["bayesreg", "fit", "<a b>.csv", "--no-scatter"])
    result = fit(HOGG, *COLUMNS, "--no-scatter", "--out", "a")
    assert result.exit_code == 3
    assert "The model does not fit" in result.stderr
    report = (tmp_path / "a/report.html").read_text(encoding="utf-8")
    assert "bayesreg fit &#39;&lt;a b&gt;.csv&#39; --no-scatter" in report
    for part in 'alarm">The model does not fit', "18 degrees", "heavy tails", "pymc 6.":
        assert part in report
