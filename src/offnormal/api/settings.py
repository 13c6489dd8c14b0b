"""Settings from a TOML file and from keywords, which win."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from offnormal.core.errors import InputError
from offnormal.reader.settings import database_in_file

Settings = TypeVar("Settings", bound=BaseModel)
TABLES = ("read", "fit", "fleet")
SERVICE_TABLES = ("http", "limits", "assets", "mqtt", "opcua", "webhook", "notify")  # one file may serve every command


def settle(kind: type[Settings], table: str, config: Path | str | None, given: Mapping[str, Any]) -> Settings:
    """The settings of one table of `config`, overridden by those of `given` that are not None."""
    saved = read_table(config, table)
    chosen = {name: value for name, value in given.items() if value is not None}
    try:
        return kind.model_validate(saved | chosen)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        where = f"{config}, [{table}] {name}" if name.split(".")[0] in saved.keys() - chosen.keys() else name
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            cause = f"there is no such setting. Choose from {', '.join(kind.model_fields)}"
        raise InputError(f"{where or 'Settings'}: {cause}.") from None


def read_table(config: Path | str | None, table: str) -> dict[str, Any]:
    """One table of a settings file."""
    if config is None:
        return {}
    try:
        tables = tomllib.loads(Path(config).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the settings {config}: {error.strerror}. Check the name.") from None
    except UnicodeDecodeError:
        raise InputError(f"{config} is not UTF-8, as TOML must be. Save it again in that encoding.") from None
    except ValueError as error:
        raise InputError(f"{config} is not TOML: {error}. Write each setting as name = 1 or name = 'text'.") from None
    for name, value in tables.items():
        if name in SERVICE_TABLES:
            continue
        if not isinstance(value, dict):
            raise InputError(f"{config}: {name} stands outside any table. Put it under [read] or [fit].")
        if name not in TABLES:
            raise InputError(f"{config}: there is no table [{name}]. Put the settings under [read] or [fit].")
    settings = dict(tables.get(table, {}))
    if "database" in settings:
        settings["database"] = database_in_file(settings["database"], Path(config))
    return settings
