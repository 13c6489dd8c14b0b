"""Writing that never leaves half a file, and never lands on an input."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

from offnormal.core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield an empty scratch file that takes the place of `path` only if the block ends well."""
    prepare(path)
    scratch = path.with_name(f".{path.name[:100]}.{uuid4().hex[:8]}.part")
    scratch.touch()
    try:
        if path.exists():  # a private file stays private
            scratch.chmod(path.stat().st_mode & 0o777 | 0o600)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        try:
            scratch.replace(path)
        except OSError as error:
            raise InputError(f"Cannot replace {path}: {error.strerror}. Close the program that has it open.") from error
    finally:
        scratch.unlink(missing_ok=True)


def protect(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the inputs."""
    existing = [output for output in outputs if output.exists()]
    for source in inputs:
        for output in existing:
            if source.exists() and output.samefile(source):
                raise InputError(f"{output} is an input of this command. Choose another place for the output.")


def prepare(path: Path, kind: str = "", is_kind: Callable[[Path], bool] | None = None) -> None:
    """Refuse now, not after long work, a place that cannot be written, or holds a file that is not of this `kind`."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device. Give the name of a file to write.")
    if is_kind and path.exists() and path.stat().st_size and not is_kind(path):  # as `-o *.csv` would have it
        raise InputError(f"{path} exists, and is not {kind}. Choose another name for the output.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose a folder that you can write to.") from error
