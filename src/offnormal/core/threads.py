"""Stages that run side by side. Polars, NumPy and the kernels all work without the GIL."""

import atexit
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, wait
from itertools import islice
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")
_in_work: set[Future[Any]] = set()


def ahead(items: Iterable[T]) -> Iterator[T]:
    """The same items and errors, in order. Another thread makes the next while the caller works on this one.

    The caller makes the first, which may compile, so that Ctrl-C can stop that. An executor would not do: it refuses
    work once the main thread has ended, while the user's own threads may go on.
    """
    rest, orders = iter(items), SimpleQueue[Future[list[T]] | None]()

    def work() -> None:
        while order := orders.get():
            try:
                order.set_result(list(islice(rest, 1)))
            except BaseException as error:
                order.set_exception(error)

    made = list(islice(rest, 1))
    Thread(target=work, daemon=True).start()
    try:
        while made:
            orders.put(coming := Future[list[T]]())
            _in_work.add(coming)
            coming.add_done_callback(_in_work.discard)
            yield made.pop()
            while not wait([coming], 0.1).done:  # once Polars is loaded, Ctrl-C cannot end a wait without a limit
                pass
            made = coming.result()
    finally:
        orders.put(None)


@atexit.register
def _finish() -> None:
    """Python must not end while a thread is inside a library."""
    while _in_work:
        wait(_in_work.copy())
