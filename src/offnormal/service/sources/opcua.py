"""OPC UA in. The client reads and subscribes, and never writes."""

import asyncio
import contextlib
import logging
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509

from offnormal.core.errors import InputError
from offnormal.core.run import GAP
from offnormal.reader import match, time_text
from offnormal.report.words import listing
from offnormal.service.link import Link
from offnormal.service.plant import LivePlant
from offnormal.service.settings import OpcuaSettings
from offnormal.service.sources.opcua_history import Gap
from offnormal.service.sources.opcua_nodes import Labels, labels_of, node_id, stamp_of, value_of
from offnormal.service.sources.timeline import SKEW, Timeline

log = logging.getLogger(__name__)

PUBLISHING = 0.25  # seconds between the server's messages, which are keep-alives where nothing changes
PATIENCE = 5.0  # seconds by which one may be late
QUEUE = 1000  # changes of one tag that the server holds between messages
CALL = 500  # nodes in one call, unless the server takes fewer
RETRY = 5.0  # seconds until the first new try at refused nodes; later ones come more slowly


@dataclass
class _Tag:
    name: str
    readers: list[tuple[str, str]]  # its assets and channels
    node: ua.NodeId | None = None  # once the server has taken it
    refused: str | None = None
    labels: dict[tuple[str, str], Labels] = field(default_factory=dict)  # by reader
    began: float | None = None  # the stamp of the value that it had when we subscribed


