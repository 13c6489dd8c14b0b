"""OPC UA in. The client reads and subscribes, and never writes."""

import asyncio
import logging
import time
from collections import defaultdict
from typing import Any

from asyncua import Client, Node, ua
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509

from offnormal.core.errors import InputError
from offnormal.service.link import Link
from offnormal.service.plant import Plant
from offnormal.service.settings import OpcuaSettings
from offnormal.service.timeline import Timeline

log = logging.getLogger(__name__)

PUBLISHING = 0.25  # seconds between the server's notifications, and between our checks that it runs
QUEUE = 1000  # changes of one tag that the server holds between notifications
STALE = (ua.StatusCodes.UncertainLastUsableValue, ua.StatusCodes.UncertainNoCommunicationLastUsableValue)


class Subscriber:
    """Feeds the assets of one server."""

    def __init__(self, plant: Plant, settings: OpcuaSettings, link: Link) -> None:
        self._plant, self._settings, self._link = plant, settings, link
        self._timelines: dict[str, Timeline] = {}
        self._readers: dict[ua.NodeId, list[tuple[str, str]]] = defaultdict(list)  # node -> its assets and channels
        for asset, tags in settings.tags.items():
            for channel, node in tags.items():
                try:
                    self._readers[ua.NodeId.from_string(node)].append((asset, channel))
                except ua.UaError:
                    raise InputError(
                        f"opcua.tags.{asset}: {node!r} is no node id. Write ns=2;s=NAME or ns=2;i=7."
                    ) from None

    async def follow(self) -> None:
        """Serve one connection until it breaks. A new one starts from the tags' present values."""
        self._timelines = {asset: Timeline(self._settings.delay_s) for asset in self._settings.tags}
        try:
            async with await self._client() as client:
                await self._subscribe(client)
                log.info("OPC UA: connected to %s", self._settings.url)
                self._link.report(True, None)
                while True:
                    # A quiet tag is no sign of trouble, so only the server's answer lets held values make a row.
                    asked = time.time()
                    if await client.nodes.server_state.read_value() != ua.ServerState.Running:
                        raise ConnectionError("the server is not in its running state")
                    await asyncio.gather(*(self._feed(asset, asked) for asset in self._timelines))
                    await asyncio.sleep(PUBLISHING)
        finally:
            self._link.report(False, "the connection was lost")
            self._plant.cut_off.update(self._timelines)

    async def _client(self) -> Client:
        settings = self._settings
        client = Client(settings.url, timeout=20, watchdog_intervall=20)
        client.name = client.description = "offnormal"
        client.session_timeout = 60_000  # ms; small servers have few sessions, and a kill leaves ours behind
        if settings.username:
            client.set_user(settings.username)
        if settings.password:
            client.set_password(settings.password.get_secret_value())
        if settings.certificate and settings.key:
            extensions = (await uacrypto.load_certificate(settings.certificate)).extensions
            names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
            policy = getattr(security_policies, f"SecurityPolicy{settings.policy}")
            pinned = str(settings.server_certificate)
            await client.set_security(policy, settings.certificate, settings.key, server_certificate=pinned)
        return client

    async def _subscribe(self, client: Client) -> None:
        subscription = await client.create_subscription(1000 * PUBLISHING, self)
        nodes = [client.get_node(node) for node in self._readers]
        period = min(self._plant.models.of(asset).schema.period for asset in self._timelines)
        sampling = ua.Double(1000 * min(period / 4, 1))  # ms
        results = await subscription.subscribe_data_change(nodes, queuesize=QUEUE, sampling_interval=sampling)
        failed = [
            (node, result) for node, result in zip(nodes, results, strict=True) if isinstance(result, ua.StatusCode)
        ]
        if len(failed) == len(nodes):
            raise ConnectionError(f"the server refused every tag ({failed[0][1].name})")
        for node, status in failed:
            log.error("OPC UA: %s is missing data: the server answered %s", node.nodeid.to_string(), status.name)

    async def _feed(self, asset: str, now: float) -> None:
        samples = self._timelines[asset].samples(now, self._plant.models.of(asset).schema.period)
        batch = self._plant.settings.limits.batch
        for start in range(0, len(samples), batch):
            await self._plant.take(asset, samples[start : start + batch], lenient=True)

    def datachange_notification(self, node: Node, value: Any, data: Any) -> None:
        """Called by asyncua."""
        reading = data.monitored_item.Value
        code = reading.StatusCode.value if reading.StatusCode else 0
        if code >> 31 or (code & 0xFFFF0000) in STALE:  # the top bit is bad quality, whatever value comes with it
            value = None
        stamp = reading.SourceTimestamp or reading.ServerTimestamp
        for asset, channel in self._readers[node.nodeid]:
            self._timelines[asset].add(channel, value, stamp.timestamp() if stamp else 0.0, time.time())
