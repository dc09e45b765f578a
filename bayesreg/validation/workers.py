"""Run jobs here, on the local cores, or on a Dask cluster."""

import inspect
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import joblib
from threadpoolctl import ThreadpoolController

from bayesreg.backend.progress import Progress
from bayesreg.backend.threads import one_thread
from bayesreg.data.data import Data

# A new process takes seconds to import PyMC, so less work is done sooner in this one.
_MIN_PARALLEL_SECONDS = 30.0  # Chosen by trial.


class JobResult(NamedTuple):
    value: Any
    warning: str = ""
    error: str = ""


def is_estimator(value: Any) -> bool:
    return hasattr(value, "fit") and not isinstance(value, type)


def fit_quietly(estimator: Any, data: Data, seed: int, **options: Any) -> Any:
    """With the seed, no progress bar and any options of the sampler, if its `fit` takes those."""
    taken = inspect.signature(estimator.fit).parameters
    quiet = {"seed": seed, "progress": False}
    quiet |= {name: options.pop(name) for name in ("draws", "chains") if name in options}
    accepted = {name: value for name, value in quiet.items() if name in taken}
    return estimator.fit(data, **accepted, **options)


def _attempt(position: int, job: Callable[[], Any]) -> tuple[int, JobResult]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            value, error = job(), ""
        except Exception as failure:
            kind = "" if isinstance(failure, ValueError) else f"{type(failure).__name__}: "
            value, error = None, f"{kind}{failure}"
    said = dict.fromkeys(str(w.message) for w in caught if issubclass(w.category, UserWarning))
    return position, JobResult(value, " ".join(said), error)


def _on_a_worker(position: int, job: Callable[[], Any]) -> tuple[int, JobResult]:
    with one_thread(ThreadpoolController()):
        return _attempt(position, job)


def run(
    jobs: Sequence[Callable[[], Any]], workers: Any, progress: bool | None, title: str
) -> Iterator[tuple[int, JobResult]]:
    """Each job's position and outcome, as it ends. One job's failure is only its outcome."""
    if hasattr(workers, "scheduler_info") and hasattr(workers, "submit"):
        outcomes = _on_a_cluster(jobs, workers)
    elif workers is None or (isinstance(workers, int) and workers > 0):
        outcomes = _locally(jobs, workers)
    else:
        raise ValueError(
            f"workers must be a number of processes or a Dask Client, not {workers!r}."
        )
    with Progress(progress) as bar:
        bar.stage(title)
        for done, outcome in enumerate(outcomes, 1):
            bar.report(done, len(jobs))
            yield outcome


def _locally(
    jobs: Sequence[Callable[[], Any]], workers: int | None
) -> Iterator[tuple[int, JobResult]]:
    """By default it begins here, until the jobs prove long enough to share out."""
    done, spent, count = 0, 0.0, workers or joblib.cpu_count()
    # One thread, as on a worker, so that sums are rounded alike.
    with one_thread(ThreadpoolController()):
        while done < len(jobs) and not (workers and count > 1):
            seconds_left = spent / (done - 1) * (len(jobs) - done) if done > 2 else 0.0
            if count > 1 and seconds_left > _MIN_PARALLEL_SECONDS:
                break
            start = time.perf_counter()
            outcome = _attempt(done, jobs[done])
            spent += (time.perf_counter() - start) * (done > 0)  # The first may have compiled.
            done += 1
            yield outcome
    if done < len(jobs):
        calls = (joblib.delayed(_on_a_worker)(i, jobs[i]) for i in range(done, len(jobs)))
        yield from joblib.Parallel(count, return_as="generator_unordered", max_nbytes=None)(calls)


def _on_a_cluster(
    jobs: Sequence[Callable[[], Any]], client: Any
) -> Iterator[tuple[int, JobResult]]:
    from distributed import KilledWorker, as_completed

    futures = {client.submit(_on_a_worker, i, job, pure=False): i for i, job in enumerate(jobs)}
    try:
        for future in as_completed(list(futures)):
            try:
                yield future.result()
            except KilledWorker:
                yield futures[future], JobResult(None, error="Each worker that tried this died.")
            del futures[future]
    finally:
        client.cancel(list(futures))
