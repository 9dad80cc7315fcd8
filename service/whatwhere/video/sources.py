"""One way in for every kind of source."""

from collections.abc import Iterator
from pathlib import Path

import cv2

from whatwhere.errors import SourceError
from whatwhere.video.frame import Frame
from whatwhere.video.paths import is_image, listing
from whatwhere.video.still import read_image


def read(source: str | Path | int, *, start: float = 0.0, end: float | None = None) -> Iterator[Frame]:
    """The frames of a video, a still, a folder of images, a camera number or a URL."""
    if isinstance(source, int) or "://" in str(source):
        from whatwhere.video import live

        yield from live.read(source)
        return
    for frame in _frames(Path(source)):
        if end is not None and frame.time >= end:
            return
        if frame.time >= start:
            yield frame


def _frames(path: Path) -> Iterator[Frame]:
    if not path.exists():
        raise SourceError(f"no such file or folder: {path}")
    if path.is_dir() or is_image(path):
        images = [Path(e) for e in listing(path) if is_image(e.name)] if path.is_dir() else [path]
        for index, image in enumerate(images):
            yield Frame(read_image(image), index, index / 25)
        return
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    index, first = 0, 0.0
    while (result := capture.read())[0]:
        time = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        first = first if index else time
        yield Frame(result[1], index, time - first)
        index += 1
    if not index:
        raise SourceError(f"{path} is not a video that can be decoded")
