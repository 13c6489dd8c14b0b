"""A model as a tree of parts, each with its kind, version, constants and arrays.

A part is a frozen dataclass. Every field is stored, so a changed default leaves stored models as they were, and a
field that a later release adds takes its default in an older file.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from offnormal.core.formula import Formula
from offnormal.core.run import Clock, Schema
from offnormal.core.summary import Acceptance, Omission, Period, Summary

Class = TypeVar("Class", bound=type)
KINDS: dict[str, tuple[type, int]] = {}  # each kind's class and version
_NAMES: dict[type, str] = {}


class UnknownPartError(ValueError):
    """A later release wrote it, or a plug-in that is not imported."""


def part(kind: str, version: int = 1) -> Callable[[Class], Class]:
    """Let a model file hold this class. `kind` never changes; `version` rises when a field's meaning does."""

    def register(cls: Class) -> Class:
        KINDS[kind], _NAMES[cls] = (cls, version), kind
        return cls

    return register


for _record in (Schema, Clock, Summary, Period, Acceptance, Omission, Formula):
    part(_record.__name__.lower())(_record)


def encode(value: Any) -> Any:
    """JSON values, arrays and bytes."""
    if kind := _NAMES.get(type(value)):
        own = {field.name: encode(getattr(value, field.name)) for field in fields(value)}
        return {"$kind": kind, "$version": KINDS[kind][1]} | own
    if isinstance(value, dict):
        return {"$items": [[key, encode(item)] for key, item in value.items()]}  # its keys may be users' text
    if isinstance(value, list):
        return {"$list": [encode(item) for item in value]}
    return [encode(item) for item in value] if isinstance(value, tuple) else value


def _build(kind: str, version: int, own: dict[str, Any]) -> Any:
    if kind not in KINDS or version > KINDS[kind][1]:
        raise UnknownPartError(f"version {version} of the part {kind!r}")
    return KINDS[kind][0](**own)


def decode(value: Any, build: Callable[[str, int, dict[str, Any]], Any] = _build) -> Any:
    """What `encode` was given. `build` makes a part from its kind, version and fields."""
    if isinstance(value, list):
        return tuple(decode(item, build) for item in value)
    if not isinstance(value, dict):
        return value
    if "$items" in value:
        return {key: decode(item, build) for key, item in value["$items"]}
    if "$list" in value:
        return [decode(item, build) for item in value["$list"]]
    own = {name: decode(item, build) for name, item in value.items() if not name.startswith("$")}
    return build(value["$kind"], value["$version"], own)


def fingerprint(value: Any) -> str:
    """A short digest of all that a part holds."""

    def content(leaf: Any) -> Any:
        return leaf.item() if isinstance(leaf, np.generic) else hashlib.sha256(bytes(memoryview(leaf))).hexdigest()

    return hashlib.sha256(json.dumps(encode(value), default=content).encode()).hexdigest()[:16]
