"""Notices: how far off a channel is, how fast that grows, and how long there is."""

from dataclasses import astuple
from datetime import timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spine.plants import machine

import offnormal
from offnormal.method.engine import Engine

ROW = pl.int_range(pl.len())
MINUTE = 60


@pytest.fixture(scope="module")
def model():
    return offnormal.fit(machine(6000, 0))


@pytest.fixture(scope="module")
def limit(model):
    return model.diagnoser.notices.warning.item(0, 0, model.channels.index("flow"))


def last(model, table):
    *_, (_, verdicts) = model.stream(table, labelled=False)
    return verdicts


def ramp(limit, rows, sign=1):
    """From row 500, to the warning level at row 2500."""
    return machine(rows, 1).with_columns(pl.col("flow") + sign * limit * (ROW - 500).clip(0) / 2000)


@pytest.mark.parametrize(("rows", "sign"), [(1400, 1), (1800, -1), (2200, 1)])
def test_a_steady_ramp_has_the_time_to_both_levels_within_its_range(model, limit, rows, sign):
    (notice,) = last(model, ramp(limit, rows, sign)).notices
    assert (notice.channel, notice.kind, notice.alarmed) == ("flow", "level", False)
    assert notice.rate == pytest.approx(sign * limit / 2000 / MINUTE, rel=0.2)
    for level, reached in ((notice.limit, 2500), (notice.urgent, 6500)):
        wait = notice.time_to(level)
        assert wait.soonest < (reached - rows) * MINUTE < wait.latest
        assert wait.likely == pytest.approx((reached - rows) * MINUTE, rel=0.35)


def test_the_outlook_goes_on_while_the_alarm_stands(model, limit):
    result = model.diagnose(ramp(limit, 4500))
    notice = result.notices.row(by_predicate=pl.col("ended").is_null(), named=True)
    assert notice["in_alarm"] and notice["time_to_limit"] == 0
    assert notice["size"] == pytest.approx(2 * limit, rel=0.1)
    assert notice["urgent_soonest"] < 2000 / 1440 < notice["urgent_latest"]
    assert "Getting worse:</b> flow +" in result.html() and "at the urgent level in" in result.html()


def test_wear_that_speeds_up_comes_no_sooner_than_the_range_says(model, limit):
    worn = machine(1800, 1).with_columns(pl.col("flow") + limit * 2 ** ((ROW - 2200) / 400))
    (notice,) = last(model, worn).notices
    wait = notice.time_to(notice.limit)
    assert wait.soonest < 400 * MINUTE < wait.likely


def test_a_trifle_is_no_notice_however_surely_it_grows(model, limit):
    assert not last(model, machine(6000, 1).with_columns(pl.col("flow") + 0.12 * limit * ROW / 6000)).notices


def test_an_offset_that_stays_has_no_outlook_and_ends_with_its_largest_size(model, limit):
    offset = machine(3000, 1).with_columns(pl.col("flow") + 0.5 * limit * (ROW < 2500))
    (standing,) = last(model, offset[:2400]).notices
    assert standing.stands and standing.time_to(standing.limit) is None
    (ended,) = last(model, offset).notices
    assert not ended.stands and ended.size == pytest.approx(0.5 * limit, rel=0.25)


def test_a_sudden_fault_is_an_event_and_no_notice(model, limit):
    broken = machine(1500, 1).with_columns(pl.col("flow") + 5 * limit * ROW.is_between(500, 1000))
    assert not last(model, broken[:900]).notices
    assert last(model, broken).events and not last(model, broken).notices


def test_a_month_at_rest_brings_the_alarm_no_nearer(model, limit):
    table = ramp(limit, 1510).with_columns(pl.col("time") + pl.duration(days=30 * (ROW >= 1500)))
    assert table["time"].diff().max() > timedelta(days=29)
    (notice,) = last(model, table).notices
    assert notice.size == pytest.approx(limit / 2, rel=0.25)


@settings(max_examples=8)
@given(cuts=st.lists(st.integers(1, 3999), max_size=12))
def test_any_chunks_and_restarts_give_the_same_notices(model, limit, cuts):
    table = ramp(limit, 4000).with_columns(pl.col("current") + 1.3 * ROW.is_between(0, 900))
    (run,) = model.chunks(table, labelled=False)

    def notices(edges):
        state, ended = None, []
        for start, stop in pairwise(edges):
            monitor = Engine(model.diagnoser, "unit", state)
            said = monitor.advance(run.time[start:stop], run.values[start:stop]).notices
            state, ended = monitor.dump(), [*ended, *(one for one in said if not one.stands)]
        return [astuple(one) for one in (*ended, *monitor.notices)]

    whole = notices([0, 4000])
    assert [one[8] for one in whole] == [False, True]
    np.testing.assert_equal(notices(sorted({0, *cuts, 4000})), whole)
