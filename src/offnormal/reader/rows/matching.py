"""Runs with their own channels, states and period to those of a model, or to what all of them share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import GAP, UNKNOWN_STATE, Array, Clock, Run, Schema
from offnormal.reader import limits
from offnormal.reader.cells import SWITCHES, state_code
from offnormal.reader.labels import Labeller
from offnormal.reader.names import listed, match, unit_key
from offnormal.reader.rows.held import Held
from offnormal.reader.rows.recording import GivenRun, Recording
from offnormal.reader.rows.resample import SAME, Carry, holds
from offnormal.reader.table import NotData


def shared_schema(outlines: Sequence[tuple[Run, int]], period: float | None) -> Schema:
    """Every channel and state of these runs, each with its number of rows, at a period that all can give."""
    units: dict[str, str] = {}
    states: dict[str, set[str]] = {}  # of every channel
    numeric = set()
    for run, _ in outlines:
        channels = list(states)
        for name, place in zip(run.channels, match(channels, run.channels), strict=True):
            known = name if place is None else channels[place]
            states.setdefault(known, set()).update(run.states.get(name, ()))
            if name in run.units:
                units.setdefault(known, run.units[name])
            if name not in run.states:
                numeric.add(known)
    if len(states) > limits.CHANNELS:
        raise InputError(f"The files have more than {limits.CHANNELS:,} channels in all. Choose some with channels.")
    order = next((run.clock.date_order for run, _ in outlines if run.clock.date_order), None)
    clock = replace(outlines[0][0].clock, date_order=order)
    periods, sizes = np.array(sorted((run.period, rows) for run, rows in outlines if run.period > 0) or [(1, 1)]).T
    usual = float(periods[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)])  # that of the middle row
    slowest = max((run.period for run, _ in outlines if SAME * usual < run.period <= GAP * usual), default=usual)
    period = period if period and clock.kind != "rows" else slowest
    worded = {name: _ordered(words) for name, words in states.items() if name not in numeric}
    return Schema(tuple(states), period, clock, units, worded)


def _ordered(words: set[str]) -> tuple[str, ...]:
    switches = [pair for pair in SWITCHES if words >= set(pair)]
    return switches[0] if 2 * len(switches) >= len(words) else tuple(sorted(words))


def without(schema: Schema, names: Sequence[str]) -> Schema:
    units = {name: unit for name, unit in schema.units.items() if name not in names}
    states = {name: words for name, words in schema.states.items() if name not in names}
    return replace(
        schema, channels=tuple(one for one in schema.channels if one not in names), units=units, states=states
    )


class Matcher:
    """Gives a table's rows in a schema's terms. A model's schema is `fixed`, and needs half its channels."""

    def __init__(self, part: Recording | GivenRun, schema: Schema, fixed: bool) -> None:
        self.part, self.outline, self.place = part, part.outline, part.place
        outline, self.schema, self._fixed, self.notes = part.outline, schema, fixed, list[str]()
        self.clock = replace(outline.clock, date_order=outline.clock.date_order or schema.clock.date_order)
        bare = any(all(name.startswith("column_") for name in one.channels) for one in (outline, schema))
        places = self._by_order() if bare and fixed else self._by_name(fixed)
        self._places = {at: j for at, j in enumerate(places) if j is not None}
        self._codes: dict[int, Array] = {}
        for at, j in self._places.items():
            self._check_unit(outline.channels[j], schema.channels[at])
            self._match_states(at, outline.states.get(outline.channels[j], ()))
        period = _period_on(outline.clock, schema)
        if period is None and outline.clock.kind != schema.clock.kind:
            self.notes.append("The sampling period cannot be compared with the model's, and is taken to be the same.")
        self.period = period or (outline.period if outline.period > 0 else 1.0)
        self._check_period(part.own_period(self.period))

    def chunks(self, run: str, labeller: Labeller, carry: Carry | None = None) -> Iterator[tuple[Run, int]]:
        """A run's rows, and how much of the table each chunk used. `carry` comes from the file before."""
        chunks, part = self._matched(run, labeller, carry), self.part
        if carry is None or not isinstance(part, Recording):
            yield from chunks
            return
        present, own = list(self._places), list(self._places.values())
        hold = holds(replace(self.schema, period=self.period), part.hold)
        hold[present] = np.where(part.dense[own], 0, hold[present])
        held, first_entries = Held(self.schema, hold, carry), np.full(len(hold), np.inf)
        if held.left_at is not None:
            first_entries[present] = part.first_entries(run, held.left_at)[own]
        for chunk, used in chunks:
            if len(chunk):
                held.fill(chunk.time, chunk.values, first_entries)
                held.remember(chunk.time, chunk.values)
            yield chunk, used

    def _matched(self, run: str, labeller: Labeller, carry: Carry | None) -> Iterator[tuple[Run, int]]:
        schema, places = self.schema, self._places
        hold = holds(replace(schema, period=self.period)).tolist()
        of_model = {j: hold[at] for at, j in places.items() if schema.channels[at] in schema.quiet}
        terms: dict[str, Any] = {"channels": schema.channels, "units": schema.units, "states": schema.states}
        for chunk, used in self.part.chunks(
            run, list(places.values()), self.period, of_model if self._fixed else None, labeller, carry
        ):
            values = chunk.values
            if len(places) < len(schema.channels) or self._codes:
                values = np.full((len(chunk), len(schema.channels)), np.nan)
                values[:, list(places)] = chunk.values
            for at, codes in self._codes.items():
                known = np.isin(values[:, at], np.arange(len(codes) - 1))
                values[:, at] = codes[np.where(known, values[:, at], -1).astype(int)]
            yield replace(chunk, values=values, clock=self.clock, period=self.period, **terms), used

    def _by_name(self, fixed: bool) -> list[int | None]:
        own, channels = self.outline.channels, self.schema.channels
        places = match(own, channels)
        absent = [name for name, j in zip(channels, places, strict=True) if j is None]
        extra = [own[j] for j in sorted(set(range(len(own))) - set(places))]
        close = ((name, get_close_matches(name, extra, 1, 0.8)) for name in absent[:20])
        cure = next((f" Rename {found[0]!r} if it is {name!r}." for name, found in close if found), "")
        if fixed and 2 * len(absent) > len(channels):
            raise (NotData if len(absent) == len(channels) else InputError)(
                f"{self.place} has only {len(channels) - len(absent)} of the {len(channels)} channels of the model. "
                f"It lacks {listed(absent)}.{cure or ' Check that the data and the model are of one plant.'}"
            )
        if absent:
            fate = "unless a reading stands from the file before" if fixed else "throughout"
            self.notes.append(f"Absent, and so missing data {fate}: {listed(absent)}.{cure}")
        if extra and fixed:
            self.notes.append(f"Ignored, as the model does not know them: {listed(extra)}.")
        return places

    def _by_order(self) -> list[int | None]:
        own, channels = self.outline.channels, self.schema.channels
        if len(own) != len(channels):
            raise NotData(
                f"{self.place} has {len(own)} channels and the model {len(channels)}, and without names they cannot "
                "be matched. Give both a header, or the same columns."
            )
        if own != channels:
            self.notes.append("Channels without names were matched by their order.")
        return list(range(len(own)))

    def _check_unit(self, name: str, channel: str) -> None:
        own, known = self.outline.units.get(name), self.schema.units.get(channel)
        if own and known and unit_key(own) != unit_key(known):
            raise InputError(
                f"{self.place}: {name!r} is in {own}, but the model has it in {known}. "
                f"Convert it, or spell the unit {known} if the two are the same."
            )

    def _match_states(self, at: int, own: tuple[str, ...]) -> None:
        """Where a channel's words are not the schema's, find the schema's code for each of its own."""
        channel = self.schema.channels[at]
        words = self.schema.states.get(channel, ())
        if own == words:
            return
        spelled = (*own, UNKNOWN_STATE) if own else ("0", "1")
        known = words or SWITCHES[0]  # a channel of numbers takes a switch's words as 0 and 1
        codes = np.array([*(state_code(word, known) for word in spelled), np.nan])
        unknown = [word for word, code in zip(own, codes, strict=False) if code == len(known)]
        if not words:
            codes[codes == len(known)] = np.nan
        if unknown:
            fate = "never occurred in the history" if words else "are missing data, as the model knows numbers"
            self.notes.append(f"These states of {channel!r} {fate}: {listed(unknown)}.")
        self._codes[at] = codes

    def _check_period(self, own_period: float) -> None:
        """Slower rows are refused: a healthy plant moves too far between them, and repeats look like stuck sensors."""
        unit = " s" if self.clock.kind == "dated" or self.clock.seconds == 1 else ""
        own, wanted = f"{own_period:g}{unit}", f"{self.period:g}{unit}"
        if own_period > SAME * self.period and self.part.rows > 3:  # in fewer, one gap would pass for the period
            raise InputError(
                f"{self.place} has a sampling period of {own}, but the model's is {wanted}. "
                f"Export it at {wanted}, or fit with period = {own_period:g} under [read]."
            )
        if own_period * SAME <= self.period:
            self.notes.append(f"The sampling period is {own}, and that of the rows {wanted}.")


def _period_on(clock: Clock, schema: Schema) -> float | None:
    """The schema's period in the units of another clock, and None where the two cannot be compared."""
    own, other = (1.0 if one.kind == "dated" else one.seconds for one in (clock, schema.clock))
    if own and other:
        return schema.period * other / own
    return schema.period if clock.kind == schema.clock.kind == "numeric" else None
