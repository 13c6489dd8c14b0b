"""Scores in percent, from a confusion matrix of true classes by answers."""

from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array


@dataclass(frozen=True)
class Scores:
    """Of each class that occurs. Class 0 is the healthy one."""

    precision: Array
    recall: Array
    f1: Array
    accuracy: float
    false_alarms: float  # healthy windows given any other answer

    def means(self, first: int = 0) -> list[float]:
        """The mean precision, recall and F1 of the classes from `first` on."""
        return [float(values[first:].mean()) for values in (self.precision, self.recall, self.f1)]


def score(confusion: list[list[int]]) -> Scores:
    """A class that is never answered has a precision of 0."""
    counts = np.array(confusion)
    present = np.flatnonzero(counts.sum(axis=1))
    right, true, said = 100 * counts.diagonal()[present], counts.sum(axis=1)[present], counts.sum(axis=0)[present]
    recall = right / true
    return Scores(
        right / np.maximum(said, 1), recall, 2 * right / (true + said), right.sum() / true.sum(), 100 - recall[0]
    )
