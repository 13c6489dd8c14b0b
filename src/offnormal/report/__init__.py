"""Results to HTML and figures."""

from offnormal.report.diagnosis import Report
from offnormal.report.figures import plot, plot_evaluation
from offnormal.report.model import evaluation_page, model_page

__all__ = ["Report", "evaluation_page", "model_page", "plot", "plot_evaluation"]
