"""Keeping OpenCV's and FFmpeg's own messages off the terminal. What matters arrives as an exception."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import cv2

_lock = Lock()
_levels: list[int] = []


@contextmanager
def quietly() -> Iterator[None]:
    """OpenCV has one log level a process: the last thread out restores what the first one in found."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    with _lock:
        _levels.append(cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT))
    try:
        yield
    finally:
        with _lock:
            cv2.utils.logging.setLogLevel(_levels.pop())
