"""Any order of samples, files, gaps, clock faults, restarts, refits and accepts, against a plain account of them."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import polars as pl
import pytest
from asset.unit import Service, at, rows
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import offnormal
from offnormal.service.samples import Refusal
from offnormal.store.stretches import Stretches

YEAR = 525_600  # minutes
PLAIN = 30  # faulty rows, after which any model is in alarm
MENDED = 200  # healthy rows, after which most models are out of it
WAYS = st.sampled_from(["file", 1, 7, 5000])  # a job, or so many samples in a request


class Life(RuleBasedStateMachine):
    """The account is: what the unit read in each minute, which minutes the record must have, and its open events."""

    def __init__(self, models):
        super().__init__()
        self.models, self.folder = models, Path(tempfile.mkdtemp())
        self.file = shutil.copy(models["first"], self.folder / "unit.offnormal")
        self.service = Service(self.file, self.folder / "state", rows=10**5)
        self.now, self.hot, self.truth, self.gaps = 0, False, [], []
        self.recorded, self.open, self.accepts = set(), set(), 0
        self.deliver(*self.passes(50), 5000)

    def passes(self, minutes):
        self.truth.append(rows(self.now, self.now + minutes, bearing=60 * self.hot).with_columns(hot=self.hot))
        self.now += minutes
        return self.now - minutes, self.now

    def give(self, table, way):
        if way != "file":
            return self.service.send(table, way)
        self.service.stop()
        try:
            offnormal.load(self.file).diagnose(table, state=self.service.state, asset="unit")
        finally:
            self.service.start()

    def deliver(self, start, stop, way):
        table, newest = pl.concat(self.truth)[start:stop], max(self.recorded, default=-1)
        self.give(table.drop("hot"), way)
        self.recorded |= set(range(start, stop))
        newer = table[max(newest + 1 - start, 0) :]
        if not len(newer):
            return self.nothing_ends()
        if not self.accepts and len(newer) >= PLAIN and newer["hot"].all():
            assert self.service.open
        self.open = self.service.open

    def nothing_ends(self, but=frozenset()):
        assert self.open - but <= self.service.open
        self.open = self.service.open

    @initialize(changes=st.sampled_from([3, 1, 0]), way=WAYS)
    def it_has_a_past(self, changes, way):
        for _ in range(changes):
            self.the_fault_comes_or_goes(way)

    @rule(way=WAYS)
    def the_fault_comes_or_goes(self, way):
        self.hot = not self.hot
        self.deliver(*self.passes(PLAIN if self.hot else MENDED), way)

    @rule(minutes=st.sampled_from([3, PLAIN, 90]), again=st.sampled_from([0, 4]), way=WAYS)
    def rows_come(self, minutes, again, way):
        start, stop = self.passes(minutes)
        self.deliver(start - again * (set(range(start - again, start)) <= self.recorded), stop, way)

    @rule(minutes=st.sampled_from([12, 40]))
    def the_link_fails(self, minutes):
        self.gaps.append(self.passes(minutes))

    @precondition(lambda self: self.gaps)
    @rule(which=st.integers(0, 9), newest_first=st.booleans(), way=WAYS)
    def a_buffer_comes(self, which, newest_first, way):
        start, stop = self.gaps.pop(which % len(self.gaps))
        for half in [(start, (start + stop) // 2), ((start + stop) // 2, stop)][:: -1 if newest_first else 1]:
            self.deliver(*half, way)

    @rule(live=st.sampled_from([1, 2]), batch=st.sampled_from([3, 8, 24]), newest_first=st.booleans())
    def a_buffer_comes_between_live_rows(self, live, batch, newest_first):
        self.deliver(*self.passes(3), 1)
        start, stop = self.passes(24)
        for first in range(start, stop, batch)[:: -1 if newest_first else 1]:
            self.deliver(*self.passes(live), 1)
            self.give(pl.concat(self.truth)[first : first + batch].drop("hot"), batch)
            self.recorded |= set(range(first, first + batch))
            if first == (stop - batch if newest_first else start):
                self.open = self.service.open  # it passes for the newest rows, until the live ones go on
            self.nothing_ends()
        self.deliver(*self.passes(1), 1)

    @rule(way=WAYS)
    def the_first_rows_come_again(self, way):
        self.deliver(0, 20, way)

    @rule(way=WAYS)
    def the_clock_loses_its_date(self, way):
        self.give(rows(-24 * YEAR, -24 * YEAR + 4, seed=self.now), way)
        self.recorded |= set(range(-24 * YEAR, -24 * YEAR + 4))
        self.nothing_ends()

    @rule(restart=st.booleans())
    def one_sample_leaps_ahead(self, restart):
        self.deliver(*self.passes(3), 1)
        self.service.send(rows(self.now + 480, self.now + 481))
        if restart:
            self.service.restart()
        self.deliver(*self.passes(3), 1)

    @rule()
    def healthy_readings_come_under_times_that_have_rows(self):
        self.deliver(*self.passes(MENDED), 5000)
        other = rows(self.now - MENDED + 2, self.now, seed=1)
        self.service.send(other[:3], 1)  # the third is the first to be believed
        self.service.send(other[3:-2], 50)
        self.recorded -= {self.now - 2, self.now - 1}
        self.truth[-1] = pl.concat([self.truth[-1][:4], other[2:].with_columns(hot=False)])
        self.nothing_ends()
        self.deliver(self.now - 2, self.now, 1)

    @rule()
    def a_file_is_dated_in_the_future(self):
        with pytest.raises(offnormal.InputError, match="over a day from now"):
            self.give(rows(90 * YEAR, 90 * YEAR + 20), "file")
        self.nothing_ends()

    @rule()
    def the_service_restarts(self):
        self.service.restart()
        self.nothing_ends()

    @rule(name=st.sampled_from(["first", "second"]))
    def the_model_is_replaced(self, name):
        shutil.copy(self.models[name], self.file)
        self.service.reload()
        self.nothing_ends()

    @precondition(lambda self: self.service.events)
    @rule(which=st.integers(1, 9), serviced=st.sampled_from([None, 15, 100]))
    def an_event_is_accepted(self, which, serviced):
        event = self.service.events[-1 - which % len(self.service.events)]["id"]
        with contextlib.suppress(Refusal):
            self.service.accept(event, serviced and self.now - serviced)
            self.accepts += 1
            assert event not in self.service.open
        self.nothing_ends(but={event})

    @precondition(lambda self: self.accepts)
    @rule()
    def an_accept_is_undone(self):
        with contextlib.suppress(Refusal):  # it was set aside
            self.service.undo()
            self.accepts -= 1
        self.nothing_ends()

    @invariant()
    def the_record_has_each_row_once(self):
        assert self.service.minutes == sorted(self.recorded)

    @invariant()
    def an_asset_with_an_open_event_is_not_normal(self):
        assert not self.open or self.service.status["state"] != "normal"

    @invariant()
    def the_last_word_on_each_event_is_true(self):
        last = dict(self.service.told)
        assert {event for event, change in last.items() if change == "raised"} == self.open
        assert all((event, "raised") in self.service.told for event in last)

    def teardown(self):
        try:
            with self.service.plant.saving():
                hours = Stretches(self.service.plant.store, "unit", 60).coverage(until=at(self.now + 1440).timestamp())
            assert hours.running == pytest.approx(60 * len(self.recorded), abs=60)
            if not self.accepts:  # so that no event stays open for ever, either
                self.hot, before = False, self.open
                self.deliver(*self.passes(1500), 5000)
                assert not before & self.open
                self.the_last_word_on_each_event_is_true()
        finally:
            self.service.close()
            shutil.rmtree(self.folder)


def test_no_alarm_ends_but_by_newer_readings_or_a_person_and_every_end_is_announced(models):
    run_state_machine_as_test(lambda: Life(models), settings=settings(max_examples=16, stateful_step_count=20))
