"""A text file as blocks of lines. Blocks are UTF-8, with a newline at the end of each line."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.reader import limits

USUAL_CODE_PAGE = "cp1252"
_COMMENT = re.compile(r"(?!#N/A|#[A-Z/0]+[!?]|\*{3,}(?![^\s,;]))[#*%!]")  # neither #VALUE! nor an overflow's ****
_JUNK = (b"\0", codecs.BOM_UTF8, b"\x1a")  # padding, byte order marks, and the end of a DOS file


def with_gzip(*suffixes: str) -> tuple[str, ...]:
    return *suffixes, *(f"{suffix}.gz" for suffix in suffixes)


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


class Text:
    """`first_lines` are enough to tell its format. `code_page` is its encoding, should it not be Unicode."""

    def __init__(self, path: Path, code_page: str | None) -> None:
        self.path = path
        self.encoding = _unicode_encoding(path) or code_page or USUAL_CODE_PAGE
        self.first_lines = self._start(2**15).decode(errors="replace").split("\n", limits.TOP)[:-1]

    def top(self, preamble: int = 0) -> list[str]:
        """The lines in which the header is sought. Neither comments nor a `preamble` that is known count among them."""
        lines, wanted = [], preamble + limits.TOP
        for line in islice(BytesIO(self._start(2**22)), limits.PREAMBLE + limits.TOP):
            lines.append(line[:-1].decode(errors="replace"))
            wanted -= not is_comment(lines[-1])
            if not wanted:
                break
        return lines

    def lines(self) -> Iterator[str]:
        for block, _ in self.blocks():
            yield from block.decode(errors="replace")[:-1].split("\n")

    def blocks(self, size: int | None = None) -> Iterator[tuple[bytes, float]]:
        """Whole lines, and the share of the file that is then read."""
        with _opened(self.path) as (stored, file):
            source = file if self.encoding == "utf_8" else codecs.EncodedFile(file, "utf_8", self.encoding, "replace")
            length, rest = max(self.path.stat().st_size, 1), b""
            while text := rest + (fresh := source.read(size or limits.BLOCK)):
                self._check_lines(text)
                is_last = not fresh or stored.tell() == length == len(fresh)
                end = len(text) if is_last else _line_end(text, 0, len(text) - 1)
                text, rest = _tidied(text[:end]), text[end:]
                if text:
                    yield text if text.endswith(b"\n") else text + b"\n", min(stored.tell() / length, 1)

    def _start(self, size: int) -> bytes:
        return b"".join(block for block, _ in islice(self.blocks(size), 2))

    def _check_lines(self, text: bytes) -> None:
        at = 0
        while len(text) - at > limits.LINE:
            at = _line_end(text, at, at + limits.LINE + 1)
            if not at:
                raise InputError(
                    f"{self.path} has a line of over {limits.LINE:,} characters. Check that it is a table."
                )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], Any]]:
    """The file as it is stored, and its bytes."""
    try:
        with path.open("rb") as file:
            yield file, gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Check that it is whole, and not open elsewhere.") from None


def _unicode_encoding(path: Path) -> str | None:
    """Code pages are not guessed: the few names in a table of numbers are too little to tell them apart."""
    with _opened(path) as (_, file):
        start = file.read(2**16)
    if start.isascii() and b"\0" not in start:
        return "utf_8"
    lines = start.splitlines()[: -1 if len(start) == 2**16 else None]
    sample = start if b"\0" in start else b"\n".join(line for line in lines if not line.isascii())
    return _encoding(sample) if sample else "utf_8"


@lru_cache(maxsize=1)
def _encoding(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    return getattr(from_bytes(sample, cp_isolation=["utf_8", "utf_16"], threshold=9).best(), "encoding", None)


def _tidied(text: bytes) -> bytes:
    if b"\r" in text:
        text = _with_newlines(text)
    for junk in _JUNK:
        if junk[:1] in text:
            text = text.replace(junk, b"")
    return text


def _with_newlines(text: bytes) -> bytes:
    codes = np.frombuffer(text, np.uint8)
    if (codes.take(np.flatnonzero(codes == ord("\r")) + 1, mode="clip") == ord("\n")).all():
        return text.replace(b"\r", b"")  # a single byte is found ten times as fast as two
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _line_end(text: bytes, start: int, stop: int) -> int:
    """Just past the last line that ends within a range, or 0."""
    return text.rfind(b"\n", start, stop + 1) + 1 or text.rfind(b"\r", start, stop) + 1
