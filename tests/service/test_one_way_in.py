"""One recording gives the same rows as a file of any layout, and live over any protocol."""

import tempfile
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import offnormal
from offnormal.core.run import Clock
from offnormal.reader import time_text

SCANS, START = 30, 1_700_000_000
VERDICT = ("time", "state", "fault", "sensors", "score")


def recording(reactor, seed, step, skew, jitter, lull):
    """The reactor's healthy rows as single readings in time order, and as the values of each scan."""
    rng, names = np.random.default_rng(seed), reactor.channels
    scans = [sample["values"] for sample in reactor.samples[70 : 70 + SCANS]]
    begun = START + step * np.arange(SCANS) + lull * (np.arange(SCANS) >= rng.integers(5, SCANS))
    offsets = (
        skew * np.arange(len(names)) + jitter * rng.random((SCANS, 1)) + skew / 4 * rng.random((SCANS, len(names)))
    )
    times = [time_text(round(time, 3), Clock("dated")) for time in (begun[:, None] + offsets * step / 60).ravel()]
    values = [scan[name] for scan in scans for name in names]
    return pl.DataFrame({"time": times, "tag": names * SCANS, "value": values}).sort("time", maintain_order=True), scans


def deliveries(readings, seed):
    """The readings cut anywhere into deliveries of samples, of which some come twice."""
    rng = np.random.default_rng(seed)
    cuts = np.flatnonzero(rng.random(len(readings)) < rng.choice([0.05, 0.4]))
    for start, stop in pairwise(sorted({0, *cuts.tolist(), len(readings)})):
        parts = readings[start:stop].partition_by("time", maintain_order=True)
        samples = [{"time": part["time"][0], "values": dict(part.select("tag", "value").rows())} for part in parts]
        yield from [samples] * (1 + (rng.random() < 0.1))


def from_files(model, readings, seed):
    twice = pl.concat([readings, readings.sample(20, seed=seed)])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        readings.pivot("tag", index="time").write_csv(folder / "wide.csv")
        twice.sample(fraction=1, shuffle=True, seed=seed).write_csv(folder / "long.csv")
        (folder / "tags").mkdir()
        for at, own in enumerate(twice.partition_by("tag")):
            own.select("time", pl.col("value").alias(own["tag"][0])).write_csv(folder / "tags" / f"{at}.csv")
        return {form: model.diagnose(folder / form) for form in ("wide.csv", "long.csv", "tags")}


def verdicts(rows):
    return [[row[name] for name in VERDICT] for row in rows]


def test_every_way_in_gives_the_same_rows(serve, reactor, broker, until):
    broker.start()
    service, model, numbers = serve(reactor.model, f"mqtt.url = '{broker.url}'"), offnormal.load(reactor.model), count()
    until(lambda: service.metric('connected{link="mqtt"}') == 1)

    @settings(max_examples=8)
    @given(
        seed=st.integers(0, 999),
        step=st.sampled_from([60, 20]),
        skew=st.sampled_from([0, 0.1, 6]),
        jitter=st.sampled_from([0, 3]),
        lull=st.sampled_from([0, 130, 1234]),
    )
    def check(seed, step, skew, jitter, lull):
        readings, scans = recording(reactor, seed, step, skew, jitter, lull)
        files = from_files(model, readings, seed)
        found = {form: verdicts(result.rows.to_dicts()) for form, result in files.items()}
        monitor, asset, rows = model.monitor(), next(numbers), []
        for samples in deliveries(readings, seed):
            service.send(f"http-{asset}", samples)
            broker.publish(f"offnormal/mqtt-{asset}/samples", {"samples": samples})
            for sample in samples:
                monitor.update(sample["values"], sample["time"])
                rows += monitor.rows
        until(lambda: len(service.rows(f"mqtt-{asset}")) == len(rows))
        found |= {way: verdicts(service.rows(f"{way}-{asset}")) for way in ("http", "mqtt")}
        assert found == dict.fromkeys(found, verdicts(rows))
        assert {row["state"] for row in rows} <= {"warming_up", "normal"} or step != 60
        trend = service.get(f"assets/http-{asset}/trend", channel=reactor.channels)["channels"]
        made = [
            dict(zip(reactor.channels, row, strict=True))
            for row in zip(*(one["measured"] for one in trend), strict=True)
        ]
        assert made == scans if step == 60 else all(row in scans for row in made) and len(made) >= SCANS / 3

    check()
