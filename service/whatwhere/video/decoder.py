"""Decoding a video file with OpenCV's FFmpeg backend."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import cv2

from whatwhere.errors import SourceError
from whatwhere.frames import Image
from whatwhere.video.clock import Clock
from whatwhere.video.container import is_incomplete
from whatwhere.video.frame import DEFAULT_FPS, Frame
from whatwhere.video.mirror import is_mirrored
from whatwhere.video.pixels import PixelShape
from whatwhere.video.quiet import quietly
from whatwhere.video.span import Span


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
        self._pixels = PixelShape(self._capture)
        self._mirrored = is_mirrored(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._capture.release()

    def outline(self, *, recount: bool = False) -> Outline:
        """With `recount`, or if the header has no count, the file's packets are counted."""
        get = self._capture.get
        height, width = self._pixels.shown(
            int(get(cv2.CAP_PROP_FRAME_HEIGHT)), int(get(cv2.CAP_PROP_FRAME_WIDTH))
        )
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

    def excerpt(self, place: float, length: int) -> list[Image]:
        """Up to `length` consecutive pictures from about `place` (0 to 1) of the way through, by seeking."""
        first = int(place * max(0, self._count - length))
        back = length
        while first > 0:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, first)
            images = [self._retrieve() for _ in range(length) if self._capture.grab()]
            if len(images) == length:
                return images
            first, back = first - back, 2 * back  # The count is only a hint, and the end may be damaged.
        # A file that states no length cannot be sought in, so it is decoded up to the place.
        first = 0 if self._count else int(place * max(0, _count_packets(self._path) - length))
        last: deque[Image] = deque(maxlen=length)
        with Decoder(self._path) as afresh, suppress(DamagedError):
            last.extend(frame.image for frame in islice(afresh.frames(Span()), first + length))
        return list(last)

    def _retrieve(self) -> Image:
        done, image = self._capture.retrieve()
        if not done:
            raise SourceError(f"{self._path} has a pixel format that cannot be converted")
        if self._mirrored:
            image = cv2.flip(image, int(self._pixels.sideways))
        return self._pixels.square(image)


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
