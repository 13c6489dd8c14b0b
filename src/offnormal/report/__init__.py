"""Results to HTML and figures."""

from offnormal.report.diagnosis import Report

__all__ = ["Report"]
