"""The one training loop."""

import hashlib
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from adamp import AdamP
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from offnormal import nets
from offnormal.core.errors import InputError
from offnormal.core.files import replacing
from offnormal.core.training import Training
from offnormal.nets.augment import Augmentation
from offnormal.nets.examples import Batches, Examples, epoch_order
from offnormal.nets.inputs import learn_inputs
from offnormal.nets.network import Network, outputs_of
from offnormal.nets.precision import has_bfloat16, stated_precision

LEAST_GAIN = 1e-3  # of validation loss, at equal accuracy


@dataclass(frozen=True)
class Trained:
    """A network on the CPU, in evaluation mode, with the weights of its best epoch. It takes plain readings."""

    net: Network
    epochs: list[dict[str, float]]  # epoch, loss, accuracy, validation_loss, validation_accuracy
    best: int  # the epoch that was kept, from 1
    seconds: float  # of processor time, over all threads and all resumptions


def choose_device(name: str) -> torch.device:
    """The device that `--device` names."""
    for choice in ("cuda", "mps", "cpu") if name == "auto" else (name,):
        with suppress(RuntimeError, AssertionError, ImportError):  # a GPU can be present, and too old or full
            (torch.ones(1, device=choice) + 1).item()
            return torch.device(choice)
    raise InputError(f"The device {name!r} cannot be used on this machine. Give auto or cpu.")


def train_network(
    name: str,
    examples: Examples | Callable[[int], Examples],
    validation: Examples | None,
    *,
    classes: int,
    training: Training = Training(),  # noqa: B008
    recipe: nets.Recipe | None = None,
    balanced: bool = False,
    **options: Any,
) -> Trained:
    """Build the registered network `name` with `options`, and train it by `recipe` or else by its tuned one.

    The examples are plain readings, and class 0 is healthy: the network learns the recipe's inputs from them.
    `examples` may be a function of the epoch, from 0; it must give the same for the same epoch, for a fit to resume.
    `balanced` makes the classes of the first output count equally. Without `validation` the last epoch is kept.
    A checkpoint stays when training ends, so that a later stage can be interrupted too: the caller removes the folder.
    """
    recipe = recipe or nets.entry(name).recipe
    if training.epochs is not None:
        recipe = replace(recipe, epochs=training.epochs)
    first = examples(0) if callable(examples) else examples
    if len(first) < 2 or recipe.epochs < 1:
        raise InputError(f"{name} needs two windows and one epoch, and has {len(first)} and {recipe.epochs}.")
    device = choose_device(training.device)
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus), _bar(training.progress) as bar, ExitStack() as settings:
        _seed(training.seed, 0)
        net = _build(name, recipe, first, classes, options)
        _check_outputs(name, net, first)
        checkpoint = None
        if training.checkpoints is not None:
            identity = (name, asdict(recipe), training.seed, device.type, balanced, torch.__version__)
            checkpoint = training.checkpoints / f"{_fingerprint(net, identity, first, validation)}.pt"
        net.to(device)
        settings.enter_context(stated_precision(net))
        if recipe.bfloat16 and recipe.optimizer != "adamp":  # AdamP takes flat views of the weights
            net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimizer = _optimizer(net, recipe)
        state = _resume(checkpoint, net, optimizer)
        batches, held_out = Batches(first, device), Batches(validation, device) if validation else None
        augment = Augmentation(recipe, first, device)
        task = bar.add_task(name, total=recipe.epochs, completed=len(state["epochs"]), note="")
        while not state["done"]:
            started, epoch = time.process_time(), len(state["epochs"])
            if epoch and callable(examples):
                batches = Batches(examples(epoch), device)
            order = epoch_order(batches.targets[:, 0].cpu().numpy(), balanced, _seed(training.seed, epoch + 1))
            drawn = torch.tensor(order[: recipe.epoch_windows])
            record = _learn(net, optimizer, recipe, batches, augment, drawn, epoch, partial(bar.advance, task))
            if held_out:
                record |= _validate(net, recipe, held_out, balanced)
                bar.update(task, note=f"epoch {epoch + 1}, validation {record['validation_accuracy']:.1%}")
            if not all(map(math.isfinite, record.values())):
                raise InputError(f"Training {name} gave a loss that is not a number. Check the data for huge values.")
            state["epochs"].append(record)
            if not (held_out and epoch) or _gained(record, state["epochs"][state["best"] - 1]):
                state["best"], state["weights"] = epoch + 1, {k: v.clone() for k, v in net.state_dict().items()}
            state["done"] = epoch + 1 >= recipe.last_epoch(state["best"])
            state["seconds"] += time.process_time() - started
            _save(checkpoint, state, net, optimizer)
        bar.update(task, completed=recipe.epochs, note=f"kept epoch {state['best']} of {len(state['epochs'])}")
    net.load_state_dict(state["weights"])
    net.zero_grad()
    net.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    return Trained(net, state["epochs"], state["best"], state["seconds"])


