"""Announcements as a person reads them in a chat or a mail."""

import re
from typing import Any

from offnormal.core.text import printable
from offnormal.report.words import count, number

OUTAGES = {  # as it begins, and as it ends
    "silence": ("no data", "data comes again"),
    "not_judged": ("cannot be judged", "judged again"),
    "missing": ("some channels are not watched", "all channels are watched again"),
    "gap": ("a gap cannot be read", "rows go on after the gap"),
    "link_lost": ("the link is in trouble", "the link is sound again"),
    "undelivered": ("announcements do not reach it", "announcements reach it again"),
    "not_saved": ("nothing can be saved, so nothing is watched", "saved and watched again"),
    "test": ("a test message", ""),
}


def readable(messages: list[dict[str, Any]], page: str | None) -> tuple[str, str, str]:
    """A title, a body in plain text, and Apprise's type. `page` is the address of the live page."""
    raised = [message["event"]["severity"] for message in messages if message["change"] == "raised"]
    kind = "failure" if "urgent" in raised else "warning" if raised else "success"
    told = [[printable(line) for line in _lines(message, page) if line] for message in messages]
    title = told[0][0] if len(told) == 1 else f"{count(len(told), 'announcement')}, {raised.count('urgent')} urgent"
    # Apprise escapes a body, but not a title, in which Slack would read <!channel> as a call to everyone.
    return re.sub("[<>]", " ", title), "\n\n".join(map("\n".join, told)), kind


def _lines(message: dict[str, Any], page: str | None) -> list[str]:
    event, over = message["event"], message["change"] == "cleared"
    what = _diagnosis(event) if event["kind"] == "fault" else OUTAGES[event["kind"]][over]
    since = event["onset"].replace("T", " ")
    status = "Cleared" if over else "Test" if event["kind"] == "test" else event["severity"].capitalize()
    lines = [f"{status}: {event['asset']}: {what}"]
    if over:
        lines.append(f"From {since} to {event['cleared'].replace('T', ' ')}.")
    else:
        lines += [f"Since {since}.", *map(_evidence, event["evidence"][:3]), event["remark"]]
    # An event that the store does not hold has no page.
    return [*lines, f"{page.rstrip('/')}/#event={event['id']}" if page and "notes" in event else ""]


def _diagnosis(event: dict[str, Any]) -> str:
    if event["state"] == "process_fault":
        return event["fault"]
    if event["state"] == "sensor_fault":
        return f"sensor {event['sensors'].replace('|', ', ')}: {event['fault'].replace('_', ' ') or 'failed'}"
    return f"abnormal, mostly in {event['evidence'][0]['channel']}" if event["evidence"] else "abnormal"


def _evidence(item: dict[str, Any]) -> str:
    return f"{item['channel']} read {number(item['measured'])}, expected {number(item['expected'])}."
