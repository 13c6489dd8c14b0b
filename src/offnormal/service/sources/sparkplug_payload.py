"""What the metrics of a Sparkplug B payload say."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from offnormal.service.sources import sparkplug_b_pb2

Payload: Any = vars(sparkplug_b_pb2)["Payload"]  # the generated module makes its classes as it loads

SIGNED = {1: 8, 2: 16, 3: 32, 4: 64}  # the bits of each signed data type, which travels as an unsigned number
BOOLEAN = 11
GOOD = range(192, 256)  # the specification has 192 alone; Ignition adds kinds of good. 0 is bad, and 500 stale


class Leaf(NamedTuple):
    path: str
    metric: Any
    bad: bool  # by its own quality, or that of a template around it


def leaves(name: str, metric: Any, bad: bool = False) -> Iterator[Leaf]:
    """A metric, or the members of a template as `name/member`."""
    bad = bad or is_bad(metric)
    if not metric.HasField("template_value"):
        yield Leaf(name, metric, bad)
    elif not metric.template_value.is_definition:
        for member in metric.template_value.metrics:
            yield from leaves(f"{name}/{member.name}", member, bad)


def bad_templates(name: str, metric: Any) -> Iterator[str]:
    """The names under which every member is bad, also those that the message leaves out."""
    if is_bad(metric):
        yield f"{name}/"
    for member in metric.template_value.metrics:
        yield from bad_templates(f"{name}/{member.name}", member)


def is_bad(metric: Any) -> bool:
    """Whether it is null, or its quality is not good."""
    properties = dict(zip(metric.properties.keys, metric.properties.values, strict=False))
    return metric.is_null or ("Quality" in properties and properties["Quality"].int_value not in GOOD)


def value_of(metric: Any, datatype: int) -> Any:
    """None where it has none. Only a birth gives the data type."""
    field = metric.WhichOneof("value")
    value = None if field in (None, "template_value") else getattr(metric, field)
    if (bits := SIGNED.get(datatype)) and type(value) is int:
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    return value
