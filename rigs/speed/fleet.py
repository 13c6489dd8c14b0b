"""A fleet on a real scheduler: one worker, two workers, and two of which one is killed."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from threadpoolctl import threadpool_limits

from offnormal.datasets import cstr
from offnormal.datasets.catalog import LABEL_COLUMN, write_run
from offnormal.fleet.assets import SUFFIX, diagnose_jobs, fit_jobs, run_jobs
from offnormal.fleet.cluster import ONE_THREAD, connect
from offnormal.fleet.stamps import digest


def fleet(folder: Path, assets: int) -> dict[str, Any]:
    """Fit and diagnose every asset, with `--watch process`."""
    options = {"label_column": LABEL_COLUMN, "watch": "process"}
    with TemporaryDirectory(dir=folder) as scratch:
        home = Path(scratch)
        write_reactors(home, assets)
        with threadpool_limits(1):
            _pass(None, home, "one-by-one", options)
        with scheduler(home) as address, connect(address) as client, worker(address):
            one = _timed(client, 1, home, options)
            with worker(address) as doomed, ThreadPoolExecutor(1) as background:
                two = _timed(client, 2, home, options)
                last = background.submit(_pass, client, home, "killed", options)
                written = kill_after(doomed, assets // 2, home / "killed", last)
                last.result()
        same = [_results(home / name) == _results(home / "one-by-one") for name in ("1", "2", "killed")]
    return {
        "two workers, times as fast as one": one / two,
        "same results as one by one, with a worker killed": all(same),
        "models written before the kill": written,
        "seconds on one worker": one,
        "assets": assets,
    }


def write_reactors(home: Path, assets: int) -> None:
    """`history/` and `new/`, with a folder for each reactor. Every third one has a fault in its new data."""
    for number in range(assets):
        name, seed = f"reactor-{number:02d}", 10 * number
        for fault, rows in ((0, 1000), (2, 250), (5, 250)):
            write_run(cstr.simulate(fault, rows, 0, seed + fault), home / "history" / name / f"{fault}.csv")
        write_run(cstr.simulate(0 if number % 3 else 2, 1440, 1000, seed + 9), home / "new" / name / "today.csv")


def kill_after(doomed: "subprocess.Popen[bytes]", count: int, models: Path, work: "Future[Any]") -> int:
    """Kill a worker once `work` has written `count` models. Gives how many it had written."""
    while (written := len(list(models.glob(f"*{SUFFIX}")))) < count and not work.done():
        time.sleep(0.02)
    doomed.kill()
    return written


def _timed(client: Any, workers: int, home: Path, options: Mapping[str, Any]) -> float:
    client.wait_for_workers(workers, timeout=120)
    client.run(_warm_up, home, options)
    start = time.perf_counter()
    _pass(client, home, str(workers), options)
    return time.perf_counter() - start


def _warm_up(home: Path, options: Mapping[str, Any]) -> None:
    """A worker imports and compiles once in its life, not once for each fleet."""
    with TemporaryDirectory(dir=home) as scratch:
        models = Path(scratch)
        next(iter(fit_jobs(home / "history", models, options).values()))()
        next(iter(diagnose_jobs(models, home / "new", models).values()))()


def _pass(client: Any, home: Path, name: str, options: Mapping[str, Any]) -> None:
    """Models and results go to `home / name`. Without a client, the assets run here, one by one."""
    for plan in (
        lambda: fit_jobs(home / "history", home / name, options),
        lambda: diagnose_jobs(home / name, home / "new", home / name),
    ):
        if client is None:
            for job in plan().values():
                job()
        elif errors := run_jobs(client, plan()).errors:
            raise RuntimeError(f"The fleet failed: {errors}")


def _results(folder: Path) -> str:
    return digest(folder, "*.csv")


@contextmanager
def scheduler(home: Path) -> Iterator[str]:
    """A scheduler process on loopback. Gives its address."""
    card = home / "scheduler.json"
    loopback = ("--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with _dask("scheduler", *loopback, "--scheduler-file", str(card)) as process:
        while not (card.exists() and card.read_text().rstrip().endswith("}")):
            if process.poll() is not None:
                raise RuntimeError("The Dask scheduler did not start.")
            time.sleep(0.05)
        yield json.loads(card.read_text())["address"]


@contextmanager
def worker(address: str) -> Iterator["subprocess.Popen[bytes]"]:
    """A one-thread worker process that nothing restarts."""
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with _dask("worker", address, "--nthreads", "1", "--no-nanny", "--memory-limit", "0", *loopback) as process:
        yield process


@contextmanager
def _dask(*arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
    command, quiet = [sys.executable, "-m", "dask", *arguments], subprocess.DEVNULL
    with subprocess.Popen(command, env=os.environ | ONE_THREAD, stdout=quiet, stderr=quiet) as process:
        try:
            yield process
        finally:
            process.kill()
