"""Compiled row-by-row loops, cached on disk. Plain loops give a row the same bits in any chunk."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record")
# Kernels allocate nothing, so Numba need not count references (`_nrt`), which would cost more than the arithmetic.
OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "nogil": True,
    "_nrt": False,
    "fastmath": {"reassoc", "contract", "nsz"},
}


def kernel(function: Function) -> Function:
    """A loop that Python calls. Numba's cache misses a change to a callee in another file, so the name carries all."""
    function.__qualname__ += f"_{_digest():08x}"
    try:
        return cast(Function, njit(cache=True, **OPTIONS)(function))
    except RuntimeError:  # neither the install nor the home can be written, so each process compiles
        return cast(Function, njit(**OPTIONS)(function))


def step(function: Function) -> Function:
    """A part of a loop, which only compiled code calls."""
    inner: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, njit(**OPTIONS, **inner)(function))


def record_of(record: type[Record], *fields: Any) -> Record:
    """A record whose fields come in bulk, which a type checker cannot count."""
    return record(*fields)


@cache
def _digest() -> int:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return crc32(b"".join(source for source in sources if b"@step" in source or b"@kernel" in source))
