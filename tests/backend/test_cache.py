import ctypes
import os
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from bayesreg.backend import cache
from bayesreg.backend.compiler import llvm
from tests.disk import full_disk
from tests.simulation import HOGG, ROOT

TRIPLE = "define double @triple(double %x) {\n%y = fmul double %x, 3.0\nret double %y\n}"


@pytest.fixture
def is_loaded(tmp_path, monkeypatch):
    """Compile one function as a new process would, and say whether it came from the cache."""
    config = SimpleNamespace(base_compiledir=tmp_path)
    monkeypatch.setattr(llvm, "pytensor", SimpleNamespace(config=config))

    def compile_afresh():
        with patch.object(llvm, "_compiled", wraps=llvm._compiled) as compiling:
            code = llvm.MachineCode(TRIPLE)
        assert ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(code.address("triple"))(2) == 6
        return not compiling.called

    return compile_afresh


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:99], lambda b: b[:99] + b"damaged!" + b[107:]]
)
def test_a_damaged_entry_is_rebuilt(tmp_path, is_loaded, damage):
    assert [is_loaded(), is_loaded()] == [False, True]
    (entry,) = tmp_path.glob("bayesreg/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [is_loaded(), is_loaded()] == [False, True]


def test_a_failed_write_still_gives_the_function(tmp_path, is_loaded):
    with full_disk(50):
        is_loaded()
    assert not list(tmp_path.glob("bayesreg/*"))


def test_unlike_nodes_never_share_an_entry(monkeypatch, is_loaded):
    system, name, features = llvm._processor()
    assert [is_loaded(), is_loaded()] == [False, True]
    for node in [(system, "generic", features), (system, name, "")]:
        monkeypatch.setattr(llvm, "_processor", lambda node=node: node)
        assert [is_loaded(), is_loaded()] == [False, True]
    monkeypatch.setattr(llvm.llvm, "llvm_version_info", (0, 0, 0))
    assert not is_loaded()


@pytest.mark.parametrize(
    ("settings", "flags", "expected"),
    [
        ("floatX = float64", "", "bayesreg-"),
        (f"base_compiledir = {HOGG}/below", "", "bayesreg-"),
        ("base_compiledir = %(TMP)s/chosen", "", "chosen"),
        (f"base_compiledir = {HOGG}/below", "floatX=float64, base_compiledir='a, b'", "a, b"),
    ],
)
def test_the_fallback_follows_pytensors_settings(tmp_path, settings, flags, expected):
    (tmp_path / "rc").write_text(f"[global]\n{settings}\n")
    own = {"HOME": HOGG / "home", "PYTENSORRC": tmp_path / "rc", "TMP": tmp_path}
    own |= {"PYTENSOR_FLAGS": flags, "PYTHONPATH": ROOT}
    program = "import bayesreg, pytensor; print(pytensor.config.base_compiledir.name)"
    found = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | own, cwd=tmp_path, text=True
    )
    assert found.startswith(expected)


def test_the_folder_on_windows_is_pytensors(tmp_path, monkeypatch):
    for name, value in {"LOCALAPPDATA": tmp_path, "PYTENSORRC": "", "PYTENSOR_FLAGS": ""}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(sys, "platform", "win32")
    assert cache.pytensor_folder() == tmp_path / "PyTensor"


@pytest.mark.slow
@pytest.mark.parametrize(
    "job",
    [
        "import bayesreg as br; br.Regression().fit(br.Data([1, 2, 4, 5], [3, 5, 8, 12]), seed=1)",
        "from bayesreg.laws.bivariate import log_cdf; assert log_cdf(0.1, 0.2, 0.3) < 0",
    ],
    ids=["fit", "bivariate"],
)
def test_work_goes_on_with_a_full_disk_and_a_damaged_cache(tmp_path, job):
    environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    limited = f"from tests.disk import full_disk\nwith full_disk(500): {job}"
    for program in (limited, job, job):
        subprocess.run([sys.executable, "-c", program], env=environment, cwd=ROOT, check=True)
        for entry in tmp_path.glob("bayesreg/*"):
            entry.write_bytes(entry.read_bytes()[:50])


@pytest.mark.slow
@pytest.mark.parametrize("is_writable", [True, False])
def test_two_processes_start_at_once_with_no_cache(tmp_path, is_writable):
    """No user, not even root, can make a folder below a file."""
    home = tmp_path if is_writable else HOGG / "home"
    environment = os.environ | {"HOME": str(home), "PYTENSOR_FLAGS": ""}
    program = f"import bayesreg as br; br.Regression().fit(br.read({str(HOGG)!r}, x='x', y='y'))"
    runs = [subprocess.Popen([sys.executable, "-c", program], env=environment) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert (tmp_path / ".pytensor").exists() == is_writable
