"""Measures of what a network has learned, shared by the report and the experiments."""
