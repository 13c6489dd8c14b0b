"""Reports on made-up verdicts, for the cases that no fitted model gives on demand."""

import json
import re
from dataclasses import replace
from html import unescape
from types import SimpleNamespace

import numpy as np
import pytest

from offnormal.core.run import Clock, Run, Schema
from offnormal.core.summary import Summary
from offnormal.core.verdict import STATES, Event, Evidence, Verdicts
from offnormal.report import Report


class Plant:
    """Channels that read 50 with a spread of 1, a row a minute from 2024; a fault adds 10 to its evidence."""

    def __init__(self, channels=("flow", "level", "heat"), zone=None, **schema):
        self.schema = Schema(tuple(channels), 60.0, Clock("dated", zone), **schema)
        summary = Summary("0", 0, ("history",), {"normal": 100}, backed=self.schema.channels)
        self.model = SimpleNamespace(schema=self.schema, watch="both", classes=(), summary=summary, fingerprint="0")
        self.model.condition = self.model.responses = None
        self.model.notices = SimpleNamespace(warning=np.full((2, 1, len(channels)), 8.0))
        self.noise = np.random.default_rng(0).uniform(48.3, 51.7, (5003, len(channels)))

    def time(self, row):
        return 1704067200 + 60.0 * row

    def event(self, onset, cleared=None, *, number=0, run="unit", state="process_fault", fault="leak", **more):
        channels = more.pop("channels", self.schema.channels[:1])
        sensors = tuple(channels) if state == "sensor_fault" else ()
        evidence = tuple(Evidence(channel, 60.0, 50.0, 10.0) for channel in channels)
        times = self.time(onset), self.time(onset + 5), cleared and self.time(cleared)
        return Event(run, number, *times, state, fault, sensors, 0.93, evidence, **more)

    def chunks(self, rows, events=(), size=10_000, name="unit"):
        for first in range(0, rows, size):
            index = np.arange(first, min(first + size, rows))
            time, values = self.time(index), self.noise[index % len(self.noise)]
            state, failed, told = np.zeros(len(time), int), np.zeros(values.shape, bool), []
            for event in events:
                end = event.cleared or np.inf
                if event.onset > time[-1] or end < time[0]:
                    continue
                columns = [self.schema.channels.index(evidence.channel) for evidence in event.evidence]
                alarmed = (time >= event.raised) & (time < end)
                values[np.ix_((time >= event.onset) & (time < end), columns)] += 10
                failed[np.ix_(alarmed, columns)] |= bool(event.sensors)
                state[alarmed] = STATES.index(event.state)
                if event.raised <= time[-1]:
                    told.append(event if end <= time[-1] else replace(event, cleared=None))
            ones, score = np.ones(values.shape), np.abs(values - 50).max(axis=1) / 3
            fault, ageing = np.full(len(time), ""), np.zeros(values.shape[1])
            verdicts = Verdicts(
                time, state, fault, failed, failed, score, score, 50 * ones, ones, ones, ageing, tuple(told)
            )
            yield Run(name, self.schema.channels, time, values, self.schema.clock, 60.0), verdicts

    def report(self, *streams, title="Unit"):
        report = Report(self.model, title)
        for stream in streams:
            for run, verdicts in stream:
                report.add(run, verdicts)
        return report


@pytest.fixture
def plant():
    return Plant


@pytest.fixture
def text():
    """What a page says, on one line."""

    def read(html):
        body = re.sub(r"<script.*?</script>|</?b\b.*?>", "", html[html.index("<body") :], flags=re.S)
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())

    return read


@pytest.fixture
def drawn():
    """The data of a page's charts of one kind."""
    return lambda html, kind: [json.loads(data) for data in re.findall(rf'"{kind}"><script[^>]*>(.*?)<', html)]


@pytest.fixture
def show(page, tmp_path):
    """Open a page from a file, with no network."""

    def load(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.context.set_offline(True)
        page.goto((tmp_path / "page.html").as_uri())
        return page

    return load
