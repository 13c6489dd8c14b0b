"""The fields of Sparkplug B's payload that we read, as its specification numbers them.

The Python libraries for Sparkplug each pin a paho or protobuf that is older than ours.
"""

from collections.abc import Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

MESSAGES = {
    "Payload": "uint64 timestamp 1, Metric* metrics 2, uint64 seq 3, string uuid 4",
    "Metric": "string name 1, uint64 alias 2, uint64 timestamp 3, uint32 datatype 4, bool is_historical 5, "
    "bool is_null 7, PropertySet properties 9, uint32 int_value 10, uint64 long_value 11, float float_value 12, "
    "double double_value 13, bool boolean_value 14, string string_value 15, Template template_value 18",
    "PropertySet": "string* keys 1, PropertyValue* values 2",
    "PropertyValue": "uint32 int_value 3",
    "Template": "Metric* metrics 2, bool is_definition 5",
}
VALUES = ("int_value", "long_value", "float_value", "double_value", "boolean_value", "string_value")
SIGNED = {1: 8, 2: 16, 3: 32, 4: 64}  # the bits of each signed data type, which travels as an unsigned number
BOOLEAN = 11
GOOD = range(192, 256)  # the specification has 192 alone; Ignition adds kinds of good. 0 is bad, and 500 stale


def _payload_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto")
    for message, fields in MESSAGES.items():
        described = file.message_type.add(name=message)
        for kind, name, number in map(str.split, fields.split(", ")):
            label, kind = "LABEL_REPEATED" if kind.endswith("*") else "LABEL_OPTIONAL", kind.rstrip("*")
            typed = {"type_name": f".{kind}"} if kind in MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            described.field.add(name=name, number=int(number), label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()


def leaves(name: str, metric: Any) -> Iterator[tuple[str, Any]]:
    """A metric with its name, or the members of a template as `name/member`."""
    if not metric.HasField("template_value"):
        yield name, metric
    elif not metric.template_value.is_definition:
        for member in metric.template_value.metrics:
            yield from leaves(f"{name}/{member.name}", member)


def value_of(metric: Any, datatype: int) -> Any:
    """None where it is null or its quality is not good. Only a birth gives the data type."""
    properties = dict(zip(metric.properties.keys, metric.properties.values, strict=False))
    field = next(filter(metric.HasField, VALUES), None)
    if metric.is_null or field is None or ("Quality" in properties and properties["Quality"].int_value not in GOOD):
        return None
    value = getattr(metric, field)
    if (bits := SIGNED.get(datatype)) and type(value) is int:
        return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
    return value
