"""The work that goes on beside the HTTP routes."""

import asyncio
import logging
import socket
import time
import zlib
from collections.abc import Awaitable, Callable

from offnormal.service.broker import Broker
from offnormal.service.notify.courier import Courier
from offnormal.service.notify.outages import Outages
from offnormal.service.notify.publisher import Publisher
from offnormal.service.notify.receivers import receivers_of
from offnormal.service.plant import LivePlant
from offnormal.service.sources.mqtt import Listener

log = logging.getLogger(__name__)

Task = Callable[[], Awaitable[None]]

LONGEST_WAIT = 15.0  # seconds between two tries of a task that keeps failing


class Tasks:
    def __init__(self, plant: LivePlant) -> None:
        settings, broker = plant.settings, None
        self._work: list[tuple[str, Task]] = [("Upkeep", plant.tend)]
        if mqtt := settings.mqtt:
            # The same name after a restart, so that the broker keeps our messages meanwhile.
            place = f"{socket.gethostname()} {plant.folder.resolve()}".encode(errors="replace")
            link = plant.add_link("mqtt", [*mqtt.topics, *mqtt.tags, *mqtt.sparkplug])
            broker = Broker(mqtt, mqtt.client_id or f"offnormal{zlib.crc32(place):08x}", link)
            listener, publisher = Listener(plant, mqtt, broker), Publisher(plant, mqtt, broker)
            own = (broker.run, listener.listen, publisher.publish_rows, publisher.publish_states, publisher.trim)
            self._work += [(f"MQTT at {mqtt.url}", task) for task in own]
            self._work += [("Sparkplug", listener.sparkplug.follow)] if mqtt.sparkplug else []
        for number, server in enumerate(settings.opcua, 1):
            from offnormal.service.sources.opcua import Subscriber  # asyncua takes a second to load

            link = plant.add_link(f"opcua-{number}", list(server.tags))
            self._work.append((f"OPC UA at {server.url}", Subscriber(plant, server, link).follow))
        self.couriers = {name: Courier(plant, name, one) for name, one in receivers_of(settings, broker).items()}
        with plant.saving():
            for table in {name.partition(":")[0] for name in self.couriers if ":" in name}:
                plant.outbox.split(table, [name for name in self.couriers if name.startswith(f"{table}:")])
        self._work += [(f"Announcing to {name}", courier.run) for name, courier in self.couriers.items()]
        self._work.append(("The watch for outages", Outages(plant, self.couriers).watch))

    def start(self) -> None:
        self._tasks = [asyncio.create_task(_persist(name, task)) for name, task in self._work]

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks, timeout=5)


async def _persist(name: str, task: Task) -> None:
    """Run a task for ever, waiting longer after each failure and logging only a new one."""
    wait, last = 0.25, ""
    while True:
        began = time.monotonic()
        try:
            await task()
        except Exception as error:
            if time.monotonic() - began > LONGEST_WAIT:
                wait, last = 0.25, ""
            trouble = f"{type(error).__name__}: {error}"
            if trouble != last:
                log.warning("%s failed, and will be tried again. %s", name, trouble)
            last = trouble
        await asyncio.sleep(wait)
        wait = min(2 * wait, LONGEST_WAIT)
