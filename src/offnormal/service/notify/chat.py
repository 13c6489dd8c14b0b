"""Chat and mail, through Apprise."""

import asyncio
import copy
import json
import logging
import re
from typing import Any

from offnormal.core.errors import InputError
from offnormal.service.notify.delivery import OBJECTIONS, PATIENCE, Undelivered
from offnormal.service.notify.messages import readable
from offnormal.service.settings import NotifySettings

# A post that is redirected would come back as a page, and count as delivered.
APPRISE: dict[str, Any] = {"app_id": "offnormal", "app_desc": "offnormal", "http_redirects": False}
# Apprise tells why a message failed only in its log.
HTTP_STATUS = re.compile(r"error=(\d{3})\b")
SMTP_STATUS = re.compile(r"^Socket Exception: .*?\(([45]\d\d), b['\"]")
SMTP_LOGIN = (530, 534, 535, 538)  # these are about us, and not about the message or its recipient


class Chat:
    """One service that Apprise knows, or one mail address. Announcements that wait together go as one message."""

    most = 20

    def __init__(self, service: Any, page: str | None) -> None:
        import apprise

        self._apprise, self._page = apprise.Apprise(service, asset=apprise.AppriseAsset(**APPRISE)), page

    async def send(self, messages: list[str]) -> None:
        title, body, kind = readable(list(map(json.loads, messages)), self._page)
        result = await asyncio.to_thread(
            self._apprise.notify, body, title, kind, "text", timeout=3 * PATIENCE, log_level=logging.DEBUG
        )
        if not result:
            raise _undelivered(list(result.logs()))


def chats(name: str, settings: NotifySettings, page: str | None) -> dict[str, Chat]:
    """The receivers of one table under [notify], by name. Each mail address is one, so a dead one holds up no other."""
    import apprise  # it takes a while to load
    from apprise.plugins.email import NotifyEmail

    logging.getLogger("apprise").propagate = False  # we log each failure once, and no secret
    logging.getLogger("apprise").setLevel(logging.DEBUG)  # or a result would lack the mail server's answer
    found = apprise.Apprise(asset=apprise.AppriseAsset(**APPRISE))
    if not found.add(settings.url.get_secret_value()) or len(found) > 1:
        raise InputError(f"notify.{name}.url is not one address that Apprise knows, such as mailtos://...")
    if not isinstance(service := found[0], NotifyEmail):
        return {name: Chat(service, page)}
    addresses = dict.fromkeys([*(address for _, address in service.targets), *sorted(service.cc | service.bcc)])
    own = {address: copy.copy(service) for address in addresses}
    for address, mail in own.items():
        mail.targets, mail.cc, mail.bcc = [(False, address)], set(), set()
    return {name if len(own) == 1 else f"{name}:{address}": Chat(mail, page) for address, mail in own.items()}


def _undelivered(entries: list[Any]) -> Undelivered:
    """Only a status is taken from the debugging lines, which may hold secrets."""
    for entry in entries:
        if found := SMTP_STATUS.search(entry.message):
            status = int(found[1])
            return Undelivered(f"the mail server answered {status}", refused=status >= 500 and status not in SMTP_LOGIN)
    causes = [entry.message for entry in entries if entry.level in ("WARNING", "ERROR")]
    statuses = [int(status) for cause in causes for status in HTTP_STATUS.findall(cause)]
    refused = any(status in OBJECTIONS or 300 <= status < 400 for status in statuses)
    return Undelivered(causes[0][:200] if causes else "it did not take the message", refused)
