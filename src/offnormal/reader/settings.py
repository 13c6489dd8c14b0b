"""The `[read]` settings: each overrides one assumption."""

import io
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    SerializationInfo,
    model_serializer,
)

from offnormal.core.errors import InputError
from offnormal.reader import limits
from offnormal.reader.names import seconds_per


def _several(value: Any) -> Any:
    return value if value is None or isinstance(value, list | tuple | set) else [value]


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding. Give one such as utf-8 or cp1251") from None
    return name


def _zone(name: str) -> str:
    try:
        return name if re.fullmatch(r"[+-][01]\d:[0-5]\d", name) else ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone. Give one such as Europe/Berlin or +02:00") from None


def _time_unit(unit: str) -> str:
    if seconds_per(unit) is None:
        raise ValueError(f"{unit!r} is not a unit of time. Give ns, us, ms, s, min, h or d")
    return unit


def _database(given: Any) -> Any:
    match given:
        case None | str() | SecretStr():
            return given
        case {"env": str()} | {"file": str()} if len(given) == 1:
            return given
    raise ValueError('write { env = "VARIABLE" } or { file = "PATH" }')


Names = Annotated[tuple[str, ...], BeforeValidator(_several)]
TimeUnit = Annotated[str, AfterValidator(_time_unit)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class ReadSettings(BaseModel):
    """How to read data files. Whatever is left unset is worked out from the file."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)

    database: Annotated[SecretStr | dict[str, str] | None, BeforeValidator(_database)] = None  # of a .sql file

    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    separator: Annotated[str, Field(pattern=r"^[\t !#-/:-@\[-`{-~]$")] | None = None
    decimal: Literal[".", ","] | None = None
    header_row: Annotated[int, Field(ge=0, le=limits.PREAMBLE)] | None = (
        None  # the line of the names, from 1; 0 for none
    )
    sheets: Names = ()
    transposed: bool | None = None

    layout: Literal["wide", "long", "pairs"] | None = None
    time_column: Annotated[tuple[str, ...] | None, BeforeValidator(_several)] = None  # empty for none
    tag_column: str | None = None
    value_column: str | None = None
    run_column: str | None = None  # empty for none
    apart: bool = False  # dated files that follow each other are judged each on its own
    channels: Names = ()
    ignore: Names = ()
    keep: Names = ()

    time_format: str | None = None  # a strftime pattern, or excel, epoch or number
    time_unit: TimeUnit | None = None  # what a numeric time counts
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    period: Positive | None = None
    hold: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    sentinels: Annotated[tuple[float, ...] | None, BeforeValidator(_several)] = None
    good_quality: Names = ()

    label_column: str | None = None
    healthy: str | None = None
    unlabelled: Literal["healthy", "leave_out"] | None = None  # the rows of files without the label column
    leave_out: Annotated[tuple[str, ...] | None, BeforeValidator(_several)] = None
    event_start: str | None = None
    event_end: str | None = None
    event_cause: str | None = None
    event_filter: dict[str, str] = {}

    @model_serializer(mode="wrap")
    def _without_database(self, dump: Any, info: SerializationInfo) -> dict[str, Any]:
        """A model stores its settings as JSON, and must not tell where the database is."""
        settings = dump(self)
        if info.mode_is_json():
            settings.pop("database", None)
        return settings


def database_in_file(given: Any, config: Path) -> Any:
    """The `database` of a settings file, which holds no password. A path starts from the file's folder."""
    match given:
        case {"file": str(path)}:
            return given | {"file": str(config.absolute().parent / path)}
        case str() if re.search(r"(?i)://[^/]*:.*@|pass|pwd|token|secret", given) and not given.startswith("sqlite"):
            cure = 'write { env = "VARIABLE" } or { file = "PATH" }'
            raise InputError(f"{config}, [read] database: a secret stays out of this file: {cure}.")
        case str():
            return SecretStr(given)
    return given


def address_of(settings: ReadSettings) -> str:
    """The database's address. It is looked up only when a query is read, so that files need no secret."""
    match settings.database:
        case {"env": variable}:
            address, place = os.environ.get(variable, ""), f"the environment variable {variable}"
        case {"file": path}:
            try:
                address, place = Path(path).read_text(encoding="utf-8-sig"), path
            except (OSError, UnicodeError):
                raise InputError(f"[read] database: cannot read {path} as text. Check the name.") from None
        case given:
            address, place = given.get_secret_value() if isinstance(given, SecretStr) else "", "the address"
    if not address.strip():
        raise InputError(f"[read] database: {place} is empty or not set.")
    return address.strip()
