"""The settings that a history calls for, each with its reason."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array, Run
from offnormal.core.summary import Summary
from offnormal.method.condition.scaling import wraps
from offnormal.method.fit import fit_history
from offnormal.method.learn.history import History, gather
from offnormal.method.learn.stops import RARE, SHORTEST
from offnormal.method.settings import ALWAYS, FitSettings


class Suggestion(NamedTuple):
    path: tuple[str, ...]  # the keys under [fit]
    value: Any
    reason: str


def suggest(read: Callable[[], Iterable[Run]], settings: FitSettings) -> list[Suggestion]:
    """They add to `settings`, and come from a trial fit that trains no network. `read` streams the history afresh."""
    whole = gather(read(), settings.model_copy(update={"run_when": ALWAYS}))
    history = gather(read(), settings)
    summary, values = fit_history(history, settings).summary, whole.values[whole.label == 0]
    useless = dict(_useless(history.schema.measured.channels, values))
    inputs = {name: why for name, why in _inputs(history, summary, values) if name not in useless}
    found = list(_running(history))
    if inputs and len(inputs) + len(useless) < values.shape[1]:
        reasons = ["Inputs help to predict the rest, and are never blamed."]
        for why in dict.fromkeys(inputs.values()):
            reasons.append(f"{why}: {', '.join(name for name in inputs if inputs[name] == why)}.")
        found.append(Suggestion(("inputs",), list(inputs), " ".join(reasons)))
    for name, angle in zip(history.schema.channels, wraps(values), strict=True):
        if name in useless:
            found.append(Suggestion(("channel", name, "ignore"), True, useless[name]))
        elif angle:
            found.append(Suggestion(("channel", name, "angle"), True, "It passes from one end of a turn to the other."))
    for one in summary.omitted:
        found.append(Suggestion(("omit",), asdict(one.period) | {"channels": [one.channel]}, f"It {one.cause}."))
    for period in summary.distrusted:
        found.append(Suggestion(("omit",), asdict(period), "It is far unlike the rest, and does not recur."))
    return found


def _running(history: History) -> Iterator[Suggestion]:
    if not history.condition:
        yield Suggestion(
            ("run_when",), ALWAYS, "No stops were found. If it does stop, write when it runs: 'Speed > 5'."
        )
        return
    reason = "These are all low while the machine rests. Any one above its level means that it runs, or ought to."
    yield Suggestion(("run_when",), history.condition.formula.text, reason)
    yield Suggestion(("settle",), history.condition.settle, "The rows after a start until the channels agree as usual.")


def _inputs(history: History, summary: Summary, values: Array) -> Iterator[tuple[str, str]]:
    """Channels that go with a driver, and that the machine cannot have caused. Its power, say, stays watched."""
    condition, channels = history.condition, history.schema.channels
    alike = np.ma.corrcoef(np.ma.masked_invalid(history.values[history.label == 0]), rowvar=False).filled(0.0)
    driving = (np.abs(np.atleast_2d(alike)[:, np.isin(channels, summary.drivers)]) > 0.5).any(axis=1)
    unmoved = _unmoved(values, condition.formula.of(values) == 0) if condition else np.zeros_like(driving)
    for j, name in enumerate(history.schema.measured.channels):
        column = values[~np.isnan(values[:, j]), j]
        if condition and j in condition.formula.channels:
            continue
        if driving[j] and 0 < np.count_nonzero(np.diff(column)) < RARE * len(column):
            yield name, "Holds a value and then steps, as a setpoint does"
        elif driving[j] and unmoved[j]:
            yield name, "Goes with the drivers whether the machine runs or not, as the weather does"


def _unmoved(values: Array, stopped: Array) -> Array:
    """(channels,) bool: a start does not move it, and it is not far livelier while the machine runs than at rest."""
    changes = np.ma.masked_invalid(np.abs(values[SHORTEST:] - values[:-SHORTEST]))
    was, now = stopped[:-SHORTEST], stopped[SHORTEST:]
    steady = np.ma.median(changes[was & ~now], axis=0) < 2 * np.ma.median(changes, axis=0)
    alike = changes[~was & ~now].mean(axis=0) < 3 * changes[was & now].mean(axis=0)
    return np.ma.filled(steady & alike, False)


def _useless(channels: tuple[str, ...], values: Array) -> Iterator[tuple[str, str]]:
    for j, name in enumerate(channels):
        read = np.flatnonzero(~np.isnan(values[:, j]))
        twins = [other for k, other in enumerate(channels[:j]) if np.array_equal(values[:, j], values[:, k], True)]
        if not len(read) or read[-1] < (1 - RARE) * len(values):
            yield name, "It has no readings at the end of the history, so it may have been renamed or removed."
        elif twins and np.ptp(values[read, j]):
            yield name, f"It is a copy of {twins[0]}, and each would vouch for the other."
