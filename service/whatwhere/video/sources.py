"""One way in for every kind of source."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from whatwhere.errors import SourceError
from whatwhere.frames import Image
from whatwhere.video import live
from whatwhere.video.decoder import Decoder
from whatwhere.video.frame import DEFAULT_FPS, Frame
from whatwhere.video.paths import is_image, listing
from whatwhere.video.span import Span
from whatwhere.video.still import read_image, read_pictures


def read(
    source: str | Path | int,
    *,
    start: float = 0.0,
    end: float | None = None,
    rate: float | None = None,
    threads: int | None = None,
) -> Iterator[Frame]:
    """The frames of a video, a still, a folder of images in natural order, a camera number or a URL.

    They run from `start` up to `end`, in seconds, at most `rate` of them a second, and keep the index and
    time that they have in the whole source. `threads` limits the decoder's. A truncated or damaged video
    gives the frames that it has, and then raises `DamagedError`.

    >>> for frame in read("clip.mp4", start=10, end=20, rate=2):
    ...     print(frame.index, frame.time, frame.image.shape)
    """
    span = Span(start, end, rate)
    if isinstance(source, int) or live.is_live(source):
        yield from _within(span, live.read(source))
    elif (path := Path(source)).is_dir():
        images = [Path(entry) for entry in listing(path) if is_image(entry.name) and not entry.is_dir()]
        if not images:
            raise SourceError(f"the folder {path} holds no images")
        yield from read_sequence(images, span)
    else:
        yield from read_file(path, span, threads=threads)


def read_excerpt(path: Path, place: float, length: int) -> list[Image]:
    """`length` consecutive pictures of a file, or all that it has, from about `place` (0 to 1) of the way in.

    It seeks, so it is as quick in a long video as in a short one, but the frames' numbers are not known.
    """
    check_file(path)
    if is_image(path):
        return [image for image, _ in islice(read_pictures(path), length)]
    with Decoder(path) as decoder:
        return decoder.excerpt(place, length)


def check_file(path: Path) -> None:
    if not path.is_file():  # Opening a pipe would wait for ever.
        raise SourceError(f"{path} is not a regular file" if path.exists() else f"no such file: {path}")


def read_file(path: Path, span: Span, *, threads: int | None = None) -> Iterator[Frame]:
    check_file(path)
    if is_image(path):
        pictures = enumerate(read_pictures(path))
        yield from _within(span, (Frame(image, index, time) for index, (image, time) in pictures))
    else:
        with Decoder(path, threads=threads) as decoder:
            yield from decoder.frames(span)


def read_sequence(images: Sequence[Path], span: Span, fps: float = DEFAULT_FPS) -> Iterator[Frame]:
    """Images as the frames of one clip."""
    wanted = span.sampler()
    for index, image in enumerate(images):
        if span.is_over(index / fps):
            return
        if wanted(index / fps):
            yield Frame(read_image(image), index, index / fps)


def _within(span: Span, frames: Iterable[Frame]) -> Iterator[Frame]:
    wanted = span.sampler()
    for frame in frames:
        if span.is_over(frame.time):
            return
        if wanted(frame.time) or frame.fresh:
            yield frame
