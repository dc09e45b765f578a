"""Keep BLAS to one thread while a fit runs, and share out blocks of NumPy's work."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_blas = cache(lambda: ThreadpoolController().select(user_api="blas"))
_limiting = Lock()
_WORKERS = min(os.process_cpu_count() or 1, 4)  # More would wait for Python's lock.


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


def in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """As `map`, a few items ahead in other threads, which keep the caller's `np.errstate`."""
    tasks = ((copy_context(), item) for item in items)
    with ThreadPoolExecutor(_WORKERS) as pool:
        yield from pool.map(
            lambda task: task[0].run(function, task[1]), tasks, buffersize=2 * _WORKERS
        )
