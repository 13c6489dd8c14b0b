"""Training a sensor network on faults injected into the user's own healthy rows."""

from dataclasses import replace

import numpy as np

from offnormal import nets
from offnormal.core.run import Array
from offnormal.core.training import Training
from offnormal.datasets.faults import PAPER_KINDS, Windows, draw_windows, fault, paper_windows
from offnormal.method.sensors import SensorModel
from offnormal.method.sensors.network import LARGEST, Network, read
from offnormal.method.sensors.records import KINDS
from offnormal.nets.examples import Examples
from offnormal.nets.export import export
from offnormal.nets.loop import train_network

DEFAULT = "shape-net"
ERRATIC = ("spikes", "noise", "dropouts")  # what the default network may call a suspect
SHAPES = (*ERRATIC, "offset", "stuck")  # what it learns to tell apart
WINDOWS = 2688  # an epoch: the size of the MAM-Net paper's smallest training set


def fit_network(
    values: Array, fresh: Array, model: SensorModel, name: str, training: Training
) -> tuple[Network | None, list[dict[str, float]], dict[str, float]]:
    """The network, its curves and its accuracy on the last fifth of the rows; no network if no channel is judged."""
    habits, whole_array = model.habits, name != "default"
    entry = nets.entry(name if whole_array else DEFAULT, "sensor")
    judged, window = habits["judged"] > 0, entry.window
    if not judged.any():
        return None, [], {}
    parts = _split(values, fresh, habits["mean"], window)
    recipe = entry.recipe
    if whole_array:  # as in the paper: each sensor over its largest healthy value
        centre, scale = np.zeros(len(judged)), np.maximum(np.abs(habits["lowest"]), np.abs(habits["highest"]))
        scale[scale == 0] = 1.0
        kinds = tuple(KINDS.index(kind) for kind in PAPER_KINDS)
    else:
        centre, scale = habits["mean"].copy(), habits["scale"].copy()
        kinds = tuple(KINDS.index(kind) if kind in ERRATIC else 0 for kind in SHAPES)
        recipe = replace(recipe, epochs=6, inputs="plain")
        training = replace(training, epochs=min(training.epochs or 6, 6), device="cpu")  # it takes seconds

    def draw(part: int, count: int, epoch: int) -> Examples:
        rng = np.random.default_rng([training.seed % 2**64, part, epoch])
        if whole_array:
            channels = np.flatnonzero(judged).tolist()
            windows = paper_windows(parts[part], count, rng, length=window, peak=scale, channels=channels)
            return examples(windows, scale)
        return examples(_shapes(parts[part], count, window, habits, rng), np.ones(1))

    validation = draw(1, WINDOWS // 8, 0)
    trained = train_network(
        entry.name, lambda epoch: draw(0, WINDOWS, epoch), validation,
        classes=len(kinds) + 1, training=training, recipe=recipe,
    )  # fmt: skip
    graph = export(trained.net, validation.values[:3])
    answers = zip(*(read(graph, batch) for batch in np.array_split(validation.values, 16)), strict=True)
    channel, named, probability = map(np.concatenate, answers)
    _, kind, sensor = validation.targets.T
    right = (named == kind) & (channel + 1 == sensor)
    # A network that can blame must be surer than it ever was of a wrong answer.
    limit = max(0.99, (1 + probability[~right].max(initial=0)) / 2) if whole_array else 0.8
    network = Network(
        graph, window, whole_array, (0, *kinds), habits["mean"].copy(), centre, scale, judged, float(limit)
    )
    return network, trained.epochs, {"injected_faults_named": float(right[kind > 0].mean())}


def examples(windows: Windows, scale: Array) -> Examples:
    """Windows over their sensors' `scale`, with the targets of the three heads."""
    scaled = np.clip(windows.values / scale[:, None], -LARGEST, LARGEST).astype(np.float32)
    return Examples(scaled, np.column_stack([windows.kind > 0, windows.kind, windows.sensor]).astype(np.int64))


def _split(values: Array, fresh: Array, mean: Array, window: int) -> list[list[Array]]:
    """Stretches to train on and to validate on, split by time. Where none holds a window, they are joined."""
    parts, cut = [], int(0.8 * len(values))
    for rows in (slice(cut), slice(cut, None)):
        filled = _held(values[rows], mean)
        stretches = [one for one in np.split(filled, np.flatnonzero(fresh[rows])) if len(one) >= window]
        parts.append(stretches or [np.pad(filled, ((0, window), (0, 0)), mode="symmetric")])
    return parts


def _held(values: Array, mean: Array) -> Array:
    if not np.isnan(values).any():
        return values
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))[:, None]))
    held = np.take_along_axis(values, latest, axis=0)
    return np.where(np.isnan(held), mean, held)


def _shapes(
    stretches: list[Array], count: int, window: int, habits: dict[str, Array], rng: np.random.Generator
) -> Windows:
    """One standardised channel a window, with a fault of any size, onset and duration."""
    channels = rng.choice(np.flatnonzero(habits["judged"]), count)
    values, kinds = np.empty((count, 1, window)), rng.integers(len(SHAPES) + 1, size=count)
    for channel in np.unique(channels):
        chosen = channels == channel
        values[chosen] = draw_windows([one[:, channel, None] for one in stretches], chosen.sum(), window, rng)
    for signal, kind, channel in zip(values[:, 0], kinds, channels, strict=True):
        mean, scale, rough = (float(habits[field][channel]) for field in ("mean", "scale", "rough"))
        if kind:
            length = int(min(rng.uniform(12, 2 * window), window))
            onset = rng.integers(window - length + 1) if rng.random() < 0.3 else window - length
            spread = scale * 10 ** rng.uniform(-1, 0.5) if rough < 0.5 else scale
            part = signal[onset : onset + length]
            part[:] = fault(part, SHAPES[kind - 1], mean, spread, rng.random(), rng)
        signal[:] = (signal - mean) / scale
    return Windows(values, kinds, np.minimum(kinds, 1))
