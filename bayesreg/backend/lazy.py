"""An array in an xarray object that is worked out when it is first read."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from bayesreg.backend.arrays import Floats


def on_demand(
    dims: Sequence[str], shape: tuple[int, ...], find: Callable[[], Floats]
) -> xr.Variable:
    """It is wrapped as xarray wraps the arrays in a file. `find` should keep its result."""
    lazy: Any = indexing.LazilyIndexedArray(_Deferred(shape, find))
    return xr.Variable(dims, indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy)))


class _Deferred(xr.backends.BackendArray):
    dtype = np.dtype(float)

    def __init__(self, shape: tuple[int, ...], find: Callable[[], Floats]) -> None:
        self.shape, self._find = shape, find

    def __getitem__(self, key: Any) -> Any:
        support, whole = indexing.IndexingSupport.BASIC, self._find()
        return indexing.explicit_indexing_adapter(key, self.shape, support, whole.__getitem__)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle holds the numbers, and not the model that gives them."""
        return indexing.NumpyIndexingAdapter, (self._find(),)
