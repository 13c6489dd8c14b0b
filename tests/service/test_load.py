from offnormal import reader
from offnormal.benchmarks.live import hold


def test_the_load_benchmark_counts_every_sample(reactor, tmp_path):
    (run,) = reader.read(reactor.file)
    figures = hold(reactor.model, (run, run[500:]), tmp_path / "state", assets=12, seconds=3)
    assert (figures["samples"], figures["unanswered"], figures["lost"]) == (36, 0, 0)
    assert 0 < figures["median_ms"] <= figures["p99_ms"]
