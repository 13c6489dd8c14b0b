"""Events as CSV files: the history for a spreadsheet, and the outcomes for `fit`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from datetime import datetime, timedelta
from io import BytesIO
from typing import Any

import polars as pl
from fastapi.responses import StreamingResponse

from offnormal.reader import write_csv
from offnormal.report.words import evidence_text, worst_first
from offnormal.store.events import evidence_of
from offnormal.store.history import EventHistory

Record = dict[str, Any]

BATCH = 500  # events at a time; samples are judged in between
HISTORY = (
    *("id", "asset", "kind", "severity", "onset", "raised", "cleared", "state", "fault", "sensors", "confidence"),
    *("remark", "acknowledged", "acknowledged_by", "outcome", "outcome_name", "closed", "closed_by", "notes"),
    "evidence",
)
OUTCOMES = ("run", "onset", "raised", "cleared", "state", "fault", "sensors")  # as in events.csv, which `fit` knows
# `fit` takes the time outside a log's events for healthy, so an event without an outcome must be listed too.
STATES = {"fault": "process_fault", "sensor": "sensor_fault", "fine": "normal", "serviced": "serviced", None: "ignore"}


def history_lines(units: Callable[[str], Mapping[str, str]], event: Record) -> list[Record]:
    """`units` gives those of an asset's channels."""
    notes = (f"{note['who']}: {note['text']}" if note["who"] else note["text"] for note in event["notes"])
    return [
        event
        | {"notes": "\n".join(notes), "evidence": evidence_text(worst_first(evidence_of(event)), units(event["asset"]))}
    ]


def _later(time: str, length: float) -> str:
    if "T" in time:
        return (datetime.fromisoformat(time) + timedelta(seconds=length)).isoformat()
    return f"{float(time) + length:.15g}"


def outcome_lines(history: EventHistory, event: Record) -> list[Record]:
    named = {event["outcome"]: event["outcome_name"]}
    line = event | {"state": STATES[event["outcome"]], "fault": named.get("fault"), "sensors": named.get("sensor")}
    if event["outcome"] != "serviced":
        return [line]
    # For `fit`, the new normal begins at a service's onset. The event's rows before that are not healthy.
    lasted = history.services.after_onset(event["id"])
    done = (event["cleared"] or event["onset"]) if lasted is None else _later(event["onset"], max(lasted, 0))
    return [line | dict.fromkeys(("onset", "raised", "cleared"), done), line | {"state": "ignore", "cleared": done}]


def csv_answer(
    find: Callable[..., list[Record]], columns: tuple[str, ...], lines: Callable[[Record], list[Record]]
) -> StreamingResponse:
    """All that `find(before=, limit=)` pages through, with the lines of each."""

    async def parts() -> AsyncIterator[bytes]:
        before = None
        while True:
            events, file = find(before=before, limit=BATCH), BytesIO()
            found = [line for event in events for line in lines(event)]
            table = pl.DataFrame(found, schema=dict.fromkeys(columns, pl.String), strict=False)
            write_csv(table, file, header=before is None)
            yield file.getvalue()
            if len(events) < BATCH:
                return
            before = events[-1]["id"]
            await asyncio.sleep(0)

    return StreamingResponse(parts(), media_type="text/csv")
