"""The HTTP routes with which people work events."""

from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Path, Query, Response
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from offnormal.reader import match
from offnormal.reader.events.logbook import IGNORED
from offnormal.reader.labels import HEALTHY_WORDS, label_key
from offnormal.service.accepting import check_outcome, service_time
from offnormal.service.plant import LivePlant
from offnormal.service.routes import bodies, exports
from offnormal.service.routes.access import Operator, User
from offnormal.service.samples import Refusal
from offnormal.store.history import Search
from offnormal.store.journal import kept_trend

EventId = Annotated[int, Path(ge=1, le=bodies.LARGEST_ID)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]
Outages = Annotated[bool, Query(description="Outages in place of faults")]
StillOpen = Annotated[bool | None, Query(alias="open")]
Named = Annotated[str | None, Query(description="Those of the assets whose names hold this, in any letter case")]
OutcomeKind = Literal["fault", "sensor", "fine", "serviced"]

HEALTHY_OUTCOMES = ("fine", "serviced")
NO_FAULTS = {*HEALTHY_WORDS, *IGNORED, *HEALTHY_OUTCOMES}  # `fit` would read them otherwise


class EvidenceBody(BaseModel):
    channel: str
    measured: float | None
    expected: float | None
    deviation: float | None


class Note(BaseModel):
    time: str
    who: str | None
    text: str


class Done(BaseModel):
    time: str
    who: str | None
    action: str
    detail: str


class EventBody(BaseModel):
    id: int = Field(description="That of events.csv")
    kind: str = Field(description="fault, or an outage: silence, not_judged, missing, gap, link_lost or undelivered")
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
    evidence: list[EvidenceBody]
    runner_up: str
    remark: str
    acknowledged: str | None
    acknowledged_by: str | None
    note: str | None = Field(description="The first of the notes")
    notes: list[Note]
    actions: list[Done] = Field(description="All that people did to it, also what no longer stands")
    outcome: OutcomeKind | None
    outcome_name: str | None = Field(description="The fault, or the sensors parted by |")
    closed: str | None = Field(description="When it was given its outcome")
    closed_by: str | None


class EventList(BaseModel):
    events: list[EventBody]


class Worklist(EventList):
    total: int
    open: int
    urgent: int = Field(description="Of those that are open")
    unacknowledged: int
    states: dict[str, int] = Field(description="The total by state; that of an outage is no_data")


class Acknowledgement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: Text = ""


class Acknowledgements(Acknowledgement):
    events: list[Annotated[int, Field(ge=1, le=bodies.LARGEST_ID)]] = Field(max_length=1000)


class NewNote(Acknowledgement):
    note: Annotated[Text, StringConstraints(min_length=1)]


class OutcomeBody(Acknowledgement):
    outcome: OutcomeKind
    name: Text = Field("", description="Of the fault, or of the sensors parted by |")
    since: bodies.Time = Field(None, alias="from", description="When a service was done; by default the event's end")


class Action(Done):
    id: int
    asset: str | None
    event: int | None


class ActionList(BaseModel):
    actions: list[Action]


async def _search(
    state: Literal["process_fault", "unknown_fault", "sensor_fault"] | None = None,
    severity: Literal["warning", "urgent"] | None = None,
    outcome: Literal[OutcomeKind, "none"] | None = None,
    since: Annotated[datetime | None, Query(alias="from", description="Those that still stood then")] = None,
    until: Annotated[datetime | None, Query(description="Those that began before then")] = None,
    named: Named = None,
) -> Search:
    return Search(state, severity, outcome, since, until, named)


Searched = Annotated[Search, Depends(_search)]


def _sensors(names: str, channels: list[str]) -> str:
    """As the model spells them, so that `fit` finds them."""
    given = [name.strip() for name in names.split("|")]
    places = match(channels, given)
    if unknown := [name for name, at in zip(given, places, strict=True) if at is None]:
        raise Refusal(f"{unknown[0]!r} is no channel of this asset: choose one, and part several with |", "name")
    return "|".join(channels[at] for at in places if at is not None)


