"""Arithmetic and comparisons over channels, as a list of steps that a model file can hold. No code is ever run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _compared(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda one, other: np.where(np.isnan(one) | np.isnan(other), np.nan, test(one, other))


COMPARISONS = {
    ">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal, "==": np.equal, "!=": np.not_equal,
}  # fmt: skip
FUNCTIONS = {"abs": np.abs, "sqrt": np.sqrt, "log": np.log, "exp": np.exp, "min": np.minimum, "max": np.maximum}
UNARY = ("negative", "not", "abs", "sqrt", "log", "exp")
# True is 1, false 0 and unknown NaN. One side settles `and` or `or` even where the other is unknown.
STEPS: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power, "negative": np.negative,
    "and": lambda one, other: np.where((one == 0) | (other == 0), 0.0, one * other),
    "or": lambda one, other: np.where((one == 1) | (other == 1), 1.0, one + other),
    "not": lambda one: 1 - one,
    **FUNCTIONS, **{name: _compared(test) for name, test in COMPARISONS.items()},
}  # fmt: skip


@dataclass(frozen=True)
class Formula:
    """In postfix order: an int is a channel's place, a float a number, and a word one of STEPS."""

    text: str
    steps: tuple[int | float | str, ...]

    @property
    def channels(self) -> list[int]:
        """The places of those that it names."""
        return sorted({step for step in self.steps if isinstance(step, int)})

    def of(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each row. It is NaN where a reading is missing, or there is no such number."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, str):
                    taken = 1 if step in UNARY else 2
                    stack[-taken:] = [STEPS[step](*stack[-taken:])]
                else:
                    stack.append(values[:, step] if isinstance(step, int) else step)
        return np.where(np.isfinite(stack[0]), stack[0], np.nan)
