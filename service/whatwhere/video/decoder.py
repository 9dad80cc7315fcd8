"""Decoding a video file with OpenCV's FFmpeg backend."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from whatwhere.errors import SourceError
from whatwhere.frames import Image
from whatwhere.video.clock import Clock
from whatwhere.video.container import is_incomplete
from whatwhere.video.frame import DEFAULT_FPS, Frame
from whatwhere.video.mirror import is_mirrored
from whatwhere.video.quiet import quietly
from whatwhere.video.span import Span

MAX_STRETCH = 8
"""A pixel shape beyond this is a fault in the header. Real ones stay under 3."""


class DamagedError(SourceError):
    """A video is truncated or damaged. It is raised after every frame that could be decoded."""


@dataclass(frozen=True, slots=True)
class Outline:
    """What can be said of a source without decoding it all. The count and the rate are only hints."""

    height: int
    width: int
    frames: int
    fps: float


class Decoder:
    """An open video file. Use it as a context manager, and read it once."""

    def __init__(self, path: Path, *, threads: int | None = None) -> None:
        self._path = path
        self._capture = _open(path, [] if threads is None else [cv2.CAP_PROP_N_THREADS, threads])
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        get = self._capture.get
        self._fps = fps if 0 < (fps := get(cv2.CAP_PROP_FPS)) < 1e6 else DEFAULT_FPS
        self._count = int(count) if 0 < (count := get(cv2.CAP_PROP_FRAME_COUNT)) < 1e9 else 0
        across, down = get(cv2.CAP_PROP_SAR_NUM), get(cv2.CAP_PROP_SAR_DEN)
        stretch = across / down if 0 < down / MAX_STRETCH <= across <= down * MAX_STRETCH else 1.0
        # The stored width is what stretches, and a quarter turn has made that the height.
        self._sideways = get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
        self._stretch = (stretch, 1.0) if self._sideways else (1.0, stretch)
        self._mirrored = is_mirrored(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._capture.release()

    def outline(self, *, recount: bool = False) -> Outline:
        """With `recount`, or if the header has no count, the file's packets are counted."""
        get = self._capture.get
        height, width = self._shown(int(get(cv2.CAP_PROP_FRAME_HEIGHT)), int(get(cv2.CAP_PROP_FRAME_WIDTH)))
        count = _count_packets(self._path) if recount or not self._count else self._count
        return Outline(height, width, count, self._fps)

    def frames(self, span: Span) -> Iterator[Frame]:
        """Frames that are not wanted are decoded too, never sought past, so that every index is exact."""
        clock, wanted = Clock(1 / self._fps), span.sampler()
        index, time, failures, gap = 0, 0.0, 0, None
        # OpenCV reports a packet that it cannot decode just as it does the end, so the end is tried again.
        while failures < min(max(self._count - index, 32), 4096):
            if not self._capture.grab():
                failures += 1
                continue
            if failures and index and gap is None:
                gap = time
            failures, time = 0, clock.tick(self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            if span.is_over(time):
                break
            if wanted(time):
                yield Frame(self._retrieve(), index, time)
            index += 1
        else:
            if not index:
                raise SourceError(f"{self._path} holds no frame that can be decoded")
            if is_incomplete(self._path, frames_missing=index < self._count):
                raise DamagedError(
                    f"{self._path} is truncated or damaged: the last of its {index} frames is at {time:.2f} s"
                )
        if gap is not None and time > span.start:
            raise DamagedError(f"{self._path} is damaged: frames after {gap:.2f} s cannot be decoded")

    def _shown(self, height: int, width: int) -> tuple[int, int]:
        return max(1, round(height * self._stretch[0])), max(1, round(width * self._stretch[1]))

    def _retrieve(self) -> Image:
        done, image = self._capture.retrieve()
        if not done:
            raise SourceError(f"{self._path} has a pixel format that cannot be converted")
        if self._mirrored:
            image = cv2.flip(image, int(self._sideways))
        height, width = self._shown(image.shape[0], image.shape[1])
        if height == image.shape[0] and 0 < (spare := image.shape[1] - width) <= 2:
            # Re-encoded downloads are often this far from square. Trimming moves nothing by more than a
            # pixel, where scaling would blur every one and take as long as decoding did.
            image = image[:, spare // 2 :][:, :width].copy()
        elif (height, width) != image.shape[:2]:
            image = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
        return np.asarray(image, np.uint8)


def _open(path: Path, options: list[int]) -> cv2.VideoCapture:
    # Absolute, so that FFmpeg takes no name for a protocol; bytes, so that a name need not be UTF-8.
    name = os.fsencode(path.absolute())
    with quietly():
        capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG, options)  # type: ignore[call-overload]
    if capture.isOpened():
        return capture
    if not os.access(path, os.R_OK):
        raise SourceError(f"cannot read {path}: Permission denied")
    if not path.stat().st_size:
        raise SourceError(f"{path} is empty")
    if is_incomplete(path, frames_missing=False):
        raise SourceError(f"{path} is truncated, and cannot be opened")
    raise SourceError(f"{path} is not a video that can be decoded")


def _count_packets(path: Path) -> int:
    capture = _open(path, [cv2.CAP_PROP_FORMAT, -1])
    count = sum(1 for _ in iter(capture.grab, False))
    capture.release()
    return count
