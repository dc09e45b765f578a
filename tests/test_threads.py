from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from threadpoolctl import threadpool_info

from bayesreg.backend.threads import one_thread
from bayesreg.validation.workers import run


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_overlapping_fits_restore_the_threads_of_blas():
    """The first to start is the first to end, so the second never saw the user's setting."""
    started, may_end = Event(), Event()

    def job():
        started.set()
        return may_end.wait(30)

    if (before := blas_threads()) == {1}:
        pytest.skip("BLAS has one thread to begin with")
    with ThreadPoolExecutor(1) as pool:
        with one_thread():
            assert blas_threads() == {1}
            second = pool.submit(lambda: dict(run([job], 1, False, "")))
            assert started.wait(30)
        may_end.set()
        assert second.result()[0].value
    assert blas_threads() == before
