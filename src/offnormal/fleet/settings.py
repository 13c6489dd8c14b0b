"""One settings file for a fleet: `[read]` and `[fit]` for all, and `[fleet.NAME]` for the assets that a name fits."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from offnormal.api.settings import read_table, settle
from offnormal.core.errors import InputError
from offnormal.method.settings import FitSettings
from offnormal.reader import ReadSettings
from offnormal.reader.settings import database_in_file


class _Override(BaseModel):
    model_config = ConfigDict(extra="forbid")

    read: dict[str, Any] = {}
    fit: dict[str, Any] = {}
    sister: str | None = None


@dataclass(frozen=True)
class FleetAssetSettings:
    read: dict[str, Any]
    fit: dict[str, Any]
    sister: str | None = None  # the asset whose model it starts from


def settings_of(
    assets: Collection[str], config: Path | None, options: Mapping[str, Any]
) -> dict[str, FleetAssetSettings]:
    """`options` override the shared tables, and an asset's own override both. Of those, the later in the file wins.

    They are read here, once: a mistake in the file is not one for each asset, and workers need not see it.
    """
    settle(ReadSettings, "read", config, {})
    settle(FitSettings, "fit", config, {})
    shared = {table: read_table(config, table) for table in ("read", "fit")}
    for name, value in options.items():
        shared["read" if name in ReadSettings.model_fields else "fit"][name] = value
    own: dict[str, dict[str, Any]] = dict.fromkeys(assets, shared)
    for pattern, table in read_table(config, "fleet").items():
        chosen = [pattern] if pattern in assets else [name for name in assets if fnmatchcase(name, pattern)]
        try:
            if not chosen or not isinstance(table, dict):
                raise InputError("it must be a table that is named for an asset's folder. Check the name.")
            settle(_Override, "fleet", None, table)
            if config and "database" in table.get("read", {}):
                table["read"]["database"] = database_in_file(table["read"]["database"], config)
            for name in chosen:
                own[name] = _merged(own[name], table)
                settle(ReadSettings, "read", None, own[name]["read"])
                settle(FitSettings, "fit", None, own[name]["fit"])
        except InputError as error:
            raise InputError(f"{config}, [fleet.{pattern}]: {error}") from None
    return {name: FleetAssetSettings(**tables) for name, tables in own.items()}


def _merged(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    inner = {name for name in own if isinstance(own[name], dict) and isinstance(shared.get(name), dict)}
    return shared | own | {name: _merged(shared[name], own[name]) for name in inner}
