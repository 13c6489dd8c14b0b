"""The model files in use, and the check of one that has changed."""

import asyncio
import logging
from dataclasses import dataclass, replace
from pathlib import Path

from offnormal.core.errors import InputError
from offnormal.core.run import Clock
from offnormal.method.diagnoser import Diagnoser
from offnormal.reader import match
from offnormal.service.settings import Settings
from offnormal.store import model_file
from offnormal.store.layout import check_successor, layout_of

log = logging.getLogger(__name__)


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_size, status.st_ino


@dataclass(frozen=True)
class Loaded:
    model: Diagnoser
    stamp: tuple[int, ...]  # of the file when it was last tried
    refused: str | None = None  # why the file as it is now is not in use


class ModelFiles:
    """Each file is loaded once, however many assets share it."""

    def __init__(self, default: Path, settings: Settings) -> None:
        self._default, self._settings = default, settings
        self.files: dict[Path, Loaded] = {}
        for path in dict.fromkeys([default, *map(self.path, settings.assets)]):
            stamp = _stamp(path)
            self.files[path] = Loaded(self._load(path), stamp)

    def path(self, asset: str) -> Path:
        return self._settings.asset(asset).model or self._default

    def of(self, asset: str) -> Diagnoser:
        """The model of the asset's file, on the asset's clock."""
        model, period = self.files[self.path(asset)].model, self._settings.asset(asset).period_s
        if period is None or model.schema.clock.kind == "dated":
            return model
        return replace(model, schema=replace(model.schema, clock=Clock("dated"), period=period))

    async def renew(self, path: Path, force: bool) -> bool:
        """Whether the file now holds another model that can take over."""
        old, stamp = self.files[path], _stamp(path)
        if stamp == old.stamp and not force:
            return False
        try:
            model = await asyncio.to_thread(self._load, path)
            check_successor(layout_of(old.model.schema), model.schema)
        except (InputError, OSError) as error:
            log.warning("The old model runs on, because the new %s is refused: %s", path, error)
            self.files[path] = Loaded(old.model, stamp, str(error))
            return False
        self.files[path] = Loaded(model, stamp)
        return model.fingerprint != old.model.fingerprint

    def _load(self, path: Path) -> Diagnoser:
        model, settings = model_file.load(path), self._settings
        for asset, tags in [*settings.tagged(), *((name, own.tags) for name, own in settings.assets.items())]:
            places = match(model.schema.channels, list(tags))
            unknown = [channel for channel, at in zip(tags, places, strict=True) if at is None]
            if unknown and self.path(asset) == path:
                raise InputError(
                    f"The settings give {asset!r} a tag for {unknown[0]!r}, but {path} has no such channel. "
                    f'Write channel = "tag", with the channels that `offnormal inspect` lists.'
                )
        for asset, _ in settings.tagged():
            if self.path(asset) == path and model.schema.clock.kind != "dated" and not settings.asset(asset).period_s:
                raise InputError(
                    f"{path} learned from undated files, so the seconds between the rows of {asset!r} are unknown. "
                    "Give that asset a period_s in the settings."
                )
        return model
