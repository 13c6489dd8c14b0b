"""Compiled row-by-row loops, cached on disk. Plain loops give a row the same bits in any chunk.

A loop over the channels runs on several at once only if it writes few arrays, so long ones are split.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast
from zlib import crc32

import numpy as np
from numba import njit
from numba.extending import overload

from offnormal.method.compiling import KernelCompiler, StepCompiler, cache_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record")
Call: TypeAlias = Callable[..., Any]  # takes a kernel, and then its arguments
# Kernels allocate nothing, so Numba need not count references (`_nrt`), which would cost more than the arithmetic.
OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "nogil": True,
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}
EACH_ROW = 20  # readings that cost as much as a row does, however narrow
BRIEF = 30_000  # readings, which Python judges well before compiling would end
_allowance = 0  # what is left of that


def kernel(function: Function) -> Function:
    """A loop that Python calls. Numba's cache misses a change to a callee in another file, so the name carries all."""
    function.__qualname__ += f"_{_digest():08x}"
    loop = njit(**OPTIONS, pipeline_class=KernelCompiler)(function)
    cache_on_disk(loop)
    return cast(Function, loop)


def step(function: Function) -> Function:
    """A part of a loop. It stays a plain function, which Numba compiles into the kernels that call it."""
    return compiled_as(function)(function)


def compiled_as(loop: Callable[..., Any]) -> Callable[[Function], Function]:
    """Kernels run `loop` where they call this function."""

    def register(function: Function) -> Function:
        options: Any = OPTIONS | {"forceinline": True, "pipeline_class": StepCompiler}
        overload(function, jit_options=options, strict=False)(lambda *_: loop)
        return function

    return register


class Caller:
    """Calls kernels for one monitor, which gives each the same types every time.

    Numba takes longer to look up the types of a hundred arrays than to judge a row, so it does that only once.
    """

    def __init__(self) -> None:
        self._compiled: dict[Any, Callable[..., Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Caller, ()

    def __call__(self, loop: Any, *arguments: Any) -> Any:
        if compiled := self._compiled.get(loop):
            return compiled(*arguments)
        if _allowance > 0 and not (loop.overloads or _on_disk(loop)):
            with np.errstate(all="ignore"):
                return loop.py_func(*arguments)
        result = loop(*arguments)
        self._compiled[loop] = _entry(loop) if len(loop.overloads) == 1 else loop
        return result


@contextmanager
def brief_job() -> Iterator[None]:
    """Until it has judged BRIEF readings, Python runs the kernels that were never compiled on this machine."""
    global _allowance
    _allowance = BRIEF
    try:
        yield
    finally:
        _allowance = 0


def spend(rows: int, channels: int) -> None:
    """Count what a monitor is about to judge."""
    global _allowance
    _allowance -= rows * (channels + EACH_ROW)


@cache
def _entry(loop: Any) -> Callable[..., Any]:
    return next(iter(loop.overloads.values())).entry_point


@cache
def _on_disk(loop: Any) -> bool:
    return bool(folder := loop.stats.cache_path) and any(Path(folder).glob(f"*{loop.py_func.__qualname__}*"))


def record_of(record: type[Record], *fields: Any) -> Record:
    """A record whose fields come in bulk, which a type checker cannot count."""
    return record(*fields)


@cache
def _digest() -> int:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return crc32(
        b"".join(source for source in sources if b"@step" in source or b"@kernel" in source or b"compiled_as" in source)
    )
