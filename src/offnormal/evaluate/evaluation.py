"""How well a model's verdicts match the labels. Shares run from 0 to 1, and None is a share of no rows."""

from dataclasses import dataclass

from offnormal.core.run import Clock


@dataclass(frozen=True)
class ClassScore:
    """The rows of one label."""

    label: str
    answer: str  # the right verdict: normal, process_fault, unknown_fault, sensor_fault or any_fault
    rows: int
    precision: (
        float | None
    )  # labels that share an answer, such as unknown_fault, share it; None for one that never got it
    recall: float
    f1: float
    detected: float  # the share in any fault state
    onsets: int  # unbroken stretches of this fault; 0 for the healthy label
    missed: int  # those stretches that never raised an alarm
    delay: float | None  # mean time from a stretch's start to its first alarm: seconds on a dated clock
    diagnosis_delay: float | None  # likewise, to its first right verdict
    right_kind: float | None  # of a sensor fault's right rows, those that name the kind too


@dataclass(frozen=True)
class Evaluation:
    """All scored rows. A row that is still warming up is scored, and is a miss."""

    rows: int
    unjudged: int  # labelled rows that were `off` or had `no_data`: counted here, and nowhere else
    runs: dict[str, tuple[float, float]]  # the first and last time of each
    clock: Clock  # what the delays are measured in
    classes: tuple[ClassScore, ...]  # the healthy label first
    macro_recall: float  # over the labels that occur, the healthy one included
    macro_f1: float
    detection: float | None  # the share of faulty rows in any fault state
    false_alarms: float | None  # the share of healthy rows in any fault state
    false_events: int  # events whose first scored alarm falls on a healthy row
    healthy_days: float | None  # None where rows carry no dates
    false_events_a_day: float | None
    confusion: dict[str, dict[str, int]]  # label -> verdict (a known fault's name, or the state) -> rows
    learned: tuple[str, ...] = ()  # the runs that hold rows on which the model was fitted

    def verdicts(self) -> list[str]:
        """The columns of the confusion matrix: the labels that a verdict can name, and every other verdict given."""
        named = [score.label for score in self.classes if score.answer in ("normal", "process_fault")]
        return list(dict.fromkeys([*named, *(verdict for line in self.confusion.values() for verdict in line)]))
