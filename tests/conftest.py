import signal

from hypothesis import settings

import whatwhere  # noqa: F401  (first, as it turns off ONNX Runtime's telemetry)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# Background jobs start with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
