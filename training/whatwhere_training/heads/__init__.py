"""Fitting classifier heads to labelled images and clips."""

import whatwhere  # noqa: F401  (before onnxruntime, whose telemetry it turns off)
