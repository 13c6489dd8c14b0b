"""The ways out for an announcement: a webhook, chat and mail, and MQTT."""

import asyncio
import json
import time
from email.utils import parsedate_to_datetime

import httpx

from offnormal.service.broker import LOST, Broker
from offnormal.service.notify.chat import chats
from offnormal.service.notify.delivery import OBJECTIONS, PATIENCE, Receiver, Undelivered
from offnormal.service.notify.publisher import topic_of
from offnormal.service.settings import MqttSettings, Settings, WebhookSettings, is_remote
from offnormal.service.trust import trusting

LONGEST_DELAY = 3600.0  # seconds of a Retry-After that are heeded
MOVED = (301, 307, 308)  # 302 and 303 often lead to a page for signing in, which answers 200 to anything


class Webhook:
    most = 1

    def __init__(self, settings: WebhookSettings) -> None:
        self._url = settings.url.get_secret_value()
        self._trust = trusting(settings.ca)
        self._headers = {"Content-Type": "application/json"}
        if settings.token:
            self._headers["Authorization"] = f"Bearer {settings.token.get_secret_value()}"

    async def send(self, messages: list[str]) -> None:
        try:
            async with asyncio.timeout(PATIENCE):
                answer = await self._post(messages[0])
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            raise Undelivered(type(error).__name__) from None  # its text may quote the address
        status = answer.status_code
        if 300 <= status < 400:
            raise Undelivered(f"it answered {status}: give the address that it redirects to", refused=True)
        if status in OBJECTIONS:
            raise Undelivered(f"it answered {status}. A chat service belongs under [notify]", refused=True)
        if not answer.is_success:
            raise Undelivered(f"it answered {status}", delay=_delay(answer.headers.get("retry-after", "0")))

    async def _post(self, message: str) -> httpx.Response:
        """The head of the answer. It follows a move only where the token stays with its host, and stays encrypted."""
        url, headers = httpx.URL(self._url), self._headers | {"Idempotency-Key": json.loads(message)["key"]}
        async with httpx.AsyncClient(verify=self._trust, timeout=None, trust_env=is_remote(self._url)) as client:
            for _ in range(5):
                async with client.stream("POST", url, content=message, headers=headers) as answer:
                    new = url.join(answer.headers.get("location", "")) if answer.status_code in MOVED else url
                same = (new.scheme, new.port) == (url.scheme, url.port) or (url.scheme, new.scheme) == ("http", "https")
                if new == url or new.host != url.host or not same:
                    break
                url = new
        return answer


def _delay(retry_after: str) -> float:
    try:
        given = float(retry_after) if retry_after.isdecimal() else parsedate_to_datetime(retry_after).timestamp()
    except (ValueError, OverflowError):
        return 0.0
    return min(given if retry_after.isdecimal() else given - time.time(), LONGEST_DELAY)


class MqttEvents:
    most = 1

    def __init__(self, settings: MqttSettings, broker: Broker) -> None:
        self._settings, self._broker = settings, broker

    async def send(self, messages: list[str]) -> None:
        topic = topic_of(self._settings, json.loads(messages[0])["event"]["asset"], "events")
        try:
            async with asyncio.timeout(PATIENCE):
                await self._broker.connected.wait()
                cause = await self._broker.publish(topic, messages[0], first=True)  # ahead of the rows
        except TimeoutError:
            cause = LOST
        if cause:
            raise Undelivered(cause, refused=cause != LOST)


def receivers_of(settings: Settings, broker: Broker | None) -> dict[str, Receiver]:
    """By name. The part of a name before a colon is that of its table in the settings."""
    found: dict[str, Receiver] = {}
    for name, own in settings.notify.items():
        found |= chats(name, own, settings.http.url)
    if settings.webhook:
        found["webhook"] = Webhook(settings.webhook)
    if settings.mqtt and broker:
        found["mqtt"] = MqttEvents(settings.mqtt, broker)
    return found
