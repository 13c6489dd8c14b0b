"""The HTTP routes with which people work events."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, ConfigDict, Field

from offnormal.service import bodies
from offnormal.service.access import Operator
from offnormal.service.plant import Plant
from offnormal.service.samples import Refusal
from offnormal.store.journal import kept_trend

EventId = Annotated[int, Path(ge=1, le=bodies.LARGEST_ID)]


class Evidence(BaseModel):
    channel: str
    measured: float | None
    expected: float | None
    deviation: float | None


class Note(BaseModel):
    time: str
    who: str | None
    text: str


class Event(BaseModel):
    id: int
    kind: str = Field(description="fault, or an outage: silence, not_judged, link_lost or undelivered")
    asset: str
    severity: str
    run: str
    onset: str
    raised: str
    cleared: str | None
    state: str
    fault: str
    sensors: str
    confidence: float | None
    evidence: list[Evidence]
    runner_up: str
    remark: str
    acknowledged: str | None
    acknowledged_by: str | None
    note: str | None = Field(description="The first of the notes")
    notes: list[Note]


class Events(BaseModel):
    events: list[Event]


class Acknowledgement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: str = Field("", max_length=500)


class Action(BaseModel):
    id: int
    time: str
    who: str | None
    action: str
    asset: str | None
    event: int | None
    detail: str


class Actions(BaseModel):
    actions: list[Action]


def add_event_routes(router: APIRouter, plant: Plant) -> None:
    @router.get("/v1/events", response_model=Events)
    async def list_events(
        asset: str | None = None,
        still_open: Annotated[bool | None, Query(alias="open")] = None,
        before: bodies.Before = None,
        limit: bodies.Count = 1000,
        outages: Annotated[bool, Query(description="Outages in place of faults")] = False,
    ) -> Any:
        """Events, newest first."""
        return {"events": plant.history.find(asset, still_open, before, limit, outages)}

    @router.get("/v1/events/{event}", response_model=Event)
    async def get_event(event: EventId) -> Any:
        if found := plant.history.get(event):
            return found
        raise Refusal(f"there is no event {event}", status=404)

    @router.get("/v1/events/{event}/trend", response_model=bodies.Trend)
    async def get_event_trend(event: EventId) -> Any:
        """The channels behind a fault, from before its onset. They are kept for as long as the event."""
        found = await get_event(event)
        if found["kind"] != "fault":
            raise Refusal("an outage has no trend", status=404)
        return kept_trend(plant.store, event) or plant.asset(found["asset"]).journal.event_trend(event)

    @router.post("/v1/events/{event}/acknowledge", response_model=Event)
    async def acknowledge(event: EventId, user: Operator, body: Acknowledgement | None = None) -> Any:
        with plant.changing():
            plant.history.acknowledge(event, user.name, body.note if body else "")
        return await get_event(event)

    @router.get("/v1/actions", response_model=Actions)
    async def list_actions(asset: str | None = None, before: bodies.Before = None, limit: bodies.Count = 1000) -> Any:
        """Who did what, newest first."""
        return {"actions": plant.actions.find(asset, before, limit)}
