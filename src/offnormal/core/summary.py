"""What a fit learned from, what it chose, and how well that did on held-out rows."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Period:
    """A stretch of a run, with its times as text."""

    run: str
    start: str
    end: str


@dataclass(frozen=True)
class Omission:
    """A stretch of one channel that a fit did not learn."""

    channel: str
    period: Period
    cause: str  # it follows the channel's name, as in "was frozen at 3.2"


@dataclass(frozen=True)
class Acceptance:
    """Rows that `accept` was told are healthy."""

    parent: str  # the fingerprint of the model that it changed
    serviced: bool
    period: Period
    rows: int
    channels: tuple[str, ...]  # those that it touched


@dataclass(frozen=True)
class Summary:
    """Stored in the model file, and shown by `fit` and `inspect`."""

    version: str  # of offnormal
    seed: int
    runs: tuple[str, ...]
    rows: dict[str, int]  # training rows of each label
    process_model: str | None = None
    sensor_model: str | None = None
    modes: int = 1  # healthy operating modes
    false_alarms: float | None = None  # the share of held-out healthy rows in alarm
    false_events_a_day: float | None = None  # on those rows; None where rows carry no time
    recall: dict[str, float] = field(default_factory=dict)  # of each class, on held-out rows
    confusion: dict[str, dict[str, int]] = field(default_factory=dict)  # held-out rows: true label -> verdict -> rows
    confusable: tuple[tuple[str, str], ...] = ()  # classes that it cannot tell apart
    distrusted: tuple[Period, ...] = ()  # called healthy, but left out of the baseline
    wandering: tuple[str, ...] = ()  # channels whose level drifts when healthy
    backed: tuple[str, ...] = ()  # channels that the others can predict
    shape_only: tuple[str, ...] = ()  # channels judged by their own signal alone
    sensor_validation: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[dict[str, float]]] = field(default_factory=dict)  # network -> a record an epoch
    notes: tuple[str, ...] = ()
    held_out: int = 0  # the rows on which `false_alarms` rests
    detectable: dict[str, float] = field(default_factory=dict)  # the smallest lasting change that alarms, in each unit
    cycle: int = 1  # rows, where the plant repeats one
    time_constant: float = 0.0  # rows: the data's own time scale
    untested: tuple[str, ...] = ()  # faults with a single occurrence, so without a held-out recall
    accepted: tuple[Acceptance, ...] = ()  # since the fit, oldest first
    services: tuple[Period, ...] = ()  # the first row after each that the history's labels told of
    spans: dict[str, tuple[float, float]] = field(default_factory=dict)  # each run's first and last time learned
    drivers: tuple[str, ...] = ()  # the channels that move the rest
    omitted: tuple[Omission, ...] = ()
    checksums: tuple[tuple[float, float], ...] = ()  # the time and a checksum of some rows, to know them under any name
