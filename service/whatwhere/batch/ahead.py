"""Decoding on a thread of its own, a little ahead of the encoder."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from whatwhere.frames import Size, prepare
from whatwhere.video.frame import Frame

_BATCH_PIXELS = 2**21
"""Frames are handed over in batches, since each hand-over costs a switch of threads."""


def prepared(frames: Iterator[Frame], size: Size) -> Iterator[Frame]:
    """The frames at the working size. An error arrives after every frame that came before it."""
    shape = None

    def batch() -> tuple[list[Frame], Exception | None]:
        nonlocal shape
        ready, pixels = [], 0
        try:
            for frame in frames:
                fresh, shape = frame.image.shape[:2] != shape, frame.image.shape[:2]
                ready.append(replace(frame, image=prepare(frame.image, size), fresh=fresh))
                if (pixels := pixels + max(ready[-1].image.size, 2**15)) >= _BATCH_PIXELS:
                    return ready, None
        except Exception as error:
            return ready, error
        return ready, StopIteration()

    ready, ending = batch()
    with ThreadPoolExecutor(1, "whatwhere-decoder") as decoder:  # A short source never starts it.
        while ending is None:
            coming = decoder.submit(batch)
            yield from ready
            ready, ending = coming.result()
    yield from ready
    if not isinstance(ending, StopIteration):
        raise ending
