"""Names of columns and their units, as people and tools spell them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from functools import lru_cache

from offnormal.core.errors import InputError

PREFIXES = {"": 1.0, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3}
PREFIXES |= {"K": 1e3, "M": 1e6, "G": 1e9}
_SI = rf"[{''.join(PREFIXES)}]?(?:Wh?|VA?r?|var|Ah?|Pa|bar[ag]?|Hz|[Oo]hms?|Ω|Nm?|J|S|[mgslL])"
_OTHER = r"%.{0,5}|[°º] ?[CFK]?|[℃℉KCF]|(?i:deg(?:rees?)?\.? ?[CFK]?|psi[ag]?|rpm|pp[mb]|volts?|amps?|mph|gpm|cfm|sccm"
_OTHER += r"|sec|seconds?|min|minutes?|hrs?|hours?|days?|ph|db|lux|mol|kmol|ft|gal|lbs?|btu|mmhg|inh2o|kscmh)|[hdt]"
_TERM = rf"(?:{_SI}|{_OTHER})\^?[23²³]?"
UNIT = re.compile(rf"(?:1|{_TERM})(?: ?[/·*] ?{_TERM})+|{_TERM}")
_SUFFIX = re.compile(r"(.*?) ?(?:\[([^\[\]]*)\]|\(([^()]*)\))")
_AFTER_COMMA = re.compile(rf"(.*), ({UNIT.pattern})(?: \(.*\))?")  # as in `Temp, °C (S/N 17)`
STRAY_QUOTE = "\ufdd0"  # stands for a quote that is not around a cell, while lines are split
_MILLI_OR_MEGA = re.compile(r"(?i)m(W|V|J|N|Pa|Hz|Ω|ohm)")  # units in which both occur, so that the case counts
_SECONDS = {
    "ns|nanos|nanoseconds?": 1e-9,
    "[uµμ]s|micros|microseconds?": 1e-6,
    "ms|msec|millis|milliseconds?": 1e-3,
    "s|secs?|seconds?": 1.0,
    "min|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
    "d|days?": 86_400.0,
}
_GUARD = re.compile(r"^'(?='*[=+\-@])")


@lru_cache(maxsize=2**14)
def channel_key(name: str) -> str:
    """The form in which names are matched: without letter case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def clean(text: str) -> str:
    """A name or a word without stray spaces and quotes, and without the apostrophe that `write_csv` guards it with."""
    text = " ".join(text.replace(STRAY_QUOTE, '"').split())
    return _GUARD.sub("", text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text)


def split_unit(name: str) -> tuple[str, str]:
    """A name without the unit at its end, and that unit. `Temp (inlet)` and `R[3]` have none."""
    if name[-1:] in ("]", ")") and (found := _SUFFIX.fullmatch(name[-300:])):
        square, round_ = found[2], found[3]
        if (square and not square.isdigit()) or (round_ and UNIT.fullmatch(round_)):
            return name[:-300] + found[1], square or round_
    found = _AFTER_COMMA.fullmatch(name[:300]) if ", " in name else None
    return (found[1], found[2]) if found else (name, "")


def units_in(names: Sequence[str]) -> list[str]:
    """The unit in each name. Beside `Current (B)`, the A of `Current (A)` is a phase."""
    lettered = (re.fullmatch(r"(.*?) ?\(([A-Z])\)", name[-300:]) for name in names if name.endswith(")"))
    phased = {found[1] for found in lettered if found and not UNIT.fullmatch(found[2])}
    return ["" if stem in phased else unit for stem, unit in map(split_unit, names)]


def unit_key(unit: str) -> str:
    """The form in which units are compared: `°C`, `deg C` and `C` are one, and so are `mol/L` and `MOL/L`."""
    unit = re.sub(r"(?i)deg(rees?)?|[°ºo](?=[CF])|[°^\s.]", "", unicodedata.normalize("NFKC", unit))
    return unit[0] + unit[1:].casefold() if _MILLI_OR_MEGA.match(unit) else unit.casefold()


def seconds_per(unit: str) -> float | None:
    """The seconds in a unit of time, and None for any other word."""
    return next((seconds for words, seconds in _SECONDS.items() if re.fullmatch(words, unit.casefold())), None)


def units_differ(name: str, unit: str) -> bool:
    """Whether a name ends in another unit than this one."""
    own = split_unit(name)[1]
    return bool(own and unit) and unit_key(own) != unit_key(unit)


@lru_cache(maxsize=2**14)
def gist(name: str) -> str:
    """The words of a name, in lower case with one space between, for telling what a column is for."""
    bare = re.sub(r"[(\[].*", "", name[:300]) or name[:300]
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare).casefold()))


def match(names: Sequence[str], channels: Sequence[str]) -> list[int | None]:
    """The place of each channel among `names`: spelled the same, else by `channel_key`, else without units."""
    places: list[int | None] = [None] * len(channels)
    keys: tuple[Callable[[str], str], ...] = (str, channel_key, lambda name: channel_key(split_unit(name)[0]))
    for key in keys:
        taken = set(places)
        sought = {j: key(channel) for j, channel in enumerate(channels) if places[j] is None}
        if not sought:
            break
        free = {i: key(name) for i, name in enumerate(names) if i not in taken}
        rivals, offers, place = Counter(sought.values()), Counter(free.values()), {k: i for i, k in free.items()}
        for j, wanted in sought.items():
            if rivals[wanted] == offers[wanted] == 1:
                places[j] = place[wanted]
    return places


def find(names: Sequence[str], name: str, setting: str, place: str) -> int:
    """The place of the column that a setting names."""
    (found,) = match(names, [name])
    if found is None:
        raise InputError(f"{place} has no column {name!r}, which {setting} names. {suggestion(name, names)}")
    return found


def suggestion(name: str, names: Sequence[str]) -> str:
    close = get_close_matches(name, names, 1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from {listed(names, 12)}."


def distinct(names: Iterable[str]) -> list[str]:
    """Repeats numbered, and empty names filled."""
    seen: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for number, name in enumerate(names, 1):
        spelled = name = name or f"column_{number}"
        while spelled in seen:
            counts[name] += 1
            spelled = f"{name} #{counts[name] + 1}"
        seen[spelled] = None
    return list(seen)


def listed(names: Iterable[str], most: int = 5) -> str:
    """A few names, for a message."""
    quoted = [repr(name[:80]) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")
