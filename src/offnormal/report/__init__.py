"""Results to HTML and, in `figures`, to Plotly's figures."""

from offnormal.report.diagnosis import Report
from offnormal.report.model import evaluation_page, model_page

__all__ = ["Report", "evaluation_page", "model_page"]
