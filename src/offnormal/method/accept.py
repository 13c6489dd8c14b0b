"""Accept: these rows are healthy too, or are the new normal. It needs them alone, and not the history."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, SERVICED, Array, Run, Schema, after_gap
from offnormal.core.summary import Acceptance, Period
from offnormal.method.condition.running import LONG_AGO
from offnormal.method.detector import Detector
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.learn.health import notices_of
from offnormal.method.learn.history import FEWEST_TO_ACCEPT
from offnormal.method.learn.refit import refitted
from offnormal.reader import format_time

MOST_CELLS = 2_000_000  # rows times channels, of which the newest are taken


def accepted(model: Diagnoser, chunks: Iterable[Run], serviced: bool) -> Diagnoser:
    """The model after `accept` of these runs' healthy rows, which are in its schema's order.

    Where the labels tell of a service, the rows after the last one are the new normal.
    """
    kept, logged = _healthy_rows(model, chunks)
    if (count := sum(len(run) for run, _ in kept)) < FEWEST_TO_ACCEPT:
        raise InputError(
            f"There are {count} running, healthy rows to accept, and it takes {FEWEST_TO_ACCEPT}. "
            "Give a longer stretch."
        )
    values, fresh = np.concatenate([run.values for run, _ in kept]), np.concatenate([fresh for _, fresh in kept])
    old, schema, first, last = model.detector, model.schema, kept[0][0], kept[-1][0]
    values = schema.completed(values)
    _refuse_new_states(schema, values)
    _, impossible = old.plant.condition.scaling.scaled(values)
    values = np.where(impossible, np.nan, values)
    new, touched = refitted(old, values, fresh, serviced or logged)

    period = Period(first.name, *format_time(np.array([first.time[0], last.time[-1]]), last.clock))
    record = Acceptance(model.fingerprint, serviced or logged, period, count, tuple(compress(schema.channels, touched)))
    wider = dict(zip(schema.channels, _widening(old, new).tolist(), strict=True))
    detectable = {name: float(f"{size * wider[name]:.3g}") for name, size in model.summary.detectable.items()}
    summary = replace(model.summary, accepted=(*model.summary.accepted, record), detectable=detectable)
    before, after = old.plant.condition.scaling, new.plant.condition.scaling
    probe = after.mean + (model.probe - before.mean) * after.scale / before.scale
    return replace(
        model,
        detector=new,
        notices=notices_of(new),
        summary=summary,
        experience=model.experience and model.experience.extended(values),
        probe=np.where(new.isolation.judged, probe, model.probe),
    ).sealed()


def _healthy_rows(model: Diagnoser, chunks: Iterable[Run]) -> tuple[deque[tuple[Run, Array]], bool]:
    """The newest rows that are running and healthy, with those that start afresh; and whether a service was logged."""
    kept, name, logged = deque[tuple[Run, Array]](), None, False
    for chunk in chunks:
        if chunk.name != name:
            name, last, waited = chunk.name, -np.inf, np.array([LONG_AGO])
        values = model.schema.completed(chunk.values)
        rows = (~np.isnan(values) & model.detector.isolation.judged).sum(axis=1) >= model.quorum
        if model.condition and len(chunk):
            rows &= model.condition.running(values, waited)[0] > model.condition.settle
        if chunk.labels is not None:
            if len(services := np.flatnonzero(chunk.labels == SERVICED)):
                rows[: services[-1]], logged = False, True
                kept.clear()
            rows &= chunk.labels == HEALTHY
        if rows.any():
            kept.append((chunk[rows], after_gap(chunk.time[rows], chunk.period, last)))
            last = chunk.time[rows][-1]
        while sum(run.values.size for run, _ in list(kept)[1:]) > MOST_CELLS:
            kept.popleft()
    return kept, logged


def _refuse_new_states(schema: Schema, values: Array) -> None:
    """All words that the history never had are read as one, so accepting one would accept them all."""
    for name, words in schema.states.items():
        if np.mean(values[:, schema.channels.index(name)] >= len(words)) > 0.5:
            raise InputError(
                f"{name!r} is in a state that its history never had. To learn it, fit again with these rows."
            )


def _widening(old: Detector, new: Detector) -> Array:
    """(channels,) the factor by which the least limit on a step has grown, in the mode where it grew most."""
    before, after = old.least_limits, new.least_limits
    return np.divide(after, before, out=np.ones(before.shape), where=np.isfinite(before)).max(axis=0)
