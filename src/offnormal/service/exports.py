"""Events as CSV files: the history for a spreadsheet, and the outcomes for `fit`."""

import asyncio
from collections.abc import AsyncIterator, Callable
from datetime import datetime, timedelta
from io import BytesIO
from typing import Any

import polars as pl
from fastapi.responses import StreamingResponse

from offnormal.reader import write_csv
from offnormal.store.history import History

Record = dict[str, Any]

BATCH = 500  # events at a time; samples are judged in between
HISTORY = (
    *("id", "asset", "kind", "severity", "onset", "raised", "cleared", "state", "fault", "sensors", "confidence"),
    *("remark", "acknowledged", "acknowledged_by", "outcome", "outcome_name", "closed", "closed_by", "notes"),
)
OUTCOMES = ("run", "onset", "raised", "cleared", "state", "fault", "sensors")  # as in events.csv, which `fit` knows
# `fit` takes the time outside a log's events for healthy, so an event without an outcome must be listed too.
STATES = {"fault": "process_fault", "sensor": "sensor_fault", "fine": "normal", "serviced": "serviced", None: "ignore"}


def history_line(event: Record) -> Record:
    notes = (f"{note['who']}: {note['text']}" if note["who"] else note["text"] for note in event["notes"])
    return event | {"notes": "\n".join(notes)}


def _later(time: str, length: float) -> str:
    if "T" in time:
        return (datetime.fromisoformat(time) + timedelta(seconds=length)).isoformat()
    return f"{float(time) + length:.15g}"


def outcome_line(history: History, event: Record) -> Record:
    """For `fit`, the new normal begins where a `serviced` line ends."""
    if event["outcome"] == "serviced" and (lasted := history.until_serviced(event["id"])) is not None:
        event = event | {"cleared": _later(event["onset"], lasted)}
    named = {event["outcome"]: event["outcome_name"]}
    return event | {"state": STATES[event["outcome"]], "fault": named.get("fault"), "sensors": named.get("sensor")}


def csv_answer(
    find: Callable[..., list[Record]], columns: tuple[str, ...], line: Callable[[Record], Record]
) -> StreamingResponse:
    """All that `find(before=, limit=)` pages through, with a line for each."""

    async def parts() -> AsyncIterator[bytes]:
        before = None
        while True:
            events, file = find(before=before, limit=BATCH), BytesIO()
            table = pl.DataFrame(list(map(line, events)), schema=dict.fromkeys(columns, pl.String), strict=False)
            write_csv(table, file, header=before is None)
            yield file.getvalue()
            if len(events) < BATCH:
                return
            before = events[-1]["id"]
            await asyncio.sleep(0)

    return StreamingResponse(parts(), media_type="text/csv")
