"""The run condition: which rows are judged at all."""

import operator
import re
from dataclasses import dataclass

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array, Schema
from offnormal.reader import match

COMPARISONS = {
    ">=": operator.ge, "<=": operator.le, "==": operator.eq, "!=": operator.ne,
    ">": operator.gt, "<": operator.lt, "=": operator.eq,
}  # fmt: skip


@dataclass(frozen=True)
class RunCondition:
    """The unit runs while a channel compares so with a value, and is judged once it has run for `settle` rows."""

    channel: int
    comparison: str
    value: float
    settle: int

    @classmethod
    def parse(cls, text: str, schema: Schema, settle: int) -> "RunCondition":
        """From text such as `Fan speed > 0.2` or `Pump == ON`."""
        parts = re.fullmatch(r"(.*[^<>=!])([<>=!]=|[<>=])([^<>=]+)", text.strip())
        if parts is None:
            raise InputError(f"The run condition {text!r} is not a comparison. Write it like 'Fan speed > 0.2'.")
        if re.search("[<>=]", parts[1]) and match(schema.channels, [parts[1].strip()]) == [None]:
            raise InputError(f"The run condition {text!r} must be one comparison. Choose one channel that shows it.")
        channel = find_channel(parts[1], schema, "The run condition")
        word = parts[3].strip(" '\"")
        words = [known.casefold() for known in schema.states.get(schema.channels[channel], ())]
        try:
            value = words.index(word.casefold()) if word.casefold() in words else float(word)
        except ValueError:
            choices = f" or one of {', '.join(words)}" if words else ""
            raise InputError(f"The run condition {text!r} must end in a number{choices}.") from None
        return cls(channel, parts[2], float(value), settle)

    def running(self, values: Array, waited: Array) -> Array:
        """The rows for which the unit has run at each row: 0 while it stands. `waited` (1,) carries that on."""
        reading = values[:, self.channel]
        stopped = ~COMPARISONS[self.comparison](reading, self.value) & ~np.isnan(reading)
        rows = np.arange(len(values))
        since = rows - np.maximum.accumulate(np.where(stopped, rows, -1 - waited[0]))
        waited[0] = since[-1]
        return since


def find_channel(name: str, schema: Schema, setting: str) -> int:
    """The place of a channel that a setting names."""
    (place,) = match(schema.channels, [name.strip()])
    if place is None:
        listed = ", ".join(schema.channels[:20]) + (", ..." if len(schema.channels) > 20 else "")
        raise InputError(f"{setting} names {name.strip()!r}, which is not a channel. The channels are {listed}.")
    return place
