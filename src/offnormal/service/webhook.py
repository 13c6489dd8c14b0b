"""Announcements on their way out: in order, at least once, and across restarts."""

import asyncio
import json
import logging
import ssl
from collections.abc import Awaitable, Callable

import httpx

from offnormal.service.plant import Plant
from offnormal.service.settings import WebhookSettings, is_remote

log = logging.getLogger(__name__)

HOPELESS = (400, 413, 422)  # the receiver objects to this one message, which must not hold up the rest


async def deliver(plant: Plant, target: str, send: Callable[[str], Awaitable[None]]) -> None:
    """Send the target's messages until `send` raises. The one that failed stays first in line."""
    while True:
        for row in plant.outbox.due(target, 0, 100):
            await send(row["message"])
            with plant.changing():
                plant.outbox.delivered([row["id"]])
        await asyncio.sleep(0.25)


def webhook(plant: Plant, settings: WebhookSettings) -> Callable[[], Awaitable[None]]:
    """The job that posts announcements."""
    trust = ssl.create_default_context(cafile=settings.ca)
    url = settings.url.get_secret_value()
    headers = {"Content-Type": "application/json"}
    if settings.token:
        headers["Authorization"] = f"Bearer {settings.token.get_secret_value()}"

    async def post(message: str) -> None:
        body = json.loads(message)
        key = f"{body['event']['id']}-{body['change']}"
        try:
            async with httpx.AsyncClient(verify=trust, timeout=10, trust_env=is_remote(url)) as client:
                answer = await client.post(url, content=message, headers=headers | {"Idempotency-Key": key})
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ConnectionError(type(error).__name__) from None  # its text may quote the address
        if (status := answer.status_code) in HOPELESS:
            log.error("The webhook answered %d, so the message %s is dropped", status, key)
        elif not 200 <= status < 300:
            raise ConnectionError(f"it answered {status}")

    return lambda: deliver(plant, "webhook", post)
