import os
import subprocess
import sys

import pytest

from tests.simulation import HOGG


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
