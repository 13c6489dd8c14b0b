"""Sparkplug B in. An edge node's birth gives its metrics' names, aliases and values; then it sends only changes."""

import asyncio
import logging
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from offnormal.reader import match
from offnormal.service.broker import Broker
from offnormal.service.plant import LivePlant
from offnormal.service.samples import Refusal, SentSample
from offnormal.service.settings import MqttSettings
from offnormal.service.sources.sparkplug_payload import BOOLEAN, Payload, bad_templates, leaves, value_of
from offnormal.service.sources.timeline import Timeline

log = logging.getLogger(__name__)

NAMESPACE = "spBv1.0/"
DELAY = 1.0  # seconds for which a change waits for those of other metrics
ASK_AGAIN = 10.0  # seconds between two requests for a node's birth
MOST_EARLY = 100  # messages that wait for a missing one; their numbers come round after 256


class _Message(NamedTuple):
    kind: str
    device: str
    payload: Any
    arrival: float


@dataclass
class _Device:
    """A device since its birth, or a node's own metrics."""

    names: dict[int, str]  # by alias
    types: dict[str, int]
    wanted: dict[str, set[str]]  # by asset: the metrics that are its channels
    timelines: dict[str, Timeline]  # by asset
    catching_up: float = -math.inf  # when it last sent what it had stored


@dataclass
class _Node:
    assets: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by device; "" is the node
    devices: dict[str, _Device] = field(default_factory=dict)
    session: int | None = None  # the bdSeq of its birth
    seq: int | None = None  # of its last message; None while we know of no birth
    heard: float = -math.inf
    asked: float = -math.inf
    trouble: str = "has sent no birth"
    early: dict[int, _Message] = field(default_factory=dict)  # by seq: those that overtook one that has yet to come


