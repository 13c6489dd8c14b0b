"""A .sql file: the rows of its query, from the database that the settings name."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import polars as pl

from offnormal.core.errors import InputError
from offnormal.reader import limits
from offnormal.reader.formats.file import File
from offnormal.reader.formats.frames import as_block
from offnormal.reader.names import clean, seconds_per, units_in
from offnormal.reader.settings import address_of
from offnormal.reader.table import NotData, Table

if TYPE_CHECKING:
    from sqlalchemy import URL

SUFFIXES = (".sql",)

_BEGINNING = datetime(1970, 1, 1)  # :since, where nothing has been judged yet
_READ_ONLY = dict.fromkeys(("postgresql", "mysql", "mariadb", "oracle"), "SET TRANSACTION READ ONLY")
_TOKEN = re.compile(
    r"""(?P<quoted>'[^']*'|"[^"]*"|`[^`]*`)|(?P<comment>--[^\n]*|/\*.*?\*/)|(?P<since>(?<![:\w]):since\b)|::?|;""",
    re.DOTALL | re.IGNORECASE,
)
_IP_ADDRESS = r"\d{1,3}(?:\.\d{1,3}){3}|(?<=\()[0-9a-f]*:[0-9a-f:]+(?=\))"  # that a driver found for the host


class NoNewRows(NotData):
    """A query had no row after the last that was judged. This `InputError` says nothing of the asset's health."""


def is_query(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def open_table(file: File) -> Table | None:
    if not is_query(file.path):
        return None
    if file.settings.database is None:
        raise NotData(f'{file.path} is a query. Under [read], name its database: database = {{ env = "VARIABLE" }}.')
    query = _Query(file)
    batches = query.batches()
    if (first := next(batches, None)) is None:
        raise _no_rows(file)
    unread = [chain([first], batches)]  # they spare the first reading a second query

    def read() -> Iterator[pl.DataFrame]:
        line = 1
        for count, rows in enumerate(unread.pop() if unread else query.batches(), 1):
            table.done = 1.0 if len(rows) < query.batch else count / (count + 10)  # the end is not known in advance
            yield as_block(map(_column, zip(*rows, strict=True)), line)
            line += len(rows)

    table = Table(str(file.path), query.names, units_in(query.names), read)
    return table


def _no_rows(file: File) -> NotData:
    if file.request.judged:
        return NoNewRows(f"{file.path} has no new rows after {file.request.since}.")
    cure = 'If it compares :since with a count since 1970, set time_format = "epoch" under [read].'
    return NotData(f"{file.path}: the query gave no rows. Check its conditions. {cure}")


class _Query:
    """`names` are known once the first batch has come."""

    def __init__(self, file: File) -> None:
        self._file, self._statement = file, _statement(file.path)
        self._url = _url(file)
        self.names: list[str] = []
        self.batch = 1  # rows

    def batches(self) -> Iterator[Sequence[Sequence[Any]]]:
        """The rows, on a connection of their own whose transaction only reads, and is never committed."""
        from sqlalchemy import NullPool, create_engine, text

        with self._explained():
            engine = create_engine(self._url, poolclass=NullPool, hide_parameters=True)
            with engine.connect() as connection:
                if read_only := _READ_ONLY.get(engine.name):
                    connection.exec_driver_sql(read_only)
                query = text(self._statement).execution_options(stream_results=True)
                with connection.execute(query, {"since": self._since()}) as result:
                    self.names = list(map(clean, result.keys()))
                    self.batch = max(limits.FETCHED // len(self.names), 1)
                    yield from result.partitions(self.batch)

    def _since(self) -> datetime | str | float:
        """The value of :since, in the form that the database compares rightly with its own times."""
        since, settings = self._file.request.since or _BEGINNING, self._file.settings
        if settings.time_format == "epoch":
            seconds = since.replace(tzinfo=since.tzinfo or UTC).timestamp()
            count = round(seconds / (seconds_per(settings.time_unit or "s") or 1), 6)
            return int(count) if count.is_integer() else count  # an index of integers serves only an integer
        # SQLite keeps times as text. PostgreSQL gives text the column's type: a local time then ignores the offset.
        return since.isoformat(" ") if self._url.get_backend_name() in ("sqlite", "postgresql") else since

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Any failure as a message without the address. Drivers have errors of their own, and quote the address."""
        try:
            yield
        except ModuleNotFoundError as error:
            raise InputError(f"{self._file.path} needs the database's driver, {error.name}. Install it.") from None
        except Exception as error:
            cause = _without_address(str(getattr(error, "orig", error)).strip().partition("\n")[0], self._url)
            raise InputError(f"{self._file.path}: the query failed, and none of its rows were used: {cause}") from None


def _statement(path: Path) -> str:
    """The file's one query without its comments, and with no parameter but :since. SQLAlchemy sees one in any colon."""

    def rewritten(token: re.Match[str]) -> str:
        if token["comment"]:
            return " "
        if token["since"]:
            return "(:since)"  # so that a cast with :: may follow
        return "\0" if token[0] == ";" else token[0].replace(":", r"\:")

    try:
        written = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError):
        raise InputError(f"Cannot read {path} as UTF-8 text. Save it again in that encoding.") from None
    statements = [one for one in _TOKEN.sub(rewritten, written).split("\0") if one.strip()]
    if len(statements) != 1 or not re.match(r"(?i)[\s(]*(select|with)\b", statements[0]):
        raise NotData(f"{path} must hold one query, which begins with SELECT or WITH.")
    return statements[0]


def _url(file: File) -> "URL":
    try:
        from sqlalchemy import exc, make_url
    except ModuleNotFoundError:
        raise InputError(f"{file.path} needs SQLAlchemy. Run: pip install 'offnormal[sql]'") from None
    address = address_of(file.settings)
    try:
        url = make_url(address)
    except (exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in (url.host or ""):  # an @ in the password would make its end the host
        example = "postgresql+psycopg://user:password@host/name or sqlite:///plant.db"
        raise InputError(f"[read] database is no address such as {example}. In a password, write @ as %40.")
    if url.get_backend_name() != "sqlite":
        return url
    # Read-only mode also keeps SQLite from creating a file that is missing.
    name = url.database or ""
    uri = name if name.startswith("file:") else f"file:{quote(name, safe='/:')}"
    return url.set(database=uri).update_query_dict({"uri": "true", "mode": "ro", "check_same_thread": "false"})


def _without_address(message: str, url: "URL") -> str:
    parts = [url.password, url.username, url.host, url.port, url.database]
    for value in chain(*url.normalized_query.values()):
        parts += [value, *re.findall(r"=\{?([^;{}]+)", value)]  # ODBC has a whole address in one value
    words = sorted({str(part) for part in parts if part}, key=len, reverse=True)
    return re.sub("|".join([*(rf"(?<!\w){re.escape(word)}(?!\w)" for word in words), _IP_ADDRESS]), "***", message)


def _column(values: Sequence[Any]) -> pl.Series:
    """A batch's column. One of mixed types, as SQLite allows, is text, and so is read as a file's would be."""
    types = set(map(type, values)) - {type(None)}
    if types <= {float, int} and types != {int}:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    if len(types) == 1 and types != {Decimal}:
        try:
            return pl.Series(values)
        except (TypeError, ValueError, OverflowError):
            pass
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
