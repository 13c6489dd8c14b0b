"""Every architecture by name, with its source, its departures from that source and its training recipes."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple, TypeAlias, get_args, get_origin

import torch
from torch import nn

from offnormal.core.errors import InputError
from offnormal.nets.inputs import Kind

Task: TypeAlias = Literal["process", "sensor"]
RECIPES = ("printed", "tuned")
HEADS = ("detect", "identify", "locate")  # a sensor network's outputs: 2, `classes` and `channels` + 1 logits


@dataclass(frozen=True)
class Recipe:
    """How a network is trained.

    Args:
        epochs: The most epochs to train for.
        patience: Stop after this many epochs without a gain on validation. The best epoch is kept.
        batch: The number of windows in a step.
        optimizer: `adam` or `adamp`.
        learning_rate: The optimizer's rate, at its highest.
        weight_decay: The optimizer's weight decay.
        label_smoothing: The share of each label that is spread over all classes.
        schedule: How the rate changes: `constant`, `step` or `one-cycle`.
        decay_every: The epochs between the tenfold falls of the `step` schedule.
        bfloat16: Train in mixed precision where the hardware has it. Only large convolutions gain from it, and the
            weights stay float32.
        least_epochs: Never stop before this epoch.
        inputs: How the network scales its windows: `plain`; `min-max`; `peak`, over the largest healthy value;
            `standard`, in healthy standard deviations through asinh; or `process planes` or `sensor planes`, which
            show several views of each channel.
        healthy_noise: Add a random mix of healthy windows to each training window, this many times as wide as healthy
            variation.
        epoch_windows: The most windows that an epoch draws, since neighbouring ones repeat each other.
        window: The rows in a window, in place of the number that the network was registered with.
        fault_scaling: Scale the windows of a random fault about the healthy mean, by a factor whose logarithm has this
            spread, and mirror a quarter of them. A fault is random if it doubles some channel's standard deviation,
            and moves no channel's mean by more than that channel then varies.

    Example:
        >>> from offnormal import nets
        >>> recipe = nets.Recipe(epochs=5, learning_rate=0.01)
    """

    epochs: int = 50
    patience: int = 10
    batch: int = 32
    optimizer: Literal["adam", "adamp"] = "adam"
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    label_smoothing: float = 0.0
    schedule: Literal["constant", "step", "one-cycle"] = "constant"
    decay_every: int = 30
    bfloat16: bool = False
    least_epochs: int = 0
    inputs: Kind = "standard"
    healthy_noise: float = 0.0
    epoch_windows: int | None = None
    window: int | None = None
    fault_scaling: float = 0.0

    def __post_init__(self) -> None:
        for field in fields(self):
            if get_origin(field.type) is Literal and (value := getattr(self, field.name)) not in get_args(field.type):
                raise InputError(f"A recipe's {field.name} cannot be {value!r}. Choose from {get_args(field.type)}.")

    def last_epoch(self, best: int) -> int:
        """The epoch that ends training, unless a later one improves on epoch `best`."""
        return min(self.epochs, max(best + self.patience, self.least_epochs))


class Departure(NamedTuple):
    """Where we differ from a paper, or settle what it leaves open."""

    paper: str
    we: str
    why: str


@dataclass(frozen=True)
class Entry:
    """An architecture. `build(channels=, length=, classes=)` gives a module that takes (batch, channels, time)."""

    name: str
    build: Callable[..., nn.Module]
    task: Task
    summary: str = ""
    source: str = ""
    window: int = 32  # rows that it is given by default
    recipe: Recipe = Recipe()  # "tuned": the one that `fit` uses
    departures: tuple[Departure, ...] = ()
    reconstruction: bool = False  # its source only names it, or leaves most of it open
    heads: tuple[str, ...] = HEADS  # sensor networks only
    printed: Recipe | None = None  # its paper's own recipe, where it has a paper

    def recipe_called(self, name: str) -> Recipe:
        """The `printed` or the `tuned` recipe. A network without a paper has one recipe under both names."""
        if name not in RECIPES:
            raise InputError(f"There is no recipe called {name!r}. Choose from: {', '.join(RECIPES)}.")
        return self.printed if name == "printed" and self.printed else self.recipe

    @property
    def diagnoses(self) -> bool:
        """Whether `fit` can use it: a single-task head answers too little."""
        return self.heads == HEADS


REGISTRY: dict[str, Entry] = {}


def register(name: str, build: Callable[..., nn.Module], task: Task, **described: Any) -> Entry:
    """Add a network under a name, for this process. A notebook may register its own name again.

    Args:
        name: The name by which `fit`, the classifiers and the benchmarks will know it.
        build: A function or class that takes `channels`, `length` and `classes`, and gives a PyTorch module.
        task: `process` or `sensor`.
        **described: Further fields of its `Entry`, such as `window`, the number of rows that it sees, and `recipe`.

    Returns:
        Its `Entry`.

    Example:
        >>> from torch import nn
        >>> from offnormal import nets
        >>> def linear(channels, length, classes):
        ...     return nn.Sequential(nn.Flatten(), nn.Linear(channels * length, classes))
        >>> nets.register("linear", linear, "process", window=16).window
        16
    """
    if task not in ("process", "sensor"):
        raise InputError(f"The task of model {name!r} is {task!r}. Give 'process' or 'sensor'.")
    if name == "default" or (name in REGISTRY and built_in(name)):
        raise InputError(f"{name!r} is the name of a built-in model. Give yours another.")
    REGISTRY[name] = Entry(name, build, task, **described)
    return REGISTRY[name]


def built_in(name: str) -> bool:
    """Whether a registered architecture comes with offnormal."""
    build = REGISTRY[name].build
    return getattr(build, "func", build).__module__.startswith(f"{__package__}.")


def entry(name: str, task: Task | None = None) -> Entry:
    """Look up a network.

    Args:
        name: Its name, as `offnormal models` lists it.
        task: With `process` or `sensor`, look only among the networks that `fit` can use for that task.

    Returns:
        Its `Entry`, which has its `window`, its tuned `recipe` and its paper's `printed` one.

    Example:
        >>> from offnormal import nets
        >>> nets.entry("mam-net").printed.epochs
        50
    """
    choices = {key: one for key, one in REGISTRY.items() if task is None or (one.task == task and one.diagnoses)}
    if name not in choices:
        kind = f"{task} model" if task else "model"
        raise InputError(f"{name!r} is not a {kind} that can be used here. Choose from: {', '.join(choices)}.")
    return choices[name]


def create(name: str, *, channels: int, length: int, classes: int, **options: Any) -> nn.Module:
    """Make a network with random weights, for a training loop of your own.

    Args:
        name: Its name, as `offnormal models` lists it.
        channels: The number of channels in a window.
        length: The number of rows in a window.
        classes: The number of classes, with the healthy one.
        **options: Further arguments of that network.

    Returns:
        A PyTorch module that takes float32 windows (batch, channels, time).

    Example:
        >>> import torch
        >>> from offnormal import nets
        >>> network = nets.create("dmca-bigrun", channels=9, length=32, classes=7)
        >>> network(torch.zeros(2, 9, 32)).shape
        torch.Size([2, 7])
    """
    return entry(name).build(channels=channels, length=length, classes=classes, **options)


def count_parameters(name: str, *, channels: int, length: int, classes: int, **options: Any) -> int:
    """The size of a network, without allocating it."""
    with torch.device("meta"):
        net = create(name, channels=channels, length=length, classes=classes, **options)
    return sum(parameter.numel() for parameter in net.parameters())
