"""PyTensor cannot be imported without a folder to write to, which a read-only home lacks.

So its choice of folder is worked out here, by its own rules, without importing it.
"""

import atexit
import configparser
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

_SETTING = "base_compiledir"


def ensure_writable() -> None:
    """Failing that folder, compile into a private one that lasts as long as this process."""
    if "pytensor" in sys.modules:
        return
    try:
        base = pytensor_folder()
        for folder in (base, base / "bayesreg"):
            folder.mkdir(parents=True, exist_ok=True)
            # Only a write shows a quota. `tempfile` would retry for hours on Windows if denied.
            (probe := folder / f".{os.urandom(8).hex()}").touch()
            probe.unlink()
    except OSError:
        private = Path(tempfile.mkdtemp(prefix="bayesreg-"))
        atexit.register(shutil.rmtree, private, ignore_errors=True)
        flags = os.environ.get("PYTENSOR_FLAGS", ""), f"{_SETTING}={shlex.quote(str(private))}"
        os.environ["PYTENSOR_FLAGS"] = ",".join(filter(None, flags))


def pytensor_folder() -> Path:
    """From PYTENSOR_FLAGS, or else a .pytensorrc, or else the platform's default."""
    if chosen := _from_flags() or _from_files():
        return Path(chosen).expanduser()
    if sys.platform == "win32" and "LOCALAPPDATA" in os.environ:
        return Path(os.environ["LOCALAPPDATA"], "PyTensor")
    return Path(os.environ.get("HOME") or Path.home(), ".pytensor")


def _from_flags() -> str | None:
    flags = shlex.shlex(os.environ.get("PYTENSOR_FLAGS", ""), posix=True)
    flags.whitespace, flags.whitespace_split = ",", True
    return dict(flag.strip().split("=", 1) for flag in flags if "=" in flag).get(_SETTING)


def _from_files() -> str | None:
    usual = ["~/.pytensorrc", "~/.pytensorrc.txt"] if sys.platform == "win32" else ["~/.pytensorrc"]
    files = os.environ.get("PYTENSORRC", os.pathsep.join(usual)).split(os.pathsep)
    # The names that a .pytensorrc may use, as in /scratch/%(USER)s.
    names = {name: os.environ.get(name, "") for name in ("LSCRATCH", "TMPDIR", "TEMP", "TMP")}
    names |= {"USER": os.environ.get("USER", Path.home().name), "PID": str(os.getpid())}
    settings = configparser.ConfigParser(names)
    settings.read(map(os.path.expanduser, files))
    try:
        return settings.get("global", _SETTING, fallback=None)
    except configparser.InterpolationError:
        return settings.get("global", _SETTING, raw=True)
