"""OPC UA nodes: their names, and what their values mean."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from asyncua import Client, ua

from offnormal.reader import reading

Labels = dict[Any, str]  # the name of each value of a node


def node_id(name: str, namespaces: Sequence[str]) -> ua.NodeId | None:
    """None where the server lacks its namespace. A namespace's index may change whenever the server starts."""
    if by_uri := re.fullmatch("nsu=([^;]*);(.*)", name, re.DOTALL):
        uri, local = unquote(by_uri[1]), ua.NodeId.from_string(by_uri[2])
        if uri not in namespaces:
            return None
        return ua.NodeId(local.Identifier, ua.Int16(namespaces.index(uri)), local.NodeIdType)
    return ua.NodeId.from_string(name)


async def labels_of(client: Client, node: ua.NodeId, words: Sequence[str]) -> Labels:
    """For a channel of states with these `words`. An enumeration's are on its data type, the others' on the node."""
    variable, labels = client.get_node(node), Labels()
    try:
        for owner in (client.get_node(await variable.read_data_type()), variable):
            for found in await owner.get_children_descriptions(ua.ObjectIds.HasProperty):
                if (kind := found.BrowseName.Name) in ("EnumStrings", "EnumValues", "TrueState", "FalseState"):
                    labels |= _labels(kind, await client.get_node(found.NodeId).read_value())
    except ua.UaStatusCodeError:  # it lets us read the value alone
        return {}
    # A history may hold True and False, or the numbers, where the server has names.
    return labels if any(reading(label, words) in range(len(words)) for label in labels.values()) else {}


def _labels(kind: str, value: Any) -> Labels:
    if kind == "EnumStrings":
        return {number: text.Text for number, text in enumerate(value or ())}
    if kind == "EnumValues":
        return {one.Value: one.DisplayName.Text for one in value or ()}
    return {kind == "TrueState": value.Text} if value else {}


def value_of(data: ua.DataValue, labels: Labels) -> Any:
    """None unless its status is good: the top two bits say bad and uncertain, whatever value comes with them."""
    if (data.StatusCode and data.StatusCode.value >> 30) or data.Value is None:
        return None
    if isinstance(value := data.Value.Value, int):
        return labels.get(value, value)
    return value.Text if isinstance(value, ua.LocalizedText) else value


def stamp_of(data: ua.DataValue) -> float:
    """0 where it has none."""
    stamp = data.SourceTimestamp or data.ServerTimestamp
    return stamp.timestamp() if stamp else 0.0
