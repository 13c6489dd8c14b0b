"""The HTTP route that tells how each channel of an asset stands."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from offnormal.service.plant import LivePlant
from offnormal.service.routes.bodies import Name


class Reading(BaseModel):
    name: str
    unit: str
    words: list[str] | None = Field(description="For a state: reading i stands for word i")
    measured: float | None
    expected: float | None
    spread: float | None


class Readings(BaseModel):
    time: str | None = Field(description="That of the newest row")
    channels: list[Reading]


class KnownNames(BaseModel):
    faults: list[str] = Field(description="Those that the model knows, then those that outcomes have named")
    channels: list[str]


def add_channel_routes(router: APIRouter, plant: LivePlant) -> None:
    @router.get("/v1/assets/{asset}/channels", response_model=Readings)
    async def list_channels(asset: Name) -> Any:
        """What every channel read in the newest row, and should have read."""
        journal = plant.asset(asset).journal
        trend = journal.trend(list(range(len(journal.schema.channels))), 1)
        series = ("measured", "expected", "spread")
        return {
            "time": next(iter(trend["time"]), None),
            "channels": [one | {name: next(iter(one[name]), None) for name in series} for one in trend["channels"]],
        }

    @router.get("/v1/assets/{asset}/names", response_model=KnownNames)
    async def list_names(asset: Name) -> Any:
        """What an outcome of one of its events may name."""
        model = plant.asset(asset).model
        faults = dict.fromkeys([*model.classes, *plant.history.fault_names()])
        return {"faults": list(faults), "channels": model.schema.channels}
