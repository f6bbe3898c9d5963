"""The diagnosis of one run as a single HTML file that works offline."""

from rankhouse.report.page import render_report

__all__ = ["render_report"]