class Host:
    """It only listens, but for asking a node to repeat its birth. It is no primary host, and publishes no STATE."""

    def __init__(self, plant: LivePlant, settings: MqttSettings, broker: Broker) -> None:
        self._plant, self._rebirth, self._broker = plant, settings.rebirth, broker
        self._reorder = settings.reorder_s
        self._nodes: dict[tuple[str, str], _Node] = defaultdict(_Node)
        self._ready: dict[str, list[SentSample]] = defaultdict(list)  # by asset
        self._connection = 0
        for asset, path in settings.sparkplug.items():
            group, node, device = [*path.split("/"), ""][:3]
            self._nodes[group, node].assets[device].append(asset)
            broker.topics.add(f"{NAMESPACE}{group}/+/{node}/#")  # its other devices count in its sequence too

    def take(self, topic: str, content: bytes | bytearray, arrival: float) -> None:
        group, kind, name, device = [*topic.split("/"), "", "", ""][1:5]
        if (node := self._nodes.get((group, name))) is None or kind[1:] not in ("BIRTH", "DATA", "DEATH"):
            return
        try:
            payload = Payload.FromString(bytes(content))
        except DecodeError:
            raise Refusal("it is no Sparkplug B payload") from None
        if payload.uuid.endswith("COMPRESSED"):
            raise Refusal("it is compressed: turn that off at the edge node")
        self._check_connection()
        session = next((value_of(metric, 0) for metric in payload.metrics if metric.name == "bdSeq"), None)
        if kind == "NDEATH":
            ours = session == node.session or None in (session, node.session)  # or the will of an earlier session
            if ours and node.seq is not None:
                self._forget(node, "is offline")
            return
        if kind == "NBIRTH":
            self._forget(node, "")
            node.session, node.asked = session, arrival - ASK_AGAIN + DELAY  # it answers, so it may be asked soon
        elif node.seq is None:
            return self._ask(group, name)
        elif payload.HasField("seq") and payload.seq != (node.seq + 1) % 256:
            if len(node.early) >= MOST_EARLY:
                self._give_up(group, name)
            if node.seq is not None:
                node.early[payload.seq] = _Message(kind, device, payload, arrival)
            return
        self._handle(group, name, _Message(kind, device, payload, arrival))

    def _handle(self, group: str, name: str, message: _Message | None) -> None:
        """The node's next message, and those that overtook it."""
        node = self._nodes[group, name]
        while message:
            kind, device, payload, arrival = message
            node.seq, node.heard = payload.seq, max(node.heard, arrival)
            if device in node.assets:
                if kind[1:] != "DATA":
                    self._end(node, device)
                if kind[1:] == "BIRTH":
                    node.devices[device] = self._born(node.assets[device], payload, arrival)
                known = device in node.devices and self._read(node.devices[device], payload, arrival)
                if kind != "DDEATH" and not known:
                    self._ask(group, name)
            message = node.early.pop((payload.seq + 1) % 256, None)

    def _give_up(self, group: str, name: str) -> None:
        """A message is lost. With it a value may have changed, so we ask for all of them if we may."""
        node = self._nodes[group, name]
        if self._rebirth:
            self._forget(node, "lost a message, and has sent no birth since")
            self._ask(group, name)
        while node.early:
            self._handle(group, name, node.early.pop(min(node.early, key=lambda seq: (seq - (node.seq or 0)) % 256)))

    async def follow(self) -> None:
        """Hand in what is ready, and carry the values of living nodes on."""
        while True:
            self._check_connection()
            for (group, name), node in self._nodes.items():
                if node.seq is None and node.trouble != "is offline":
                    self._ask(group, name)
                if node.early and time.time() - min(one.arrival for one in node.early.values()) > self._reorder:
                    self._give_up(group, name)
                for device in () if node.early else node.devices.values():  # what is missing may be a change
                    if time.time() - device.catching_up > DELAY:
                        self._collect(device, node.heard, alive=True)
            silent = [f"{'/'.join(key)} {node.trouble}" for key, node in self._nodes.items() if node.seq is None]
            self._broker.link.troubles["sparkplug"] = f"the edge node {'; '.join(silent[:5])}" if silent else None
            ready, self._ready = self._ready, defaultdict(list)
            await asyncio.gather(*(self._plant.hand_in(asset, samples) for asset, samples in ready.items()))
            self._plant.cut_off.update(
                asset
                for node in self._nodes.values()
                for device, assets in node.assets.items()
                if device not in node.devices
                for asset in assets
            )
            await asyncio.sleep(0.25)

    def _born(self, assets: list[str], payload: Any, arrival: float) -> _Device:
        names = {metric.alias: metric.name for metric in payload.metrics if metric.HasField("alias")}
        types = {leaf.path: leaf.metric.datatype for metric in payload.metrics for leaf in leaves(metric.name, metric)}
        device, metrics = _Device(names, types, {}, {}), list(types)
        for asset in assets:
            tags = {tag: channel for channel, tag in self._plant.settings.asset(asset).tags.items()}
            channels = self._plant.models.of(asset).schema.channels
            places = dict(zip(channels, match([tags.get(name, name) for name in metrics], channels), strict=True))
            device.wanted[asset] = {metrics[at] for at in places.values() if at is not None}
            device.timelines[asset] = timeline = Timeline(DELAY)
            if absent := [channel for channel, at in places.items() if at is None]:
                log.warning("Sparkplug: the birth for %r has no metric for %s", asset, ", ".join(absent))
            for channel in absent:
                timeline.add(channel, None, 0, arrival)
        return device

    def _read(self, device: _Device, payload: Any, arrival: float) -> bool:
        """Whether the birth named every metric."""
        known = True
        for outer in payload.metrics:
            name = outer.name or device.names.get(outer.alias, "")
            found = list(leaves(name, outer))
            spoiled = tuple(bad_templates(name, outer))
            known &= all(leaf.path in device.types or f"{leaf.path}/" in spoiled for leaf in found)
            changes = {path: (None, outer) for path in device.types if path.startswith(spoiled)} if spoiled else {}
            for path, metric, bad in found:
                changes[path] = None if bad else value_of(metric, device.types.get(path, 0)), metric
            for path, (value, metric) in changes.items():
                stamp = (metric.timestamp or outer.timestamp or payload.timestamp) / 1000
                for asset in [asset for asset, wanted in device.wanted.items() if path in wanted]:
                    if metric.is_historical or outer.is_historical:
                        self._take_stored(device, asset, SentSample(time=stamp, values={path: value}), arrival)
                    else:
                        device.timelines[asset].add(path, value, stamp, arrival)
        return known

    def _take_stored(self, device: _Device, name: str, sample: SentSample, arrival: float) -> None:
        asset = self._plant.asset(name)
        if sample.time >= asset.newest:
            device.catching_up = arrival
        elif not asset.stored.record.lacks(np.array([sample.time]))[0]:  # it would pass for a clock that has gone back
            asset.dropped["late"] += 1
            return
        self._ready[name].append(sample)

    def _collect(self, device: _Device, heard: float, alive: bool) -> None:
        """A node's death is told a minute late, in which repeats of its values would look like stuck sensors. So only
        where stillness is usual are they carried past its last message."""
        for name, timeline in device.timelines.items():
            asset = self._plant.asset(name)
            now = time.time() if alive and asset.may_rest else min(heard + DELAY, time.time() if alive else math.inf)
            self._ready[name] += timeline.samples(now, asset.model.schema.period)

    def _end(self, node: _Node, name: str) -> None:
        if device := node.devices.pop(name, None):
            self._collect(device, node.heard, alive=False)

    def _forget(self, node: _Node, trouble: str) -> None:
        for name in list(node.devices):
            self._end(node, name)
        node.seq, node.session, node.trouble, node.early = None, None, trouble, {}

    def _check_connection(self) -> None:
        """What nodes send is not kept for us, so after a break we know nothing of them."""
        connection = self._broker.connections * self._broker.connected.is_set()
        if connection != self._connection:
            self._connection = connection
            for node in self._nodes.values():
                self._forget(node, "has sent no birth")
                node.asked = -math.inf

    def _ask(self, group: str, name: str) -> None:
        node, now = self._nodes[group, name], time.time()
        if self._rebirth and self._broker.link.connected and now - node.asked > ASK_AGAIN:
            node.asked = now
            request = {"name": "Node Control/Rebirth", "datatype": BOOLEAN, "boolean_value": True}
            payload = Payload(timestamp=int(1000 * now), metrics=[request])
            self._broker.tell(f"{NAMESPACE}{group}/NCMD/{name}", payload.SerializeToString())
