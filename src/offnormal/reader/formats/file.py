"""What a format is given to open."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from offnormal.reader.formats.header import Header
from offnormal.reader.formats.text import Text
from offnormal.reader.settings import ReadSettings


class Dialect(NamedTuple):
    """The lines above the data of a delimited file, and what they showed."""

    lines: list[str]
    separator: str
    header: Header


@dataclass(frozen=True)
class Request:
    """What all the files of one reading share."""

    settings: ReadSettings
    since: datetime | None = None  # a query need not fetch the rows up to this time
    judged: bool = False  # whether that is because they have been judged
    dialects: dict[str, Dialect] = field(default_factory=dict)  # by first line: the files of an export share one


@dataclass
class File:
    path: Path
    request: Request
    sheet: str | None = None

    @property
    def settings(self) -> ReadSettings:
        return self.request.settings

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def text(self) -> Text:
        return Text(self.path, self.settings.encoding)
