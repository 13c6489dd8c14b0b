"""What the operator would have been told of the held-out rows."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from offnormal.core.run import Array, Schema, spans
from offnormal.core.summary import Summary
from offnormal.core.verdict import State
from offnormal.method.alarm import AlarmRules, Alarms, Signs
from offnormal.method.events import LINGER
from offnormal.train.history import History
from offnormal.train.process import FittedProcess

CONFUSED = 0.15  # of either class's rows


def with_false_alarms(summary: Summary, rules: AlarmRules, schema: Schema, scores: Array) -> Summary:
    """Add the false alarms among healthy rows with these scores."""
    ones = np.ones(len(scores))
    alarmed = _told(rules, ones == 0, scores, np.zeros(len(scores), np.int64), ones, ones).state != State.NORMAL
    stretches = spans(alarmed)
    events = sum(at == 0 or start - stretches[at - 1][1] >= LINGER for at, (start, _) in enumerate(stretches))
    seconds = 1.0 if schema.clock.kind == "dated" else schema.clock.seconds
    a_day = events * 86400 / (len(scores) * schema.period * seconds) if seconds else None
    return replace(summary, false_alarms=float(alarmed.mean()), false_events_a_day=a_day)


def with_recall(summary: Summary, rules: AlarmRules, history: History, fitted: FittedProcess) -> Summary:
    """Add each class's recall, the confusion matrix and the classes that it cannot tell apart."""
    model, best, names = fitted.model, fitted.opinions.best, (*history.labels, "unknown_fault")
    told = _told(rules, fitted.fresh, fitted.scores, best, *model.weigh(model.start(), fitted.opinions))
    counts = np.zeros((len(names) - 1, len(names)), int)
    np.add.at(counts, (history.label[fitted.rows], np.where(told.state == State.UNKNOWN_FAULT, -1, told.fault)), 1)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    confused = (shares[:, :-1] > CONFUSED) | model.alike
    pairs = combinations(range(len(counts)), 2)
    return replace(
        summary,
        recall={names[k]: float(shares[k, k]) for k in range(len(counts)) if counts[k].any()},
        confusion={names[k]: {names[j]: int(n) for j, n in enumerate(row) if n} for k, row in enumerate(counts)},
        confusable=tuple((names[a], names[b]) for a, b in pairs if confused[a, b] or confused[b, a]),
    )


def _told(rules: AlarmRules, fresh: Array, scores: Array, best: Array, trust: Array, gate: Array) -> Alarms:
    sound = np.zeros((len(scores), 1), bool)
    signs = Signs(np.zeros(len(scores)), fresh, scores, best, trust, gate, sound, sound, sound)
    return replace(rules, warm_up=0).advance(rules.start(1), signs, 0.0)
