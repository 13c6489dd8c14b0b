"""A model as a tree of plain parts. Each holds its kind, its version, and its own parameters and arrays.

Constants are among the parameters, so a later release that changes a default leaves stored models as they were.
"""

import hashlib
import json
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from offnormal.core.formula import Formula
from offnormal.core.run import Clock, Schema
from offnormal.core.summary import Acceptance, Period, Summary
from offnormal.method import classify, predict
from offnormal.method.classify import features, filter, forest, likelihoods, network, occurrences
from offnormal.method.condition import RunCondition
from offnormal.method.decide import Roles
from offnormal.method.detector import Detector
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.graph import Graph
from offnormal.method.measure import Limits
from offnormal.method.track import AlarmRules
from offnormal.method.waveform import SensorNetwork

# The name of each kind in a file never changes. To change what a field means, raise its version here and convert.
KINDS: dict[str, tuple[Any, int]] = {
    "model": (Diagnoser, 1), "schema": (Schema, 1), "clock": (Clock, 1), "summary": (Summary, 1), "period": (Period, 1),
    "acceptance": (Acceptance, 1), "run condition": (RunCondition, 1), "detector": (Detector, 1),
    "predictor": (predict.Predictor, 1), "scaling": (predict.Scaling, 1), "cycle": (predict.Cycle, 1),
    "modes": (predict.Modes, 1), "linear": (predict.Linear, 1), "limits": (Limits, 1), "roles": (Roles, 1),
    "alarm rules": (AlarmRules, 1), "classifier": (classify.Classifier, 1), "filter": (filter.Filter, 1),
    "features": (features.Features, 1), "forest": (forest.Forest, 1), "likelihoods": (likelihoods.Likelihoods, 1),
    "process network": (network.Network, 1), "occurrence": (occurrences.Occurrence, 1),
    "sensor network": (SensorNetwork, 1), "graph": (Graph, 1), "formula": (Formula, 1),
}  # fmt: skip


class NewerPartError(ValueError):
    """A later release wrote it."""


def encode(value: Any) -> Any:
    """JSON values, arrays and bytes."""
    if kind := _names().get(type(value)):
        names = [one.name for one in fields(value)] if is_dataclass(value) else value._fields
        return {"$kind": kind, "$version": KINDS[kind][1]} | {name: encode(getattr(value, name)) for name in names}
    if isinstance(value, dict):
        return {"$items": [[key, encode(item)] for key, item in value.items()]}  # its keys may be users' text
    if isinstance(value, list):
        return {"$list": [encode(item) for item in value]}
    return [encode(item) for item in value] if isinstance(value, tuple) else value


def decode(value: Any) -> Any:
    """What `encode` was given."""
    if isinstance(value, list):
        return tuple(decode(item) for item in value)
    if not isinstance(value, dict):
        return value
    if "$items" in value:
        return {key: decode(item) for key, item in value["$items"]}
    if "$list" in value:
        return [decode(item) for item in value["$list"]]
    kind, version = KINDS.get(value["$kind"], (None, 0))
    if value["$version"] > version:
        raise NewerPartError(f"version {value['$version']} of its {value['$kind']}")
    return kind(**{name: decode(item) for name, item in value.items() if not name.startswith("$")})


def sealed(model: Diagnoser) -> Diagnoser:
    """With the fingerprint of what it now holds."""

    def content(leaf: Any) -> Any:
        return leaf.item() if isinstance(leaf, np.generic) else hashlib.sha256(bytes(memoryview(leaf))).hexdigest()

    text = json.dumps(encode(replace(model, fingerprint="")), default=content)
    return replace(model, fingerprint=hashlib.sha256(text.encode()).hexdigest()[:16])


@cache
def _names() -> dict[type, str]:
    return {kind: name for name, (kind, _) in KINDS.items()}
