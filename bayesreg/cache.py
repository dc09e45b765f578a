"""PyTensor cannot be imported without a folder to write to, which a read-only home lacks."""

import atexit
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path


def ensure_writable() -> None:
    """Failing that folder, compile into a private one that lasts as long as this process."""
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    settings = Path(os.environ.get("PYTENSORRC", "~/.pytensorrc")).expanduser()
    chosen = re.findall(r"base_compiledir=([^,]+)", flags)
    if "pytensor" in sys.modules or (not chosen and os.path.exists(settings)):
        return
    folder = (
        Path(chosen[-1].strip("'\"") if chosen else "~/.pytensor", "numba").expanduser().absolute()
    )
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        private = tempfile.mkdtemp(prefix="bayesreg-")
        atexit.register(shutil.rmtree, private, ignore_errors=True)
        os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={private}".lstrip(",")
