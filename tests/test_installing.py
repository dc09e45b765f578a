"""A wheel, and a clone's git URL, each installed in a new environment outside the checkout."""

import os
import subprocess
import sys
import zipfile

import pytest

from tests.simulation import HOGG, ROOT

pytestmark = pytest.mark.slow
UV = os.environ.get("UV", "uv")  # `uv run` sets it.
PROGRAM = f"""
import sys, bayesreg as br
assert br.__file__.startswith(sys.prefix)
fit = br.Regression().fit(br.read({str(HOGG)!r}, x="x", y="y", y_err="y_err"))
assert fit.converged
"""


def run(*command, cwd):
    subprocess.run(list(map(str, command)), cwd=cwd, check=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    run(UV, "build", "--wheel", "--out-dir", folder := tmp_path_factory.mktemp("dist"), cwd=ROOT)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_only_the_package(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"bayesreg"}
    assert {"bayesreg/py.typed", "bayesreg/__init__.pyi", "bayesreg/cli/report.html"} <= set(names)


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs(installer, source, wheel, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    python = tmp_path / "env" / "bin" / "python"
    pip = (
        [python, "-m", "pip", "install"]
        if installer == "pip"
        else [UV, "pip", "install", "-p", python]
    )
    run(*pip, "--quiet", wheel if source == "wheel" else f"git+{ROOT.as_uri()}", cwd=tmp_path)
    check_the_main_job(python, tmp_path)


def test_the_lowest_allowed_versions_work(wheel, tmp_path):
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    python = tmp_path / "env" / "bin" / "python"
    # A wheel's dependencies are not direct ones to uv, so they come from the project's file.
    lowest = "--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml"
    run(UV, "pip", "install", "--quiet", "-p", python, *lowest, wheel, cwd=tmp_path)
    check_the_main_job(python, tmp_path)


def check_the_main_job(python, folder):
    command = python.with_name("bayesreg")
    run(python, "-c", PROGRAM, cwd=folder)
    run(command, "fit", "--help", cwd=folder)
    run(command, "fit", HOGG, "--x=x", "--y=y", "--y-err=y_err", cwd=folder)
    assert (folder / "hogg2010-fit" / "report.html").exists()
    run(command, "predict", "hogg2010-fit", "--x=100", cwd=folder)
