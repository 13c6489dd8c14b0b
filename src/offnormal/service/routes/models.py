"""The HTTP routes that show and change models."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from offnormal.service import accepting
from offnormal.service.plant import LivePlant
from offnormal.service.routes.access import Engineer
from offnormal.service.routes.bodies import LARGEST_ID, Name, Time
from offnormal.service.samples import Refusal
from offnormal.store import model_file


class ModelBody(BaseModel):
    file: str
    fingerprint: str
    channels: list[str]
    refused: str | None = Field(description="Why the file as it is now was not taken up")


class ModelList(BaseModel):
    models: list[ModelBody]


class Accept(BaseModel):
    model_config = ConfigDict(extra="forbid")

    event: Annotated[int, Field(ge=1, le=LARGEST_ID)] | None = Field(None, description="Its rows, and its outcome")
    since: Time = Field(None, alias="from", description="The first row, as a sample's time; that of the service")
    until: Time = Field(None, description="The last row; by default the event's, or the newest")
    serviced: bool = Field(False, description="The rows are the new normal, and not only healthy too")
    preview: bool = Field(False, description="Change nothing")


class Undo(BaseModel):
    model_config = ConfigDict(extra="forbid")

    fingerprint: str | None = Field(None, description="Refuse unless this is the newest accept")


class Touched(BaseModel):
    name: str
    unit: str
    offset: float | None = Field(description="The median of reading less expected, in the accepted rows")
    detectable_before: float | None = Field(description="The smallest lasting change that alarms")
    detectable_after: float | None


class AcceptSummary(BaseModel):
    channels: list[Touched]
    ends: list[int] = Field(description="The open events that it clears")


class AcceptanceBody(BaseModel):
    fingerprint: str
    serviced: bool
    since: str = Field(alias="from")
    until: str
    rows: int
    event: int | None
    summary: AcceptSummary


class PastAcceptance(AcceptanceBody):
    time: str
    who: str | None
    undone: str | None
    set_aside: bool = Field(description="Another model file has been taken up since")


class Acceptances(BaseModel):
    accepted: list[PastAcceptance]


def add_model_routes(router: APIRouter, plant: LivePlant) -> None:
    @router.get("/v1/models", response_model=ModelList)
    async def list_models() -> Any:
        """The model files in use."""
        return {
            "models": [
                {
                    "file": path.name,
                    "fingerprint": loaded.model.fingerprint,
                    "channels": loaded.model.schema.channels,
                    "refused": loaded.refused,
                }
                for path, loaded in plant.models.files.items()
            ]
        }

    @router.post("/v1/models/reload", response_model=ModelList)
    async def reload_models(user: Engineer) -> Any:
        """Read the model files now, and answer when every asset has passed to its new model."""
        with plant.saving():
            plant.actions.add(user.name, "reloaded")
        await plant.renew_models(force=True)
        if causes := [loaded.refused for loaded in plant.models.files.values() if loaded.refused]:
            raise Refusal(f"the old model runs on: {'; '.join(causes)}", status=409)
        return await list_models()

    @router.post("/v1/assets/{asset}/accept", response_model=AcceptanceBody)
    async def accept(asset: Name, body: Accept, user: Engineer) -> Any:
        """Teach this asset's model that kept rows are healthy: those of an event, or those between two times.

        `serviced` needs `from`, and takes the rows since then. An event's accept leaves out the rows of other events,
        and ends no other. The new model is saved together with the event's end, so a kill leaves all or nothing.
        """
        span = body.since, body.until
        return await accepting.accept(plant, asset, user.name, body.serviced, body.event, span, body.preview)

    @router.post("/v1/assets/{asset}/undo", response_model=Acceptances)
    async def undo(asset: Name, user: Engineer, body: Undo | None = None) -> Any:
        """Take the newest accept back."""
        await accepting.undo(plant, asset, user.name, body.fingerprint if body else None)
        return await list_accepted(asset)

    @router.get("/v1/assets/{asset}/models", response_model=Acceptances)
    async def list_accepted(asset: Name) -> Any:
        """Its accepts, newest first."""
        return {"accepted": accepting.history(plant, asset)}

    @router.get("/v1/assets/{asset}/model", response_class=Response)
    async def get_model(asset: Name) -> Response:
        """The model that it uses, with its accepts, as a model file."""
        file = await asyncio.to_thread(model_file.dumps, plant.asset(asset).stored.lineage.newest)
        return Response(file, media_type="application/octet-stream")
