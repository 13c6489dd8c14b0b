"""The JSON that gateways send, as samples."""

import re
from codecs import BOM_UTF8
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from offnormal.reader.layout.quality import says_bad
from offnormal.service.samples import Refusal, SentSample, Tags

TIME = re.compile(r"(?i)[_@]?(time|time_?stamp|ts|date_?time|source_?timestamp)")


def samples_in(payload: bytes | bytearray, arrival: float | None) -> list[SentSample]:
    """A message of one or more samples. One without a time gets that of its `arrival`."""
    body = _parsed(payload)
    if isinstance(body, dict):
        body = body.get("samples", body.get("metrics", [body]))  # ours, and Telegraf's
    if not isinstance(body, list) or not all(isinstance(one, dict) for one in body):
        raise Refusal("send a JSON object of values by channel, or a list of them")
    try:
        return [sample for one in body for sample in _samples(one, arrival)]
    except ValidationError as error:
        raise Refusal(error.errors()[0]["msg"], *error.errors()[0]["loc"]) from None


def tag_in(payload: bytes | bytearray) -> tuple[Any, Any]:
    """The value on a topic of one tag, and its time if it has one."""
    if not payload.lstrip().startswith(b"{"):
        return payload[:200].decode(errors="replace").strip().strip('"'), None
    body = _parsed(payload)
    fields = body["fields"] if isinstance(body.get("fields"), dict) else body
    if len(own := [value for name, value in fields.items() if name.lower() != "quality"]) == 1 and fields is not body:
        fields = fields | {"value": own[0]}
    if not (wrapped := _wrapped(fields)):
        raise Refusal('send a bare value, or {"value": ...}')
    return _value(wrapped), _time(body, None)


def _parsed(payload: bytes | bytearray) -> Any:
    return from_json(payload.removeprefix(BOM_UTF8), cache_strings="keys")


def _samples(body: dict[str, Any], arrival: float | None) -> list[SentSample]:
    time, values = _time(body, arrival), body.get("values", body.get("fields", body))
    if isinstance(values, list) and all(isinstance(one, dict) and "id" in one for one in values):  # Kepware's
        return [Tags(time=one.get("t", time), values={one["id"]: _value(_wrapped(one))}) for one in values]
    kind = Tags if "fields" in body else SentSample  # Telegraf's
    if isinstance(values, dict):
        if isinstance(name := body.get("name"), str) and (wrapped := _wrapped(values)):  # one tag, named beside it
            return [Tags(time=time, values=values | {name: _value(wrapped)})]
        if "fields" in body and _is_bad(values.get("Quality")):  # Telegraf's OPC UA input sends one node a metric
            values = dict.fromkeys(values)
        elif dict in set(map(type, values.values())):
            values = {name: _value(_wrapped(x)) if _wrapped(x) else x for name, x in values.items()}
    return [kind(time=time, values=values)]


def _time(body: dict[str, Any], absent: float | None) -> Any:
    if "time" in body:
        return body["time"]
    return next((value for name, value in body.items() if TIME.fullmatch(name)), absent)


def _wrapped(value: Any) -> dict[str, Any]:
    """The fields of `{"value": ..., "quality": ...}`, in any case or as initials; none for anything else."""
    fields = {name.lower(): item for name, item in value.items()} if isinstance(value, dict) else {}
    return fields if "value" in fields or "v" in fields else {}


def _value(wrapped: dict[str, Any]) -> Any:
    return None if _is_bad(wrapped.get("quality", wrapped.get("q"))) else wrapped.get("value", wrapped.get("v"))


def _is_bad(quality: Any) -> bool:
    """Words and booleans are understood. Systems contradict each other on numbers, so those are not."""
    return quality is False or (isinstance(quality, str) and says_bad(quality.rpartition("Status")[2]))
