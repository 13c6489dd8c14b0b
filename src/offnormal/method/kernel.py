"""Loops that arrays cannot do, compiled by Numba. A plain loop gives a row the same bits in any chunk.

A loop over the channels runs on several at once if it reads all that it needs first, and writes all that it keeps last.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """A loop that Python calls. It is compiled on first use, and kept on disk until its own file changes."""
    loop = njit(error_model="numpy", nogil=True)(function)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
        loop.enable_caching()

    @wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return loop(*arguments)
        except (UnpicklingError, EOFError):  # the copy on disk is damaged
            loop.recompile()
            return loop(*arguments)

    return cast(Function, call)


def subroutine(function: Function) -> Function:
    """A plain function that kernels may call too."""
    return cast(Function, register_jitable(error_model="numpy", forceinline=True)(function))


@subroutine
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@subroutine
def shrink(value: float, by: float) -> float:
    """`value`, brought towards 0 by up to `by`."""
    return value - clip(value, -by, by)
