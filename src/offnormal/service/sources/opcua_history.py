"""What an OPC UA server recorded while we did not listen."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime
from typing import Any

from asyncua import Client, ua

from offnormal.service.samples import Sample
from offnormal.service.sources.opcua_nodes import Labels, stamp_of, value_of

WINDOW = 500  # periods that are read at a time


async def missed(
    client: Client, nodes: Mapping[str, tuple[ua.NodeId, Labels]], since: float, until: float, period: float
) -> AsyncIterator[list[Sample]]:
    """The changes of these channels' nodes after `since`. Nothing is repeated, for the server too may have been down.

    Give only nodes that have changed: one without a history is missing data meanwhile.
    """
    nodes, unknown = dict(nodes), dict[str, None]()
    while since < until and nodes:
        end, changes = min(since + WINDOW * period, until), defaultdict[float, dict[str, Any]](dict)
        start, stop = (datetime.fromtimestamp(edge, UTC) for edge in (since, end + 0.001))  # its end is not included
        for channel, (node, labels) in list(nodes.items()):
            try:
                recorded = await client.get_node(node).read_raw_history(start, stop, return_bounds=False)
            except ua.UaStatusCodeError:
                del nodes[channel]
                unknown[channel] = None
                continue
            for data in recorded:
                if since < (stamp := stamp_of(data)) <= end:
                    changes[stamp][channel] = value_of(data, labels)
        yield [Sample(time=stamp, values=changes[stamp] | unknown) for stamp in sorted(changes)]
        since = end
