import shutil

import pytest
from service.mosquitto import PATH

from offnormal import reader
from rigs.chaos.cells import endure
from rigs.load.cells import hold

needs_mosquitto = pytest.mark.skipif(not shutil.which("mosquitto", path=PATH), reason="mosquitto is not installed")


@pytest.mark.parametrize("way", [{"batch": 2}, pytest.param({"mqtt": True}, marks=needs_mosquitto)], ids=str)
def test_the_load_rig_counts_every_sample(reactor, tmp_path, way):
    (run,) = reader.read(reactor.file)
    figures = hold(reactor.model, [run, run[500:]], tmp_path / "run", assets=12, seconds=2, **way)
    assert (figures["samples"], figures["unanswered"], figures["lost"]) == (24, 0, 0)
    assert 0 < figures["median_ms"] <= figures["p99_ms"]


@needs_mosquitto
def test_kills_broker_restarts_a_full_disk_a_failing_receiver_and_disorder_lose_nothing(reactor, tmp_path):
    figures = endure(reactor.model, tmp_path, kills=8)
    assert (
        min(
            figures[name]
            for name in ("broker_restarts", "failed_posts", "jobs", "late_rows", "events", "announcements")
        )
        > 0
    )
    assert {name: count for name, count in figures.items() if name.endswith(("wrong", "missing")) and count} == {}
