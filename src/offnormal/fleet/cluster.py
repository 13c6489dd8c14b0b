"""Independent jobs on a Dask cluster, where neither a failed job nor a lost worker spoils the others."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any, TypeVar

from offnormal.core.errors import InputError

LOCAL = "local"
# Assets run side by side, so threads within one only compete. The last name holds scikit-learn's trees to one.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS", "LOKY_MAX_CPU_COUNT"), "1"
)
T = TypeVar("T")


@contextmanager
def connect(scheduler: str = LOCAL, workers: int | None = None) -> Iterator[Any]:
    """A client of the scheduler at an address, or of a new cluster on this machine, with a process for each core."""
    if find_spec("distributed") is None:
        raise InputError("Dask is not installed. Install offnormal with its fleet extra.")
    from distributed import Client, LocalCluster

    if scheduler == LOCAL:
        # Whoever reaches a scheduler can run code on it: hence loopback, and throwaway TLS keys against other users.
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            env=ONE_THREAD,
            host="127.0.0.1",
            security=True,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,  # an even share of the memory would kill the one large asset of a fleet
            silence_logs=logging.CRITICAL,
        )
        try:
            with Client(cluster) as client:
                yield client
        finally:
            # Dask may fail to close a worker that it is restarting. The work is done, and its workers end with us.
            with suppress(Exception):
                cluster.close()
        return
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}. Give an address such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        yield client


def spread(client: Any, jobs: Mapping[str, Callable[[], T]]) -> Iterator[tuple[str, T | Exception]]:
    """Each job's name and its result, or its error, as they finish."""
    from distributed import KilledWorker, as_completed

    names = {client.submit(job, pure=False): name for name, job in jobs.items()}
    suspects = []
    for future in as_completed(names):
        outcome = _outcome(future)
        if isinstance(outcome, KilledWorker):
            suspects.append(names[future])
        else:
            yield names[future], outcome
        future.release()
    # Dask also gives up on the jobs that were queued behind one that kills its workers. Alone, only that one fails.
    for name in suspects:
        yield name, _outcome(client.submit(jobs[name], pure=False))


def _outcome(future: Any) -> Any:
    try:
        return future.result()
    except Exception as error:  # whatever a job raises is its outcome
        return error
