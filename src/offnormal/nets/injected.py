"""A sensor network for the user's own array, trained on the MAM-Net paper's faults injected into healthy rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.core.training import Training
from offnormal.datasets.faults import PAPER_KINDS, paper_windows
from offnormal.method.graph import Graph
from offnormal.nets.examples import Examples
from offnormal.nets.export import export
from offnormal.nets.loop import train_network
from offnormal.nets.registry import entry

WINDOWS = 2688  # an epoch: the size of the paper's smallest training set
AGEING = 0.3  # the spread of the logarithm of a healthy sensor's gain, so that its level alone accuses none


@dataclass(frozen=True)
class TrainedSensorNetwork:
    """`graph` takes plain readings (B, channels, window), and gives the logits of the three heads."""

    graph: Graph
    window: int  # rows
    kinds: tuple[str, ...]  # of the classes of `identify`, from 1 on
    accuracy: float  # the share of held-out faults whose kind and sensor are both right
    limit: float  # a probability above any that a wrong answer had there, taking the least of the three heads
    curve: list[dict[str, float]]  # a record for each epoch


def train_sensor_network(
    name: str,
    healthy: Sequence[Array],
    *,
    channels: Sequence[int] | None = None,
    training: Training = Training(),  # noqa: B008
) -> TrainedSensorNetwork:
    """`healthy` holds unbroken stretches (rows, channels) in time order, with no reading missing.

    Faults go into `channels`, or into all. The last fifth of the rows is held out.
    """
    window, stops = entry(name, "sensor").window, np.cumsum([len(stretch) for stretch in healthy])
    cut = stops[-1] * 4 // 5
    pieces = [np.split(one, [max(cut - stop + len(one), 0)]) for one, stop in zip(healthy, stops, strict=True)]
    parts = [[piece for piece in part if len(piece) >= window] for part in zip(*pieces, strict=True)]
    if not all(parts):
        raise InputError(
            f"{name} needs {window} healthy rows without a gap, both in the first four fifths of the history and in "
            "the last. Give more rows, or use the default sensor model."
        )

    def draw(part: int, count: int, epoch: int) -> Examples:
        rng = np.random.default_rng([training.seed % 2**64, part, epoch])
        windows = paper_windows(parts[part], count, rng, length=window, channels=channels)
        windows.values[:] *= rng.lognormal(0, AGEING, (*windows.values.shape[:2], 1))
        return Examples(windows.values, windows.answers)

    held_out = draw(1, WINDOWS // 8, 0)
    trained = train_network(
        name, lambda epoch: draw(0, WINDOWS, epoch), held_out, classes=len(PAPER_KINDS) + 1, training=training
    )
    graph = export(trained.net, held_out.values[:3])
    answers = [np.concatenate(head) for head in zip(*map(graph, np.array_split(held_out.values, 8)), strict=True)]
    faults = [softmax(logits.astype(float), axis=1)[:, 1:] for logits in answers[:3]]
    right = (1 + np.column_stack([head.argmax(axis=1) for head in faults]) == held_out.targets).all(axis=1)
    surest_error = np.min([head.max(axis=1) for head in faults], axis=0)[~right].max(initial=0)
    accuracy = float(right[held_out.targets[:, 0] > 0].mean())
    return TrainedSensorNetwork(
        graph, window, PAPER_KINDS, accuracy, max(0.99, (1 + float(surest_error)) / 2), trained.epochs
    )