def _build(name: str, recipe: nets.Recipe, examples: Examples, classes: int, options: dict[str, Any]) -> Network:
    if not np.isfinite(examples.values).all():
        raise InputError(f"A window for {name} holds a reading that is not a number. Fill it in, or leave it out.")
    inputs, (channels, length) = learn_inputs(recipe.inputs, examples), examples.shape
    if inputs.planes > 1 and nets.entry(name).task == "sensor":  # it must still know how many sensors it locates
        options = options | {"planes": inputs.planes}
    else:
        channels *= inputs.planes
    layers = nets.create(name, channels=channels, length=length, classes=classes, **options)
    return Network(inputs, layers, examples.healthy())


@torch.no_grad()
def _check_outputs(name: str, net: nn.Module, examples: Examples) -> None:
    """A user's own module may not answer as its task asks."""
    shapes = [tuple(output.shape) for output in outputs_of(net.eval()(torch.zeros(2, *examples.shape)))]
    wanted = [(2, top + 1) for top in examples.targets.reshape(len(examples), -1).max(axis=0).astype(int).tolist()]
    if len(shapes) != len(wanted) or any(
        len(shape) != 2 or shape[0] != 2 or shape < least for shape, least in zip(shapes, wanted, strict=True)
    ):
        raise InputError(
            f"For two windows {name} gives outputs of shapes {shapes}, and its task needs {wanted}. "
            "Return one tensor of logits (batch, classes) for each output."
        )


def _seed(seed: int, epoch: int) -> np.random.Generator:
    """Each epoch's chance comes from the seed alone, so a checkpoint need not hold the generators."""
    rng = np.random.default_rng([seed % 2**64, epoch])
    torch.manual_seed(int(rng.integers(2**63)))
    return rng


def _bar(shown: bool) -> Progress:
    name, note = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[note]}"))
    left = TimeRemainingColumn(elapsed_when_finished=True)
    return Progress(name, BarColumn(), left, note, console=Console(stderr=True), disable=not shown)


def _optimizer(net: nn.Module, recipe: nets.Recipe) -> torch.optim.Optimizer:
    if recipe.optimizer == "adamp":
        return AdamP(net.parameters(), weight_decay=recipe.weight_decay, nesterov=True)
    return torch.optim.AdamW(net.parameters(), weight_decay=recipe.weight_decay, fused=True)


