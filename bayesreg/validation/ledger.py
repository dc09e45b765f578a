"""A folder of finished fits, from which an interrupted run resumes."""

import json
from collections.abc import Mapping
from dataclasses import Field, fields, is_dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from secrets import randbits
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pytensor.tensor import TensorVariable

from bayesreg.data.data import OPTIONAL
from bayesreg.fit import Fit
from bayesreg.graphs import fingerprint
from bayesreg.loading import load
from bayesreg.storage.file import replacing
from bayesreg.storage.settings import own_functions

_DEEPEST = 15


def digest(value: Any) -> str:
    """The same in every process for the same settings, data, and functions' code and constants."""
    return sha256(repr(_plain(value, ())).encode()).hexdigest()[:32]


def _plain(value: Any, within: tuple[int, ...]) -> Any:
    if id(value) in within:
        return None
    plain = partial(_plain, within=(*within, id(value)))
    match value:
        case str() | bytes() | int() | float() | np.generic() | None:
            return value.item() if isinstance(value, np.generic) else value
        case pd.DataFrame() | pd.Series() | pd.Index():
            return plain(
                [
                    list(map(str, getattr(value, "columns", []))),
                    pd.util.hash_pandas_object(value).to_numpy(),
                ]
            )
        case np.ndarray() if value.dtype != object:
            return value.shape, sha256(value.tobytes()).hexdigest()
        case TensorVariable():
            return fingerprint([], [value])
        case Mapping():
            return [(str(name), plain(each)) for name, each in value.items()]
        case list() | tuple() | np.ndarray():
            return list(map(plain, value))
        case CodeType():
            return plain([value.co_code, value.co_names, value.co_consts])
        case FunctionType():
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            # A library's own functions are not followed.
            named = [value.__globals__.get(name) for name in _names(value.__code__)]
            named = [
                each
                for each in named
                if not isinstance(each, FunctionType) or each.__module__ == value.__module__
            ]
            return plain([value.__code__, value.__defaults__, value.__kwdefaults__, cells, named])
        case MethodType():
            return plain([value.__func__, value.__self__])
        case partial():
            return plain([value.func, value.args, value.keywords])
        case ModuleType() | type() | np.ufunc():
            return value.__name__
    if is_dataclass(value):
        unused = [f.name for f in fields(value) if f.metadata == OPTIONAL and _is_default(value, f)]
        used = {f.name: getattr(value, f.name) for f in fields(value) if f.name not in unused}
        return type(value).__name__, plain(used)
    state = getattr(value, "__dict__", None)
    if state and len(within) < _DEEPEST:
        return type(value).__name__, plain([state, vars(type(value)).get("__call__")])
    return type(value).__name__, "" if " at 0x" in repr(value) else repr(value)


def _is_default(value: Any, field: Field[Any]) -> bool:
    own = getattr(value, field.name)
    return isinstance(own, str | None) and own == field.default


def _names(code: CodeType) -> list[str]:
    """Those that it, and the functions inside it, look up."""
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each)]
    return [*code.co_names, *inner]


class Ledger:
    """A result is found by a digest of its name and its data, so a changed data set is refitted."""

    def __init__(self, folder: Path, settings: list[Any], seed: int | None) -> None:
        self._folder, self._regression = folder.expanduser(), settings[0]
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._folder / "run.json"
        if not path.exists():
            self._write(
                path,
                {"settings": digest(settings), "seed": randbits(32) if seed is None else int(seed)},
            )
        run = json.loads(path.read_text())
        if run.get("settings") != digest(settings) or seed not in (None, run["seed"]):
            raise ValueError(
                f"{folder} holds a run with other settings or another seed. Choose a new folder."
            )
        self.seed: int = run["seed"]

    def recall(self, key: str, with_fit: bool) -> dict[str, Any] | None:
        path, saved = self._folder / f"{key}.json", self._folder / f"{key}.nc"
        if not path.exists() or (with_fit and not saved.exists()):
            return None
        row = json.loads(path.read_text())
        if with_fit:
            functions, priors = own_functions(self._regression.mean), self._regression.priors
            row["fit"] = load(saved, functions=functions, priors=priors)
        return row

    def keep(self, key: str, row: Mapping[str, Any]) -> None:
        if isinstance(row.get("fit"), Fit):
            row["fit"].save(self._folder / f"{key}.nc")
        self._write(self._folder / f"{key}.json", {k: v for k, v in row.items() if k != "fit"})

    def _write(self, path: Path, content: Mapping[str, Any]) -> None:
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(content))
