"""A file's times have no zone, and those of a protocol are in UTC."""

from datetime import UTC, datetime


def seconds(sample):
    return datetime.fromisoformat(sample["time"]).replace(tzinfo=UTC).timestamp()


def in_utc(rows):
    return [row | {"time": row["time"].removesuffix("+00:00")} for row in rows]
