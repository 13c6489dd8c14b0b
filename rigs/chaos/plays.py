"""What the sources of the chaos run send, and what `diagnose` makes of the same reactors."""

import csv
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

import offnormal
from offnormal.api.results import write_results
from offnormal.datasets import catalog, cstr
from offnormal.service.replay import samples_of

STEP = 20  # samples of each asset between two kills
LEAD = 100  # and before the first
DISORDER = 5  # steps, with one of each disorder among them
BUFFERED = 10  # samples at the start of a step that a gateway sends after the others

Table = list[dict[str, Any]]


@dataclass
class Play:
    """One asset. Its name says the way that its samples take, and their disorder."""

    steps: list[list[Table]]  # for each kill, the batches that are sent
    rows: Table  # those that must be judged in order, and their events
    events: Table
    late: set[str] = field(default_factory=set)  # the times of the rows that must be in the record besides


def script(model: Path, place: Path, kills: int, seed: int) -> Play:
    """A reactor with sensors that die and are mended, and a last fault."""
    count = LEAD + STEP * kills
    run = cstr.simulate(1, count, count - 3 * STEP, seed=seed)
    for number, start in enumerate(range(LEAD + seed, count - 6 * STEP, 7 * STEP)):
        run.values[start : start + 2 * STEP, (number + seed) % len(run.channels)] = 0
    catalog.write_run(run, file := place.with_suffix(".csv"))
    samples, disorder = samples_of(offnormal.read(file)[0]), place.name.partition("-")[2]
    steps, late = [], set[str]()
    for kill in range(kills):
        own = samples[LEAD + STEP * kill if kill else 0 : LEAD + STEP * (kill + 1)]
        batches, history = _disordered(own, disorder, kill % DISORDER)
        steps.append(batches)
        late |= {sample["time"] for sample in history}
    catalog.write_run(run[np.array([sample["time"] not in late for sample in samples])], file)
    write_results(offnormal.load(model), file, place)
    return Play(steps, _table(place / "rows.csv"), _table(place / "events.csv"), late)


def _disordered(samples: Table, disorder: str, turn: int) -> tuple[list[Table], Table]:
    """The batches of one step, and those of its samples that come too late to be judged in order."""
    single = [[sample] for sample in samples]
    if disorder == "buffer" and turn == 2:  # the gateway resumes live, and then empties its buffer
        return [*single[BUFFERED:], samples[: BUFFERED // 2], samples[BUFFERED // 2 : BUFFERED]], samples[:BUFFERED]
    if disorder == "buffer" and turn == 3:  # it sends a part of its buffer after each live sample
        parts = [samples[start : start + 2] for start in (8, 0, 2, 4, 6)]
        in_turn = [batch for pair in zip(single[BUFFERED:], parts, strict=False) for batch in pair]
        return [*in_turn, *single[BUFFERED + len(parts) :]], samples[:BUFFERED]
    if disorder == "buffer" and turn == 4:  # after a power cut its clock has no date at first
        lost = [_at(sample, datetime(1990, 1, 1, 0, minute)) for minute, sample in enumerate(samples[:4])]
        return [*([sample] for sample in lost), *single], lost
    if disorder == "leap" and turn == 1:
        leapt = _at(samples[5], datetime.fromisoformat(samples[5]["time"]) + timedelta(hours=8))
        return [*single[:5], [leapt], *single[5:]], []
    if disorder == "leap" and turn == 3:  # one live sample passes for a leap, until the next follows the buffer
        return [single[BUFFERED], samples[:BUFFERED], *single[BUFFERED + 1 :]], []
    return single, []


def _at(sample: dict[str, Any], time: datetime) -> dict[str, Any]:
    return sample | {"time": time.isoformat()}


def _table(path: Path) -> Table:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
