"""What one cell holds: a number however it is spelled, a state's word, or missing data. Live values come here too."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.reader.names import PREFIXES, UNIT, clean

SENTINELS = (-200, -999, -999.25, -999.9, -999.99, -6999, -7999, -9999, -9999.9, -9999.99, -32768, -99999, -999999)
_HIGHEST_NEAR_SENTINEL = 0.8 * max(SENTINELS)
_PAIRS = "off/on false/true no/yes closed/open stopped/running stop/run inactive/active disabled/enabled"
SWITCHES = tuple(tuple(pair.split("/")) for pair in _PAIRS.split())
BLANKS = frozenset(
    {"", "nan", "-nan", "null", "na", "n/a", "<na>", "nat", "-", "--", "---", "\u2013", "\u2014", "?", "."}
)
CUT_SHORT = "resize to show all values"
MISSING = (
    r"#[a-z].*|[-+]?inf(inity)?|\*+|\[-\d+\].*|bad( .*)?|no ?(data|result|sample|value|good data).*|i/o timeout|timeout"
    r"|shutdown|(comm|calc|unit|i/o) (fail|error|down).*|intf shut|scan (off|timeout)|pt created|configure|missing"
    rf"|not connect(ed)?|(over|under) ?range|out of serv(ice)?|arc off-line|invalid( .*)?|err(or)?"
    rf"|unavailable|{CUT_SHORT}"
)
_MISSING = re.compile(MISSING)
_SPACED = r"[.,'\u2019 ]"
_NUMBER = re.compile(
    rf"(\()?([-+\u2212\u2013])? ?([0-9]+(?:{_SPACED}[0-9]+)*\.?|[.,][0-9]+)(?:[eEdD]([-+]?[0-9]{{1,3}}))?(?(1)\)) ?(.*)"
)
_WHOLE = re.compile(r"[0-9]*|[1-9][0-9]{0,2}(?:\D[0-9]{2,3})*\D[0-9]{3}")
_EITHER = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # a fraction, or thousands
_PROOF = (  # of the mark {0} against the other mark {1}
    r"(?m)^(?=.{{1,40}}$) ?[-+\u2212]?(?:(?:0|\d{{4,}}|\d+[{1}' ][\d{1}' ]*){0}\d+|\d+{0}(?:\d\d?|\d{{4,}}))"
    r"(?:[eE][-+]?\d+| ?[%°]\w?)? ?$"
)
_POINTED = re.compile(r"-?[0-9]+\.[0-9]+")
_NARROW = {0xFF00 + code: 0x20 + code for code in range(1, 95)}  # full-width digits and signs


def decimal_mark(text: str, separator: str | None = None) -> str | None:
    """The mark that cells, one a line, prove: empty where either is a decimal mark, and None where nothing shows."""
    point = bool(re.search(_PROOF.format(r"\.", ","), text))
    if "," in text and re.search(_PROOF.format(",", "."), text):
        return "" if point else ","
    return "." if point else "" if separator == ";" else None


def number(text: str, decimal: str | None = "") -> tuple[float, str] | None:
    """The number in a clean cell, and the unit after it. With no `decimal`, `1,234` is refused."""
    text = text.translate(_NARROW)
    signed = f"-{text[:-1]}" if text.endswith("-") else text
    found = _NUMBER.fullmatch(signed) if len(text) < 80 else None
    if not found or (found[5] and not UNIT.fullmatch(found[5])):
        return None
    bracket, sign, digits, exponent, unit = found.groups()
    marks = re.findall("[.,]", digits)
    point = marks[-1] if marks and marks.count(marks[-1]) == 1 else None
    if _EITHER.fullmatch(digits):
        if decimal is None and point == ",":
            raise InputError(f'the comma in {text!r} may mark decimals or thousands. Set decimal = "," or "."')
        point = point if not decimal or decimal == point else None
    whole, _, fraction = digits.partition(point) if point else (digits, "", "")
    if not _WHOLE.fullmatch(whole) or not (fraction or "0").isdigit():
        return None
    value = float(f"{re.sub(_SPACED, '', whole)}.{fraction}e{exponent or 0}")
    return (-value if bracket or sign not in (None, "+") else value), unit


def rescaled(value: float, unit: str, to: str) -> float | None:
    """A value in the same unit with another prefix, as kW to W. None where it is another unit.

    A cell may give its unit more briefly than the header does, as in `45%` under `%RH`.
    """
    if unit == to or not unit or not to:
        return value
    for cut, other in ((0, 1), (1, 0), (1, 1)):
        if unit[cut:] == to[other:] != "" and {unit[:cut], to[:other]} <= PREFIXES.keys():
            return float(f"{value * PREFIXES[unit[:cut]] / PREFIXES[to[:other]]:.15g}")
    return value if unit.lstrip("°") in to else None


def is_missing(text: str) -> bool:
    """Whether this is how a historian or a spreadsheet says that it has no value."""
    word = text[:200].strip().casefold()
    return word in BLANKS or bool(_MISSING.fullmatch(word))


def state_code(word: str, words: Sequence[str]) -> float:
    """The number of a word in lower case among a channel's states. Any switch's words fit any other switch.

    A word that is none of them has the number after the last. Numbers and the words for missing data give NaN.
    """
    if word in words:
        return float(words.index(word))
    if tuple(words) in SWITCHES:
        for pair in (*SWITCHES, ("0", "1")):
            if word in pair:
                return float(pair.index(word))
    return math.nan if is_missing(word) or number(word) else float(len(words))


def among(values: Array, marks: Sequence[float]) -> Array:
    """Which values are one of `marks`, also after a passage through 32 bits."""
    with np.errstate(over="ignore"):
        return np.isin(values, [*marks, *np.array(marks, np.float32).tolist()])


def may_be_sentinel(values: Array, sentinels: Sequence[float] | None) -> Array:
    """Which values are among the sentinels that were given or, where none were, may be on or near a usual one."""
    return values <= _HIGHEST_NEAR_SENTINEL if sentinels is None else among(values, sentinels)


def nearby_sentinel(value: float) -> float | None:
    """The sentinel that a reading lies on, or else within a fifth of. -200 is real in a cryostat."""
    mark = min(SENTINELS, key=lambda mark: abs(value - mark))
    return mark if abs(value - mark) < -0.2 * mark else None


def reading(value: Any, words: Sequence[str] = (), unit: str = "", decimal: str | None = None) -> float | None:
    """One value as a file's cell is read: a number, NaN for missing data, or None for what is neither.

    `words` and `unit` are those of the channel. A word that is not among `words` reads `len(words)`.
    """
    if isinstance(value, list | tuple | dict):
        return None
    if isinstance(value, bool | np.bool_):
        value = str(value) if words else float(value)
    if isinstance(value, Real):
        if (isinstance(value, int) and abs(value) > 1e308) or math.isinf(value):
            return None
        if not words:
            return float(value)
        value = f"{float(value):g}"
    text = "" if value is None else clean(str(value)[:200])
    if words and not math.isnan(code := state_code(text.casefold(), words)):
        return code
    if is_missing(text):
        return math.nan
    try:  # programs write a decimal point, whatever mark the model's files had
        found = None if words else number(text, "." if _POINTED.fullmatch(text) else decimal)
    except InputError:  # `1,234` may be either of two numbers
        return None
    return rescaled(*found, unit) if found and math.isfinite(found[0]) else None
