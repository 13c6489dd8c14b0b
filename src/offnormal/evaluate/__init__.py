"""Verdicts against labels."""

from offnormal.evaluate.evaluation import ClassScore, Evaluation
from offnormal.evaluate.tally import evaluate_rows

__all__ = ["ClassScore", "Evaluation", "evaluate_rows"]
