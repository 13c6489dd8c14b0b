"""Stages that run side by side. Polars, NumPy and the kernels all work without the GIL."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from itertools import islice
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterable[T]) -> Iterator[T]:
    """The same items and errors, in order. Another thread makes the next while the caller works on this one.

    The caller makes the first, which may compile, so that Ctrl-C can stop that. An executor would not do: it refuses
    work once the main thread has ended, while the user's own threads may go on.
    """
    rest = iter(items)

    def take(coming: Future[list[T]]) -> None:
        try:
            coming.set_result(list(islice(rest, 1)))
        except BaseException as error:
            coming.set_exception(error)

    made = list(islice(rest, 1))
    while made:
        coming = Future[list[T]]()
        Thread(target=take, args=[coming]).start()
        yield made.pop()
        while not wait([coming], 0.1).done:  # once Polars is loaded, Ctrl-C cannot end a wait without a limit
            pass
        made = coming.result()
