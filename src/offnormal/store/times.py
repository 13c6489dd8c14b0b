"""Times as the state folder spells them."""

from datetime import UTC, datetime


def clock_of(text: str) -> str:
    """The kind of clock on which an event's time is spelled."""
    return "numeric" if "T" not in text else "utc" if datetime.fromisoformat(text).tzinfo else "wall"


def utc_text(seconds: float | None) -> str | None:
    """A time by the machine's own clock."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
