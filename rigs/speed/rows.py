"""Rows in memory against peers, in one process, on one thread, on the te-braatz data."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

import offnormal
from offnormal import nets
from offnormal.benchmarks.process import scored
from offnormal.benchmarks.trial import judged, percent, shared_model
from offnormal.datasets import catalog
from offnormal.datasets.tennessee import FAULTS_17
from offnormal.evaluate import evaluate_rows
from offnormal.method.graph import Graph
from offnormal.nets.export import export
from offnormal.nets.inputs import Inputs
from offnormal.nets.network import Network
from offnormal.store import model_file
from rigs.speed import timing
from rigs.speed.minirocket import WINDOW, fit_peer, windows


def _on_one_thread(rounds: int, *contenders: Callable[[], object]) -> list[float]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            return timing.in_turn(rounds, *contenders)
    finally:
        torch.set_num_threads(before)


def _repeated(call: Callable[[], object], times: int) -> Callable[[], object]:
    return lambda: [call() for _ in range(times)]


def _model(folder: Path, watch: str, source: Path, faults: Sequence[int], fit: dict[str, Any]) -> Path:
    return shared_model(folder, scored("te-braatz", source, faults).train, watch=watch, **fit)[0]


def rows_a_second(folder: Path, watch: str, rounds: int, **data: Any) -> dict[str, Any]:
    """Arrays in memory to a verdict for each row."""
    peer = fit_peer(data["source"], data["faults"])
    model = model_file.load(_model(folder, watch, **data))
    test = scored("te-braatz", data["source"], data["faults"]).test
    sample = test[::3]  # the peer needs seconds for each round
    ours, theirs = _on_one_thread(
        rounds, partial(judged, model, sample), lambda: [peer.predict(r.values) for r in sample]
    )
    rate, peer_rate = sum(map(len, sample)) / ours, sum(len(run) - WINDOW + 1 for run in sample) / theirs
    evaluation = evaluate_rows(judged(model, test), model.classes)
    return {
        "times MiniRocket": rate / peer_rate,
        "rows a second": rate,
        "MiniRocket rows a second": peer_rate,
        "macro recall %": 100 * evaluation.macro_recall,
        "MiniRocket macro recall %": 100 * peer.macro_recall,
        "false alarms %": percent(evaluation.false_alarms),
        "MiniRocket false alarms %": 100 * peer.false_alarms,
    }


def one_row(folder: Path, rounds: int, **data: Any) -> dict[str, Any]:
    """Each new row through `Model.monitor()`, over a run that is healthy at first and then faulty."""
    peer = fit_peer(data["source"], data["faults"])
    model = offnormal.load(_model(folder, "process", **data))
    run = scored("te-braatz", data["source"], data["faults"]).test[1][: 400 + WINDOW]
    samples = [dict(zip(run.channels, row, strict=True)) for row in run.values.tolist()]

    def monitor() -> None:
        live = model.monitor()
        for sample, moment in zip(samples, run.time.tolist(), strict=True):
            live.update(sample, time=moment)

    ours, theirs = _on_one_thread(
        rounds, monitor, lambda: [peer.predict(run.values[i : i + WINDOW]) for i in range(400)]
    )
    ours, theirs = ours / len(run), theirs / 400
    return {"times faster than MiniRocket": theirs / ours, "ms": 1e3 * ours, "MiniRocket ms": 1e3 * theirs}


def _network(source: Path, name: str) -> tuple[torch.nn.Module, Graph, Any]:
    """A network, its graph and 12 scaled windows. Training would change the weights, but not the work."""
    healthy = catalog.load("te-braatz", source).train[0].values
    entry = nets.entry(name)
    examples = windows((healthy - healthy.mean(axis=0)) / healthy.std(axis=0), entry.window)[:12]
    classes = 1 + len(FAULTS_17) if entry.task == "process" else 6
    layers = nets.create(name, channels=healthy.shape[1], length=entry.window, classes=classes)
    net = Network(Inputs(), layers, examples).eval()
    return net, export(net, examples[:3]), examples


def one_window(folder: Path, source: Path, name: str, calls: int) -> dict[str, Any]:
    """The exported graph against the same weights in eager PyTorch."""
    net, graph, examples = _network(source, name)
    with torch.inference_mode():
        window = torch.from_numpy(examples[:1])
        contenders = _repeated(partial(graph, examples[:1]), calls), _repeated(partial(net, window), calls)
        ours, eager = (seconds / calls for seconds in _on_one_thread(5, *contenders))
    return {"times faster than eager": eager / ours, "ms": 1e3 * ours, "eager ms": 1e3 * eager}
