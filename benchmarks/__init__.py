"""Measurements. Run each as `python -m benchmarks.NAME` from the checkout."""

import whatwhere  # noqa: F401  (first, as it turns off ONNX Runtime's telemetry)
