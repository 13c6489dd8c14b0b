"""`offnormal` in a process forked from one that has done most of the work of a start: see warm.py."""

import multiprocessing
import os
import sys
from functools import cache
from pathlib import Path
from unittest import mock

import psutil

from offnormal import cli


@cache
def processes():
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload([__name__, "service.warm", "rigs.chaos.processes"])
    path = os.pathsep.join(filter(None, [*map(str, Path(__file__).parents[1:3]), os.environ.get("PYTHONPATH")]))
    with mock.patch.dict(os.environ, PYTHONPATH=path):  # it does not take over `sys.path`
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def _run(arguments, env, log, descriptors):
    if descriptors:
        psutil.Process().rlimit(psutil.RLIMIT_NOFILE, (descriptors, descriptors))
    os.environ.clear()
    os.environ.update(env)
    sys.stdout = sys.stderr = log.open("a", encoding="utf-8", buffering=1)
    sys.argv[1:] = map(str, arguments)
    cli.main()


def launch(arguments, env, log, descriptors=None):
    """Start a command, with all its output appended to `log`."""
    process = processes().Process(target=_run, args=(arguments, env, log, descriptors), daemon=True)
    process.start()
    return process
