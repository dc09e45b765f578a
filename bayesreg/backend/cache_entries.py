"""Keep PyTensor's compiled functions on disk so that the cache can never fail a fit.

Numba numbers a function's entries in an index that it writes with no lock, so two unlike nodes on
a shared home can take one number, and one then runs the other's instructions. It also raises on
a damaged entry or a failed write. Here each entry is one file, named by all that its code depends
on, with a checksum and no index. Numba's cache of functions other than PyTensor's is left alone.
"""

import pickle
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import Cache, IndexDataCacheFile
from pytensor.link.numba.cache import NumbaPyTensorCacheLocator

_CHECKSUM_BYTES = sha256().digest_size


class Entries(IndexDataCacheFile):
    """Those of one function. Numba's `key` holds the signature, and the processor's name and
    features."""

    def load(self, key: Any) -> Any:
        """None, which makes Numba compile and save again, unless the entry is whole."""
        with suppress(OSError, ImportError):  # Another version's entry may name a moved module.
            content = self._path(key).read_bytes()
            checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if sha256(pickled).digest() == checksum:
                saved_key, compiled = pickle.loads(pickled)
                return compiled if saved_key == key else None
        return None

    def save(self, key: Any, compiled: Any) -> None:
        """A failed write costs only the next process's time: this one has the code in memory."""
        pickled = self._dump((key, compiled))
        with suppress(OSError), self._open_for_write(self._path(key)) as file:
            file.write(sha256(pickled).digest() + pickled)

    def _path(self, key: Any) -> Path:
        identity = self._index_name, self._source_stamp, key, numba.__version__
        return Path(self._cache_path, f"{sha256(repr(identity).encode()).hexdigest()}.nbc")


@cache
def protect_cache() -> None:
    """Use `Entries` from now on. PyTensor caches each operation of a graph by itself, and neither
    library has a setting for the store, so this wraps the constructor that they all pass through.
    """
    construct = Cache.__init__

    def with_entries(self: Any, py_func: Any) -> None:
        construct(self, py_func)
        if isinstance(locator := self._impl.locator, NumbaPyTensorCacheLocator):
            name, stamp = self._impl.filename_base, locator.get_source_stamp()
            self._cache_file = Entries(self.cache_path, name, stamp)

    Cache.__init__ = with_entries
