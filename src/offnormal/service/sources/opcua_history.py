"""What an OPC UA server recorded while we did not listen."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime
from typing import Any

from asyncua import Client, ua

from offnormal.service.samples import SentSample
from offnormal.service.sources.opcua_nodes import Labels, stamp_of, value_of

WINDOW = 500  # periods that are read at a time


class Gap:
    """The changes of some channels' nodes between two times. `lead` is how far the server's clock is ahead of those.

    Give only nodes that have changed. One whose changes cannot be read is missing data meanwhile, and is among the
    `unread` with the cause. Nothing is repeated, for the server too may have been down.
    """

    def __init__(
        self, client: Client, nodes: Mapping[str, tuple[ua.NodeId, Labels]], unread: Mapping[str, str], lead: float
    ) -> None:
        self._client, self._nodes, self.unread, self._lead = client, nodes, dict(unread), lead

    async def samples(self, since: float, until: float, period: float) -> AsyncIterator[list[SentSample]]:
        for channel in self._readable() if since < until else ():
            if not await self._changes(channel, since, until, most=2):  # the first may be the one at `since`
                self.unread.setdefault(channel, "the server has recorded nothing")
        while since < until and self._readable():
            end, changes = min(since + WINDOW * period, until), defaultdict[float, dict[str, Any]](dict)
            for channel in self._readable():
                for stamp, value in await self._changes(channel, since, end):
                    changes[stamp][channel] = value
            yield [
                SentSample(time=stamp, values=changes[stamp] | dict.fromkeys(self.unread)) for stamp in sorted(changes)
            ]
            since = end

    def _readable(self) -> list[str]:
        return [channel for channel in self._nodes if channel not in self.unread]

    async def _changes(self, channel: str, since: float, until: float, most: int = 0) -> list[tuple[float, Any]]:
        node, labels = self._nodes[channel]
        # A server leaves out the value at the end.
        start, end = (datetime.fromtimestamp(edge + self._lead, UTC) for edge in (since, until + 0.001))
        try:
            recorded = await _read(self._client, node, start, end, most)
        except ua.UaStatusCodeError as error:
            self.unread[channel] = ua.StatusCode(error.code).name
        except TimeoutError:
            self.unread[channel] = "the server does not answer"
        else:
            found = ((stamp_of(data) - self._lead, value_of(data, labels)) for data in recorded)
            return [(stamp, value) for stamp, value in found if since < stamp <= until]
        return []


async def _read(client: Client, node: ua.NodeId, start: datetime, end: datetime, most: int) -> list[ua.DataValue]:
    """asyncua's own way asks for the server's timestamps too, which a historian need not keep, and it fails on a reply
    without data. With `most`, only so many are read."""
    details = ua.ReadRawModifiedDetails(IsReadModified=False, StartTime=start, EndTime=end, ReturnBounds=False)
    details.NumValuesPerNode, values, point = most, list[ua.DataValue](), None
    while True:
        wanted = [ua.HistoryReadValueId(NodeId=node, ContinuationPoint=point)]
        enough = bool(most and point)  # a server has few continuation points, so it gets this one back
        (result,) = await client.uaclient.history_read(
            ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, enough, wanted)
        )
        if enough:
            return values
        result.StatusCode.check()
        values += getattr(result.HistoryData, "DataValues", None) or ()
        if not result.ContinuationPoint or result.ContinuationPoint == point:
            return values
        point = result.ContinuationPoint
