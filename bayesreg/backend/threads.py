"""Keep BLAS to one thread while a fit runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_blas = cache(lambda: ThreadpoolController().select(user_api="blas"))
_limiting = Lock()


@contextmanager
def one_thread(libraries: ThreadpoolController | None = None) -> Iterator[None]:
    """The chains fill the cores. BLAS threads would fight them, and spin on after any small job.

    A library that is at one thread already is left alone. Another fit may have limited it, and to
    "restore" that limit after the other fit had lifted it would leave it in place for good.
    """
    libraries = libraries or _blas()
    with _limiting:
        paths = [pool["filepath"] for pool in libraries.info() if pool["num_threads"] != 1]
        limit = libraries.select(filepath=paths).limit(limits=1)
    with limit:
        yield