def add_event_routes(router: APIRouter, plant: LivePlant) -> None:
    def units(asset: str) -> dict[str, str]:
        return plant.asset(asset).model.schema.units if plant.records.exists(asset) else {}

    @router.get("/v1/events", response_model=EventList)
    async def list_events(
        search: Searched,
        asset: str | None = None,
        still_open: StillOpen = None,
        before: bodies.Before = None,
        limit: bodies.Count = 1000,
        outages: Outages = False,
    ) -> Any:
        """Events, newest first."""
        return {"events": plant.history.find(asset, still_open, before, limit, outages, search)}

    @router.get("/v1/events.csv", response_class=Response)
    async def export_events(
        search: Searched, asset: str | None = None, still_open: StillOpen = None, outages: Outages = False
    ) -> Response:
        """The same as a table, without a limit."""
        find = partial(plant.history.find, asset, still_open, outages=outages, search=search)
        return exports.csv_answer(find, exports.HISTORY, partial(exports.history_lines, units))

    @router.get("/v1/outcomes.csv", response_class=Response)
    async def export_outcomes(asset: str | None = None, named: Named = None) -> Response:
        """An event log for `fit --events`. An event without an outcome is marked `ignore`."""
        lines = partial(exports.outcome_lines, plant.history)
        return exports.csv_answer(
            partial(plant.history.find, asset, search=Search(named=named)), exports.OUTCOMES, lines
        )

    @router.get("/v1/worklist", response_model=Worklist)
    async def get_worklist(asset: str | None = None, state: str | None = None, limit: bodies.Count = 100) -> Any:
        """The faults and outages that are open or not acknowledged: those not acknowledged first, then the worst."""
        return plant.history.worklist(asset, state, limit)

    @router.get("/v1/events/{event}", response_model=EventBody)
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

    @router.post("/v1/events/{event}/acknowledge", response_model=EventBody)
    async def acknowledge(event: EventId, user: Operator, body: Acknowledgement | None = None) -> Any:
        """The first acknowledgement counts, until a warning becomes urgent. Every note is kept."""
        with plant.changing():
            plant.history.acknowledge(event, user.name, body.note if body else "")
        return await get_event(event)

    @router.post("/v1/events/acknowledge", status_code=204)
    async def acknowledge_several(user: Operator, body: Acknowledgements) -> None:
        for event in body.events:
            await get_event(event)
        with plant.changing():
            for event in body.events:
                plant.history.acknowledge(event, user.name, body.note)

    @router.post("/v1/events/{event}/notes", response_model=EventBody)
    async def add_note(event: EventId, user: Operator, body: NewNote) -> Any:
        await get_event(event)
        with plant.changing():
            plant.history.add_note(event, user.name, body.note)
        return await get_event(event)

    async def check_changeable(event: int, user: User) -> None:
        found = await get_event(event)
        if found["kind"] != "fault":
            raise Refusal("an outage has no outcome", status=409)
        if found["outcome"] in HEALTHY_OUTCOMES:
            user.require("engineer")
        if plant.history.is_accepted(event, plant.models.of(found["asset"]).fingerprint):
            raise Refusal("the model has accepted this event: undo that first", status=409)

    @router.put("/v1/events/{event}/outcome", response_model=EventBody)
    async def close_event(event: EventId, user: Operator, body: OutcomeBody) -> Any:
        """Record what an event was. No model changes: for that, accept it.

        It does not replace the outcome that another person gave: take that back first.
        """
        await check_changeable(event, user)
        if healthy := body.outcome in HEALTHY_OUTCOMES:
            user.require("engineer")
        elif not body.name:
            raise Refusal(f"name the {body.outcome}", "name")
        elif body.outcome == "fault" and label_key(body.name) in NO_FAULTS:
            raise Refusal(f"in an event log {body.name!r} means that there was no fault: choose another", "name")
        name, fault = None if healthy else body.name, plant.events.fault(event)
        assert fault is not None
        if body.outcome == "sensor" and plant.records.exists(fault.run):
            name = _sensors(
                body.name, [*dict.fromkeys([*plant.asset(fault.run).model.schema.channels, *fault.sensors])]
            )
        check_outcome(plant, event, user.name, body.outcome, name)
        serviced = service_time(plant, fault, body.since) if body.outcome == "serviced" else None
        with plant.changing():
            plant.history.close(event, user.name, body.outcome, name, serviced)
            plant.history.add_note(event, user.name, body.note)
            if fault.cleared is None:
                plant.asset(fault.run).stored.dismiss(event)
        return await get_event(event)

    @router.delete("/v1/events/{event}/outcome", response_model=EventBody)
    async def reopen_event(event: EventId, user: Operator) -> Any:
        await check_changeable(event, user)
        with plant.changing():
            plant.history.reopen(event, user.name)
        return await get_event(event)

    @router.get("/v1/actions", response_model=ActionList)
    async def list_actions(asset: str | None = None, before: bodies.Before = None, limit: bodies.Count = 1000) -> Any:
        """Who did what, newest first."""
        return {"actions": plant.actions.find(asset, before, limit)}
