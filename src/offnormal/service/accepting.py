"""Accept for one live asset: its kept rows teach its model, and that can be taken back."""

import asyncio
import json
import math
import sqlite3
from typing import Any

import numpy as np

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.core.run import Array, Run
from offnormal.method.accept import accepted
from offnormal.method.diagnoser import Diagnoser
from offnormal.service.asset import Asset
from offnormal.service.plant import Plant
from offnormal.service.samples import Refusal
from offnormal.store import model_file
from offnormal.store.accepted import Accepted
from offnormal.store.database import utc_text

ROUNDING = 1e-6  # of a time that was written as text


async def accept(
    plant: Plant, name: str, who: str | None, serviced: bool, event: int | None, span: tuple[Any, Any], preview: bool
) -> dict[str, Any]:
    """The model, the monitor that uses it and the event's end are saved together, or not at all."""
    async with plant.renewing:
        asset, old = plant.asset(name), plant.model(name)
        times, values = asset.journal.readings(after=-math.inf)
        since, until = _span(plant, asset, serviced, event, span)
        chosen = (since - ROUNDING <= times) & (times <= until + ROUNDING)
        run = Run(name, old.schema.channels, times[chosen], values[chosen], asset.clock, asset.model.schema.period)
        expected = asset.journal.expected()[chosen]
        try:
            new = await asyncio.to_thread(accepted, old, [run], serviced)
        except InputError as error:
            raise Refusal(str(error), status=409) from None
        file = b"" if preview else await asyncio.to_thread(model_file.dumps, new)
        if (asset := plant.asset(name)).stored.new or asset.model.fingerprint != old.fingerprint:
            raise Refusal("the asset was deleted meanwhile", status=409)
        query = "SELECT id, raised FROM events WHERE open AND asset = ? AND kind = 'fault'"
        standing = plant.store.execute(query, (name,)).fetchall()
        ended = [row["id"] for row in standing if row["raised"] <= run.time[-1]]
        summary = _summary(old, new, run.values - expected) | {"ends": ended}
        since, until = run.time[[0, -1]].tolist()
        made = Accepted(new.fingerprint, file, serviced, since, until, event or next(iter(ended), None), summary)
        if not preview:
            with plant.changing():
                plant.accepted.push(name, asset.base, made, who)
                plant.actions.add(who, "accepted", name, made.event, "as the new normal" if serviced else "as healthy")
                if made.event:
                    plant.history.close(made.event, who, "serviced" if serviced else "fine")
                if len(ended) == len(standing):
                    asset.stored.adopt(plant.models.clocked(name, new), "It was accepted.")
                else:  # a later event is none of this accept's business
                    asset.stored.rebuild("The model was changed.", plant.models.clocked(name, new))
        return _view(vars(made), asset)


async def undo(plant: Plant, name: str, who: str | None, fingerprint: str | None) -> None:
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
            if newest["event"] and not plant.history.is_accepted(newest["event"]):
                plant.history.reopen(newest["event"], who)
            earlier, ended = plant.models.clocked(name, plant.model(name)), json.loads(newest["summary"])["ends"]
            asset.stored.rebuild("An accept was undone.", earlier, ended)


def history(plant: Plant, name: str) -> list[dict[str, Any]]:
    asset = plant.asset(name)

    def view(row: sqlite3.Row) -> dict[str, Any]:
        times = {"time": utc_text(row["accepted_at"]), "undone": utc_text(row["undone_at"])}
        own = times | {"who": row["who"], "set_aside": row["base"] != asset.base}
        return _view(dict(row) | {"summary": json.loads(row["summary"])}, asset) | own

    return list(map(view, plant.accepted.history(name)))


def _span(plant: Plant, asset: Asset, serviced: bool, event: int | None, given: tuple[Any, Any]) -> list[float]:
    span = [-math.inf, math.inf]
    if event is not None:
        query = "SELECT * FROM events WHERE id = ? AND asset = ? AND kind = 'fault'"
        if (row := plant.store.execute(query, (event, asset.name)).fetchone()) is None:
            raise Refusal(f"{asset.name!r} has no fault {event}", status=404)
        if plant.history.is_accepted(event):
            raise Refusal("it has been accepted already", status=409)
        if row["open"]:
            span = [row["onset"], math.inf]
        elif serviced:  # the service ended it, so its own rows are not the new normal
            span = [row["cleared"], math.inf]
        else:
            span = [row["onset"], row["cleared"] - 2 * ROUNDING]
    elif given[0] is None:
        raise Refusal("give an event, or the time of the first row", "from")
    for side, field in enumerate(("from", "until")):
        if given[side] is not None:
            span[side] = asset.moment(given[side], field)
    return span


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


def _view(row: dict[str, Any], asset: Asset) -> dict[str, Any]:
    span = {"from": reader.time_text(row["since"], asset.clock), "until": reader.time_text(row["until"], asset.clock)}
    own = {name: row[name] for name in ("fingerprint", "serviced", "event", "summary")}
    return own | span | {"rows": row["summary"]["rows"]}