def _learning_rate(recipe: nets.Recipe, epoch: float) -> float:
    if recipe.schedule == "step":
        return recipe.learning_rate * 0.1 ** (epoch // recipe.decay_every)
    if recipe.schedule == "one-cycle":
        share = epoch / recipe.epochs
        return recipe.learning_rate * min(0.04 + 10 * share, (1 + math.cos(math.pi * share)) / 2)
    return recipe.learning_rate


def _forward(net: nn.Module, recipe: nets.Recipe, windows: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Each window's loss, summed over the outputs, and the share of its outputs that are right."""
    # Validation is in float32, as the graph will be.
    mixed = net.training and recipe.bfloat16 and has_bfloat16(windows.device)
    with torch.autocast("cuda" if windows.is_cuda else "cpu", torch.bfloat16, enabled=mixed):
        pairs = list(zip(outputs_of(net(windows)), targets.T, strict=True))
    losses = [cross_entropy(z.float(), y, reduction="none", label_smoothing=recipe.label_smoothing) for z, y in pairs]
    return torch.stack(losses).sum(0), torch.stack([z.argmax(1) == y for z, y in pairs]).float().mean(0)


def _learn(
    net: nn.Module,
    optimizer: torch.optim.Optimizer,
    recipe: nets.Recipe,
    batches: Batches,
    augment: Augmentation,
    order: Tensor,
    epoch: int,
    advance: Callable[[float], None],
) -> dict[str, float]:
    net.train()
    steps = max(1, len(order) // max(2, recipe.batch))  # the remainder is spread: batch norm cannot take one window
    totals = torch.zeros(2, device=batches.targets.device)
    for step, index in enumerate(order.to(totals.device).tensor_split(steps)):
        optimizer.param_groups[0]["lr"] = _learning_rate(recipe, epoch + step / steps)
        windows, targets = batches[index]
        losses, right = _forward(net, recipe, augment(windows, targets[:, 0]), targets)
        optimizer.zero_grad()
        losses.mean().backward()
        optimizer.step()
        totals += torch.stack([losses.detach().sum(), right.sum()])
        advance(1 / steps)
    loss, accuracy = (totals / len(order)).tolist()
    return {"epoch": epoch + 1, "loss": loss, "accuracy": accuracy}


@torch.no_grad()
def _validate(net: nn.Module, recipe: nets.Recipe, batches: Batches, balanced: bool) -> dict[str, float]:
    net.eval()
    classes, size = batches.targets[:, 0].cpu().numpy(), 4 * recipe.batch
    parts = [torch.stack(_forward(net, recipe, *batches[at : at + size])) for at in range(0, len(classes), size)]
    weights = 1 / np.bincount(classes)[classes] if balanced else None
    loss, accuracy = np.average(torch.cat(parts, dim=1).cpu().double().numpy(), axis=1, weights=weights).tolist()
    return {"validation_loss": loss, "validation_accuracy": round(accuracy, 6)}


def _gained(record: dict[str, float], best: dict[str, float]) -> bool:
    return (record["validation_accuracy"], best["validation_loss"] - LEAST_GAIN) > (
        best["validation_accuracy"],
        record["validation_loss"],
    )


def _fingerprint(net: nn.Module, settings: object, examples: Examples, validation: Examples | None) -> str:
    """Names a checkpoint after all that decides it, so that no other fit takes it up."""
    arrays = [tensor.numpy() for tensor in net.state_dict().values()]
    for one in (examples, validation) if validation else (examples,):
        arrays += [one.values, one.targets, np.array(one.shape), *([] if one.ends is None else [one.ends])]
    digest = hashlib.sha256(repr((settings, net, [(array.shape, array.dtype) for array in arrays])).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


def _resume(checkpoint: Path | None, net: nn.Module, optimizer: torch.optim.Optimizer) -> dict[str, Any]:
    if checkpoint is None or not checkpoint.exists():
        return {"epochs": [], "best": 0, "weights": {}, "seconds": 0.0, "done": False}
    try:
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except Exception as error:  # damage can surface as almost any error of the unpickler
        raise InputError(f"The checkpoint {checkpoint} is damaged. Delete it to train from the start.") from error
    if not state["done"]:
        net.load_state_dict(state.pop("latest"))
        optimizer.load_state_dict(state.pop("optimizer"))
    return dict(state)


def _save(checkpoint: Path | None, state: dict[str, Any], net: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    if checkpoint is not None:
        running = {} if state["done"] else {"latest": net.state_dict(), "optimizer": optimizer.state_dict()}
        with replacing(checkpoint) as scratch, scratch.open("wb") as file:
            torch.save(state | running, file)
