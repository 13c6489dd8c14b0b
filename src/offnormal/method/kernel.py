"""Compiled row-by-row loops, cached on disk."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first use. Numba's cache misses a change to a callee in another file, so the name carries them all."""
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent):08x}"
    return cast(Function, njit(cache=True, error_model="numpy", **options)(function))


def summing_kernel(function: Function) -> Function:
    """A kernel that may add in any order, and so use vector instructions."""
    return kernel(function, fastmath={"reassoc", "contract"})


@cache
def _digest(folder: Path) -> int:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return crc32(b"".join(source for source in sources if b"@kernel" in source))
