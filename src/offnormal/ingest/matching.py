"""Runs with their own channels, states and period to those of a model, or to what all of them share."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import GAP, Clock, Run, Schema
from offnormal.ingest import limits
from offnormal.ingest.align import SAME, commonest
from offnormal.ingest.cells import SWITCHES, state_code
from offnormal.ingest.names import listed, match, unit_key
from offnormal.ingest.table import NotData


def shared_schema(outlines: Sequence[tuple[Run, int]], period: float | None) -> Schema:
    """Every channel and state of these runs, each with its number of rows, at the period of most rows."""
    channels: list[str] = []
    units: dict[str, str] = {}
    states: dict[str, set[str]] = {}
    numeric = set()
    for run, _ in outlines:
        for name, place in zip(run.channels, match(channels, run.channels), strict=True):
            known = name if place is None else channels[place]
            channels += [name] * (place is None)
            if name in run.units:
                units.setdefault(known, run.units[name])
            states.setdefault(known, set()).update(run.states.get(name, ()))
            numeric |= set() if name in run.states else {known}
    if len(channels) > limits.CHANNELS:
        raise InputError(f"The files have more than {limits.CHANNELS:,} channels in all. Choose some with channels.")
    clock = outlines[0][0].clock
    clock = replace(clock, date_order=next((run.clock.date_order for run, _ in outlines if run.clock.date_order), None))
    usual = period if period and clock.kind != "rows" else commonest((run.period, rows) for run, rows in outlines)
    worded = {name: _ordered(words) for name, words in states.items() if words and name not in numeric}
    return Schema(tuple(channels), usual if usual > 0 else 1.0, clock, units, worded)


def _ordered(words: set[str]) -> tuple[str, ...]:
    switches = [pair for pair in SWITCHES if words >= set(pair)]
    return switches[0] if switches and 2 * len(switches) >= len(words) else tuple(sorted(words))


def period_on(clock: Clock, schema: Schema) -> float | None:
    """The schema's period in the units of another clock, and None where the two cannot be compared."""
    own, other = (1.0 if one.kind == "dated" else one.seconds for one in (clock, schema.clock))
    if own and other:
        return schema.period * other / own
    return schema.period if clock.kind == schema.clock.kind == "numeric" else None


def check_period(own: float, target: float, clock: Clock, place: str) -> list[str]:
    """Notes on data at another period. Data that is so slow that every step is a gap is refused."""
    unit = " s" if clock.kind == "dated" or clock.seconds == 1 else ""
    if own > GAP * target:
        raise InputError(
            f"{place} has a sampling period of {own:g}{unit}, but the model's is {target:g}{unit}. "
            f"Export it at {target:g}{unit}, or fit with period = {own:g} under [read]."
        )
    if own * SAME <= target:
        return [f"The sampling period is {own:g}{unit}. One row was kept for each {target:g}{unit} (setting: period)."]
    if own > SAME * target:
        return [f"The sampling period is {own:g}{unit}, not {target:g}{unit}. Changes between rows look larger."]
    return []


class Matcher:
    """Puts the chunks of one outline in a schema's order. A model's schema is `fixed`, and needs half its channels."""

    def __init__(self, outline: Run, schema: Schema, place: str, fixed: bool) -> None:
        self.schema, self.notes = schema, list[str]()
        self.places = match(outline.channels, schema.channels)
        bare = any(all(name.startswith("column_") for name in one) for one in (outline.channels, schema.channels))
        if bare and fixed:
            self._by_position(outline, place)
        absent = [name for name, j in zip(schema.channels, self.places, strict=True) if j is None]
        extra = [name for j, name in enumerate(outline.channels) if j not in set(self.places)]
        if fixed and 2 * len(absent) > len(schema.channels):
            raise (NotData if len(absent) == len(schema.channels) else InputError)(
                _too_few(absent, extra, schema, place)
            )
        if absent:
            self.notes.append(f"Absent, and so missing data throughout: {listed(absent)}.{_renaming(absent, extra)}")
        if extra and fixed:
            self.notes.append(f"Ignored, as the model does not know them: {listed(extra)}.")
        self._codes: dict[int, np.ndarray] = {}
        for at, (name, j) in enumerate(zip(schema.channels, self.places, strict=True)):
            if j is not None:
                _check_unit(outline.channels[j], outline.units.get(outline.channels[j]), schema.units.get(name), place)
                self._match_states(at, outline.states.get(outline.channels[j], ()), schema.states.get(name, ()))

    def _by_position(self, outline: Run, place: str) -> None:
        if len(outline.channels) != len(self.schema.channels):
            raise NotData(
                f"{place} has {len(outline.channels)} channels and the model {len(self.schema.channels)}, and without "
                "names they cannot be matched. Give both a header, or the same columns."
            )
        if outline.channels != self.schema.channels:
            self.places = list(range(len(outline.channels)))
            self.notes.append("Channels without names were matched by their order.")

    def _match_states(self, at: int, own: tuple[str, ...], words: tuple[str, ...]) -> None:
        if own == words:
            return
        spelled = own or tuple(map(str, range(2)))
        self._codes[at] = codes = np.array([state_code(word, words or SWITCHES[0]) for word in spelled] + [np.nan])
        if unknown := [word for word, code in zip(spelled, codes, strict=False) if np.isnan(code)]:
            self.notes.append(f"Unknown states of {self.schema.channels[at]!r} are missing data: {listed(unknown)}.")

    def __call__(self, chunk: Run) -> Run:
        values = chunk.values
        if self.places != list(range(len(chunk.channels))) or self._codes:
            values = np.ascontiguousarray(values[:, [j or 0 for j in self.places]], float)
            values[:, [j is None for j in self.places]] = np.nan
        for at, codes in self._codes.items():
            known = np.isin(values[:, at], np.arange(len(codes) - 1))
            values[:, at] = codes[np.where(known, values[:, at], -1).astype(int)]
        schema = self.schema
        return replace(chunk, channels=schema.channels, values=values, units=schema.units, states=schema.states)


def _check_unit(name: str, own: str | None, known: str | None, place: str) -> None:
    if own and known and unit_key(own) != unit_key(known):
        raise InputError(
            f"{place}: {name!r} is in {own}, but the model has it in {known}. "
            f"Convert it, or spell the unit {known} if the two are the same."
        )


def _renaming(absent: list[str], extra: list[str]) -> str:
    close = ((name, get_close_matches(name, extra, 1, 0.8)) for name in absent[:20])
    return next((f" Rename {found[0]!r} if it is {name!r}." for name, found in close if found), "")


def _too_few(absent: list[str], extra: list[str], schema: Schema, place: str) -> str:
    cure = _renaming(absent, extra) or f" Check that the data and the model are of one plant: it has {listed(extra)}."
    count = len(schema.channels)
    return (
        f"{place} has only {count - len(absent)} of the {count} channels of the model. It lacks {listed(absent)}.{cure}"
    )
