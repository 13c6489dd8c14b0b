"""Stages that run side by side. Polars, NumPy and the kernels all work without the GIL."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterable[T]) -> Iterator[T]:
    """The same items and errors, in order. Another thread makes the next while the caller works on this one."""
    pool, rest = ThreadPoolExecutor(1), iter(items)

    def take() -> list[T]:
        return list(islice(rest, 1))

    try:
        coming = pool.submit(take)
        while made := coming.result():
            coming = pool.submit(take)
            yield made.pop()
    finally:
        pool.shutdown(wait=False)  # the garbage collector may close this from any thread, the pool's own too
