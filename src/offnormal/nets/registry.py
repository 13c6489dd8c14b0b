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
    """How an architecture is trained."""

    epochs: int = 50
    patience: int = 10  # stop after this many epochs without a gain on validation
    batch: int = 32
    optimizer: Literal["adam", "adamp"] = "adam"
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    label_smoothing: float = 0.0
    schedule: Literal["constant", "step", "one-cycle"] = "constant"
    decay_every: int = 30  # epochs between the tenfold falls of the "step" schedule
    bfloat16: bool = False  # channels last, and mixed precision on a CPU that has it: only large convolutions gain
    least_epochs: int = 0  # before which a plateau does not stop it
    inputs: Kind = "standard"  # what the layers are shown of a window
    healthy_noise: float = 0.0  # fresh healthy variation added to each training window, as a multiple of its own
    epoch_windows: int | None = None  # the most that an epoch draws: neighbouring windows repeat each other
    window: int | None = None  # rows, where they are not the entry's
    fault_scaling: float = 0.0  # the spread of the logarithm of a random fault's size in training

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
    """Add an architecture. `described` are the fields of `Entry`. A notebook may register its own name again."""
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
    """Look a name up. With `task`, only among the models that can diagnose that task."""
    choices = {key: one for key, one in REGISTRY.items() if task is None or (one.task == task and one.diagnoses)}
    if name not in choices:
        kind = f"{task} model" if task else "model"
        raise InputError(f"{name!r} is not a {kind} that can be used here. Choose from: {', '.join(choices)}.")
    return choices[name]


def create(name: str, *, channels: int, length: int, classes: int, **options: Any) -> nn.Module:
    """A new network with random weights. `classes` counts the healthy class."""
    return entry(name).build(channels=channels, length=length, classes=classes, **options)


def count_parameters(name: str, *, channels: int, length: int, classes: int, **options: Any) -> int:
    """The size of a network, without allocating it."""
    with torch.device("meta"):
        net = create(name, channels=channels, length=length, classes=classes, **options)
    return sum(parameter.numel() for parameter in net.parameters())
