"""Knowing that work is done: what it was made from, and what it made."""

import hashlib
import json
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from offnormal.core.errors import InputError
from offnormal.core.files import replacing


def digest(place: Path, pattern: str = "*") -> str:
    """The SHA-256 of a file, or of the names and contents of the matching files under a folder."""
    whole = hashlib.sha256()
    for path in sorted(place.rglob(pattern)) if place.is_dir() else [place]:
        if path.is_file():
            with path.open("rb") as file:
                whole.update(path.relative_to(place).as_posix().encode() + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def once(
    stamp: Path,
    inputs: Sequence[Path],
    settings: Any,
    outputs: Sequence[Path],
    work: Callable[[], dict[str, Any]],
    stands: Callable[[dict[str, Any]], bool] = lambda _: False,
) -> tuple[dict[str, Any], bool]:
    """What `work` gives, and whether it had to run: not if its inputs, settings and outputs are as it left them.

    `stands` says, of what it gave, whether outputs that were changed since are to stay.
    """
    made_from = json.loads(json.dumps([version("offnormal"), settings, [digest(path) for path in inputs]], default=str))
    try:
        kept = json.loads(stamp.read_text(encoding="utf-8"))
        if kept["made_from"] == made_from and (
            kept["made"] == [digest(path) for path in outputs] or stands(kept["result"])
        ):
            return kept["result"], False
    except (FileNotFoundError, ValueError, LookupError, TypeError, InputError):
        pass  # no stamp, or it or an output is damaged
    result = work()
    record = {"made_from": made_from, "made": [digest(path) for path in outputs], "result": result}
    with replacing(stamp) as scratch:
        scratch.write_text(json.dumps(record), encoding="utf-8")
    return result, True
