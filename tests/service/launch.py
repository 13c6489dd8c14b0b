"""`offnormal` in a process forked from one that has done the imports, which are most of the cost of a start."""

import multiprocessing
import os
import sys

import psutil

from offnormal import cli

_processes = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
_processes.set_forkserver_preload(["offnormal.cli", "offnormal.service.server", "offnormal.service.opcua", "apprise"])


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
    process = _processes.Process(target=_run, args=(arguments, env, log, descriptors), daemon=True)
    process.start()
    return process
