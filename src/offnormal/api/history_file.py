"""history.csv: every event of a job's assets, with a column in which people write notes."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

from offnormal import reader
from offnormal.core.errors import InputError
from offnormal.reader.writing import FORMULA
from offnormal.report.words import evidence_text, worst_first
from offnormal.store.events import evidence_of
from offnormal.store.history import EventHistory

COLUMNS = ("id", "asset", "onset", "raised", "cleared", "state", "fault", "sensors", "severity", "outcome", "evidence")
CURE = "Move it, or choose another folder."


def write_history(history: EventHistory, assets: Sequence[str], units: Mapping[str, str], path: Path) -> None:
    """Oldest first. `note` is the last of an event's notes, and `notes` their number."""
    rows = [
        event
        | {"evidence": evidence_text(worst_first(evidence_of(event)), units)}
        | {"notes": len(event["notes"]), "note": event["notes"][-1]["text"] if event["notes"] else None}
        for asset in assets
        for event in history.find(asset)[::-1]
    ]
    schema = dict.fromkeys(COLUMNS, pl.String) | {"id": pl.Int64, "notes": pl.Int64, "note": pl.String}
    reader.write_csv(pl.DataFrame(rows, schema), path)


def take_notes(history: EventHistory, path: Path) -> None:
    """Keep what was typed into the `note` column of a history, which is about to be written again."""
    for row in _rows(path):
        if note := _as_typed(row["note"]).strip():
            if (event := _event(history, row)) is None:
                raise InputError(f"{path} has a note for the id {row['id']!r}, which no one event has. {CURE}")
            # The note that the file was written with is not new, and nor is one that has been taken since.
            written = int(row["notes"]) if re.fullmatch("[0-9]{1,9}", row.get("notes", "")) else 0
            if note not in (old["text"].strip() for old in event["notes"][max(written - 1, 0) :]):
                history.add_note(event["id"], None, note)


def _rows(path: Path) -> list[dict[str, str]]:
    """A spreadsheet saves it with the separator of its user's country."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
        for separator in ",;\t":
            lines = io.StringIO(text, newline="")
            table = csv.DictReader(lines, restkey="", restval="", delimiter=separator, skipinitialspace=True)
            table.fieldnames = [name.strip().lower() for name in table.fieldnames or ()]
            if {"id", "note"} <= set(table.fieldnames):
                return [row | {"note": separator.join([row["note"], *row.get("", ())])} for row in table]
    except (UnicodeDecodeError, csv.Error):
        pass
    raise InputError(f"{path} is not a history of events: UTF-8, with id and note in its first line. {CURE}")


def _as_typed(cell: str) -> str:
    return re.sub(f"^'({FORMULA})", r"\1", cell)


def _event(history: EventHistory, row: dict[str, str]) -> dict[str, Any] | None:
    """A spreadsheet saves a long number as it shows it, such as 6.11973E+14, and may read that back as 611973000000000.

    Those digits, with the asset and if need be the time, still name one event.
    """
    text = row["id"].strip().replace(",", ".")
    if not re.fullmatch(r"[0-9]{1,18}(\.0+)?|[0-9](\.[0-9]{1,18})?[Ee]\+?1[0-7]", text):
        return None
    if found := history.get(int(Decimal(text))):
        return found
    shown = Decimal(text) if "E" in text.upper() else Decimal(text).normalize()
    half = int(Decimal(10) ** int(shown.as_tuple().exponent)) // 2
    near = history.between(int(shown) - half, int(shown) + half)
    for column in ("asset", "raised"):
        if len(near) > 1 or column == "asset":
            near = [event for event in near if event[column] == _as_typed(row.get(column, event[column]))]
    return near[0] if len(near) == 1 else None
