"""Timing calls in this process, and commands in processes of their own."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from statistics import median
from typing import NamedTuple

import psutil

Command = Sequence[object]  # the arguments of Python


class Cost(NamedTuple):
    seconds: float
    processor: float  # seconds, over all threads
    peak: int  # resident bytes


def offnormal(*arguments: object) -> Command:
    return ["-m", "offnormal", *arguments]


def cost(command: Command, variables: Mapping[str, str] = {}) -> Cost:
    """Of one run of a command, with the threads that a user would have."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **variables}  # an install has its bytecode
    start, processor, peak, quiet = time.perf_counter(), 0.0, 0, subprocess.DEVNULL
    process = psutil.Popen([sys.executable, *map(str, command)], env=environment, stdout=quiet, stderr=quiet)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            processor, peak = sum(process.cpu_times()[:2]), max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - start, processor, peak)


def quickest(rounds: int, *contenders: Command) -> list[Cost]:
    """The quickest turn of each command: whatever else the machine does can only add to a time."""
    turns = [list(map(cost, contenders)) for _ in range(rounds)]
    return list(map(min, zip(*turns, strict=True)))


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def in_turn(rounds: int, *contenders: Callable[[], object]) -> list[float]:
    """The median seconds of each. They take turns, so that a busy moment falls on all; a first turn warms them up."""
    turns = [list(map(seconds, contenders)) for _ in range(rounds + 1)]
    return list(map(median, zip(*turns[1:], strict=True)))
