"""What the sensor model tells the verdict."""

from dataclasses import dataclass

from offnormal.core.run import Array

DISAGREES, ERRATIC, RESTS = 1, 2, 3  # suspicions, each harder than the last to put down to the process


@dataclass(frozen=True)
class Findings:
    """The sensor model's view of consecutive rows, already debounced. Arrays are (rows, channels) unless noted."""

    kind: Array  # int: 0 where the sensor is sound, else an index into the sensor model's `kinds`
    broken: Array  # bool: its own signal shows the failure; a suspect that is not broken only disagrees with others
    confidence: Array  # 0 to 1: that the sensor has failed
    age: Array  # int: rows since the suspect's estimated onset
    estimate: Array  # what it should read, from sound channels alone; NaN where they cannot predict it
    spread: Array  # the standard deviation of `estimate`
    score: Array  # (rows,) the worst sensor's distance from normal; 1 is the limit
    ageing: Array  # (channels,) how far each has aged by the last row, in healthy standard deviations
