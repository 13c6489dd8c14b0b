"""Accept for one live asset: its kept rows teach its model, and that can be taken back."""

import asyncio
import json
import math
import sqlite3
from typing import Any

import numpy as np

from offnormal import reader
from offnormal.asset.accepting import choose
from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.core.verdict import Event
from offnormal.method.accept import accepted
from offnormal.method.diagnoser import Diagnoser
from offnormal.service.asset import LiveAsset
from offnormal.service.plant import LivePlant
from offnormal.service.samples import Refusal
from offnormal.store import model_file
from offnormal.store.accepted import Accepted
from offnormal.store.times import utc_text

WHEN_SERVICED = "give the time at which the service was done, so that the fault before it is not learned"


async def accept(
    plant: LivePlant,
    name: str,
    who: str | None,
    serviced: bool,
    event: int | None,
    span: tuple[Any, Any],
    preview: bool,
) -> dict[str, Any]:
    """The model, the monitor that uses it and the event's end are saved together, or not at all."""
    async with plant.renewing:
        asset, outcome = plant.asset(name), "serviced" if serviced else "fine"
        old, named = asset.stored.lineage.newest, _named(plant, asset, event)
        since, until = _span(asset, serviced, named, span)
        others = plant.events.faults(name, -math.inf, math.inf, unless_healthy=True) if named else []
        try:
            choice = choose(asset.stored, named, [one for one in others if one.id != event], since, until)
        except InputError as error:
            raise Refusal(str(error), status=409) from None
        closed = event or next(iter(choice.ends), None)
        check_outcome(plant, closed, who, outcome)
        misses = choice.rows.values - asset.journal.expected()[choice.mask]
        try:
            new = await asyncio.to_thread(accepted, old, [choice.rows], serviced)
        except InputError as error:
            raise Refusal(f"{error} {choice.left_out}".strip(), status=409) from None
        file = b"" if preview else await asyncio.to_thread(model_file.dumps, new)
        if (asset := plant.asset(name)).stored.new or asset.stored.lineage.newest.fingerprint != old.fingerprint:
            raise Refusal("the asset was deleted meanwhile", status=409)
        summary = _summary(old, new, misses) | {"ends": choice.ends}
        first, last = choice.rows.time[[0, -1]].tolist()
        made = Accepted(new.fingerprint, file, serviced, first, last, closed, summary)
        if not preview:
            with plant.changing():
                check_outcome(plant, closed, who, outcome)
                plant.accepted.push(name, asset.base, made, who)
                plant.actions.add(who, "accepted", name, closed, "as the new normal" if serviced else "as healthy")
                if closed:
                    plant.history.close(closed, who, outcome, serviced=since if serviced else None)
                elif serviced:
                    plant.history.services.add(name, first, None, who)
                asset.stored.adopt(new, choice.ends, first if serviced else -math.inf)
        return _view(vars(made), asset)


async def undo(plant: LivePlant, name: str, who: str | None, fingerprint: str | None) -> None:
    """What the earlier model sees in the kept rows is open again, under its old id."""
    async with plant.renewing:
        asset = plant.asset(name)
        if (newest := plant.accepted.standing(name, asset.base)) is None:
            raise Refusal("nothing has been accepted since the model file was taken up", status=409)
        if fingerprint not in (None, newest["fingerprint"]):
            raise Refusal("another accept has come since: undo that one first", status=409)
        with plant.changing():
            plant.accepted.undo(newest["id"])
            plant.actions.add(who, "undid an accept", name, newest["event"])
            if newest["event"] and not plant.history.is_accepted(newest["event"], asset.base):
                plant.history.reopen(newest["event"], who)
            elif newest["serviced"] and not newest["event"]:
                plant.history.services.remove(name, newest["since"], None)
            ended = map(plant.events.fault, json.loads(newest["summary"])["ends"])
            asset.stored.revert(asset.stored.standing_model(), list(filter(None, ended)))


def check_outcome(plant: LivePlant, event: int | None, who: str | None, outcome: str, name: str | None = None) -> None:
    """People may correct their own outcome. Another's they must first take back, which shows that they have seen it."""
    found = plant.history.get(event) if event else None
    if found and found["outcome"] and found["closed_by"] != who:
        said = found["outcome"], found["outcome_name"]
        if said != (outcome, name):
            closer, what = found["closed_by"] or "someone", ": ".join(filter(None, said))
            raise Refusal(f"{closer} has given it the outcome “{what}”: undo that first", status=409)


def service_time(plant: LivePlant, event: Event, given: Any) -> float:
    """For an outcome that is only recorded. An event that has cleared was serviced by its end."""
    if given is not None:
        return plant.asset(event.run).moment(given, "from")
    if event.cleared is None:
        raise Refusal(WHEN_SERVICED, "from")
    return event.cleared


def history(plant: LivePlant, name: str) -> list[dict[str, Any]]:
    asset = plant.asset(name)

    def view(row: sqlite3.Row) -> dict[str, Any]:
        times = {"time": utc_text(row["accepted_at"]), "undone": utc_text(row["undone_at"])}
        own = times | {"who": row["who"], "set_aside": row["base"] != asset.base}
        return _view(dict(row) | {"summary": json.loads(row["summary"])}, asset) | own

    return list(map(view, plant.accepted.history(name)))


def _named(plant: LivePlant, asset: LiveAsset, event: int | None) -> list[Event]:
    if event is None:
        return []
    if (found := plant.events.fault(event)) is None or found.run != asset.name:
        raise Refusal(f"{asset.name!r} has no fault {event}", status=404)
    if plant.history.is_accepted(event, asset.base):
        raise Refusal("it has been accepted already", status=409)
    return [found]


def _span(asset: LiveAsset, serviced: bool, named: list[Event], given: tuple[Any, Any]) -> tuple[Any, Any]:
    """The first and the last row, or None where the event says it."""
    if given[0] is None and (serviced or not named):
        raise Refusal(WHEN_SERVICED if serviced else "give an event, or the time of the first row", "from")
    since = None if given[0] is None else asset.moment(given[0], "from")
    until = None if given[1] is None else asset.moment(given[1], "until")
    return since, math.inf if serviced and until is None else until  # the new normal outlasts the event


def _summary(old: Diagnoser, new: Diagnoser, misses: Array) -> dict[str, Any]:
    """For each channel that it touched: how far off it read, and the smallest change that alarms before and after."""
    record, schema = new.summary.accepted[-1], new.schema
    offsets = dict(zip(schema.channels, np.ma.median(np.ma.masked_invalid(misses), axis=0).tolist(), strict=True))

    def sizes(name: str) -> dict[str, float | None]:
        found = offsets[name], old.summary.detectable.get(name), new.summary.detectable.get(name)
        finite = [x if x is not None and math.isfinite(x) else None for x in found]
        return dict(zip(("offset", "detectable_before", "detectable_after"), finite, strict=True))

    channels = [{"name": name, "unit": schema.units.get(name, "")} | sizes(name) for name in record.channels]
    return {"rows": record.rows, "channels": channels}


def _view(row: dict[str, Any], asset: LiveAsset) -> dict[str, Any]:
    span = {"from": reader.time_text(row["since"], asset.clock), "until": reader.time_text(row["until"], asset.clock)}
    own = {name: row[name] for name in ("fingerprint", "serviced", "event", "summary")}
    return own | span | {"rows": row["summary"]["rows"]}