class Subscriber:
    """Feeds the assets of one server."""

    def __init__(self, plant: LivePlant, settings: OpcuaSettings, link: Link) -> None:
        self._plant, self._settings, self._link = plant, settings, link
        self._readers: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for asset, tags in settings.tags.items():
            for channel, node in tags.items():
                try:
                    node_id(node, ())
                except ua.UaError:
                    cure = "Write ns=2;s=NAME, ns=2;i=7 or nsu=URI;s=NAME"
                    raise InputError(f"opcua.tags.{asset}: {node!r} is no node id. {cure}.") from None
                self._readers[node].append((asset, channel))

    async def follow(self) -> None:
        """Serve one connection until it, or its subscription, breaks."""
        self._timelines = {asset: Timeline(self._settings.delay_s) for asset in self._settings.tags}
        self._tags = [_Tag(name, readers) for name, readers in self._readers.items()]
        self._lost: str | None = None  # why the subscription is of no more use
        self._sequence, self._live = 1, False  # the number of the next message; whether the history has been read
        async with contextlib.AsyncExitStack() as stack:
            try:
                await self._serve(await stack.enter_async_context(await self._client()))
            except Exception as error:  # told before the leave-taking, which a dead server never answers
                self._link.report(False, str(error) or type(error).__name__)
                if self._live:
                    await self._feed(self._heard + self._settings.delay_s)
                self._plant.cut_off.update(self._timelines)
                raise

    async def _serve(self, client: Client) -> None:
        self._lead = await _lead_of(client)
        wishes = ua.CreateSubscriptionParameters(1000 * PUBLISHING, 1200, 1, 10_000, True)  # it outlives us by 5 min
        granted = await client.uaclient.create_subscription(wishes, self._on_message)
        self._heard = time.time()
        keep_alive = granted.RevisedPublishingInterval / 1000 * granted.RevisedMaxKeepAliveCount
        await self._subscribe(client, granted.SubscriptionId)
        if all(tag.refused for tag in self._tags):
            raise ConnectionError(f"the server refused every tag ({self._tags[0].refused})")
        while any(tag.node and tag.began is None for tag in self._tags) and time.time() - self._began < PATIENCE:
            await asyncio.sleep(0.05)
        await self._catch_up(client)
        log.info("OPC UA: connected to %s", self._settings.url)
        self._link.report(True, None)
        self._live, wait = True, RETRY
        while not self._lost:
            # A quiet tag is no sign of trouble, but its value is known only up to the subscription's last message.
            await self._feed(min(time.time(), self._heard + self._settings.delay_s))
            await asyncio.sleep(PUBLISHING)
            asked = time.time()
            if await client.nodes.server_state.read_value() != ua.ServerState.Running:
                raise ConnectionError("the server is not in its running state")
            if asked - self._heard > 2 * keep_alive + PATIENCE:
                raise ConnectionError("the subscription was lost: the server sends no more keep-alives")
            if asked - self._began > wait and any(tag.refused for tag in self._tags):
                await self._subscribe(client, granted.SubscriptionId)
                wait = min(2 * wait, 12 * RETRY)
        raise ConnectionError(f"the subscription was lost: {self._lost}")

    async def _client(self) -> Client:
        settings = self._settings
        client = Client(settings.url, timeout=10, watchdog_intervall=20)
        client.name = client.description = "offnormal"
        client.session_timeout = 60_000  # ms; small servers have few sessions, and a kill leaves ours behind
        if settings.username:
            client.set_user(settings.username)
        if settings.password:
            client.set_password(settings.password.get_secret_value())
        if settings.certificate and settings.key and settings.server_certificate:
            own, key, pinned = map(_pem_or_der, (settings.certificate, settings.key, settings.server_certificate))
            extensions = (await uacrypto.load_certificate(own.path_or_content, own.extension)).extensions
            names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
            policy = getattr(security_policies, f"SecurityPolicy{settings.policy}")
            await client.set_security(policy, own, key, server_certificate=pinned)
        return client

    async def _subscribe(self, client: Client, subscription: int) -> None:
        """Ask for each tag that the server has not yet taken."""
        namespaces, wanted = await client.get_namespace_array(), []
        period = min(self._plant.models.of(asset).schema.period for asset in self._timelines)
        for handle, tag in enumerate(self._tags):
            if tag.node:
                continue
            if (node := node_id(tag.name, namespaces)) is None:
                self._refuse(tag, "no such namespace")
            else:
                await self._label(client, tag, node)
                wishes = ua.MonitoringParameters(handle, 1000 * min(period / 4, 1), QueueSize=QUEUE, DiscardOldest=True)
                read = ua.ReadValueId(node, ua.AttributeIds.Value)
                wanted.append(ua.MonitoredItemCreateRequest(read, ua.MonitoringMode.Reporting, wishes))
        limit = client.get_node(ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxMonitoredItemsPerCall)
        most = min(value_of(await limit.read_data_value(raise_on_bad_status=False), {}) or CALL, CALL)
        while wanted:
            call = ua.CreateMonitoredItemsParameters(subscription, ua.TimestampsToReturn.Both, wanted[:most])
            try:
                results = await client.uaclient.create_monitored_items(call)
            except ua.uaerrors.BadTooManyOperations:  # a limit that it does not state
                if not (most := len(call.ItemsToCreate) // 2):
                    raise
                continue
            for request, result in zip(wanted, results, strict=False):
                tag = self._tags[request.RequestedParameters.ClientHandle]
                if result.StatusCode.is_good():
                    tag.node, tag.refused = request.ItemToMonitor.NodeId, None
                else:
                    self._refuse(tag, result.StatusCode.name)
            del wanted[:most]
        self._began, refused = time.time(), [f"{tag.name} ({tag.refused})" for tag in self._tags if tag.refused]
        self._link.troubles["nodes"] = f"it refuses {len(refused)} nodes, such as {refused[0]}" if refused else None

    async def _label(self, client: Client, tag: _Tag, node: ua.NodeId) -> None:
        for asset, channel in tag.readers:
            states = self._plant.models.of(asset).schema.states
            if (at := match(list(states), [channel])[0]) is not None:
                tag.labels[asset, channel] = await labels_of(client, node, list(states.values())[at])

    def _refuse(self, tag: _Tag, cause: str) -> None:
        if tag.refused is None:
            log.error("OPC UA: %s is missing data, and will be tried again: %s", tag.name, cause)
            for asset, channel in tag.readers:  # or its value of an earlier connection would stand
                self._timelines[asset].add(channel, None, 0, time.time())
        tag.refused = cause

    async def _catch_up(self, client: Client) -> None:
        """Read the history from each asset's last sample to where the subscription begins."""
        for name in self._timelines:
            asset, present = self._plant.asset(name), time.time() + SKEW
            last, period = asset.newest, asset.model.schema.period
            changed = {
                channel: tag
                for tag in self._tags
                for reader, channel in tag.readers
                if reader == name and (tag.began or -math.inf) > last > -math.inf
            }
            until = min(max((tag.began or 0 for tag in changed.values()), default=0), present)
            since = max(last, until - self._settings.history_s)
            nodes = {own: (tag.node, tag.labels.get((name, own), {})) for own, tag in changed.items() if tag.node}
            # Their rows count from their arrival, so nothing says which of the recorded values are new.
            ahead = {
                own: "its timestamps lie in the future" for own, tag in changed.items() if (tag.began or 0) > present
            }
            gap = Gap(client, nodes, ahead, self._lead)
            async for samples in gap.samples(since, until, period):
                await self._plant.hand_in(name, samples)
            end = time.time() if ahead else until
            if gap.unread and end - last > GAP * period:
                self._report(name, last, end, f"for {listing(list(gap.unread), 4)}: {next(iter(gap.unread.values()))}")
            elif changed and since - last > GAP * period:
                self._report(name, last, since, "since it is longer than history_s")

    def _report(self, name: str, since: float, until: float, cause: str) -> None:
        clock = self._plant.asset(name).clock
        remark = f"The gap from {time_text(since, clock)} to {time_text(until, clock)} cannot be read {cause}."
        log.warning("OPC UA: %r: %s", name, remark)
        with self._plant.saving():
            self._plant.events.end_outage(self._plant.events.begin_outage("gap", name, since, "warning", remark))

    async def _feed(self, now: float) -> None:
        periods = {asset: self._plant.models.of(asset).schema.period for asset in self._timelines}
        made = {asset: timeline.samples(now, periods[asset]) for asset, timeline in self._timelines.items()}
        await asyncio.gather(*(self._plant.hand_in(asset, samples) for asset, samples in made.items()))

    def _on_message(self, result: ua.PublishResult) -> None:
        """A keep-alive has the number that the next notification will have."""
        message, now = result.NotificationMessage, time.time()
        notifications = message.NotificationData or ()
        if message.SequenceNumber > self._sequence:
            self._lost = "a message did not arrive"
        for notification in notifications:
            if isinstance(notification, ua.StatusChangeNotification):
                self._lost = notification.Status.name
        if self._lost:
            return
        self._heard, self._sequence = now, message.SequenceNumber + bool(notifications)
        for item in [item for one in notifications for item in getattr(one, "MonitoredItems", ())]:
            tag, stamp = self._tags[item.ClientHandle], max(stamp_of(item.Value) - self._lead, 0.0)
            tag.began = stamp if tag.began is None else tag.began
            for asset, channel in tag.readers:
                value = value_of(item.Value, tag.labels.get((asset, channel), {}))
                self._timelines[asset].add(channel, value, stamp, now)


async def _lead_of(client: Client) -> float:
    """The seconds by which the server's clock is ahead of ours. They are taken off all its times, live or recorded."""
    now = await client.get_node(ua.ObjectIds.Server_ServerStatus_CurrentTime).read_data_value(raise_on_bad_status=False)
    lead = found.timestamp() - time.time() if (found := value_of(now, {})) else 0.0
    # It states its time only now and then, and the result must be the same at each connection.
    return 60.0 * round(lead / 60) if lead > SKEW else 0.0


def _pem_or_der(path: Path) -> uacrypto.CertProperties:
    """asyncua would go by the suffix."""
    content = path.read_bytes()
    return uacrypto.CertProperties(content, "pem" if b"-----BEGIN" in content else "der")
