"""A monitor's state as bytes."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from offnormal.core import archive
from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.method.events import EventLog

FORMAT = 2


def dump(fingerprint: str, memory: Any, log: EventLog) -> bytes:
    """`memory` is a tree of named tuples of arrays, which are laid end to end."""
    arrays = dict(_leaves(memory, ""))
    layout = {name: array.nbytes for name, array in arrays.items()}
    content = np.frombuffer(b"".join(array.tobytes() for array in arrays.values()), np.uint8)
    return archive.pack(
        {"format": FORMAT, "model": fingerprint, "layout": layout, "memory": content, "log": asdict(log)}
    )


def restore(saved: bytes, fingerprint: str, memory: Any, run: str) -> EventLog:
    """Fill `memory`, and give the events. An array that the state lacks, as format 1 lacks all, stays as it starts."""
    try:
        tree = archive.unpack(saved)
        if tree["format"] <= FORMAT and tree["model"] == fingerprint:
            arrays, start = dict(_leaves(memory, "")), 0
            for name, size in tree.get("layout", {}).items():
                if name in arrays and arrays[name].nbytes == size:
                    arrays[name].flat[:] = tree["memory"][start : start + size].view(arrays[name].dtype)
                start += size
            return EventLog.of(tree["log"])
    except archive.DAMAGE as error:
        raise InputError(f"The saved state of {run!r} is damaged.") from error
    raise InputError(f"The saved state of {run!r} belongs to another model, or to a newer release.")


def _leaves(tree: Any, path: str) -> Iterator[tuple[str, Array]]:
    if isinstance(tree, np.ndarray):
        yield path, tree
    elif tree is not None:
        for name, part in zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True):
            yield from _leaves(part, f"{path}/{name}")
