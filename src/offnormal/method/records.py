"""Nested tuples of arrays, which are what the stages take, give and remember."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from offnormal.core.run import Array

Record = TypeVar("Record")


def each(function: Callable[..., Any], *records: Any) -> Any:
    """A record like these, made by `function` from their arrays in each place."""
    first = records[0]
    if isinstance(first, np.ndarray):
        return function(*records)
    if first is None:
        return None
    fields = [each(function, *same) for same in zip(*records, strict=True)]
    return first._make(fields) if hasattr(first, "_make") else tuple(fields)


def copied(record: Record) -> Record:
    return each(np.copy, record)


def rows_of(record: Record, rows: slice | Array | tuple[int, ...]) -> Record:
    return each(lambda array: array[rows], record)


def joined(records: Sequence[Record]) -> Record:
    """One after another along the first axis."""
    return records[0] if len(records) == 1 else each(lambda *arrays: np.concatenate(arrays), *records)
