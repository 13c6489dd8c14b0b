"""Does the outlook hold? Steady ramps on real healthy rows, and engines that are run to failure.

A channel has reached a level when the mean of its residual over a time constant has, given the others or given the
drivers.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from offnormal.benchmarks.field.sets import cases_of, healthy_model, test_runs
from offnormal.core.run import HEALTHY, Array, Run, after_gap, spans
from offnormal.core.verdict import Notice, State
from offnormal.datasets.recording import labels_of
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.engine import Engine, on_clock

CASES, STRETCHES, CHANNELS = 2, 2, 4  # of a set; the longest healthy ones of a case; drawn in each of those
FEWEST, MOST = 40, 8000  # time constants, and rows, of a stretch
BEGIN, LENGTHS = 0.1, (0.25, 0.7)  # shares of a stretch: where a ramp begins, and how long it takes to the limit
LOOKS = 100  # at the notices, in a run


def ramps(folder: Path, source: Path) -> dict[str, Any]:
    """A ramp goes on a sensor that stays under its warning level without one."""
    rng, held, early, untouched = np.random.default_rng(0), list[float](), list[bool](), list[tuple[bool, bool]]()
    for case in cases_of(source)[:CASES]:
        model = healthy_model(folder, case)
        healthy = [run[a:b][:MOST] for run in test_runs(model, case) for a, b in spans(labels_of(run) == HEALTHY)]
        for run in sorted(healthy, key=len)[-STRETCHES:]:
            if len(run) < FEWEST * model.summary.time_constant:
                continue
            plain = Watched(model.diagnoser, run)
            sensors = [j for j in plain.sensors if plain.reached(j, "limit") is None]
            untouched += [(j in seen, j in seen and seen[j].growing) for _, seen in plain.looks for j in sensors]
            for j in rng.permutation(sensors)[:CHANNELS]:
                for length in LENGTHS:
                    share = (np.arange(len(run)) / len(run) - BEGIN).clip(0) / length
                    values = run.values.copy()
                    values[:, j] += rng.choice([-1, 1]) * share * np.median(plain.levels["limit"][0, :, j])
                    ramp = Watched(model.diagnoser, replace(run, values=values))
                    held += ramp.held(j)
                    if (end := ramp.reached(j, "limit")) is not None:
                        halfway = (run.time[int(BEGIN * len(run))] + end) / 2
                        early.append(any(j in seen and seen[j].growing for now, seen in ramp.looks if now <= halfway))
    return {
        "set": source.name,
        "ramps": len(early),
        "range holds %": _percent(held),
        "outlook by halfway %": _percent(early),
        "untouched with a notice %": _percent([noticed for noticed, _ in untouched]),
        "untouched with an outlook %": _percent([growing for _, growing in untouched]),
    }


def wear(folder: Path, source: Path) -> dict[str, Any]:
    """Every channel of every test run, as it was recorded."""
    held, foreseen = list[float](), list[bool]()
    for case in cases_of(source):
        model = healthy_model(folder, case)
        for run in test_runs(model, case):
            watched = Watched(model.diagnoser, run)
            for j in watched.sensors:
                held += watched.held(j)
                if (end := watched.reached(j, "limit")) is not None:
                    foreseen.append(any(j in seen and seen[j].growing for now, seen in watched.looks if now < end))
    return {
        "set": source.name,
        "channels": len(foreseen),
        "range holds %": _percent(held),
        "outlook before the level %": _percent(foreseen),
    }


class Watched:
    """A run, with the notices that stood at even steps, and how far each channel really was off."""

    def __init__(self, model: Diagnoser, run: Run) -> None:
        model = on_clock(model, run.clock, run.period)
        monitor, states, self.looks = Engine(model), [], list[tuple[float, dict[int, Notice]]]()
        for start, stop in pairwise(np.unique(np.linspace(0, len(run), LOOKS + 1).astype(int))):
            states.append(monitor.judge(run.time[start:stop], run.values[start:stop]).columns["state"])
            seen = {run.channels.index(one.channel): one for one in monitor.notices if one.kind == "level"}
            self.looks.append((run.time[stop - 1], seen))
        run = run[np.concatenate(states) < State.OFF]
        signals = model.detector.run(run.values, after_gap(run.time, run.period)).signals
        views = np.array([signals.residual.value, signals.drivers.value]) * model.notices.unit[signals.mode]
        self._time, self.sensors = run.time, np.flatnonzero(model.detector.isolation.instrument).tolist()
        self._sizes = np.abs(uniform_filter1d(np.nan_to_num(views), round(model.summary.time_constant), axis=1))
        self.levels = {"limit": model.notices.warning[:, signals.mode], "urgent": model.notices.urgent[:, signals.mode]}

    def reached(self, j: int, level: str) -> float | None:
        rows: Array = np.flatnonzero((self._sizes[:, :, j] >= self.levels[level][:, :, j]).any(axis=0))
        return float(self._time[rows[0]]) if len(rows) else None

    def held(self, j: int) -> Iterator[float]:
        """For each level that was foretold, the share of its ranges that held.

        Where the run ends before the level, a range has failed if it was over by then, and otherwise is not counted.
        """
        for level in self.levels:
            end, hits = self.reached(j, level), []
            for now, seen in self.looks:
                if j not in seen or not (wait := seen[j].time_to(getattr(seen[j], level))):
                    continue
                if end is None and now + wait.latest < self._time[-1]:
                    hits.append(False)
                elif end is not None and now < end:
                    hits.append(wait.soonest <= end - now <= wait.latest)
            if hits:
                yield float(np.mean(hits))


def _percent(shares: list[Any]) -> float | None:
    return 100 * float(np.mean(shares)) if shares else None
