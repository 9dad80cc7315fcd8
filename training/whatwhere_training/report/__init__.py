"""One HTML page on what a run has learned, and on whether training went wrong."""

from whatwhere_training.report.write import write_report

__all__ = ["write_report"]
