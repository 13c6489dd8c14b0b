"""Calculated channels, such as a temperature difference. Each is judged by a detector of its own.

Among the measured channels it would predict its ingredients exactly, and they it, so that none could ever be off. The
model's detector therefore ignores it. Its own ignores its ingredients, and takes the other channels as inputs.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, Array, spans
from offnormal.method.detector import Detector, Findings, Memory
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.history import FEWEST_HEALTHY, History
from offnormal.method.measure import FLAT_LINE
from offnormal.method.settings import ChannelSettings
from offnormal.method.track import Latches

IGNORED = ChannelSettings(ignore=True)


def measured(history: History) -> History:
    """As the model's own detector sees it."""
    calculated = range(len(history.schema.measured.channels), len(history.schema.channels))
    return _without(history, list(calculated)) if calculated else history


def own_histories(history: History) -> Iterator[History]:
    """The healthy rows as the detector of each watched, calculated channel sees them."""
    schema, rows = history.schema, history.label == 0
    for name in [name for name in schema.calculated if name not in schema.inputs]:
        j = schema.channels.index(name)
        ingredients, values = schema.ingredients(j), history.values[rows]
        values[np.isnan(values[:, [k for k in ingredients if not history.channels[k].ignore]]).any(axis=1), j] = np.nan
        if (count := np.isfinite(values[:, j]).sum()) < FEWEST_HEALTHY:
            raise InputError(f"{name!r} can be calculated in only {count} healthy rows. Check its formula.")
        own = replace(
            history, schema=replace(schema, inputs=tuple(one for one in schema.channels if one != name)), values=values,
            time=history.time[rows], run=history.run[rows], label=history.label[rows], labels=(HEALTHY,), notes=(),
            fresh=history.starts(rows), services=np.searchsorted(np.flatnonzero(rows), history.services),
        )  # fmt: skip
        yield _without(
            own, [*ingredients, *(k for k in range(len(schema.measured.channels), values.shape[1]) if k != j)]
        )


def joined(model: Diagnoser, own: Diagnoser) -> Diagnoser:
    """With a model of one of `own_histories`. A calculated channel is no sensor, so it never fails as one."""
    detector, summary = own.detector, model.summary
    limit = detector.limits.limit.copy()
    limit[:, FLAT_LINE] = np.inf
    roles = detector.roles._replace(sensor=np.zeros_like(detector.roles.sensor))
    detector = detector._replace(limits=detector.limits._replace(limit=limit), roles=roles)
    a_day = summary.false_events_a_day
    summary = replace(  # the false alarms add up to no more than this
        summary,
        detectable=summary.detectable | own.summary.detectable,
        wandering=summary.wandering + own.summary.wandering,
        false_alarms=min((summary.false_alarms or 0.0) + (own.summary.false_alarms or 0.0), 1.0),
        false_events_a_day=None if a_day is None else a_day + (own.summary.false_events_a_day or 0.0),
    )
    return replace(model, calculated=(*model.calculated, detector), summary=summary)


def own_values(model: Diagnoser, own: Detector, values: Array) -> Array:
    """The rows as a calculated channel's detector takes them. It is missing where an ingredient cannot be true."""
    j, (low, high) = int(own.roles.judged.argmax()), model.detector.predictor.scaling.valid
    impossible = ((values < low) | (values > high)) & (low < high)
    low, high = own.predictor.scaling.valid
    seen = np.where((low <= values) & (values <= high), values, np.nan)
    seen[impossible[:, model.schema.ingredients(j)].any(axis=1), j] = np.nan
    return seen


def judge(
    model: Diagnoser, own: Detector, memory: Memory, time: Array, values: Array, fresh: Array, found: Findings
) -> Findings:
    """Add what a calculated channel's detector finds. It rests while an ingredient has surely failed."""
    j, failed = int(own.roles.judged.argmax()), found.kind > 0
    resting = np.asarray(np.take(failed & found.sure, model.schema.ingredients(j), axis=1).any(axis=1))
    seen, ended = np.where(failed, np.nan, own_values(model, own, values)), [found.ended]
    seen[resting, j] = np.nan
    for start, stop in sorted(spans(resting) + spans(~resting)):
        rows = slice(start, stop)
        part = own.judge(memory, time[rows], seen[rows], fresh[rows])
        found.expected[rows, j], found.spread[rows, j] = part.expected[:, j], part.spread[:, j]
        ended.append(part.ended)
        if resting[start]:  # it forgets what the failure did to it before that was found
            for kept, blank in zip(memory.latches, Latches.blank(values.shape[1]), strict=True):
                kept[:] = blank
            memory.charts.value[:], memory.past.unseen[j] = 0.0, True
            continue
        found.evidence[rows, j], found.score[rows] = part.evidence[:, j], np.maximum(found.score[rows], part.score)
        found.onset[rows] = np.fmin(found.onset[rows], part.onset)
        found.upset[rows] |= part.upset
        found.urgent[rows] |= part.urgent
    return found._replace(ended=np.concatenate(ended))


def moved(own: Detector, old: Detector, new: Detector) -> Detector:
    """With its inputs at the levels and gains that an accept gave them in the model's detector."""
    scaling, before, after = (one.predictor.scaling for one in (own, old, new))
    mean, scale = scaling.mean + after.mean - before.mean, scaling.scale * after.scale / before.scale
    return own._replace(predictor=own.predictor._replace(scaling=scaling._replace(mean=mean, scale=scale)))


def _without(history: History, places: list[int]) -> History:
    values = history.values.copy()
    values[:, places] = np.nan
    channels = tuple(IGNORED if j in places else one for j, one in enumerate(history.channels))
    return replace(history, values=values, channels=channels)
