"""Times that the user wrote elsewhere, in a log or as --from and --until, on the clock of a run."""

from dataclasses import replace
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array, Clock
from offnormal.reader.frames import open_frame
from offnormal.reader.settings import ReadSettings
from offnormal.reader.times import AmbiguousDates, Timer
from offnormal.reader.zones import to_utc


def on_clock(wall: Array, offset: Array, clock: Clock) -> Array:
    """A time without an offset is local to the run. Where the run has no zone, both are read as they are written."""
    if clock.zone is None:
        return wall
    return np.where(np.isnan(offset), to_utc(wall, clock.zone, by_order=False), wall - offset)


def bound(given: Any, option: str, clock: Clock, default: float) -> float:
    """The time that an option names."""
    if given is None:
        return default
    table = replace(open_frame({option: [given]}, option), decimal="")
    timer = Timer(
        table, [0], ReadSettings(time_format="number" if clock.kind != "dated" and ":" not in str(given) else None)
    )
    try:
        timer.settle_order(clock.date_order)
    except AmbiguousDates:
        raise InputError(
            f"{option} {str(given)!r} can be read day first or month first. Write it as 2024-04-03."
        ) from None
    (moment,) = on_clock(*timer.read(table.head), clock)
    if np.isnan(moment) or (timer.clock.kind == "dated") != (clock.kind == "dated"):
        cure = {
            "dated": "a time such as '2024-04-03 13:00'",
            "numeric": "a number of its time column",
            "rows": "a row number",
        }
        raise InputError(f"{option} {str(given)!r} is not a time on the data's clock. Give {cure[clock.kind]}.")
    return float(moment)
