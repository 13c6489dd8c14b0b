"""A folder with a file for each tag, or a workbook with a sheet for each, as one table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from offnormal.core.errors import InputError
from offnormal.reader import limits
from offnormal.reader.layout.parsed import Parsed
from offnormal.reader.names import channel_key, match
from offnormal.reader.time.columns import shared_zone


def holds_one_tag(part: Parsed) -> bool:
    labelled = any(column.role != "reading" for column in part.columns)
    return len(part.channels) == len(part.runs) == 1 and part.clock.kind != "rows" and not labelled


def are_tags(parts: list[Parsed], model: Sequence[str]) -> bool:
    """Whether tables of one channel each are different tags, rather than days or trials of one.

    Where they all say `value`, their names are those of the files. The `model`'s channels then tell, or else the times.
    """
    places: dict[str, str] = {}
    names = [next(iter(part.channels)).name for part in parts]
    for part, name in zip(parts, names, strict=True):
        other = places.setdefault(channel_key(name), part.place)
        if other != part.place and not model and len(set(map(channel_key, names))) > 1 and not part.generic:
            raise InputError(f"{other} and {part.place} both hold {name!r}. Give one file for each tag.")
    if len(places) < len(parts):
        return False
    if any(part.generic for part in parts) and any(place is not None for place in match(names, model)):
        return True
    if len(parts) < 2:
        return False
    return not any(part.generic for part in parts) or (parts[0].clock.kind == "dated" and _overlap(parts))


def as_one_table(parts: list[Parsed], place: str) -> Parsed:
    """A long table, with each part's channel as a tag."""
    if sum(len(part.numbers()) for part in parts) > limits.SAMPLES:
        raise InputError(f"{place} has more than {limits.SAMPLES:,} samples to put in order. Split it by time.")
    zone = shared_zone([(part.place, part.clock, part.zone) for part in parts])
    whole = replace(parts[0], place=place, zone=zone, channels={}, wide=False, in_order=False, shifts=[], notes={})
    samples = []
    for tag, part in enumerate(parts):
        numbers, own = part.numbers(), part.columns.index(next(iter(part.channels)))
        samples.append(numbers[:, [0, 1, 2 + own]] if part.wide else numbers[numbers[:, 1] == own])
        samples[-1][:, 1] = tag
        whole.channels |= part.channels
        whole.notes |= part.notes
        whole.shifts += part.shifts
    numbers = np.concatenate(samples)
    whole.note("Each file holds one tag, so they are one run together (setting: keep, to name their column).")
    return replace(whole, columns=list(whole.channels), numbers=lambda: numbers, shifts=sorted(whole.shifts))


def _overlap(parts: list[Parsed]) -> bool:
    """Whether the middle of any lies within another, unlike in the files of one tag for one day after another."""
    first, last = np.array([(time.min(), time.max()) for time in (part.numbers()[:, 0] for part in parts)]).T
    middle = (first + last)[:, None] / 2
    return bool(((first <= middle) & (middle <= last) & ~np.eye(len(parts), dtype=bool)).any())
