"""Samples as they are sent."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, Field, WithJsonSchema

# For each item, and for each list or object, the bytes of limits.body_bytes that it counts as. Parsed, they take more.
ITEM, CONTAINER = 8, 48
_TEXT = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')


class Refusal(Exception):
    """A request that changes nothing. `field` is the path of the value at fault."""

    def __init__(self, cause: str, *field: str | int, status: int = 422) -> None:
        super().__init__(f"{'.'.join(map(str, field))}: {cause}" if field else cause)
        self.cause, self.field, self.status = cause, field, status


class SentSample(BaseModel):
    """Their types are checked by the reader, which knows the model and so can say what it needs."""

    time: Annotated[Any, WithJsonSchema({"type": ["string", "number"]})] = Field(
        description="ISO 8601 or seconds since 1970; for a model learned from undated files, their kind of number"
    )
    values: dict[str, Annotated[Any, WithJsonSchema({"type": ["number", "string", "boolean", "null"]})]] = Field(
        description="By channel: a number, a state's word, or null for missing data. Other names are ignored",
        max_length=20_000,
    )


class Tags(SentSample):
    """A sample from a gateway that sends all its tags in one stream. It may well name none of the model's channels."""


class Batch(BaseModel):
    samples: list[SentSample] = Field(fail_fast=True)


def check_size(body: bytes | bytearray, limit: int) -> None:
    """Refuse JSON that is past the limit, or would take many times that once parsed."""
    if len(body) > limit:
        raise Refusal("larger than limits.body_bytes", status=413)
    limit = max(limit, 2**20)
    if len(body) * CONTAINER > limit and _weight(body) > limit and _weight(_without_text(body)) > limit:
        raise Refusal("too many lists, objects and items: send fewer samples, with flat values", status=413)


def _weight(body: bytes | bytearray) -> int:
    return max(CONTAINER * (body.count(b"[") + body.count(b"{")), ITEM * body.count(b","))


def _without_text(body: bytes | bytearray) -> bytearray:
    kept, start = bytearray(), 0  # `sub` would first list every piece
    for text in _TEXT.finditer(body):
        kept += body[start : text.start()]
        start = text.end()
    return kept + body[start:]
