"""Two models on the same data, and what is lost when one takes the other's place."""

import shutil
from hashlib import sha256
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from offnormal.api.model import Model, prepare_model
from offnormal.core.errors import InputError
from offnormal.core.files import replacing
from offnormal.core.run import HEALTHY, LEFT_OUT, SERVICED, Run
from offnormal.core.summary import Period
from offnormal.core.verdict import FAULT_STATES, STATES, Event, State, Verdicts
from offnormal.datasets.recording import labels_of
from offnormal.reader import format_time, match
from offnormal.reader.time.clock import read_time
from offnormal.report.comparison import verdict
from offnormal.report.words import acceptance, diagnosis
from offnormal.store import model_file

DULLER = 1.3  # times the smallest change that alarmed; two fits on like histories differ by less
_FAULTS = [STATES.index(state) for state in FAULT_STATES]


def compare(old: Model, new: Model, data: Any, **options: Any) -> dict[str, Any]:
    """What `offnormal compare` shows. `options` are those of `read`; labels tell which alarms are false."""
    labelled = any(options.get(name) is not None for name in ("events", "label_column"))
    records = _Record(old), _Record(new)
    for pairs in zip_longest(*(model.stream(data, labelled=labelled, **options) for model in (old, new))):
        for record, pair in zip(records, pairs, strict=True):  # in step, so that each model judges on its own core
            if pair:
                record.add(*pair)
    found = {"old": records[0].facts(), "new": records[1].facts(), "channels": sharpness(old, new)}
    return {"verdict": verdict(found).headline} | found


def sharpness(old: Model, new: Model) -> list[dict[str, Any]]:
    """Each channel's smallest lasting change that alarms: None where a model does not judge it."""
    before, after = old.summary.detectable, new.summary.detectable
    names = list(after)
    pairs: list[tuple[str | None, str | None]] = [
        (name, None if at is None else names[at]) for name, at in zip(before, match(names, list(before)), strict=True)
    ]
    matched = {name for _, name in pairs}
    lines = []
    for was, now in [*pairs, *((None, name) for name in names if name not in matched)]:
        first, second = before.get(was or ""), after.get(now or "")
        unit = new.diagnoser.schema.units.get(now or "") or old.diagnoser.schema.units.get(was or "", "")
        duller = first is not None and (second is None or second > DULLER * first)
        lines.append({"channel": now or was, "unit": unit, "old": first, "new": second, "duller": duller})
    return lines


def forgotten(old: Model, new: Model) -> list[str]:
    """The faults, accepts and services that the old model knew and the new one lacks, as a sentence each."""
    was, now, clock = old.summary, new.summary, new.diagnoser.schema.clock

    def learned(period: Period) -> bool:
        """Whether the new model's history has the start of it. Only dated rows can be known in another file."""
        start = read_time(period.start, clock)
        spans = [span for run, span in now.spans.items() if clock.kind == "dated" or run == period.run]
        return start is not None and any(first <= start <= last for first, last in spans)

    lines = [f"The fault {name!r}." for name in old.classes if name not in new.classes]
    lines += [
        acceptance(one)
        for one in was.accepted
        if one not in now.accepted and not (learned(one.period) and (now.services or not one.serviced))
    ]
    logged = {one.start for one in now.services}
    return lines + [f"The service before {one.start} in {one.run}." for one in was.services if one.start not in logged]


def replace_model(model: Model, path: Path) -> tuple[Path | None, Model | None]:
    """Save a model, but first keep the file that it replaces. Gives where that is kept, and its model if it opens."""
    prepare_model(path)
    content, kept, old = path.read_bytes() if path.exists() else b"", None, None
    if content and content != model_file.dumps(model.diagnoser):
        try:
            old = Model(model_file.loads(content))
            name = old.diagnoser.fingerprint
        except InputError:  # a newer release may have written it
            name = ""
        name = name if name.isalnum() else sha256(content).hexdigest()[:16]
        kept = path.with_name(f"{path.name}.replaced") / f"{name}.offnormal"
        with replacing(kept) as scratch:
            shutil.copymode(path, scratch)
            scratch.chmod(scratch.stat().st_mode | 0o600)
            scratch.write_bytes(content)
    model.save(path)
    return kept, old


class _Record:
    """Where a model came from, and what it makes of the data."""

    def __init__(self, model: Model) -> None:
        self._model, self._counts, self._events = model, np.zeros(7, int), dict[tuple[str, int], dict[str, Any]]()

    def add(self, chunk: Run, verdicts: Verdicts) -> None:
        judged, alarmed = ~np.isin(verdicts.state, (State.OFF, State.NO_DATA)), np.isin(verdicts.state, _FAULTS)
        healthy = judged & (chunk.labels == HEALTHY)
        faulty = ~np.isin(labels_of(chunk), (HEALTHY, LEFT_OUT, SERVICED))  # one that is not judged is missed
        counted = (judged, alarmed, healthy, healthy & alarmed, faulty, faulty & alarmed)
        self._counts += [len(chunk), *(rows.sum() for rows in counted)]
        for event in verdicts.events:
            times = np.array([event.onset, event.onset if event.cleared is None else event.cleared])
            self._events[event.run, event.number] = _line(event, *format_time(times, chunk.clock))

    def facts(self) -> dict[str, Any]:
        rows, judged, alarmed, healthy, false, faulty, detected = self._counts.tolist()
        summary = self._model.summary
        return {
            "fingerprint": self._model.diagnoser.fingerprint,
            "version": summary.version,
            "runs": summary.runs,
            "learned_rows": sum(summary.rows.values()),
            "accepted": summary.accepted,
            "held_out_false_alarms": summary.false_alarms,
            "rows": rows,
            "judged_rows": judged,
            "alarmed": alarmed / judged if judged else None,
            "detection": detected / faulty if faulty else None,
            "false_alarms": false / healthy if healthy else None,
            "events": list(self._events.values()),
        }


def _line(event: Event, onset: str, end: str) -> dict[str, Any]:
    times = {"onset": onset, "cleared": None if event.cleared is None else end}
    return {"run": event.run, **times, "state": event.state, "diagnosis": diagnosis(event), "severity": event.severity}
