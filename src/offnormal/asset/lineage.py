"""Which model judges a row. A service has a date, and the rows before it belong to the model that it replaced."""

import math
from collections.abc import Callable

from offnormal.core.run import Clock
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.engine import on_clock
from offnormal.reader.time.clock import read_time

ROUNDING = 1e-6  # of a time that was written as text

Find = Callable[[str], Diagnoser | None]  # a model by its fingerprint, if it was kept


class Lineage:
    """A model, with those that `accept` made it from, for rows on one clock.

    Plain numbers are no dates, as a counter may begin again. On such a clock the newest model judges every row.
    """

    def __init__(self, newest: Diagnoser, clock: Clock, period: float, find: Find = lambda _: None) -> None:
        self.newest, self.clock, self.period, self._find = newest, clock, period, find
        self.services: list[tuple[float, list[str]]] = []  # oldest first: the date, and the models before it
        parents: list[str] = []
        for acceptance in newest.summary.accepted if clock.kind == "dated" else ():
            parents = [acceptance.parent, *parents]
            if acceptance.serviced and (date := read_time(acceptance.period.start, clock)) is not None:
                self.services.append((date - ROUNDING, parents))

    def with_newest(self, model: Diagnoser) -> "Lineage":
        return Lineage(model, self.clock, self.period, self._find)

    def on(self, clock: Clock, period: float) -> "Lineage":
        return Lineage(self.newest, clock, period, self._find)

    def at(self, time: float) -> Diagnoser:
        """The model for a row of this time."""
        model = self.newest
        for date, parents in reversed(self.services):
            if time >= date:
                break
            model = next(filter(None, map(self._find, parents)), model)
        return self.clocked(model)

    def clocked(self, model: Diagnoser) -> Diagnoser:
        same = (model.schema.clock, model.schema.period) == (self.clock, self.period)
        return model if same else on_clock(model, self.clock, self.period)

    def last_service(self, time: float) -> float:
        return max((date for date, _ in self.services if date <= time), default=-math.inf)

    def next_service(self, time: float) -> float:
        return min((date for date, _ in self.services if date > time), default=math.inf)
