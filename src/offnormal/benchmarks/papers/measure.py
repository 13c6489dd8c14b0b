"""Train a network by one of its recipes, and measure it."""

import hashlib
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.manifold import TSNE
from sklearn.metrics import confusion_matrix
from torch import nn

from offnormal import nets
from offnormal.core.run import Array
from offnormal.core.training import Training
from offnormal.nets.examples import Batches, Examples
from offnormal.nets.loop import train_network
from offnormal.nets.network import Network, outputs_of
from offnormal.nets.registry import Task, built_in

TUNED = "tuned/"
PREFIXES = {"printed": "", "tuned": TUNED}  # before a model's name, in those of its cells and rows
EMBEDDED = 500  # test windows in a t-SNE


@dataclass(frozen=True)
class Tested:
    """A trained network and what it said of the test windows."""

    net: Network
    predictions: list[Array]  # for each output, (windows,)
    features: list[Array]  # for each output, what its last linear layer was given
    record: dict[str, Any]  # JSON: its size, times and curves


def users_models(task: Task) -> dict[str, str]:
    """The models that a user has registered, each with a digest that changes when the model does."""
    digests = {}
    for name, entry in nets.REGISTRY.items():
        if entry.task == task and not built_in(name):
            with torch.random.fork_rng(devices=[]), torch.no_grad():
                torch.manual_seed(0)
                net = nets.create(name, channels=14, length=entry.window, classes=6).eval()
                answers = [
                    output.round(decimals=3).tolist() for output in outputs_of(net(torch.rand(2, 14, entry.window)))
                ]
            digests[name] = hashlib.sha256(repr((net, entry.window, answers)).encode()).hexdigest()[:12]
    return digests


@contextmanager
def cell_training(folder: Path, seed: int, quick: bool, device: str) -> Iterator[Training]:
    """How a cell trains. Its checkpoints, up to 400 MB each, go once it has its figures."""
    if quick:
        yield Training(epochs=1, seed=seed, device=device)
    else:
        yield Training(seed=seed, device=device, checkpoints=folder / "checkpoints", progress=True)
        shutil.rmtree(folder / "checkpoints")


def both_recipes(models: Sequence[str]) -> list[str]:
    """Each model's name under the printed recipe, then each one's under the tuned."""
    return [prefix + model for prefix in PREFIXES.values() for model in models]


def train_and_test(
    name: str,
    recipe: nets.Recipe,
    examples: Examples,
    validation: Examples,
    test: Examples,
    *,
    classes: int,
    training: Training,
    timed_batch: int,
    **options: Any,
) -> Tested:
    """Times are the processor's, so that a busy machine does not stretch them."""
    trained = train_network(name, examples, validation, classes=classes, training=training, recipe=recipe, **options)
    batches = Batches(test, torch.device("cpu"))
    parts = [_look(trained.net, batches[at : at + 64][0]) for at in range(0, len(test), 64)]
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    record = {
        "parameters": sum(parameter.numel() for parameter in trained.net.parameters()),
        "training_s": trained.seconds,
        "test_s": _seconds_a_call(trained.net, batches[:timed_batch][0], repeats=min(10, len(parts))),
        "kept_epoch": trained.best,
        "curve": trained.epochs,
    }
    return Tested(trained.net, columns[::2], columns[1::2], record)


@torch.no_grad()
def _look(net: nn.Module, windows: torch.Tensor) -> list[Array]:
    """Each output's predictions, then its features. An output that no linear layer gave is its own features."""
    seen: list[tuple[torch.Tensor, torch.Tensor]] = []
    layers = [layer for layer in net.modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_hook(lambda _, given, made: seen.append((given[0], made))) for layer in layers]
    columns = []
    for logits in outputs_of(net(windows)):
        columns += [logits.argmax(1), next((given for given, made in seen if made is logits), logits)]
    for hook in hooks:
        hook.remove()
    return [column.numpy() for column in columns]


@torch.no_grad()
def _seconds_a_call(net: nn.Module, windows: torch.Tensor, repeats: int) -> float:
    started, calls = time.process_time(), 0
    while calls < repeats or time.process_time() - started < 0.01 * repeats:  # Windows' clock ticks every 16 ms
        net(windows)
        calls += 1
    return (time.process_time() - started) / calls


def confusion(true: Array, predicted: Array, classes: int) -> list[list[int]]:
    """Counts by true class, then by predicted class. A last column counts answers that are none of the classes."""
    return list(confusion_matrix(true, predicted, labels=np.arange(classes + 1))[:-1].tolist())


def embed(features: Array, true: Array) -> dict[str, list[Any]]:
    """A t-SNE of evenly spaced test windows."""
    chosen = np.unique(np.linspace(0, len(true) - 1, EMBEDDED).astype(int))
    tsne = TSNE(perplexity=min(30, len(chosen) / 3), init="random", random_state=0)
    points = tsne.fit_transform(features[chosen]).astype(float)
    return {"points": points.round(2).tolist(), "classes": true[chosen].tolist()}
